"""Linear maps of a grid's mass that work along one axis at a time, so they need no matrix over all cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from streamkin.compiled import Array


@dataclass(frozen=True)
class AlongAxes:
    """`rows @ this` maps the tables that lie side by side in each row."""

    matrices: Sequence[Sequence[sparse.csr_array]]
    """For each result, a matrix of (old probes, new probes) for each axis."""
    offsets: Sequence[int]
    """For each result, where the table that it is made from starts."""

    __array_ufunc__ = None  # so that NumPy leaves `@` to this class

    def __rmatmul__(self, rows: Array) -> Array:
        results = []
        for matrices, offset in zip(self.matrices, self.offsets, strict=True):
            old, new = np.prod([matrix.shape for matrix in matrices], axis=0)
            table = rows[:, offset : offset + old].T
            for matrix in matrices:  # each turn maps the first axis, and moves it to the end
                table = table.reshape(matrix.shape[0], -1).T @ matrix
            results.append(table.reshape(len(rows), new))
        return np.hstack(results)


def shared_out(before: Array, after: Array) -> sparse.csr_array:
    """Each old probe's shares for the new ones: the density between old probes, summed over each new cell.

    This keeps all of the mass and leaves no ripple, whatever the ratio between the grids.
    """
    borders = np.interp(after[:-1] / 2 + after[1:] / 2, before, np.arange(len(before)), -np.inf, np.inf)
    apart = np.clip(borders - np.arange(len(before))[:, None], -1, 1)
    below = 0.5 + apart - apart * np.abs(apart) / 2  # the area under a triangle from -1 to 1
    return sparse.csr_array(np.diff(below, prepend=0, append=1))
