"""Trend as the engine sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from streamkin.compiled import Array, in_parallel
from streamkin.methods import Curves, Moment, Timing
from streamkin.methods.trend import window as windows
from streamkin.methods.trend.scale import Scale, chance_of, choose_scale
from streamkin.methods.trend.shapes import fewest_covered, shapes, unit_rows
from streamkin.methods.trend.sparse import shrink, sparse_channels
from streamkin.methods.trend.stretch import differing_stretch, paths, unclipped
from streamkin.profiles import Profiles, Ruler
from streamkin.readings import Batch
from streamkin.results import Difference
from streamkin.store import Column, Store
from streamkin.times import Step

FEWEST_TICKS = 12  # of a window that the data sets; over half as many, any two streams may look alike
WIGGLE_WINDOW = 60  # in shorter windows, strangers' changes agree by chance as well as kin's do


@dataclass(frozen=True)
class TrendModel:
    settings_left: frozenset[str]
    """The settings that the user left to the data."""
    channels: tuple[str, ...]
    step: Step
    window: int
    every: int
    scale: Scale
    caution: float = 1.0
    beyond_chance: float = 0.0
    sparse: tuple[int, ...] = ()
    log: bool = False
    drift = None

    @cached_property
    def timing(self) -> Timing:
        return Timing(self.step, self.step.length, self.window, self.every, by_tick=True, oldest=0.0)

    @cached_property
    def ruler(self) -> Ruler:
        # Between unit rows, a distance d is a correlation of 1 - d^2 / 2.
        return Ruler(
            centred=self.scale.summed,
            negligible=0.1,
            far=0.85 if self.scale.summed else 0.5,  # paths have fewer ways to differ, and so differ more
            nearest_line=0.4,
            least_reach=1.25,
            alike=0.15,
            caution=self.caution,
            beyond_chance=self.beyond_chance,
        ).over(len(self.channels))

    @property
    def columns(self) -> Mapping[str, Column]:
        return windows.columns(len(self.channels), self.window)

    @property
    def has_wiggles(self) -> bool:
        return self.window >= WIGGLE_WINDOW

    @property
    def notes(self) -> tuple[str, ...]:
        inferred = " (from the streams' spacing)" if "step" in self.settings_left else ""
        window = f"window of {self.window:,} ticks, compared as {self.compared_as}"
        logs = ["logarithms of the values, with zero or less as a gap"] * self.log
        return (f"step {self.step}{inferred}", window, *logs)

    @property
    def compared_as(self) -> str:
        return str(self.scale)

    @property
    def needs(self) -> str:
        return f"readings in half of the window of {self.window:,} ticks of {self.step}"

    def within(self, ticks: int) -> Self:
        return (
            replace(self, window=max(FEWEST_TICKS, min(self.window, ticks)))
            if "window" in self.settings_left
            else self
        )

    def absorb(self, state: Store, batches: Sequence[Batch], edges: Array, now: Moment) -> None:
        if self.log:
            batches = [replace(b, values=tuple(map(windows.logarithms, b.values))) for b in batches]
        windows.advance(state, batches, edges[:-1], now.tick, self.scale.period)

    def ready(self, state: Store, now: Moment) -> Array:
        return np.asarray(reduce(np.maximum, state["covered"].T) >= fewest_covered(self.window))

    def profiles(self, state: Store, slots: Array, now: Moment) -> Profiles:
        return Profiles(self._shapes(state, "slopes", slots, now, self.scale.summed), np.zeros(len(slots)))

    def wiggles(self, state: Store, slots: Array, now: Moment) -> Array:
        return unit_rows(self._shapes(state, "changes", slots, now, summed=False))

    def evidence(self, state: Store, slots: Array, now: Moment) -> Array:
        return np.roll(state["changes"][slots], -now.tick, axis=2)

    def retuned(self, evidence: Array, *, first: bool) -> Self:
        changes = evidence[:, :, ~np.isnan(evidence).all(axis=(0, 1))]
        sparse = sparse_channels(changes, self.sparse)
        if len(sparse) < len(self.channels):
            changes = np.delete(changes, sparse, axis=1)
        changes = np.ascontiguousarray(changes[np.any(np.abs(changes) > 0, axis=(1, 2))])
        return replace(self, sparse=sparse)._scaled_to(changes, first)

    def _scaled_to(self, changes: Array, first: bool) -> Self:
        if len(changes) < 3 or changes.shape[2] < 4:
            return self
        scale = self.scale
        if "smoothing" in self.settings_left:
            scale = choose_scale(changes, None if first else scale)
        kinship, beyond = chance_of(changes, scale)
        most = 0.08 + 0.4 / np.sqrt(len(changes))  # about the most kinship that unrelated streams show
        caution = float(np.interp(kinship, [0.7 * most, 1.3 * most], [2.0, 1.0]))
        return replace(
            self, scale=scale, caution=caution, beyond_chance=beyond if kinship < 2 * most else 0.0
        )

    def adopt(self, state: Store, old: Self, now: Moment) -> None:
        if old.scale.period == self.scale.period:
            return
        changes, slopes, averages = state["changes"], state["slopes"], state["averages"]

        def resmooth(a: int, b: int) -> None:
            windows.resmooth(changes[a:b], now.tick, self.scale.period, slopes[a:b], averages[a:b])

        in_parallel(resmooth, state.size, 2 * changes.size)

    def regridded_since(self, old: Self) -> bool:
        return False

    def portraits(self, state: Store, slots: Array, now: Moment) -> Array:
        slopes = np.roll(state["slopes"][slots], -now.tick, axis=2)
        cells = self._shapes(state, "slopes", slots, now, self.scale.summed)
        return unclipped(cells, slopes, self.scale.summed)

    def curves(self, cells: Array, ticks: Sequence[int]) -> Curves:
        return paths(cells, self.scale.summed, self.step, ticks)

    def difference(self, mine: Array, theirs: Array, ticks: Sequence[int]) -> Difference:
        return differing_stretch(mine, theirs, self.scale.summed, self.channels, self.step, ticks)

    def _shapes(self, state: Store, ring: str, slots: Array, now: Moment, summed: bool) -> Array:
        cells = shapes(state[ring], slots, now.tick, state["covered"], state["still"], summed)
        for channel in self.sparse:
            shrink(cells[:, channel], state["changes"][slots, channel])
        return cells
