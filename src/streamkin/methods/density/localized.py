"""The kernels, and localized estimation (section 3.4): a reading adds its kernel to the probes near it."""

import math
from typing import Any

import numpy as np

from streamkin.compiled import Array, kernel

KERNELS = ("gaussian", "epanechnikov")
MOST_AXES = 4  # of a joint table; a fifth would leave few probes along each


@kernel
def height(kind: int, apart: Any) -> Any:
    """A kernel along one axis, so many bandwidths from its middle. Each has a deviation of one bandwidth."""
    if kind == 0:
        return np.exp(-apart * apart / 2) / math.sqrt(2 * math.pi)
    return np.maximum(0.0, 1 - apart * apart / 5) * (0.75 / math.sqrt(5))


@kernel
def add(
    mass: Array, halves: Array, weights: Array, places: Array,
    layout: Array, kind: int, bandwidths: Array, radius: float,
) -> None:  # fmt: skip
    """Add each reading to its half's row of `mass`. `places` and `bandwidths` are in probes."""
    channels, side = len(places), layout[0, 2]
    # A last, idle channel with one probe fills up the tables that have fewer axes than MOST_AXES.
    firsts, counts = np.zeros(channels + 1, np.int64), np.ones(channels + 1, np.int64)
    heights, squares = np.ones((channels + 1, side)), np.zeros((channels + 1, side))
    axes = np.full((len(layout), MOST_AXES), channels)
    for table in range(len(layout)):
        for axis in range(layout[table, 3]):
            axes[table, MOST_AXES - layout[table, 3] + axis] = layout[table, 4 + axis]
    for row, half in enumerate(halves):
        for channel in range(channels):
            place, bandwidth = places[channel, row], bandwidths[channel]
            counts[channel] = 0
            if place == place:
                firsts[channel] = np.ceil(max(place - radius * bandwidth, 0))
                counts[channel] = np.floor(min(place + radius * bandwidth, side - 1)) + 1 - firsts[channel]
            for probe in range(counts[channel]):
                apart = (firsts[channel] + probe - place) / bandwidth
                heights[channel, probe], squares[channel, probe] = height(kind, apart) / bandwidth, apart**2
        for table in range(len(layout)):
            a, b, c, d = axes[table, 0], axes[table, 1], axes[table, 2], axes[table, 3]
            for i in range(counts[a]):
                for j in range(counts[b]):
                    for k in range(counts[c]):
                        line = ((firsts[a] + i) * side + firsts[b] + j) * side + firsts[c] + k
                        start = np.uint64(layout[table, 0] + line * side + firsts[d])
                        weight = weights[row] * heights[a, i] * heights[b, j] * heights[c, k]
                        room = radius**2 - squares[a, i] - squares[b, j] - squares[c, k]
                        for probe in range(np.uint64(counts[d])):
                            inside = heights[d, probe] if squares[d, probe] <= room else 0.0
                            mass[half, start + np.uint64(probe)] += weight * inside
