"""The probe grid that all streams share: where the probes lie, and which channels are held together."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from streamkin.compiled import Array
from streamkin.errors import InputError

TAIL = 3  # probes on each side of the bulk, reaching out to the wildest value
BULK = 0.0005  # the share of readings left to each tail
RANK_SHARE = 0.7  # probes go this much by rank, where readings are dense, and the rest by distance
WIDEST_GAP = 1 / 16  # of the probes, the most that an empty stretch or one repeated value may take
OUTLINE = 9  # cells in a channel's outline
OUTLINE_BLUR = 0.15  # its bandwidth, as a share of the probes
OUTLINE_SHARE = 0.4  # of a distance
_LARGEST = 1e300  # leaves float64 room for the tails
BYTES_PER_CELL = 16  # two halves in float64


class Table(NamedTuple):
    """The joint density of some channels, on every `stride`-th of their probes."""

    channels: tuple[int, ...]
    stride: int


class Views(NamedTuple):
    """What a profile is made of: each table, and then a blurred outline of each channel.

    Densities that do not overlap are all equally far apart. Their outlines still tell near from far.
    """

    tables: Array
    """The table that each view is made from."""
    sizes: Array
    weights: Array
    """Each view's share of a distance."""


@dataclass(frozen=True, eq=False)
class Grid:
    probes: Array
    """(channels, probes), rising, in the channels' own units."""
    tables: tuple[Table, ...]
    """One for each channel, in order, and then the joint ones."""

    @classmethod
    def fit(cls, values: Array, ranges: Array, budget: float) -> Self:
        """The finest grid that fits in `budget` bytes a stream.

        `values` is a sample of (channels, rows), and `ranges` each stream's extremes: (streams, channels, 2).
        """
        count = 65 if len(values) == 1 else 33
        probes = [_first_probes(sample, ranges[:, channel], count) for channel, sample in enumerate(values)]
        for strides in ((4, 8), (4,), (8,), ()):
            grid = cls(np.array(probes), _tables(len(values), strides))
            if grid.cells * BYTES_PER_CELL <= budget:
                return grid
        raise InputError(
            f"The coarsest grid takes {grid.cells * BYTES_PER_CELL:,} bytes a stream, and memory allows "
            f"{budget:,.0f}. Raise --memory (memory= in Python), or use fewer channels."
        )

    def side(self, table: Table) -> int:
        return (int(self.probes.shape[1]) - 1) // table.stride + 1

    @cached_property
    def offsets(self) -> Array:
        """Where each table starts among a stream's cells, and where the last one ends."""
        return np.cumsum([0, *(self.side(table) ** len(table.channels) for table in self.tables)])

    @property
    def cells(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def layout(self) -> Array:
        """For the kernel, a row per table: its offset, stride, side, number of channels, and those."""
        rows = np.zeros((len(self.tables), 4 + len(self.tables[-1].channels)), np.int64)
        for row, table, offset in zip(rows, self.tables, self.offsets, strict=False):
            facts = (offset, table.stride, self.side(table), len(table.channels), *table.channels)
            row[: len(facts)] = facts
        return rows

    @cached_property
    def views(self) -> Views:
        """The single channels count as much together as all the pairs, and the triple a quarter of that."""
        axes, channels = np.array([len(table.channels) for table in self.tables]), np.arange(len(self.probes))
        weights = 1 / np.bincount(axes)[axes] / np.where(axes > 2, 4, 1)
        outlines = np.full(len(channels), OUTLINE_SHARE / len(channels))
        return Views(
            tables=np.concatenate([np.arange(len(self.tables)), channels]),
            sizes=np.concatenate([np.diff(self.offsets), np.full(len(channels), OUTLINE)]),
            weights=np.concatenate([(1 - OUTLINE_SHARE) * weights / weights.sum(), outlines]),
        )

    def smoothing(self, bandwidth: float) -> sparse.csr_array:
        """Mass times this is the Gaussian kernel estimate of each view, for a bandwidth in probes."""
        tables = self._per_axis(lambda table, _: _gaussian(self.side(table), bandwidth / table.stride))
        channels, count = self.probes.shape
        outline = _gaussian(count, OUTLINE_BLUR * count)[:, :: (count - 1) // (OUTLINE - 1)]
        outlines = sparse.block_diag([outline / outline.sum(axis=1, keepdims=True)] * channels, "csr")
        outlines.resize(self.cells, channels * OUTLINE)
        return sparse.csr_array(sparse.hstack([tables, outlines]))

    def transfer_from(self, old: "Grid") -> sparse.csr_array:
        """Mass on the old probes times this is that mass on these, shared between the two nearest."""

        def shares(table: Table, channel: int) -> Array:
            before, after = old.probes[channel, :: table.stride], self.probes[channel, :: table.stride]
            places = np.interp(before, after, np.arange(len(after)))
            return np.asarray(np.maximum(0, 1 - np.abs(places[:, None] - np.arange(len(after)))))

        return self._per_axis(shares)

    def with_probes(self, channel: int, probes: Array) -> Self:
        return replace(self, probes=np.vstack([self.probes[:channel], probes, self.probes[channel + 1 :]]))

    def _per_axis(self, matrix: Callable[[Table, int], Array]) -> sparse.csr_array:
        blocks = [reduce(np.kron, [matrix(table, axis) for axis in table.channels]) for table in self.tables]
        return sparse.csr_array(sparse.block_diag([sparse.coo_array(block) for block in blocks]))


def _first_probes(sample: Array, ranges: Array, count: int) -> Array:
    ranges = ranges[np.isfinite(ranges[:, 0])]
    weights = np.full(len(sample), 1 / max(1, int(np.sum(~np.isnan(sample)))))
    extremes = np.array([ranges[:, 0].min(initial=np.inf), ranges[:, 1].max(initial=-np.inf)])
    probes = place_probes(sample, weights, extremes, count)
    # In a large fleet a few far streams hold too few of the readings to draw probes, and would look alike.
    far = ranges[(ranges[:, 0] > probes[-TAIL - 1]) | (ranges[:, 1] < probes[TAIL])].ravel()
    if len(far) == 0:
        return probes
    weights = np.append(weights, np.full(len(far), weight_of_far(len(far))))
    return place_probes(np.append(sample, far), weights, extremes, count)


def weight_of_far(count: int) -> float:
    """For each of so many values that lie outside the bulk and are owed a probe, all others weighing 1."""
    return min(0.02, 0.3 / max(1, count))


def place_probes(values: Array, weights: Array, extremes: Array, count: int) -> Array:
    """Probes for one channel. Shifting or scaling the values does the same to the probes."""
    values, extremes = (np.clip(each, -_LARGEST, _LARGEST) for each in (values, extremes))
    known = ~np.isnan(values) & (weights > 0)
    order = np.argsort(values[known])
    values, shares = values[known][order], np.cumsum(weights[known][order])
    if len(values) == 0:
        return np.linspace(-1, 1, count)
    quantiles = values[np.searchsorted(shares, np.linspace(BULK, 1 - BULK, 257) * shares[-1] * (1 - 1e-9))]
    if quantiles[0] == quantiles[-1]:
        reach = np.abs(extremes - quantiles[0]).max() or max(abs(quantiles[0]) * 1e-6, 1e-6)
        quantiles = quantiles[0] + np.linspace(-reach, reach, 257)
    bulk = _bulk_probes(quantiles, count - 2 * TAIL)
    width = bulk[-1] - bulk[0]
    below, above = (_tail(width, reach) for reach in (bulk[0] - extremes[0], extremes[1] - bulk[-1]))
    probes = np.concatenate([bulk[0] - below[::-1], bulk, bulk[-1] + above])
    for index in range(1, count):  # values that differ in their last digits leave no room between them
        probes[index] = max(probes[index], np.nextafter(probes[index - 1], np.inf))
    return probes


def _bulk_probes(quantiles: Array, count: int) -> Array:
    knots, first, repeats = np.unique(quantiles, return_index=True, return_counts=True)
    spread = (quantiles[192] - quantiles[64]) or np.median(np.abs(knots - quantiles[128]))
    distance = np.diff(np.arcsinh((knots - quantiles[128]) / spread))
    rank = np.diff(first + repeats / 2)
    gaps = RANK_SHARE * rank / rank.sum() + (1 - RANK_SHARE) * distance / distance.sum()
    places = np.concatenate([[0], np.cumsum(np.minimum(gaps, WIDEST_GAP))])
    probes: Array = np.interp(np.linspace(0, places[-1], count), places, knots)
    return probes


def _tail(width: float, reach: float) -> Array:
    offsets: Array = np.geomspace(width / 4, max(4 * width, reach), TAIL)
    return offsets


def _tables(channels: int, strides: tuple[int, ...]) -> tuple[Table, ...]:
    """Single channels on all their probes, pairs at the first stride and, of three channels, the triple."""
    strides = (1, *strides[: 2 if channels == 3 else 1])
    return tuple(
        Table(axes, stride)
        for size, stride in enumerate(strides, 1)
        for axes in combinations(range(channels), size)
    )


def _gaussian(side: int, bandwidth: float) -> Array:
    """Linear binning has already spread each reading with a variance of 1/6, so this adds only the rest."""
    deviation = math.sqrt(max(bandwidth**2 - 1 / 6, 1e-3))
    apart = np.abs(np.arange(side)[:, None] - np.arange(side)) / deviation
    kernel = np.where(apart < 3.5, np.exp(-(apart**2) / 2), 0)
    smoothing: Array = kernel / kernel.sum(axis=1, keepdims=True)
    return smoothing
