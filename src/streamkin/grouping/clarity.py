"""How clear the structure is."""

import numpy as np

from streamkin.grouping import Sample
from streamkin.grouping.centres import weighted_median
from streamkin.grouping.gaps import gaps_to_nearest
from streamkin.grouping.space import renumbered, rows_of
from streamkin.profiles import Ruler
from streamkin.results import Structure

VALLEY = 4.0  # deviations between two groups from which few streams lie in between
WIDEST_GAP = 100.0  # exact copies would make it infinite


def structure_of(sample: Sample, ruler: Ruler) -> tuple[Structure, float | None]:
    """The kind of structure and, where there are several groups, a typical one's gap to its nearest."""
    members = sample.labels >= 0
    if members.sum() < 2:
        return "too few", None
    points, labels = (
        rows_of(sample.profiles.cells[members], ruler),
        renumbered(sample.labels[members]),
    )
    if labels.max() > 0:
        gap = weighted_median(gaps_to_nearest(points, labels), np.bincount(labels, sample.weights[members]))
        return "clear" if gap >= VALLEY else "weak", round(min(gap, WIDEST_GAP), 2)
    lengths = float(np.sum(points**2))
    mean_cosine = (np.sum(points.sum(axis=0) ** 2) - lengths) / (len(points) - 1) / lengths if lengths else 1
    return "alike" if mean_cosine >= ruler.alike else "unrelated", None
