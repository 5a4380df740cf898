"""The probe grid that all streams share: where the probes lie, and which channels are held together."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, groupby
from typing import ClassVar, NamedTuple, Self

import numpy as np

from streamkin.compiled import Array
from streamkin.errors import InputError
from streamkin.methods.density import binned
from streamkin.methods.density.axes import AlongAxes, shared_out, to_nearest

TAIL = 3  # probes on each side of the bulk, reaching out to the wildest value
BULK = 0.0005  # the share of readings left to each tail
RANK_SHARE = 0.7  # probes go this much by rank, where readings are dense, and the rest by distance
WIDEST_GAP = 1 / 16  # of the probes, the most that an empty stretch or one repeated value may take
OUTLINE = 9  # cells in a channel's outline
OUTLINE_BLUR = 0.15  # its bandwidth, as a share of the probes
OUTLINE_SHARE = 0.4  # of a distance
LARGEST = 1e300  # leaves float64 room for the tails
BYTES_PER_CELL = 16  # two halves in float64
WIDEST_STRIDE = 8  # of any table, so every granularity is a multiple of it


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
    finest: Array
    """The probes at full granularity, to come back to after skimming."""

    tail: ClassVar[int] = TAIL

    @classmethod
    def fit(cls, values: Array, ranges: Array, budget: float) -> Self:
        """The finest grid that fits in `budget` bytes a stream.

        `values` is a sample of (channels, rows), and `ranges` each stream's extremes: (streams, channels, 2).
        """
        count = 65 if len(values) == 1 else 33
        probes = np.array([_first_probes(sample, ranges[:, at], count) for at, sample in enumerate(values)])
        for strides in ((4, 8), (4,), (8,), ()):
            grid = cls(probes, _tables(len(values), strides), probes)
            if grid.cells * BYTES_PER_CELL <= budget:
                return grid
        raise too_large(grid.cells * BYTES_PER_CELL, budget)

    @property
    def granularity(self) -> int:
        """The paper's l: one less than the probes along a channel."""
        return int(self.probes.shape[1]) - 1

    @property
    def granularities(self) -> range:
        """Those that `at` takes. At any less, the tails would have most of the probes."""
        return range(2 * WIDEST_STRIDE, self.finest.shape[1], WIDEST_STRIDE)

    @property
    def axes(self) -> int:
        """Of the widest table."""
        return len(self.tables[-1].channels)

    def at(self, granularity: int) -> Self:
        return replace(self, probes=np.array([self._respaced(row, granularity + 1) for row in self.finest]))

    def side(self, table: Table) -> int:
        return self.granularity // table.stride + 1

    def cells_at(self, granularity: int) -> int:
        return sum(int(granularity // table.stride + 1) ** len(table.channels) for table in self.tables)

    def probes_of(self, table: Table) -> Array:
        return self.probes[list(table.channels), :: table.stride]

    def span(self, table: int) -> slice:
        """A table's place among a stream's cells."""
        return slice(*self.offsets[table : table + 2])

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
        rows = np.zeros((len(self.tables), 4 + self.axes), np.int64)
        for row, table, offset in zip(rows, self.tables, self.offsets, strict=False):
            facts = (offset, table.stride, self.side(table), len(table.channels), *table.channels)
            row[: len(facts)] = facts
        return rows

    @cached_property
    def _ramps(self) -> tuple[Array, Array]:
        """For the kernel: each channel's knots, and the probes to a unit of value in each of their gaps."""
        gaps = np.maximum(np.diff(self._knots), 1e-304)
        return self._knots, self.granularity / gaps.shape[1] / gaps

    @property
    def _knots(self) -> Array:
        """Between these, the probes are evenly spaced. Their gaps are a multiple of `binned.GAPS`."""
        return self.probes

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

    def add(self, mass: Array, halves: Array, weights: Array, values: Array) -> None:
        """Add each reading of (channels, readings) to its half's row of `mass`."""
        binned.add(mass, halves, weights, values, *self._ramps, self.layout)

    def smoothing(self, bandwidth: float) -> list[AlongAxes]:
        """From mass to the kernel estimate of each view, for a bandwidth in probes."""
        channels, count = self.probes.shape
        kept = np.linspace(0, count - 1, OUTLINE).round().astype(np.int64)
        outline = smoothing_along(count, OUTLINE_BLUR * count)[:, kept]
        outline /= outline.sum(axis=1, keepdims=True)
        outlines = AlongAxes(0, np.arange(channels)[:, None], [outline] * channels)
        return [*self._per_axis(lambda stride: self._kernels(bandwidth, stride)), outlines]

    def transfer_from(self, old: "Grid") -> list[AlongAxes]:
        """From mass on the old probes to that mass on these."""
        # On probes that lie evenly among the old ones, the two nearest would leave a ripple or a comb.
        share = to_nearest if self.tail and old.granularity == self.granularity else shared_out
        return old._per_axis(lambda stride: [*map(share, old.probes[:, ::stride], self.probes[:, ::stride])])

    def with_probes(self, channel: int, probes: Array) -> Self:
        grid = replace(self, probes=self.probes.copy(), finest=self.finest.copy())
        grid.probes[channel], grid.finest[channel] = probes, self._respaced(probes, self.finest.shape[1])
        return grid

    def _respaced(self, probes: Array, count: int) -> Array:
        """The same tails, with more or fewer probes between them."""
        ends, places = (
            np.arange(self.tail),
            np.linspace(self.tail, len(probes) - 1 - self.tail, count - 2 * self.tail),
        )
        places = np.concatenate([ends, places, len(probes) - self.tail + ends])
        return _rising(np.interp(places, np.arange(len(probes)), probes))

    def _kernels(self, bandwidth: float, stride: int) -> list[Array]:
        """Each channel's smoothing of every `stride`-th probe."""
        return [smoothing_along(self.granularity // stride + 1, bandwidth / stride)] * len(self.probes)

    def _per_axis(self, matrices: Callable[[int], list[Array]]) -> list[AlongAxes]:
        """Maps of all the tables, given each channel's matrix at a stride."""
        maps = []
        for _, alike in groupby(self.tables, key=lambda table: len(table.channels)):
            tables = list(alike)
            offset, channels = (
                self.offsets[self.tables.index(tables[0])],
                [table.channels for table in tables],
            )
            maps.append(AlongAxes(offset, np.array(channels), matrices(tables[0].stride)))
        return maps


def too_large(size: int, budget: float) -> InputError:
    return InputError(
        f"The coarsest grid takes {size:,} bytes a stream, and memory allows {budget:,.0f}. "
        "Raise --memory (memory= in Python), or use fewer channels."
    )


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
    values, extremes = (np.clip(each, -LARGEST, LARGEST) for each in (values, extremes))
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
    return _rising(np.concatenate([bulk[0] - below[::-1], bulk, bulk[-1] + above]))


def _rising(probes: Array) -> Array:
    for index in range(1, len(probes)):  # values that differ in their last digits leave no room between them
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


def _bell(apart: Array) -> Array:
    return np.asarray(np.exp(-(apart**2) / 2))


def smoothing_along(side: int, bandwidth: float, shape: Callable[[Array], Array] = _bell) -> Array:
    """Linear binning has already spread each reading with a variance of 1/6, so this adds only the rest."""
    deviation = math.sqrt(max(bandwidth**2 - 1 / 6, 1e-3))
    apart = np.abs(np.arange(side)[:, None] - np.arange(side)) / deviation
    kernel = np.where(apart < 3.5, shape(apart), 0)
    smoothing: Array = kernel / kernel.sum(axis=1, keepdims=True)
    return smoothing
