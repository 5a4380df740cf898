"""Regions: the boxes that a grid is cut into, and the densest of them.

The density paper follows each stream's "top-k densest regions" without saying what a region is. Here it is a
box of neighbouring probes, since on a fine grid the densest single probes all lie on one peak.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array
from streamkin.words import spell_range

BOXES = {1: 16, 2: 8, 3: 4, 4: 3}  # along each axis: few enough that a hundred readings fill the densest


class Region(NamedTuple):
    """A box of values, and the share of a stream's readings inside it."""

    ranges: dict[str, tuple[float, float]]
    share: float

    def __str__(self) -> str:
        box = ", ".join(f"{channel} {spell_range(*ends)}" for channel, ends in self.ranges.items())
        return f"{box} ({self.share:.0%})"


class Boxes:
    def __init__(self, probes: Array) -> None:
        """`probes` is (axes, probes), rising."""
        self._axes, self._side = probes.shape
        count = min(self._side, BOXES[self._axes])
        self._starts = np.arange(count) * self._side // count
        borders = np.append(self._starts, self._side) - 0.5
        self._edges = np.array([np.interp(borders, np.arange(self._side), axis) for axis in probes])

    def shares(self, masses: Array) -> Array:
        """From rows of mass on the probes to rows of shares in the boxes."""
        boxes = masses.reshape(len(masses), *(self._side,) * self._axes)
        for axis in range(self._axes):
            boxes = np.add.reduceat(boxes, self._starts, axis=1 + axis)
        boxes = boxes.reshape(len(masses), -1)
        return np.asarray(boxes / np.maximum(boxes.sum(axis=1, keepdims=True), 1e-300))

    def densest(self, shares: Array, count: int) -> Array:
        """For each row of shares, its densest boxes, densest first."""
        widths = np.diff(self._edges) / np.ptp(self._edges, axis=1, keepdims=True)
        return np.argsort(-shares / reduce(np.kron, widths), axis=-1, kind="stable")[..., :count]

    def ends(self, boxes: Array) -> Array:
        """Where these boxes start and end: (boxes, axes, 2)."""
        places = np.array(np.unravel_index(boxes, (len(self._starts),) * self._axes)).T
        return np.stack([self._edges[np.arange(self._axes), places + end] for end in (0, 1)], axis=-1)


def regions_of(channels: Sequence[str], ends: Array, shares: Array) -> list[Region]:
    """Leaves out the empty ones."""
    return [
        Region({name: (low, high) for name, (low, high) in zip(channels, box, strict=True)}, share)
        for box, share in zip(ends.tolist(), shares.tolist(), strict=True)
        if share > 0
    ]
