"""Grouping: from a bounded sample of profiles to a partition of it. Lasting ids are `identity`'s job.

There are two kinds. A `Grouping` proposes, and the engine believes what holds for a while. A `Strategy` is
someone's published algorithm, so its word is final: the engine adds no waiting and no margins of its own.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from streamkin.compiled import Array
from streamkin.errors import InputError
from streamkin.grouping.space import renumbered
from streamkin.profiles import Profiles, Ruler
from streamkin.times import is_whole

if TYPE_CHECKING:
    from streamkin.grouping.hubs import Hubs

CROWD = 10  # so many streams may be a group even if they are loose
FOUNDERS = 5  # fewer streams than this are more likely a shared fault than a kind of their own
MOST_GROUPS = 500  # a sample of the fleet must hold a few streams of each
SAMPLES = (3, 16_384)  # the distances among the most take 2 GB


class Sample(NamedTuple):
    """Some streams of each group, and some of none, in the order of their keys."""

    profiles: Profiles
    labels: Array
    """Each row's group, numbered from 0, or -1."""
    weights: Array
    """How many streams each row stands for."""
    medoids: Array = np.empty(0, np.int64)
    """The rows that are their groups' centres, under a strategy that has such."""

    @property
    def groups(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    def among(self, rows: Array) -> "Sample":
        """These rows, with their groups numbered anew."""
        profiles = Profiles(*(column[rows] for column in self.profiles))
        return Sample(profiles, renumbered(self.labels[rows]), self.weights[rows])

    def is_cut_as(self, parts: Array) -> bool:
        """Whether these are the sample's own groups, however they are numbered."""
        same = np.full(self.groups + 1, -1)
        same[self.labels] = parts
        return bool(
            same[-1] < 0 and len({-1, *same.tolist()}) == len(same) and (same[self.labels] == parts).all()
        )

    def inherited_by(self, parts: Array) -> Array:
        """For each part that gets the most of some group, the rows that it gets from it; else 0."""
        shape = self.groups + 1, parts.max(initial=-1) + 2  # the first row and column are for -1
        overlap = np.bincount((self.labels + 1) * shape[1] + parts + 1, minlength=shape[0] * shape[1])
        overlap, inherited = overlap.reshape(shape)[1:], np.zeros(shape[1], np.int64)
        overlap[:, 0] = 0
        np.maximum.at(inherited, overlap.argmax(axis=1), overlap.max(axis=1))
        return inherited[1:]

    def first(self, rows: int) -> "Sample":
        profiles = Profiles(*(column[:rows] for column in self.profiles))
        return Sample(profiles, self.labels[:rows], self.weights[:rows], self.medoids[self.medoids < rows])


class Grouping(Protocol):
    @property
    def fixed(self) -> bool:
        """Whether the number of groups is set, so that a proposal is taken whole or not at all."""

    @property
    def fewest(self) -> int:
        """The streams that it needs."""

    def propose(self, sample: Sample, ruler: Ruler, calm: Array) -> Array:
        """New labels for the rows, -1 for those that belong nowhere. The numbers need not match the old.

        `calm` marks the rows of the groups that need no more than a quick look for a split.
        """


class Strategy(ABC):
    sample: int
    """The most streams of each group that it sees."""
    draws_lines = True
    """Whether its outliers are those beyond a line, which `sensitivity` can move."""

    @property
    def fewest(self) -> int:
        """The streams that it needs."""
        return 0

    @abstractmethod
    def partition(self, sample: Sample, ruler: Ruler, sensitivity: float, *, thorough: bool) -> Sample:
        """The sample with new labels, of which none is skipped. `thorough` allows costlier tests."""

    @abstractmethod
    def hubs(self, sample: Sample, count: int, ruler: Ruler, sensitivity: float) -> "Hubs":
        """The centres and lines that score all streams, and place those that are not in the sample."""


def check_groups(groups: object) -> None:
    if not is_whole(groups) or not 1 <= groups <= MOST_GROUPS:
        raise InputError(f"groups must be a whole number from 1 to {MOST_GROUPS}, not {groups!r}.")


def check_sample(sample: object, least: int = 0) -> None:
    least, most = max(least, SAMPLES[0]), SAMPLES[1]
    if not is_whole(sample) or not least <= sample <= most:
        raise InputError(f"sample must be a whole number from {least} to {most:,}, not {sample!r}.")
