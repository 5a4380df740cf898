"""The probe grid that all streams share: its probes, and which channels are held together."""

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
from streamkin.methods.density.probes import TAIL, first_probes, rising

OUTLINE = 9  # cells in a channel's outline
OUTLINE_BLUR = 0.15  # its bandwidth, as a share of the probes
OUTLINE_SHARE = 0.4  # of a distance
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
        probes = np.array([first_probes(sample, ranges[:, at], count) for at, sample in enumerate(values)])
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
        gaps = np.maximum(np.diff(self._knots), 1e-304)  # so that no slope is infinite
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
        # Only a refit keeps to the two nearest: where the spacing changes evenly, they leave a ripple.
        share = to_nearest if self.tail and old.granularity == self.granularity else shared_out
        return old._per_axis(lambda stride: [*map(share, old.probes[:, ::stride], self.probes[:, ::stride])])

    def with_probes(self, channel: int, probes: Array) -> Self:
        grid = replace(self, probes=self.probes.copy(), finest=self.finest.copy())
        grid.probes[channel], grid.finest[channel] = probes, self._respaced(probes, self.finest.shape[1])
        return grid

    def _respaced(self, probes: Array, count: int) -> Array:
        """The same tails, with more or fewer probes between them."""
        ends = np.arange(self.tail)
        places = np.linspace(self.tail, len(probes) - 1 - self.tail, count - 2 * self.tail)
        places = np.concatenate([ends, places, len(probes) - self.tail + ends])
        return rising(np.interp(places, np.arange(len(probes)), probes))

    def _kernels(self, bandwidth: float, stride: int) -> list[Array]:
        """Each channel's smoothing of every `stride`-th probe."""
        return [smoothing_along(self.granularity // stride + 1, bandwidth / stride)] * len(self.probes)

    def _per_axis(self, matrices: Callable[[int], list[Array]]) -> list[AlongAxes]:
        """Maps of all the tables, given each channel's matrix at a stride."""
        maps = []
        for _, alike in groupby(enumerate(self.tables), key=lambda pair: len(pair[1].channels)):
            places, tables = zip(*alike, strict=True)
            channels = np.array([table.channels for table in tables])
            maps.append(AlongAxes(self.offsets[places[0]], channels, matrices(tables[0].stride)))
        return maps


def too_large(size: int, budget: float) -> InputError:
    return InputError(
        f"The coarsest grid takes {size:,} bytes a stream, and memory allows {budget:,.0f}. "
        "Raise --memory (memory= in Python), or use fewer channels."
    )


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
