"""The textbook groupings: k-means, k-medoids, and any clusterer with scikit-learn's `fit_predict`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from streamkin.compiled import Array
from streamkin.errors import InputError
from streamkin.grouping import Sample, Strategy, check_groups, check_sample
from streamkin.grouping.counted import WORTH_CHANGING
from streamkin.grouping.hubs import Hubs, centres_of, medoid_of, pairwise
from streamkin.grouping.pieces import ward_cut
from streamkin.grouping.space import principal, renumbered, rows_of
from streamkin.profiles import Ruler

MOST_STEPS = 30  # from Ward's cut or the standing groups, a few are the rule
SEEDED_FROM = 1024  # rows; Ward's tree takes time in the square of this


@dataclass(frozen=True)
class KMeans(Strategy):
    """So many groups around their means, by Lloyd's steps. No stream is an outlier."""

    groups: int
    _: KW_ONLY
    sample: int = 512
    """The most streams of each group that set its centre."""

    power: ClassVar[int] = 2
    """Of the distances whose sum it lowers."""
    draws_lines = False

    def __post_init__(self) -> None:
        check_groups(self.groups)
        check_sample(self.sample, least=self.groups)

    @property
    def fewest(self) -> int:
        return self.groups

    def hubs(self, sample: Sample, count: int, ruler: Ruler, sensitivity: float) -> Hubs:
        return Hubs.of(sample, count, ruler).around(sample, bounded=False)

    def partition(self, sample: Sample, ruler: Ruler, sensitivity: float, *, thorough: bool) -> Sample:
        """Go on from the standing groups, unless a fresh start ends clearly better."""
        if sample.groups != self.groups:
            return self._refined(self._seeded(sample, ruler), ruler)[0]
        kept, cost = self._refined(sample, ruler)
        fresh, fresh_cost = self._refined(self._seeded(sample, ruler), ruler) if thorough else (kept, cost)
        return fresh if fresh_cost < WORTH_CHANGING * cost else kept

    def _seeded(self, sample: Sample, ruler: Ruler) -> Sample:
        labels = np.full(len(sample.labels), -1)
        points = principal(rows_of(sample.profiles.cells[:SEEDED_FROM], ruler))
        labels[:SEEDED_FROM] = ward_cut(points, self.groups)
        return sample._replace(labels=labels)

    def _refined(self, sample: Sample, ruler: Ruler) -> tuple[Sample, float]:
        for _ in range(MOST_STEPS):
            sample = sample._replace(medoids=self._medoids(sample, ruler))
            apart = ruler.to_all(sample.profiles.cells, centres_of(sample, sample.groups))
            was, sample = sample.labels, sample._replace(labels=renumbered(apart.argmin(axis=1)))
            if np.array_equal(was, sample.labels):
                break
        return sample, float(np.nan_to_num(apart.min(axis=1), posinf=0) ** self.power @ sample.weights)

    def _medoids(self, sample: Sample, ruler: Ruler) -> Array:
        return np.empty(0, np.int64)


@dataclass(frozen=True)
class KMedoids(KMeans):
    """So many groups, each around the member that is nearest the others. No stream is an outlier."""

    power = 1

    def _medoids(self, sample: Sample, ruler: Ruler) -> Array:
        groups = (np.flatnonzero(sample.labels == group)[: self.sample] for group in range(sample.groups))
        return np.array([medoid_of(rows, sample, ruler) for rows in groups])


@dataclass(frozen=True)
class Clusterer(Strategy):
    """Any object with `fit_predict`, which is called at each regroup. A negative label marks an outlier.

    It gets a row for each stream, or the distances between them if its `metric` is "precomputed".
    """

    estimator: Any
    _: KW_ONLY
    sample: int = 2048
    """The most streams that it is given. The others join the group whose mean is nearest."""

    draws_lines = False

    def __post_init__(self) -> None:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "fit_predict"):
            raise InputError(
                "grouping must be CTCS(), KMeans(k), KMedoids(k) or an object with fit_predict, "
                f"not {self.estimator!r}."
            )
        check_sample(self.sample)

    @property
    def fewest(self) -> int:
        wanted = getattr(self.estimator, "n_clusters", None)
        return wanted if isinstance(wanted, int) else 0

    def hubs(self, sample: Sample, count: int, ruler: Ruler, sensitivity: float) -> Hubs:
        return Hubs.of(sample, count, ruler).around(sample, bounded=bool(np.any(sample.labels < 0)))

    def partition(self, sample: Sample, ruler: Ruler, sensitivity: float, *, thorough: bool) -> Sample:
        # Rows are in the order of their keys, so the first ones are a fair draw from the whole fleet.
        given = sample.first(self.sample)
        given = given._replace(labels=self._labels(given.profiles.cells, ruler))
        hubs = self.hubs(given, max(1, given.groups), ruler, sensitivity)
        rest = sample.profiles.cells[self.sample :]
        return sample._replace(labels=np.append(given.labels, hubs.place(rest, np.full(len(rest), -1))[0]))

    def _labels(self, cells: Array, ruler: Ruler) -> Array:
        name = type(self.estimator).__name__
        if getattr(self.estimator, "metric", None) == "precomputed":
            rows = pairwise(cells, ruler)
            np.fill_diagonal(rows, 0)
        else:
            rows = rows_of(cells, ruler).astype(np.float64)
        try:
            labels = np.asarray(self.estimator.fit_predict(rows))
        except ValueError as error:
            raise InputError(f"{name} could not group {len(rows):,} streams: {error}") from error
        if labels.shape != (len(rows),) or labels.dtype.kind not in "iu":
            raise InputError(f"{name}.fit_predict must return a whole number for each of the rows.")
        return renumbered(np.where(labels < 0, -1, np.unique(labels, return_inverse=True)[1]))
