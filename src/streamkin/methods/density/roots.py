"""From mass to a profile: the square roots of the smoothed shares, so that distances are Hellinger's."""

import numpy as np

from streamkin.compiled import Array, kernel_in_place
from streamkin.methods.density.grid import Grid

FEWEST_IN_TABLE = 2  # readings, at their decayed weight
FLOOR = 0.05  # mass spread evenly under each table, so that one stray reading in an empty cell is no event


def roots(masses: Array, smooth: Array, grid: Grid) -> Array:
    """Unit rows, with NaN for the tables that a stream has next to no readings in."""
    out = np.empty(smooth.shape, np.float32)
    _roots(np.ascontiguousarray(masses), smooth, grid.offsets, *grid.views, np.empty(len(grid.tables)), out)
    return out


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
