"""Each group's centre, and the line around it beyond which a stream is an outlier."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from streamkin.compiled import Array, kernel, kernel_in_place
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
        (cells, noise), labels = sample.profiles, sample.labels
        means, sampled = mean_profiles(cells, labels, count), np.bincount(labels + 1, minlength=count + 1)[1:]
        distance = distances_to_own(cells, means, labels, ruler.centred) * _unbias(sampled)[labels]
        if len(odd := _odd_of_three(distance, labels, sampled, ruler)):
            others = labels.copy()
            others[odd] = -1
            return cls.of(sample._replace(labels=others), count, ruler, sensitivity)
        radius = np.sqrt(np.maximum(medians(distance**2 - noise, labels, sampled), 1e-8))
        usual, spread = middles_and_spreads(distance / np.sqrt(radius[labels] ** 2 + noise), labels, sampled)
        sizes = np.bincount(labels + 1, sample.weights, count + 1)[1:]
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
        return self.lines(np.arange(len(self)), np.zeros(len(self)))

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
        distance = distances_to_own(cells, self.cells, own, self.ruler.centred)
        distance *= _unbias(self.sampled).take(own)
        return distance

    def to_all(self, cells: Array) -> Array:
        return distances_to_all(cells, self.cells, self.ruler.centred)

    def lines(self, groups: Array, noise: Array) -> Array:
        """The outlier line of each of these groups, for a stream with the sampling noise beside it."""
        lines, least = np.empty(len(groups)), (self.ruler.least_reach, self.ruler.nearest_line)
        _lines(groups, noise, self.radius, self.reach, *least, 1 / self.sensitivity, lines)
        return lines


def middles_and_spreads(values: Array, labels: Array, counts: Array) -> tuple[Array, Array]:
    """Each label's median, and its robust deviation."""
    middles = medians(values, labels, counts)
    return middles, MAD_TO_DEVIATION * medians(np.abs(values - middles[labels]), labels, counts)


@kernel
def medians(values: Array, labels: Array, counts: Array) -> Array:
    """The median value of each label, or 0 where it has none. Skips label -1."""
    runs, ends, out = np.empty(len(values)), np.zeros(len(counts), np.int64), np.zeros(len(counts))
    for label in range(1, len(counts)):
        ends[label] = ends[label - 1] + counts[label - 1]
    for row, label in enumerate(labels):
        if label >= 0:
            runs[ends[label]] = values[row]
            ends[label] += 1
    for label, count in enumerate(counts):
        if count:
            out[label] = _median(runs[ends[label] - count : ends[label]])
    return out


@kernel_in_place
def _median(values: Array) -> float:
    """By quickselect, with no branch for the CPU to guess. It reorders the values."""
    low, high, middle = 0, len(values), len(values) // 2
    while high - low > 1:
        pivot = values[(low + high) // 2]
        below = _move_first(values, low, high, pivot)
        if middle < below:
            high = below
        elif below > low:
            low = below
        else:  # the pivot is the least, so set aside all that equal it
            low = _move_first(values, low, high, np.nextafter(pivot, np.inf))
            if low > middle or low == below:
                break
    lower = values[middle] if len(values) % 2 else -np.inf
    for at in range(middle):
        lower = max(lower, values[at])
    return float((lower + values[middle]) / 2)


@kernel_in_place
def _move_first(values: Array, low: int, high: int, pivot: float) -> int:
    """Move what is below the pivot to the front of a range, and say where it ends."""
    for at in range(low, high):
        value = values[at]
        values[at], values[low] = values[low], value
        low += value < pivot
    return low


@kernel_in_place
def _lines(
    groups: Array, noise: Array, radius: Array, reach: Array, least_reach: float, nearest: float,
    scale: float, out: Array,
) -> None:  # fmt: skip
    for row, group in enumerate(groups):
        expected = radius[group] ** 2 + noise[row]
        out[row] = max(reach[group] ** 2 * expected, least_reach**2 * expected + nearest**2)
    for row in range(len(out)):  # in a loop of its own, which vectorises
        out[row] = scale * np.sqrt(min(out[row], FARTHEST_LINE**2))


def weighted_median(values: Array, weights: Array) -> float:
    order = values.argsort()
    totals = weights[order].cumsum()
    return float(values[order[totals.searchsorted(totals[-1] / 2)]])


def _odd_of_three(distance: Array, labels: Array, sampled: Array, ruler: Ruler) -> Array:
    """However far one of three is, it is only twice as far from the others' mean as they are. Find such."""
    if 3 not in sampled.tolist():
        return np.empty(0, np.int64)
    far = distance > np.maximum(1.85 * medians(distance, labels, sampled)[labels], 2 * ruler.nearest_line)
    return np.flatnonzero(far & (labels >= 0) & (sampled[labels] == 3))


def _unbias(sampled: Array) -> Array:
    """A member pulls the mean towards itself. This undoes that."""
    factors: Array = np.maximum(sampled, 1) / np.maximum(sampled - 1, 1)
    return factors
