"""Each group's centre, and the line around it beyond which a stream is an outlier."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from streamkin.compiled import Array
from streamkin.grouping import CROWD, Sample
from streamkin.profiles import Ruler, distances_to_all, distances_to_own, mean_profiles

DEVIATIONS = 6.0  # robust ones, from a group's usual distance to its line
BORROWED = 6  # a group's spread counts as much as the fleet's once it has this many members
BORROWED_SHARE = 0.02  # and this share of the fleet; else a ragged set of faults would shelter all others
RESEMBLES = 0.95  # at a distance of 1, a stream is halfway between any group's members and strangers to it
FARTHEST_LINE = 2.0  # no two unit rows are farther apart
MAD_TO_DEVIATION = 1.4826


@dataclass(frozen=True, eq=False)
class Centres:
    cells: Array
    sampled: Array
    """How many profiles each centre is the mean of."""
    sizes: Array
    """And how many streams those stand for."""
    radius: Array
    """The usual distance of a member, less its sampling noise."""
    reach: Array
    """The line, as a multiple of the distance to expect."""
    ruler: Ruler
    sensitivity: float

    @classmethod
    def of(cls, sample: Sample, count: int, ruler: Ruler, sensitivity: float = 1.0) -> Self:
        cells, noise = sample.profiles
        means = mean_profiles(cells, sample.labels, count)
        rows = np.flatnonzero(sample.labels >= 0)
        labels, noise = sample.labels[rows], noise[rows]
        sampled = np.bincount(labels, minlength=count)
        distance = (
            distances_to_own(cells, means, sample.labels, ruler.centred)[rows] * _unbias(sampled)[labels]
        )
        if len(odd := _odd_of_three(distance, labels, sampled, ruler)):
            others = sample.labels.copy()
            others[rows[odd]] = -1
            return cls.of(sample._replace(labels=others), count, ruler, sensitivity)
        radius = np.sqrt(np.maximum(medians(distance**2 - noise, labels, sampled), 1e-8))
        ratio = distance / np.sqrt(radius[labels] ** 2 + noise)
        usual = medians(ratio, labels, sampled)
        spread = MAD_TO_DEVIATION * medians(np.abs(ratio - usual[labels]), labels, sampled)
        sizes = np.bincount(labels, sample.weights[rows], count)
        borrowed = max(BORROWED, BORROWED_SHARE * sizes.sum())
        spread = (sizes * spread + borrowed * weighted_median(spread, sizes)) / (sizes + borrowed)
        reach = usual + DEVIATIONS * spread
        return cls(means, sampled, sizes, radius, reach, ruler, sensitivity)

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def apart(self) -> Array:
        """The distances between the centres, with infinity from each to itself."""
        apart = distances_to_all(self.cells, self.cells, self.ruler.centred)
        np.fill_diagonal(apart, np.inf)
        return apart

    @cached_property
    def to_nearest(self) -> Array:
        return np.asarray(self.apart.min(axis=1))

    @cached_property
    def plain_lines(self) -> Array:
        """Each group's line for a stream with no sampling noise."""
        return self.lines(np.arange(len(self)), np.zeros(1))

    @cached_property
    def usual_line(self) -> float:
        return weighted_median(self.plain_lines, self.sizes)

    @cached_property
    def doors(self) -> Array:
        """How near an outsider must be. The line of a small, loose group would take in strangers too."""
        return np.where(self.sizes < CROWD, np.maximum(RESEMBLES, 1.1 * self.radius), np.inf)

    def coincide(self) -> Array:
        """Whether each group's centre is all but the same as another's."""
        return self.to_nearest < self.ruler.negligible / 2

    def stand_clear(self) -> Array:
        """Whether each group's typical member would be an outlier in the nearest other group."""
        return np.asarray(
            np.hypot(self.to_nearest, self.radius) > self.plain_lines[self.apart.argmin(axis=1)]
        )

    def to_own(self, cells: Array, own: Array) -> Array:
        """Each member's distance from the mean of the others in its group. Infinite where `own` is -1."""
        distance: Array = (
            distances_to_own(cells, self.cells, own, self.ruler.centred) * _unbias(self.sampled)[own]
        )
        return distance

    def to_all(self, cells: Array) -> Array:
        return distances_to_all(cells, self.cells, self.ruler.centred)

    def lines(self, groups: Array, noise: Array) -> Array:
        """The outlier line of each group for a stream with this sampling noise."""
        expected = self.radius[groups] ** 2 + noise
        least = self.ruler.least_reach**2 * expected + self.ruler.nearest_line**2
        lines = np.sqrt(np.maximum(self.reach[groups] ** 2 * expected, least))
        return np.asarray(np.minimum(lines, FARTHEST_LINE) / self.sensitivity)


def medians(values: Array, labels: Array, counts: Array) -> Array:
    """The median value of each label, or 0 where it has none."""
    ordered = np.append(values[np.lexsort((values, labels))], 0)
    starts = np.cumsum(counts) - counts
    return np.where(counts, (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2, 0)


def weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(totals, totals[-1] / 2)]])


def _odd_of_three(distance: Array, labels: Array, sampled: Array, ruler: Ruler) -> Array:
    """However far one of three is, it is only twice as far from the others' mean as they are. Find such."""
    if 3 not in sampled:
        return np.empty(0, np.int64)
    far = distance > np.maximum(1.85 * medians(distance, labels, sampled)[labels], 2 * ruler.nearest_line)
    return np.flatnonzero(far & (sampled[labels] == 3))


def _unbias(sampled: Array) -> Array:
    """A member pulls the mean towards itself. This undoes that."""
    factors: Array = np.maximum(sampled, 1) / np.maximum(sampled - 1, 1)
    return factors
