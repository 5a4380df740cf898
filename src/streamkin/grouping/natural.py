"""The default grouping: as many groups as there are, one included.

Cut the streams into more pieces than there can be groups, and merge every pair that fails the gap test.
Where there are groups already, each is cut on its own, and both splits and merges need more evidence.
"""

from dataclasses import dataclass

import numpy as np

from streamkin.compiled import Array
from streamkin.grouping import FOUNDERS, Sample
from streamkin.grouping.centres import Centres, weighted_median
from streamkin.grouping.gaps import Bar, merged
from streamkin.grouping.space import Points, means_of, points_of, polished, principal, renumbered, ward_cut
from streamkin.profiles import Ruler

MOST_PIECES = 48  # at a time; a group that still holds several is cut again at its next review
SPLIT_HEIGHT = 1.25  # of the bar, to split a standing group
NEW_HEIGHT = 1.0  # for a new group to stand apart from all others
MERGE_HEIGHT = 0.55  # and for standing groups to stay apart
WORTH = 0.6  # times the log of the fleet's size: a larger fleet offers more chances to find a small clique
RARE = 0.004  # fewer than FOUNDERS streams that are less than this share of the fleet are outliers
CROWD = 10  # strays are no longer outliers when they are this many, and a tenth of the fleet


@dataclass(frozen=True)
class Natural:
    fixed = False
    fewest = 0

    def propose(self, sample: Sample, ruler: Ruler) -> Array:
        cells, noise = sample.profiles
        points = Points(points_of(cells, ruler.centred), noise, sample.weights)
        worth = WORTH * np.log(sample.weights.sum())
        bar = Bar(max(ruler.far, _width(points)), ruler.negligible, worth)
        if sample.groups == 0:
            return _without_strays(sample, _divide(points, bar, ruler.caution), ruler)
        labels = np.full(len(sample.labels), -1)
        for rows in _blocks(sample, points, ruler):
            parts = _divide(points.among(rows), bar, ruler.caution * SPLIT_HEIGHT)
            labels[rows] = np.where(parts < 0, -1, parts + labels.max() + 1)
        labels = _without_strays(sample, labels, ruler)
        heights = np.where(_inherited(sample, labels) > 0, MERGE_HEIGHT, NEW_HEIGHT)
        return merged(points, labels, bar, ruler.caution * heights)


def _width(points: Points) -> float:
    """The fleet's typical distance from its mean, along the directions in which groups can differ.

    A stuck stream counts as no more than a stranger.
    """
    rows, weights = principal(points.rows), points.weights
    squares = np.sum((rows - np.average(rows, axis=0, weights=weights)) ** 2, axis=1)
    return float(np.sqrt(np.average(np.minimum(squares, 1), weights=weights)))


def _blocks(sample: Sample, points: Points, ruler: Ruler) -> list[Array]:
    """The rows of each group; then the outliers that are close to another, and the other outliers.

    Outliers scatter so widely that a small group would not stand out among them.
    """
    groups = [np.flatnonzero(sample.labels == group) for group in range(sample.groups)]
    rows = np.flatnonzero(sample.labels < 0)
    if len(rows) < 4:
        return [*groups, rows]
    dots = points.rows[rows] @ points.rows[rows].T
    squared = dots.diagonal()[:, None] + dots.diagonal() - 2 * dots
    line = _usual_line(Centres.of(sample, sample.groups, ruler), sample)
    close = np.partition(squared, 1, axis=1)[:, 1] < line**2
    return [*groups, rows[close], rows[~close]]


def _usual_line(centres: Centres, sample: Sample) -> float:
    sizes = np.bincount(sample.labels + 1, sample.weights)[1:]
    return weighted_median(centres.lines(np.arange(len(centres)), np.zeros(1)), sizes)


def _divide(points: Points, bar: Bar, height: float) -> Array:
    """Labels for the groups among these points."""
    count = len(points.rows)
    if count < 4:
        return np.full(count, 0 if count > 1 else -1)
    main = principal(points.rows)
    labels = polished(main, ward_cut(main, min(MOST_PIECES, max(count // 3, min(count // 2, 4)))))
    for _ in range(2):  # merging moves the means, and with them some streams
        labels = renumbered(labels, least=2)
        labels = polished(main, merged(points, labels, bar, np.full(labels.max() + 1, height)))
    return _with_singles(main, renumbered(labels, least=2))


def _with_singles(points: Array, labels: Array) -> Array:
    """A stream that was cut off alone could not be tested. It rejoins a set that it is near enough to."""
    placed = labels >= 0
    if placed.all() or not placed.any():
        return labels
    means, sizes = means_of(points[placed], labels[placed]), np.bincount(labels[placed])
    scatter = np.bincount(labels[placed], np.sum((points[placed] - means[labels[placed]]) ** 2, axis=1))
    squared = np.sum((points[~placed, None] - means) ** 2, axis=2)
    nearest = squared.argmin(axis=1)
    labels[~placed] = np.where(squared.min(axis=1) < 9 * (scatter / (sizes - 1))[nearest], nearest, -1)
    return labels


def _without_strays(sample: Sample, labels: Array, ruler: Ruler) -> Array:
    """Drop the sets whose members are very rare, or have nothing in common but that they fit nowhere else."""
    count = labels.max(initial=-1) + 1
    if count < 2:
        return labels
    proposed = sample._replace(labels=labels)
    centres = Centres.of(proposed, count, ruler)
    sizes = np.bincount(labels + 1, sample.weights)[1:]
    lines = centres.lines(np.arange(count), np.zeros(1))
    shares, usual_line = sizes / sample.weights.sum(), _usual_line(centres, proposed)
    wider = np.hypot(1.5 * weighted_median(centres.radius, sizes), ruler.nearest_line / 2)
    loose = (centres.radius > usual_line) & ((sizes < CROWD) | (shares < 0.1))
    loose |= (centres.radius > wider) & (shares < 0.05)
    strays = (loose & (lines > centres.to_nearest)) | ((sizes < FOUNDERS) & (shares < RARE))
    # A service loosens in a quiet spell, and is still a group. A small one is given twice the room.
    inherited = _inherited(sample, labels)
    strays &= (inherited == 0) | ((inherited < CROWD) & (centres.radius > 2 * usual_line))
    return renumbered(np.where(np.isin(labels, np.flatnonzero(strays)), -1, labels))


def _inherited(sample: Sample, labels: Array) -> Array:
    """For each set that is the main part of a standing group, the rows that it has from it; else 0."""
    overlap = np.zeros((sample.groups + 1, labels.max(initial=-1) + 2), np.int64)
    np.add.at(overlap, (sample.labels, labels), 1)  # the last row and column are for -1
    overlap, inherited = overlap[:-1], np.zeros(overlap.shape[1], np.int64)
    overlap[:, -1] = 0
    np.maximum.at(inherited, overlap.argmax(axis=1), overlap.max(axis=1))
    return inherited[:-1]
