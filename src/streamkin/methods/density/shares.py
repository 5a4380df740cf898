"""From mass to profiles.

A profile is the square root of the smoothed shares, so the distance between profiles is Hellinger's. Unlike
the paper's L2 between densities, it sees a rare far tail, and does not depend on where the probes lie.
For that L2 (Eq. 3), a profile is the joint density itself.
"""

import math
from collections.abc import Sequence

import numpy as np

from streamkin.compiled import Array, kernel_in_place
from streamkin.methods.density.axes import AlongAxes, mapped
from streamkin.methods.density.grid import Grid

FEWEST_IN_TABLE = 2  # readings, at their decayed weight
FLOOR = 0.05  # mass spread evenly under each table, so that one stray reading in an empty cell is no event


def roots(masses: Array, smoothing: Sequence[AlongAxes], grid: Grid) -> Array:
    """Unit rows, with NaN for the tables that a stream has next to no readings in."""
    smooth = mapped(masses, smoothing)
    out = np.empty(smooth.shape, np.float32)
    _roots(np.ascontiguousarray(masses), smooth, grid.offsets, *grid.views, np.empty(len(grid.tables)), out)
    return out


def joint(masses: Array, smoothing: Sequence[AlongAxes], grid: Grid) -> Array:
    """The smoothed shares of the widest tables, with NaN likewise."""
    count = math.comb(len(grid.probes), grid.axes)  # they come last, and are all of one size
    widest = mapped(masses, smoothing)[:, grid.offsets[-count - 1] : grid.cells]
    tables = np.array(np.hsplit(widest, count))
    totals = tables.sum(axis=2, keepdims=True)
    return np.hstack(tables / np.where(totals >= FEWEST_IN_TABLE, totals, np.nan))


@kernel_in_place
def _roots(
    masses: Array, smooth: Array, offsets: Array, tables: Array, sizes: Array, weights: Array,
    totals: Array, out: Array,
) -> None:  # fmt: skip
    for row in range(len(out)):
        for table in range(len(totals)):
            total = 0.0
            for cell in range(np.uint64(offsets[table]), np.uint64(offsets[table + 1])):
                total += masses[row, cell]
            totals[table] = total if total >= FEWEST_IN_TABLE else np.nan
        present, start = 0.0, 0
        for view, table in enumerate(tables):
            present += weights[view] if totals[table] > 0 else 0.0
        for view, table in enumerate(tables):
            weight = weights[view] / ((1 + FLOOR) * present)
            scale, floor = weight / totals[table], FLOOR * weight / sizes[view]
            for cell in range(np.uint64(start), np.uint64(start + sizes[view])):
                out[row, cell] = smooth[row, cell] * scale + floor
            start += sizes[view]
        for cell in range(out.shape[1]):
            out[row, cell] = np.sqrt(out[row, cell])
