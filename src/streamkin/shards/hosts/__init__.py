"""Where shards live. Whatever the host, a shard runs the same code."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from streamkin.compiled import Array
from streamkin.keys import keys_of
from streamkin.readings import Readings
from streamkin.shards.shard import Shard

T = TypeVar("T")


class Host(Protocol):
    @property
    def client(self) -> object:
        """Of the Dask cluster, if the shards are on one."""

    def __len__(self) -> int:
        """The number of shards."""

    def run(self, call: Callable[..., T], args: Mapping[int, tuple[Any, ...]], changes: bool) -> list[T]:
        """`call(shard, *args[number])` for each shard that `args` numbers, in that order."""

    def route(self, call: Callable[..., T], chunks: Sequence[Readings], args: tuple[Any, ...]) -> list[T]:
        """`call(shard, keys, readings, *args)` for each chunk and shard, with the rows that fall to it."""

    def close(self) -> None:
        """Let go of what the shards hold outside this process."""


class Stored(NamedTuple):
    """Shards that were elsewhere, as a checkpoint holds them: a frame each, to be read one at a time."""

    frames: list[memoryview]


class Local:
    """In this process, one after the other. One shard uses all the cores of a machine."""

    client = None

    def __init__(self, count: int = 1) -> None:
        self.shards = [Shard() for _ in range(count)]

    def __len__(self) -> int:
        return len(self.shards)

    def run(self, call: Callable[..., T], args: Mapping[int, tuple[Any, ...]], changes: bool) -> list[T]:
        return [call(self.shards[number], *own) for number, own in args.items()]

    def route(self, call: Callable[..., T], chunks: Sequence[Readings], args: tuple[Any, ...]) -> list[T]:
        return [
            call(shard, *part, *args)
            for readings in chunks
            for shard, part in zip(self.shards, parts_of(readings, len(self.shards)), strict=True)
        ]

    def close(self) -> None:
        pass


def owners_of(keys: Array, count: int) -> Array:
    """The shard that each key falls to, by its middle bits: tables use the low ones, and samples the high."""
    owners: Array = (keys >> np.uint64(24)) % np.uint64(count)
    return owners


def rows_by_owner(keys: Array, count: int) -> list[Array]:
    owners = owners_of(keys, count).astype(np.uint16)  # which NumPy sorts by radix, in linear time
    return np.split(owners.argsort(kind="stable"), np.bincount(owners, minlength=count).cumsum()[:-1])


def parts_of(readings: Readings, count: int) -> Iterator[tuple[Array, Readings]]:
    """For each of so many shards, the readings that fall to it, after their keys."""
    keys = keys_of(readings.streams)
    if count == 1:
        yield keys, readings
        return
    for number, rows in enumerate(rows_by_owner(keys, count)):
        yield keys[rows], replace(readings.take(rows), dropped={} if number else readings.dropped)
