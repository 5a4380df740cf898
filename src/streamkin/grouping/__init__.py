"""Grouping: from a bounded sample of profiles to a partition of it. Lasting ids are `identity`'s job."""

from typing import NamedTuple, Protocol

from streamkin.compiled import Array
from streamkin.profiles import Profiles, Ruler

FOUNDERS = 5  # fewer streams than this are more likely a shared fault than a kind of their own


class Sample(NamedTuple):
    """Some streams of each group, and some of none."""

    profiles: Profiles
    labels: Array
    """Each row's group, numbered from 0, or -1."""
    weights: Array
    """How many streams each row stands for."""

    @property
    def groups(self) -> int:
        return int(self.labels.max(initial=-1)) + 1


class Grouping(Protocol):
    @property
    def fixed(self) -> bool:
        """Whether the number of groups is set, so that a proposal is taken whole or not at all."""

    @property
    def fewest(self) -> int:
        """The streams that it needs."""

    def propose(self, sample: Sample, ruler: Ruler) -> Array:
        """New labels for the rows, -1 for those that belong nowhere. The numbers need not match the old."""
