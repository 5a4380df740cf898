"""Simulated fleets of any size, whose groups both methods can find, and how work on them is timed."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

import streamkin as sk

START = np.datetime64("2026-01-01T00:00:00")
PATIENCE = 1.5  # seconds after which work is not tried again


@dataclass(frozen=True)
class Case:
    streams: int
    ticks: int
    channels: int = 1
    groups: int = 5
    text: bool = True
    shuffled: bool = False

    def __str__(self) -> str:
        size = f"{self.streams:,} x {self.ticks:,} x {self.channels}, k {self.groups}"
        return size + ", integers" * (not self.text) + ", shuffled" * self.shuffled

    @property
    def rows(self) -> int:
        return self.streams * self.ticks

    @property
    def window(self) -> int:
        """Of a live fleet: it settles for two windows, and is timed over the third."""
        return self.ticks // 3

    def method(self, by: str) -> sk.Trend | sk.Density:
        return sk.Trend(self.window) if by == "trend" else sk.Density(f"{self.window // 2}m")

    def options(self, by: str) -> list[str]:
        own = f"--window={self.window}" if by == "trend" else f"--half-life={self.window // 2}m"
        return ["--by", by, own]

    def batches(self) -> Iterator[pa.Table]:
        """One a minute. In each channel a group has its own level, and a load that wanders about it."""
        random, numbers = np.random.default_rng(0), np.arange(self.streams)
        ids = pa.array([f"host-{number:07}" for number in numbers.tolist()] if self.text else 7 * numbers)
        levels = 3.0 * np.array([random.permutation(self.groups) for _ in range(self.channels)])
        loads, groups = np.zeros_like(levels), numbers % self.groups
        for tick in range(self.ticks):
            loads = 0.7 * loads + 0.7 * random.standard_normal(loads.shape)
            values = (levels + loads)[:, groups] + 0.3 * random.standard_normal((self.channels, self.streams))
            channels = {f"c{number}": own for number, own in enumerate(values.round(2))}
            batch = pa.table({"stream": ids, "time": np.full(self.streams, START + 60 * tick), **channels})
            yield batch.take(random.permutation(self.streams)) if self.shuffled else batch

    @lru_cache(maxsize=1)  # noqa: B019
    def table(self) -> pa.Table:
        table = pa.concat_tables(self.batches()).combine_chunks()
        return table.take(np.random.default_rng(0).permutation(len(table))) if self.shuffled else table


class Timing(NamedTuple):
    seconds: float
    floor: float | None = None


Work = Callable[[Case, str], Timing]
"""Of a case, by "trend" or "density"."""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best(work: Callable[[], object], before: Callable[[], object] = lambda: None) -> float:
    """Of up to three runs."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < PATIENCE:
        before()
        times.append(seconds(work))
    return min(times)


def one_pass(size: int) -> float:
    """The seconds in which one core reads so many bytes of memory."""
    return size * _seconds_a_byte()


@cache
def _seconds_a_byte() -> float:
    memory = np.ones(50_000_000, np.int64)
    return best(memory.sum) / memory.nbytes
