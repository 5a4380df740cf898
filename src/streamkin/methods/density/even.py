"""The paper's grid (section 3.2): evenly spaced probes, with all channels joint up to four."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Self

import numpy as np

from streamkin.compiled import Array
from streamkin.methods.density import binned, localized
from streamkin.methods.density.grid import Grid, Table, smoothing_along
from streamkin.methods.density.localized import MOST_AXES, height
from streamkin.methods.density.probes import BULK, LARGEST
from streamkin.methods.density.tuning import BANDWIDTHS, ESCAPED

COARSEST = 4  # five probes can still show two peaks
GRANULARITIES = {1: 64, 2: 32, 3: 16, 4: 10}  # by the axes of the joint table, which has at most 15,000 cells
MARGIN = 0.25  # of the readings' range, left free on each side where no bounds are given


@dataclass(frozen=True, eq=False, kw_only=True)
class EvenGrid(Grid):
    kernel: int
    """Its place among KERNELS."""
    bandwidths: Array
    """For each channel, h in its own units; or NaN, to follow the data."""
    radius: float | None
    """Delta, for localized estimation; None for binning."""
    bounded: Array
    """Whether each channel's bounds were given, and so must stay."""

    tail = 0

    @property
    def granularities(self) -> range:
        return range(COARSEST, self.finest.shape[1])

    def at(self, granularity: int) -> Self:
        return replace(
            self, probes=np.linspace(self.finest[:, 0], self.finest[:, -1], granularity + 1).T.copy()
        )

    def bandwidths_in_probes(self, tuned: float = 1.0) -> Array:
        """Never so narrow that a reading could fall between the probes."""
        given = self.bandwidths / self._steps
        least = max(BANDWIDTHS[0], 1.01 * math.sqrt(self.axes) / 2 / (self.radius or math.inf))
        return np.asarray(np.maximum(np.where(np.isnan(given), tuned, given), least))

    def add(self, mass: Array, halves: Array, weights: Array, values: Array) -> None:
        """What is out of bounds counts at the bound."""
        if self.radius is None:
            super().add(mass, halves, weights, values)
            return
        lows, highs = self.probes[:, :1], self.probes[:, -1:]
        places = (np.clip(values, lows, highs) - lows) / self._steps[:, None]
        shape = self.kernel, self.bandwidths_in_probes(), self.radius
        localized.add(mass, halves, weights, places, self.layout, *shape)

    def error_bound(self, table: Table) -> float | None:
        """Theorem 2, for the worst case that every reading is ignored. The kernel is Eq. 1's, normalised."""
        if self.radius is None:
            return None
        axes, bandwidths = list(table.channels), self.bandwidths_in_probes() * self._steps
        return float(np.prod(height(self.kernel, self.radius / math.sqrt(len(axes))) / bandwidths[axes]))

    def widened(self, marginals: Array, latest: Array) -> Self:
        """The same grid, unless streams have left bounds that were only inferred. See `tuning.refit`."""
        grid = self
        for channel in np.flatnonzero(~self.bounded).tolist():
            (low, high), values = self.probes[channel, [0, -1]], latest[:, channel]
            piled = marginals[:, channel, [0, -1]].sum(axis=1) > ESCAPED
            if len(escaped := values[piled & ((values < low) | (values > high))]):
                bounds = _with_margin(min(low, escaped.min()), max(high, escaped.max()))
                grid = grid.with_probes(channel, np.linspace(*bounds, self.granularity + 1))
        return grid

    def _kernels(self, bandwidth: float, stride: int) -> list[Array]:
        channels, count = self.probes.shape
        if self.radius:  # each reading has brought its own
            return [np.eye(count)] * channels
        shape = partial(height, self.kernel)
        return [smoothing_along(count, each, shape) for each in self.bandwidths_in_probes(bandwidth)]

    @property
    def _knots(self) -> Array:
        return self.at(binned.GAPS).probes

    @property
    def _steps(self) -> Array:
        return np.asarray((self.probes[:, -1] - self.probes[:, 0]) / self.granularity)


def even_grid(
    values: Array,
    granularity: int | None,
    bounds: Array,
    bandwidths: Array,
    kernel: int,
    radius: float | None,
) -> EvenGrid:
    """`values` is a sample of (channels, rows). It settles the bounds and the bandwidths that are NaN."""
    channels = range(len(values))
    joint = len(values) if len(values) <= MOST_AXES else 2
    tables = tuple(Table(axes, 1) for size in sorted({1, joint}) for axes in combinations(channels, size))
    bounded = ~np.isnan(bounds[:, 0])
    lows, highs = np.array([bounds[at] if bounded[at] else _inferred(values[at]) for at in channels]).T
    probes, step = np.linspace(lows, highs, (granularity or GRANULARITIES[joint]) + 1, retstep=True)
    if radius:  # a kernel that has been added cannot be tuned afterwards
        bandwidths = np.where(np.isnan(bandwidths), step, bandwidths)
    probes = probes.T.copy()
    return EvenGrid(
        probes, tables, probes, kernel=kernel, bandwidths=bandwidths, radius=radius, bounded=bounded
    )


def _inferred(sample: Array) -> tuple[float, float]:
    known = np.clip(sample[~np.isnan(sample)], -LARGEST, LARGEST)
    return _with_margin(*np.quantile(known, [BULK, 1 - BULK], method="nearest")) if len(known) else (-1, 1)


def _with_margin(low: float, high: float) -> tuple[float, float]:
    low, high = np.clip([low, high], -LARGEST, LARGEST)
    margin = max(MARGIN * (high - low), 1e-9 * abs(low)) or 1.0
    return low - margin, high + margin
