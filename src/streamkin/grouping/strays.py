"""Outliers can look like a group, since they all lie far from the rest. This tells the two apart."""

import numpy as np

from streamkin.compiled import Array
from streamkin.grouping import CROWD, FOUNDERS, Sample
from streamkin.grouping.centres import FARTHEST_LINE, Centres, weighted_median
from streamkin.grouping.space import renumbered
from streamkin.profiles import Ruler

MINORITY = 0.1  # of the fleet: a crowd with less than this share is no loose kind of its own
SLIVER = 0.05  # a set with less than this share must be about as tight as the fleet's groups
RARE = 0.004  # and with less than this, it needs FOUNDERS streams


def without_strays(sample: Sample, labels: Array, ruler: Ruler) -> Array:
    """Drop the sets whose members are very rare, or have nothing in common but that they fit nowhere else."""
    count = labels.max(initial=-1) + 1
    if count < 2 or (inherited := sample.inherited_by(labels)).min() >= CROWD:
        return labels
    centres = Centres.of(sample._replace(labels=labels), count, ruler)
    radius, sizes, shares = centres.radius, centres.sizes, centres.sizes / sample.weights.sum()
    wider = np.hypot(1.5 * weighted_median(radius, sizes), ruler.nearest_line / 2)
    loose = (radius > centres.usual_line) & ((sizes < CROWD) | (shares < MINORITY))
    loose |= (radius > wider) & (shares < SLIVER)
    strays = (loose & (centres.plain_lines > centres.to_nearest)) | ((sizes < FOUNDERS) & (shares < RARE))
    # A handful that are far from each other, or stuck, are faults however far they lie from the rest.
    stuck = centres.to_nearest > FARTHEST_LINE
    strays |= (shares <= MINORITY) & (
        ((radius > centres.usual_line) & (sizes < CROWD)) | (stuck & (sizes < FOUNDERS))
    )
    # A service loosens in a quiet spell, and is still a group. A small one is given twice the room.
    strays &= (inherited == 0) | ((inherited < CROWD) & (radius > 2 * centres.usual_line))
    return renumbered(np.where(np.isin(labels, np.flatnonzero(strays)), -1, labels))
