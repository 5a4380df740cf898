"""The centres of a strategy's groups: a member's own profile (a medoid) where it names one, else the mean."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from streamkin.compiled import Array
from streamkin.grouping import Sample
from streamkin.grouping.centres import DEVIATIONS, middles_and_spreads
from streamkin.profiles import Ruler, mean_profiles

NEAREST_LINE = 0.25  # of a centre's own length: a stream this close to it is no outlier
FARTHEST_SCORE = 1000.0  # for a stream that shares no cell with any centre, or differs from exact copies


@dataclass(frozen=True, eq=False)
class Hubs:
    """Answers the same questions as `Centres`, in any distance and with no allowance for sampling noise."""

    cells: Array
    ruler: Ruler
    reach: Array
    """The distance from each centre to its line."""
    bounded: bool = True
    """Whether a stream beyond the line is an outlier. If not, the line only scales its score."""
    sensitivity: float = 1.0

    @classmethod
    def of(cls, sample: Sample, count: int, ruler: Ruler) -> Self:
        """With each line so many robust deviations beyond its members' usual distance."""
        cells, members = centres_of(sample, count), sample.labels >= 0
        labels, sizes = sample.labels[members], np.bincount(sample.labels[members], minlength=count)
        distance = np.nan_to_num(ruler.to_own(sample.profiles.cells, cells, sample.labels)[members], posinf=0)
        usual, spread = middles_and_spreads(distance, labels, sizes)
        return cls(cells, ruler, np.fmax(usual + DEVIATIONS * spread, NEAREST_LINE * lengths(cells, ruler)))

    def around(self, sample: Sample, *, bounded: bool) -> Self:
        """With the lines drawn out to hold every member of the sample."""
        reach, distance = self.reach.copy(), self.to_own(sample.profiles.cells, sample.labels)
        known = np.isfinite(distance)
        np.maximum.at(reach, sample.labels[known], distance[known])
        return replace(self, reach=reach, bounded=bounded)

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def apart(self) -> Array:
        apart = self.to_all(self.cells)
        np.fill_diagonal(apart, np.inf)
        return apart

    @cached_property
    def to_nearest(self) -> Array:
        return np.asarray(self.apart.min(axis=1))

    def to_own(self, cells: Array, own: Array) -> Array:
        return self.ruler.to_own(cells, self.cells, own)

    def to_all(self, cells: Array) -> Array:
        return self.ruler.to_all(cells, self.cells)

    def lines(self, groups: Array, noise: Array | None = None) -> Array:
        return np.asarray(np.maximum(self.reach[groups], 1e-30) / self.sensitivity)

    def nearest(self, cells: Array, own: Array) -> tuple[Array, Array]:
        """Each profile's nearest centre, which is `own` in a tie; and its score there."""
        best, distance = own.copy(), self.to_own(cells, own)
        # Nearer than half the way to the next centre, the triangle inequality rules all others out.
        doubt = np.flatnonzero(~(distance < self.to_nearest[own] / 2))
        others = self.to_all(cells[doubt])
        moves = (own[doubt] < 0) | (others.min(axis=1) < distance[doubt])
        best[doubt[moves]], distance[doubt] = others.argmin(axis=1)[moves], others.min(axis=1)
        return best, self.scores(distance, best)

    def scores(self, distance: Array, groups: Array) -> Array:
        return np.asarray(np.minimum(distance / self.lines(groups), FARTHEST_SCORE))

    def place(self, cells: Array, own: Array) -> tuple[Array, Array]:
        """As `nearest`, with -1 for an outlier."""
        best, score = self.nearest(cells, own)
        return np.where(self.bounded & (score > 1), -1, best), score


def centres_of(sample: Sample, count: int) -> Array:
    cells = sample.profiles.cells
    centres: Array = mean_profiles(cells, sample.labels, count)
    medoids = sample.medoids[sample.labels[sample.medoids] >= 0]
    centres[sample.labels[medoids]] = cells[medoids]
    return centres


def lengths(cells: Array, ruler: Ruler) -> Array:
    """Each profile's distance from one of zeros, or 0 if it has no cells."""
    return np.nan_to_num(ruler.to_all(cells, np.zeros_like(cells[:1]))[:, 0], posinf=0)


def pairwise(cells: Array, ruler: Ruler) -> Array:
    """The distances among a few profiles. Two that share no cell are as far apart as any."""
    apart = ruler.to_all(cells, cells)
    known = np.isfinite(apart)
    return apart if known.all() else np.where(known, apart, apart[known].max(initial=0))


def medoid_of(rows: Array, sample: Sample, ruler: Ruler) -> int:
    """The one of these rows that has the least distance to the others."""
    return int(rows[np.argmin(pairwise(sample.profiles.cells[rows], ruler) @ sample.weights[rows])])
