"""The grouping for `groups=k`: the k most compact groups of the streams that are not outliers."""

from dataclasses import dataclass

import numpy as np

from streamkin.compiled import Array
from streamkin.grouping import Sample
from streamkin.grouping.centres import Centres
from streamkin.grouping.natural import Natural
from streamkin.grouping.space import means_of, points_of, polished, principal, renumbered, ward_cut
from streamkin.profiles import Ruler

WORTH_CHANGING = 0.95  # standing groups give way only to ones with less than this share of their scatter


@dataclass(frozen=True)
class Counted:
    count: int
    fixed = True

    @property
    def fewest(self) -> int:
        return self.count

    def propose(self, sample: Sample, ruler: Ruler) -> Array:
        points = points_of(sample.profiles.cells, ruler.centred)
        rows = self._inliers(sample, ruler)
        main = principal(points[rows])
        labels = np.full(len(points), -1)
        labels[rows] = polished(main, ward_cut(main, self.count), rounds=8)
        both = (labels >= 0) & (sample.labels >= 0)
        if sample.groups == self.count and both.any():
            old, new = (_scatter(points[both], each[both]) for each in (sample.labels, labels))
            if new >= WORTH_CHANGING * old:
                return sample.labels
        return labels

    def _inliers(self, sample: Sample, ruler: Ruler) -> Array:
        """The rows that fit a natural group. Left in, an outlier would take a group for itself."""
        natural = sample._replace(labels=Natural().propose(sample, ruler))
        fits = np.zeros(len(sample.labels), bool)
        if natural.groups:
            centres = Centres.of(natural, natural.groups, ruler)
            cells, noise = sample.profiles
            fits = np.any(
                centres.to_all(cells) <= centres.lines(np.arange(len(centres)), noise[:, None]), axis=1
            )
        return np.flatnonzero(fits) if fits.sum() > self.count else np.arange(len(fits))


def _scatter(points: Array, labels: Array) -> float:
    labels = renumbered(labels)
    return float(np.sum((points - means_of(points, labels)[labels]) ** 2))
