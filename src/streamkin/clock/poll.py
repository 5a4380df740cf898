"""Exact ranks among times that are spread over shards, from answers of bounded size.

Each shard marks a few of its times, and says how many lie before each. That brackets any rank. Where the
bracket is not tight, the shards mark times within it, which narrows it about tenfold. Streams mostly share
their times, and then the first answer is enough.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from streamkin.compiled import Array

SPANS = 32  # between a shard's marks; even, so that its median is one of them
_SHARES = np.arange(SPANS + 1)


class Tally(NamedTuple):
    """Of one shard's times."""

    marks: list[float]
    """In rising order, and the last is infinity."""
    before: list[int]
    through: list[int]
    """How many times lie before each mark, and how many up to it."""

    @classmethod
    def of(cls, ordered: Array, low: float, high: float) -> Self:
        """With marks at `low` and `high`, at even ranks between them, and at the two latest times."""
        inside = ordered[ordered.searchsorted(low) : ordered.searchsorted(high, "right")]
        picks = inside if len(inside) <= SPANS else inside[_SHARES * (len(inside) - 1) // SPANS]
        marks = sorted({-math.inf, low, high, math.inf, *picks.tolist(), *ordered[-2:].tolist()})
        at = np.array(marks)
        return cls(marks, ordered.searchsorted(at).tolist(), ordered.searchsorted(at, "right").tolist())


class Poll:
    def __init__(self, ask: Callable[[float, float], list[Tally]], low: float = -math.inf) -> None:
        """`ask` has each shard mark times within two bounds. Those from `low` on matter most."""
        self._ask, self._tallies = ask, ask(low, math.inf)
        self.count = sum([tally.through[-1] for tally in self._tallies])

    def before(self, time: float) -> int:
        """How many of the times are earlier."""
        least = most = 0
        for marks, before, through in self._tallies:
            at = bisect_left(marks, time)
            least, most = least + (before[at] if marks[at] == time else through[at - 1]), most + before[at]
        return most if least == most else _most_before(self._ask(time, time), time)

    def at(self, rank: int) -> float:
        """The time that so many others would come before, or infinity if there are too few."""
        tallies = self._tallies
        while rank < self.count:
            low, high = _bracket(tallies, rank)
            if low == high:
                return low
            tallies = self._ask(low, high)
        return math.inf

    def median(self, least: float) -> float:
        """The latest time that most of those from `least` on have reached."""
        return self.at((self.before(least) + self.count - 1) // 2)


def _bracket(tallies: list[Tally], rank: int) -> tuple[float, float]:
    if len(tallies) == 1:
        marks, before, through = tallies[0]
        return marks[bisect_right(before, rank) - 1], marks[bisect_right(through, rank)]
    marks = sorted({mark for tally in tallies for mark in tally.marks})
    low = bisect_right(marks, rank, key=lambda mark: _most_before(tallies, mark)) - 1
    return marks[low], marks[bisect_right(marks, rank, key=lambda mark: _least_through(tallies, mark))]


def _most_before(tallies: list[Tally], time: float) -> int:
    return sum(tally.before[bisect_left(tally.marks, time)] for tally in tallies)


def _least_through(tallies: list[Tally], time: float) -> int:
    return sum(tally.through[bisect_right(tally.marks, time) - 1] for tally in tallies)
