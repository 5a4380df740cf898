"""The default grouping: as many groups as there are, one included.

Cut the streams into more pieces than there can be groups, and merge every pair that fails the gap test.
Where there are groups already, each is cut on its own, and both splits and merges need more evidence.
"""

from dataclasses import dataclass

import numpy as np

from streamkin.compiled import Array
from streamkin.grouping import Sample
from streamkin.grouping.centres import Centres, weighted_median
from streamkin.grouping.gaps import Bar, merged
from streamkin.grouping.space import Points, points_of, polished, principal, renumbered, ward_cut
from streamkin.profiles import Ruler

MOST_PIECES = 48  # at a time; a group that still holds several is cut again at its next review
SPLIT_HEIGHT = 1.25  # of the bar, to split a standing group
MERGE_HEIGHT = 0.75  # and to stay apart from one
WORTH = 0.5  # times the log of the fleet's size: a larger fleet offers more chances to find a small clique
CROWD = 10  # strays are no longer outliers when they are this many, and a tenth of the fleet


@dataclass(frozen=True)
class Natural:
    fixed = False
    fewest = 0

    def propose(self, sample: Sample, ruler: Ruler) -> Array:
        points = Points(
            points_of(sample.profiles.cells, ruler.centred), sample.profiles.noise, sample.weights
        )
        bar = Bar(
            max(ruler.far, _width(points)),
            ruler.negligible,
            WORTH * np.log(sample.weights.sum()),
            ruler.caution,
        )
        labels = np.full(len(sample.labels), -1)
        standing = sample.groups > 0
        within = bar._replace(height=bar.height * SPLIT_HEIGHT) if standing else bar
        for group in range(-1, sample.groups):
            rows = np.flatnonzero(sample.labels == group)
            parts = _divide(points.among(rows), within)
            labels[rows] = np.where(parts < 0, -1, parts + labels.max() + 1)
        if standing:
            labels = _without_strays(sample._replace(labels=labels), ruler)
            labels = merged(points, labels, bar._replace(height=bar.height * MERGE_HEIGHT))
        return _without_strays(sample._replace(labels=labels), ruler)


def _width(points: Points) -> float:
    """The fleet's typical distance from its mean. A stuck stream counts as no more than a stranger."""
    rows, _, weights = points
    squares = np.sum((rows - np.average(rows, axis=0, weights=weights)) ** 2, axis=1)
    return float(np.sqrt(np.average(np.minimum(squares, 1), weights=weights)))


def _divide(points: Points, bar: Bar) -> Array:
    """Labels for the groups among these points."""
    count = len(points.rows)
    if count < 4:
        return np.full(count, 0 if count > 1 else -1)
    main = principal(points.rows)
    labels = polished(main, ward_cut(main, min(MOST_PIECES, max(count // 3, min(count // 2, 4)))))
    for _ in range(2):  # merging moves the means, and with them some streams
        labels = polished(main, merged(points, renumbered(labels, least=2), bar))
    return renumbered(labels, least=2)


def _without_strays(sample: Sample, ruler: Ruler) -> Array:
    """Drop the sets whose members have nothing in common but that they fit nowhere else."""
    if sample.groups < 2:
        return sample.labels
    centres = Centres.of(sample, sample.groups, ruler)
    sizes = np.bincount(sample.labels + 1, sample.weights)[1:]
    usual_line = weighted_median(centres.lines(np.arange(len(centres)), np.zeros(1)), sizes)
    loose = (centres.radius > usual_line) & (centres.radius > 0.7 * centres.to_nearest)
    few = sizes < max(CROWD, 0.1 * sample.weights.sum())
    return renumbered(np.where(np.isin(sample.labels, np.flatnonzero(loose & few)), -1, sample.labels))
