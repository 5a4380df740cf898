"""CTCS, the trend paper's grouping (section 3.2): medoids, and criteria by which groups merge and split."""

import numbers
from collections import deque
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from streamkin.compiled import Array, kernel
from streamkin.errors import InputError
from streamkin.grouping import MOST_GROUPS, Sample, Strategy, check_sample
from streamkin.grouping.hubs import Hubs, centres_of, lengths, medoid_of, pairwise
from streamkin.profiles import Ruler

MOST_TESTS = 64  # of new groups in one regroup; on prices, splits and merges would chase each other for ever
ROUNDING = 1e-5  # of a distance or a length: float32 profiles that differ by less are the same


@dataclass(frozen=True)
class CTCS(Strategy):
    """Group as the trend paper does. Under `Trend` this also selects its distance, DPLA.

    >>> CTCS(delta=0.6)
    CTCS(delta=0.6, sample=512)
    """

    delta: float = 0.6
    """A group splits when the score of Eq. 7 is above this, so a higher one gives fewer groups."""
    _: KW_ONLY
    sample: int = 512
    """The criteria are exact for a group of up to so many streams, and see so many of a larger one."""

    def __post_init__(self) -> None:
        if not isinstance(self.delta, int | float | numbers.Real) or not 0 < self.delta < 1:
            raise InputError(f"delta is a number between 0 and 1, such as 0.6, not {self.delta!r}.")
        check_sample(self.sample)

    def hubs(self, sample: Sample, count: int, ruler: Ruler, sensitivity: float) -> Hubs:
        """A group's line is as far as the nearest other medoid. With none, its members' spread sets it."""
        hubs = Hubs(centres_of(sample, count), ruler, np.zeros(count), sensitivity=sensitivity)
        if (lone := np.isinf(hubs.to_nearest)).any():
            return replace(hubs, reach=np.where(lone, Hubs.of(sample, count, ruler).reach, hubs.to_nearest))
        return replace(hubs, reach=hubs.to_nearest)

    def partition(self, sample: Sample, ruler: Ruler, sensitivity: float, *, thorough: bool) -> Sample:
        """Fig. 4. If `thorough`, the groups that no stream has joined or left are tested too."""
        was = sample.labels
        sample = _with_medoids(sample if sample.groups else sample._replace(labels=np.zeros_like(was)), ruler)
        labels = self._placed(sample, ruler, sensitivity) if sample.groups > 1 else np.zeros_like(was)
        moved = np.concatenate([labels[labels != was], was[labels != was]])
        changed = sample.medoids if thorough else sample.medoids[np.unique(moved[moved >= 0])]
        groups = _Groups(sample._replace(labels=labels), ruler)
        groups.adapt(changed.tolist(), self.delta)
        sample = groups.labelled()
        if sample.groups == 1:
            return sample._replace(labels=self._placed(sample, ruler, sensitivity))
        return sample

    def _placed(self, sample: Sample, ruler: Ruler, sensitivity: float) -> Array:
        """Lines 3 to 10, with the outlier rule."""
        hubs = self.hubs(sample, sample.groups, ruler, sensitivity)
        labels, _ = hubs.place(sample.profiles.cells, sample.labels)
        labels[sample.medoids] = sample.labels[sample.medoids]
        return labels


def _with_medoids(sample: Sample, ruler: Ruler) -> Sample:
    """With one for each group, in their order. A group keeps its own until that stream goes silent."""
    kept = dict(zip(sample.labels[sample.medoids].tolist(), sample.medoids.tolist(), strict=True))
    medoids = [
        kept[group] if group in kept else medoid_of(np.flatnonzero(sample.labels == group), sample, ruler)
        for group in range(sample.groups)
    ]
    return sample._replace(medoids=np.array(medoids))


class _Groups:
    """A sample's groups while they merge and split. Each is known by its medoid's row."""

    def __init__(self, sample: Sample, ruler: Ruler) -> None:
        self.sample, self.ruler = sample, ruler
        self.cells, self.weights = sample.profiles.cells, sample.weights
        self.members = {
            medoid: np.flatnonzero(sample.labels == group)
            for group, medoid in enumerate(sample.medoids.tolist())
        }
        self.divided: set[bytes] = set()
        """The rows of each group that has been split."""

    def adapt(self, changed: list[int], delta: float) -> None:
        """Lines 11 to 17. As printed they need not end, so no merge may bring back a group that was split."""
        waiting, tests = deque(changed), len(changed) + MOST_TESTS
        while waiting and tests:
            if (medoid := waiting.popleft()) in self.members:
                tests -= 1
                waiting += self._merge(medoid) or self._split(medoid, delta)

    def labelled(self) -> Sample:
        labels = np.full(len(self.cells), -1)
        for group, rows in enumerate(self.members.values()):
            labels[rows] = group
        return self.sample._replace(labels=labels, medoids=np.array(list(self.members)))

    def _merge(self, one: int) -> list[int]:
        """Eq. 6, against the nearest group. Returns the new medoid, if they merge."""
        others = [medoid for medoid in self.members if medoid != one]
        if not others:
            return []
        apart = self._between([one], others)[0]
        other = others[apart.argmin()]
        rows = np.sort(np.concatenate([self.members[one], self.members[other]]))
        if self._radius(one) + self._radius(other) <= apart.min() / 2 or rows.tobytes() in self.divided:
            return []
        del self.members[one], self.members[other]
        sums = self._between(rows, [one, other]).sum(axis=1)
        # By the triangle inequality both old medoids have the least sum, so there is always a tie to break.
        tied = rows[sums <= sums.min() * (1 + ROUNDING)]
        medoid = int(tied[np.argmin(self._between(tied, rows) @ self.weights[rows])])
        self.members[medoid] = rows
        return [medoid]

    def _split(self, medoid: int, delta: float) -> list[int]:
        """Eq. 7. Returns the two new medoids, if it splits."""
        rows = self.members[medoid]
        apart, weights = pairwise(self.cells[rows], self.ruler), self.weights[rows]
        scores = _split_scores(apart, apart.max(axis=1), weights)
        if scores @ weights <= delta * weights.sum() or len(self.members) >= MOST_GROUPS:
            return []
        pair = np.array(_farthest_pair(apart, scores > delta))
        if apart[pair[0], pair[1]] <= ROUNDING * lengths(self.cells[[medoid]], self.ruler)[0]:
            return []
        self.divided.add(self.members.pop(medoid).tobytes())
        sides, medoids = apart[pair].argmin(axis=0), rows[pair].tolist()
        sides[pair] = 0, 1
        self.members |= {new: rows[sides == side] for side, new in enumerate(medoids)}
        return list(medoids)

    def _radius(self, medoid: int) -> float:
        """The paper's avgD."""
        rows = self.members[medoid]
        distance, weights = self._between(rows, [medoid])[:, 0], self.weights[rows]
        return float(np.where(distance < np.inf, distance, 0) @ weights / weights.sum())

    def _between(self, rows: Array | list[int], others: Array | list[int]) -> Array:
        return self.ruler.to_all(self.cells[rows], self.cells[others])


@kernel
def _farthest_pair(apart: Array, fit: Array) -> tuple[int, int]:
    """Of the rows that are fit to be medoids. If there is only one, it is both."""
    one = other = int(np.argmax(fit))
    for row in range(len(apart)):
        for column in range(row + 1, len(apart) if fit[row] else 0):
            if fit[column] and apart[row, column] > apart[one, other]:
                one, other = row, column
    return one, other


@kernel
def _split_scores(apart: Array, farthest: Array, weights: Array) -> Array:
    """Each member's term of Eq. 7, or 0 where no other is close to it."""
    scores = np.zeros(len(apart))
    for row in range(len(apart)):
        threshold = farthest[row] / 2
        close = distant = near = far = 0.0
        for other in range(len(apart)):
            weight, distance = (weights[other] if other != row else 0.0), apart[row, other]
            share = weight if distance < threshold else 0.0
            close, near = close + share * distance, near + share
            distant, far = distant + (weight - share) * distance, far + weight - share
        if near > 0:
            scores[row] = 1 - (close / near) / (distant / far)
    return scores
