"""Per-stream state as named arrays, so that growing, resetting and copying it is written once."""

import math
import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array
from streamkin.errors import InputError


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
            name: np.empty((size, *column.shape), column.dtype) for name, column in columns.items()
        }
        self.reset(np.arange(size))

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name][: self.size]

    def __getstate__(self) -> dict[str, object]:
        """Without the spare rows, which hold whatever was in that memory before."""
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
                # The spare half costs no memory until it is written to.
                grown: Array = np.empty((size + size // 2, *column.shape), column.dtype)
                grown[: self.size] = self[name]
                self._arrays[name] = grown
            self._arrays[name][slots] = column.fill
        self.size = size

    def declare(self, name: str, column: Column) -> None:
        """Add a column, at its fill."""
        self.columns = {**self.columns, name: column}
        self._arrays[name] = np.full((self.size, *column.shape), column.fill, column.dtype)

    def redeclare(self, name: str, column: Column) -> None:
        """Give a column another shape. If it is another, its rows are for the caller to fill."""
        if column != self.columns[name]:
            self.columns = {**self.columns, name: column}
            self._arrays[name] = np.empty((len(self._arrays[name]), *column.shape), column.dtype)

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

    def _row_bytes(self) -> int:
        return sum(np.dtype(c.dtype).itemsize * math.prod(c.shape) for c in self.columns.values())


def _physical_memory() -> float:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else math.inf
