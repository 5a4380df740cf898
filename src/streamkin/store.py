"""Per-stream state as named arrays, so that growing, resetting and copying it is written once."""

import math
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array
from streamkin.errors import InputError

BYTES_AT_A_TIME = 1 << 22  # moved to a new array at once


class Column(NamedTuple):
    """One array of state: what each stream has of it, and how that starts."""

    dtype: type
    fill: object = 0
    shape: tuple[int, ...] = ()


class Store:
    """A row per slot in each declared column."""

    def __init__(self, columns: Mapping[str, Column], size: int = 0) -> None:
        self.columns = columns
        self.size = 0
        self.check_room(size)
        self._arrays: dict[str, Array] = {
            name: np.zeros((size, *column.shape), column.dtype) for name, column in columns.items()
        }
        self.reset(np.arange(size))

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name][: self.size]

    def __getstate__(self) -> dict[str, object]:
        """Without the spare rows."""
        return vars(self) | {"_arrays": {name: self[name] for name in self.columns}}

    def copy(self) -> "Store":
        twin = Store(self.columns)
        twin.size, twin._arrays = self.size, {name: self[name].copy() for name in self.columns}
        return twin

    def reset(self, slots: Array) -> None:
        """Start these slots clean, growing to hold them."""
        size = max(self.size, int(slots.max(initial=-1)) + 1)
        for name, column in self.columns.items():
            if size > len(self._arrays[name]):
                # The spare rows cost no memory until they are written to.
                self._move(name, max(size, self.size * 3 // 2), lambda rows: rows)
            # New rows are zero already, and are best left for the threads that fill them to touch first.
            self._arrays[name][slots[slots < self.size] if column.fill == 0 else slots] = column.fill
        self.size = size

    def declare(self, name: str, column: Column) -> None:
        """Add a column, at its fill."""
        self.columns = {**self.columns, name: column}
        self._arrays[name] = np.full((self.size, *column.shape), column.fill, column.dtype)

    def convert(self, name: str, column: Column, change: Callable[[Array], Array]) -> None:
        """Replace a column with what `change` makes of its rows, which it is given a few at a time."""
        self.columns = {**self.columns, name: column}
        self._move(name, len(self._arrays[name]), change)

    def has_room(self, size: int) -> bool:
        return size * self._row_bytes() <= _physical_memory()

    def check_room(self, size: int) -> None:
        """Refuse a size that this machine cannot hold, before anything is allocated."""
        if not self.has_room(size):
            each = self._row_bytes()
            raise InputError(
                f"{size:,} streams would need {size * each / 1e9:,.1f} GB with these settings, and this "
                f"machine has {_physical_memory() / 1e9:.1f} GB. Use a shorter window or fewer channels."
            )

    def _move(self, name: str, room: int, change: Callable[[Array], Array]) -> None:
        """Fill a new array from the end while cutting the old one short, so as never to hold both in full."""
        old, column = self._arrays[name], self.columns[name]
        new = self._arrays[name] = np.zeros((room, *column.shape), column.dtype)
        step = 1 + BYTES_AT_A_TIME // max(1, old[:1].nbytes)
        for start in reversed(range(0, self.size, step)):
            rows = slice(start, min(start + step, self.size))
            new[rows] = change(old[rows])
            if not old.dtype.hasobject:  # NumPy would never release the objects that it cut off
                with suppress(ValueError):  # it refuses while there is a view of the array
                    old.resize((start, *old.shape[1:]))

    def _row_bytes(self) -> int:
        return sum(np.dtype(c.dtype).itemsize * math.prod(c.shape) for c in self.columns.values())


def _physical_memory() -> float:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else math.inf
