"""The L1 distance between profiles, which between a PLA's slopes is the trend paper's DPLA.

It is scaled up for the cells that either profile lacks, and infinite if they share none.
"""

import numpy as np

from streamkin.compiled import Array, kernel

MANY = 64  # centres, from which it pays to work across them and not along each profile


def to_own(cells: Array, centres: Array, own: Array) -> Array:
    """Infinite where `own` is -1."""
    return _along(_rows(cells), _rows(centres), own.astype(np.int64).reshape(-1, 1))[:, 0]


def to_all(cells: Array, centres: Array) -> Array:
    if len(centres) >= MANY:
        return _across(_rows(cells), np.ascontiguousarray(_rows(centres).T))
    return _along(_rows(cells), _rows(centres), np.tile(np.arange(len(centres)), (len(cells), 1)))


def _rows(cells: Array) -> Array:
    return cells.reshape(len(cells), cells.shape[1] * cells.shape[2])


@kernel
def _along(rows: Array, centres: Array, which: Array) -> Array:
    out, size = np.full(which.shape, np.inf), rows.shape[1]
    for row in range(which.shape[0]):
        for column in range(which.shape[1]):
            centre, total, shared = which[row, column], np.float32(0), np.float32(0)
            for cell in range(size if centre >= 0 else 0):
                gap = abs(rows[row, cell] - centres[centre, cell])
                total += gap if gap == gap else np.float32(0)
                shared += np.float32(gap == gap)
            if shared:
                out[row, column] = total * (size / shared)
    return out


@kernel
def _across(rows: Array, columns: Array) -> Array:
    size, count = columns.shape
    out, total, shared = (
        np.empty((len(rows), count)),
        np.empty(count, np.float32),
        np.empty(count, np.float32),
    )
    for row in range(len(rows)):
        total[:], shared[:] = 0, 0
        for cell in range(size):
            value = rows[row, cell]
            for centre in range(count):
                gap = abs(value - columns[cell, centre])
                total[centre] += gap if gap == gap else np.float32(0)
                shared[centre] += np.float32(gap == gap)
        for centre in range(count):
            out[row, centre] = total[centre] * (size / shared[centre]) if shared[centre] else np.inf
    return out
