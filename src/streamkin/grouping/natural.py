"""The default grouping: as many groups as there are, one included.

Cut the streams into more pieces than there can be groups, and merge every pair that fails the gap test.
Where there are groups already, each is cut on its own, and both splits and merges need more evidence.
Cutting is the costly part, so a calm group is first only halved, and left whole if the halves are much alike.
"""

from dataclasses import dataclass, replace

import numpy as np

from streamkin.compiled import Array
from streamkin.grouping import CROWD, Sample
from streamkin.grouping.centres import Centres
from streamkin.grouping.gaps import Bar, merged, strengths_of_halves
from streamkin.grouping.pieces import polished, ward_cut
from streamkin.grouping.space import Points, means_of, points_of, principal, renumbered, squared_to_neighbour
from streamkin.grouping.strays import without_strays
from streamkin.profiles import Ruler

MOST_PIECES = 48  # at a time; a group that still holds several is cut again at its next review
SPLIT_HEIGHT = 1.25  # of the bar, to split a standing group
HINT_HEIGHT = 0.6  # for its two halves to show that a calm group is worth cutting up
NEW_HEIGHT = 1.0  # for a new group to stand apart from all others
MERGE_HEIGHT = 0.55  # and for standing groups to stay apart
WIDEST = 1.0  # a stream counts in the fleet's width as no farther than a stranger, even if it is stuck
SPIKES = 0.025  # of the cells: a spike or two, with what smoothing spreads them over
WORTH = 0.6  # times the log of the fleet's size: a larger fleet offers more chances to find a small clique


@dataclass(frozen=True)
class Natural:
    fixed = False
    fewest = 0

    def propose(self, sample: Sample, ruler: Ruler, calm: Array) -> Array:
        rows = points_of(sample.profiles.cells, ruler.centred)
        related = _related(sample, rows, ruler)
        if not 4 <= related.sum() <= len(rows) / 2:
            return _partition(sample, rows, ruler, calm)
        # Strangers scatter so widely that no gap shows between them and a tight group in their midst.
        labels = np.full(len(rows), -1)
        for chosen, rule in ((related, replace(ruler, caution=1.0)), (~related, ruler)):
            _append(labels, chosen, _partition(sample.among(chosen), rows[chosen], rule, calm[chosen]))
        return labels


def _related(sample: Sample, rows: Array, ruler: Ruler) -> Array:
    """In a fleet of strangers, the rows that have close neighbours, and the groups that are mostly such."""
    if not ruler.beyond_chance or len(rows) < 8:
        return np.zeros(len(rows), bool)
    related, groups = squared_to_neighbour(rows, 3) < ruler.beyond_chance**2, sample.labels + 1
    mostly = 2 * np.bincount(groups, related) > np.bincount(groups)
    return np.asarray(related | (mostly[groups] & (groups > 0)))


def _partition(sample: Sample, rows: Array, ruler: Ruler, calm: Array) -> Array:
    points = Points(rows, sample.profiles.noise, sample.weights)
    bar = Bar(ruler.far, ruler.negligible, WORTH * np.log(sample.weights.sum()))
    if calm.all() and _stands_at_any_width(points, sample.labels, bar, ruler):
        return sample.labels
    bar = bar._replace(far=max(ruler.far, _width(points)))
    if sample.groups == 0:
        return without_strays(sample, _divide(_despiked(points, ruler), bar, ruler.caution), ruler)
    whole = _left_whole(points, np.where(calm, sample.labels, -1), bar, ruler.caution * HINT_HEIGHT)
    labels, height = renumbered(np.where(whole, sample.labels, -1)), ruler.caution * SPLIT_HEIGHT
    for block in _blocks(sample, ~whole, rows, ruler):
        _append(labels, block, _divide(_despiked(points.among(block), ruler), bar, height))
    labels = without_strays(sample, labels, ruler)
    heights = np.where(sample.inherited_by(labels) > 0, MERGE_HEIGHT, NEW_HEIGHT)
    return merged(points, labels, bar, ruler.caution * heights)


def _stands_at_any_width(points: Points, labels: Array, bar: Bar, ruler: Ruler) -> bool:
    """Whether a review is sure to change nothing. Measuring the fleet's width would take a third of it."""
    sizes = np.bincount(labels)
    if sizes.min() < CROWD:  # they might be strays
        return False
    if strengths_of_halves(points, labels, bar).max() >= ruler.caution * HINT_HEIGHT:
        return False
    heights = np.full(len(sizes), ruler.caution * MERGE_HEIGHT)
    return bool(
        merged(points, labels, bar._replace(far=max(bar.far, WIDEST)), heights).max() == len(sizes) - 1
    )


def _append(labels: Array, rows: Array, parts: Array) -> None:
    labels[rows] = np.where(parts < 0, -1, parts + labels.max() + 1)


def _width(points: Points) -> float:
    """The fleet's typical distance from its mean, along the directions in which groups can differ."""
    rows, weights = principal(points.rows), points.weights
    offsets = rows - weights @ rows / weights.sum()
    return float(
        np.sqrt(weights @ np.minimum(np.einsum("ij,ij->i", offsets, offsets), WIDEST**2) / weights.sum())
    )


def _left_whole(points: Points, labels: Array, bar: Bar, height: float) -> Array:
    """The rows of the sets whose halves fall short of this height."""
    labels = renumbered(labels, least=2)
    if (whole := labels >= 0).any():
        points, labels = points.among(whole), labels[whole]
        whole[whole] = strengths_of_halves(points, labels, bar)[labels] < height
    return np.asarray(whole)


def _blocks(sample: Sample, wanted: Array, rows: Array, ruler: Ruler) -> list[Array]:
    """The rows of each wanted group; then the outliers that are close to another, and the other outliers.

    Outliers scatter so widely that a small group would not stand out among them.
    """
    groups = [
        np.flatnonzero(sample.labels == group) for group in sorted({*sample.labels[wanted].tolist()} - {-1})
    ]
    if len(outliers := np.flatnonzero(sample.labels < 0)) < 4:
        return [*groups, outliers] if len(outliers) > 1 else groups
    line = Centres.of(sample, sample.groups, ruler).usual_line
    close = squared_to_neighbour(rows[outliers], 1) < line**2
    return [*groups, outliers[close], outliers[~close]]


def _despiked(points: Points, ruler: Ruler) -> Points:
    """Trim each path's few widest offsets from the mean. Hosts that once spiked together are no group."""
    count = int(SPIKES * points.rows.shape[1])
    if not (ruler.centred and count and len(points.rows)):
        return points
    mean = points.rows.mean(axis=0)
    limit = np.partition(np.abs(points.rows - mean), -count - 1, axis=1)[:, [-count - 1]]
    return points._replace(rows=np.clip(points.rows, mean - limit, mean + limit))


def _divide(points: Points, bar: Bar, height: float) -> Array:
    """Labels for the groups among these points."""
    count = len(points.rows)
    if count < 4:
        return np.full(count, 0 if count > 1 else -1)
    main = principal(points.rows)
    labels = polished(main, ward_cut(main, min(MOST_PIECES, max(count // 3, min(count // 2, 4)))))
    labels = _with_pairs(main, labels)
    for _ in range(2):  # merging moves the means, and with them some streams
        labels = renumbered(labels, least=2)
        labels = polished(main, merged(points, labels, bar, np.full(labels.max() + 1, height)))
    return _with_singles(main, renumbered(labels, least=2))


def _with_pairs(points: Array, labels: Array) -> Array:
    """Two streams that were cut off alone, and are each other's nearest, may be a group of two."""
    singles = np.flatnonzero(np.bincount(labels)[labels] == 1)
    if len(singles) < 2:
        return labels
    squared = np.einsum("ij,ij->i", points, points) - 2 * points[singles] @ points.T  # less each single's own
    squared[np.arange(len(singles)), singles] = np.inf
    nearest = np.full(len(points), -1)
    nearest[singles] = squared.argmin(axis=1)
    paired = singles[nearest[nearest[singles]] == singles]
    labels[paired] = labels[np.minimum(paired, nearest[paired])]
    return labels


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
