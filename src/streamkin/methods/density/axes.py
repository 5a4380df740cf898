"""Linear maps of a grid's mass that work along one axis at a time, so they need no matrix over all cells."""

from collections.abc import Sequence

import numpy as np

from streamkin.compiled import Array, kernel_in_place


class AlongAxes:
    """Maps tables of one shape, which lie side by side in a row of cells from `offset` on.

    `channels` is (tables, axes), and `matrices` has one of (old probes, new probes) for each channel.
    """

    def __init__(self, offset: int, channels: Array, matrices: Sequence[Array]) -> None:
        (tables, axes), (old, new) = channels.shape, matrices[0].shape
        self._cells = slice(offset, offset + tables * old**axes)
        self._matrices = np.array([matrix.T for matrix in matrices])
        used = self._matrices != 0
        self._bands = np.stack([used.argmax(axis=2), old - used[:, :, ::-1].argmax(axis=2)], axis=2)
        idle = old == new and (self._matrices == np.eye(old)).all()  # as is most smoothing of coarse tables
        self._turns = [] if idle else list(channels.T[::-1].copy())

    def __call__(self, rows: Array) -> Array:
        cells, (new, old) = rows[:, self._cells], self._matrices.shape[1:]
        for channels in self._turns:
            lines = cells.shape[1] // len(channels) // old
            before = np.ascontiguousarray(cells).reshape(len(rows), len(channels), lines, old)
            cells = np.empty((len(rows), len(channels) * new * lines))
            _turn(before, channels, self._matrices, self._bands, cells.reshape(*before.shape[:2], new, lines))
        return cells


def mapped(rows: Array, maps: Sequence[AlongAxes]) -> Array:
    """The results of the maps, side by side."""
    return np.hstack([each(rows) for each in maps])


def shared_out(before: Array, after: Array) -> Array:
    """Each old probe's shares for the new ones: the density between old probes, summed over each new cell.

    This keeps all of the mass and leaves no ripple, whatever the ratio between the grids.
    """
    borders = np.interp(after[:-1] / 2 + after[1:] / 2, before, np.arange(len(before)), -np.inf, np.inf)
    apart = np.clip(borders - np.arange(len(before))[:, None], -1, 1)
    below = 0.5 + apart - apart * np.abs(apart) / 2  # the area under a triangle from -1 to 1
    return np.diff(below, prepend=0, append=1)


def to_nearest(before: Array, after: Array) -> Array:
    """Each old probe's shares for the two new ones that are nearest."""
    places = np.interp(before, after, np.arange(len(after)))
    return np.asarray(np.maximum(0, 1 - np.abs(places[:, None] - np.arange(len(after)))))


@kernel_in_place
def _turn(tables: Array, channels: Array, matrices: Array, bands: Array, out: Array) -> None:
    """Map the last axis, and make it the first. After a turn for each, the axes are in order again."""
    for table, channel in enumerate(channels):
        for new in range(out.shape[2]):
            start, stop = np.uint64(bands[channel, new, 0]), np.uint64(bands[channel, new, 1])
            for row in range(len(tables)):
                for line in range(tables.shape[2]):
                    total = 0.0
                    for old in range(start, stop):
                        total += tables[row, table, line, old] * matrices[channel, new, old]
                    out[row, table, new, line] = total
