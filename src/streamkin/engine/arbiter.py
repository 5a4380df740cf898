"""What the coordinator asks of whoever decides the groups: a `Reviewer`, or a `Strategist`."""

from typing import NamedTuple, Protocol

import numpy as np

from streamkin.clock.pace import Waits
from streamkin.compiled import Array
from streamkin.grouping import Sample
from streamkin.grouping.centres import Centres
from streamkin.grouping.hubs import Hubs
from streamkin.identity import Identity
from streamkin.profiles import Profiles
from streamkin.shards.ageing import Census
from streamkin.shards.verdict import Verdict

SAMPLE = 2048  # profiles in all, shared out among the groups
LEAST_QUOTA = 24  # of each group, however many there are
MOST_QUOTA = 1024  # cutting a group takes time in the square of this


class Occasion(NamedTuple):
    """What kind of regroup this is."""

    tick: int
    waits: Waits = Waits()
    review: bool = True
    """Whether to question the groups themselves."""
    deep: bool = True
    """And whether to cut up even those that give no cause."""


class Arbiter(Protocol):
    @property
    def fewest(self) -> int:
        """The streams that it needs."""

    @property
    def final(self) -> bool:
        """Whether its word is. Then kin do not count, and no groups at all is an answer too."""

    def sample(self, ids: Array, census: Census) -> Sample: ...

    def centres(self, sample: Sample, count: int) -> Centres | Hubs: ...

    def verdict(self, ids: Array, census: Census, identity: Identity, occasion: Occasion) -> Verdict: ...


def quota_of(groups: int, total: int = SAMPLE) -> int:
    """How many streams to sample from each group."""
    return min(MOST_QUOTA, max(LEAST_QUOTA, total // (groups + 1)))


def sample_of(ids: Array, census: Census, labels: Array, cells: Array, noise: Array) -> Sample:
    """From what the shards hand over, in which the label after the last group's means none."""
    weights = census.ready[[*ids.tolist(), -1]] / np.maximum(np.bincount(labels, minlength=len(ids) + 1), 1)
    return Sample(Profiles(cells, noise), np.where(labels == len(ids), -1, labels), weights[labels])
