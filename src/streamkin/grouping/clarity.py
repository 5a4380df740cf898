"""How clear the structure is."""

from typing import NamedTuple

import numpy as np

from streamkin.grouping import Sample
from streamkin.grouping.centres import weighted_median
from streamkin.grouping.gaps import gaps_to_nearest
from streamkin.grouping.space import means_of, points_of
from streamkin.profiles import Ruler
from streamkin.results import Structure

VALLEY = 4.0  # deviations between two groups from which few streams lie in between
WIDEST_GAP = 100.0  # exact copies would make it infinite


class Clarity(NamedTuple):
    structure: Structure = "too few"
    gap: float | None = None
    """Where there are several groups, a typical one's gap to its nearest."""
    unrelated: tuple[int, ...] = ()
    """The labels of the groups whose members are not alike."""


def clarity_of(sample: Sample, ruler: Ruler) -> Clarity:
    members = sample.among(sample.labels >= 0)
    if len(members.labels) < 2:
        return Clarity()
    points, labels = points_of(members.profiles.cells, ruler.centred), members.labels
    points = points.astype(np.float64)  # DPLA's slopes are in the data's units, and their squares may be vast
    sizes, squares = np.bincount(labels), np.bincount(labels, np.sum(points**2, axis=1))
    between = sizes**2 * np.sum(means_of(points, labels) ** 2, axis=1) - squares  # the sum over all pairs
    loose = (between < ruler.alike * (sizes - 1) * squares) & (sizes > 1)
    unrelated = tuple(np.unique(sample.labels[sample.labels >= 0])[loose].tolist())
    if len(sizes) == 1:
        return Clarity("unrelated" if unrelated else "alike", None, unrelated)
    gap = weighted_median(gaps_to_nearest(points, labels), np.bincount(labels, members.weights))
    return Clarity("clear" if gap >= VALLEY else "weak", round(min(gap, WIDEST_GAP), 2), unrelated)
