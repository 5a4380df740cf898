"""The grouping for `groups=k`: the k most compact groups of the streams that are not outliers."""

from dataclasses import dataclass

import numpy as np

from streamkin.compiled import Array
from streamkin.grouping import Sample
from streamkin.grouping.centres import Centres
from streamkin.grouping.natural import Natural
from streamkin.grouping.pieces import polished, ward_cut
from streamkin.grouping.space import means_of, points_of, principal, renumbered
from streamkin.profiles import Ruler

WORTH_CHANGING = 0.95  # standing groups give way only to ones with less than this share of their scatter


@dataclass(frozen=True)
class Counted:
    count: int
    fixed = True

    @property
    def fewest(self) -> int:
        return self.count

    def propose(self, sample: Sample, ruler: Ruler, calm: Array) -> Array:
        points = points_of(sample.profiles.cells, ruler.centred)
        rows = self._inliers(sample._replace(labels=Natural().propose(sample, ruler, calm)), ruler)
        main = principal(points[rows])
        labels = np.full(len(points), -1)
        labels[rows] = polished(main, ward_cut(main, self.count), rounds=8)
        if len(np.unique(sample.labels[sample.labels >= 0])) == self.count:
            old, new = (_scatter(points, each, labels >= 0) for each in (sample.labels, labels))
            if new >= WORTH_CHANGING * old:
                return sample.labels
        return labels

    def _inliers(self, natural: Sample, ruler: Ruler) -> Array:
        """The rows that fit a natural group. Left in, an outlier would take a group for itself."""
        fits = np.zeros(len(natural.labels), bool)
        if natural.groups:
            centres = Centres.of(natural, natural.groups, ruler)
            cells, noise = natural.profiles
            for group, distance in enumerate(centres.to_all(cells).T):
                fits |= distance <= centres.lines(np.full(len(noise), group), noise)
        return np.flatnonzero(fits) if fits.sum() > self.count else np.arange(len(fits))


def _scatter(points: Array, labels: Array, counted: Array) -> float:
    """The squared distances from the counted rows to the nearest of the labels' means."""
    means = means_of(points[labels >= 0], renumbered(labels[labels >= 0]))
    nearest = np.min(np.sum(means**2, axis=1) - 2 * points[counted] @ means.T, axis=1)
    return float(np.sum(points[counted] ** 2) + nearest.sum())
