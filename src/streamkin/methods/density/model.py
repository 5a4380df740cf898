"""Density as the engine sees it."""

import bisect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from streamkin.compiled import Array
from streamkin.estimates import Estimate
from streamkin.methods import Curves, Granularity, Moment, Timing
from streamkin.methods.density import mass, readout, tuning
from streamkin.methods.density.axes import AlongAxes, mapped
from streamkin.methods.density.by_stream import by_stream
from streamkin.methods.density.drift import OwnPast
from streamkin.methods.density.even import EvenGrid
from streamkin.methods.density.grid import BYTES_PER_CELL, Grid
from streamkin.methods.density.regions import differing_range, marginals
from streamkin.methods.density.shares import FLOOR, joint, roots
from streamkin.methods.density.windows import Windows
from streamkin.profiles import Profiles, Ruler
from streamkin.readings import Batch
from streamkin.results import Difference
from streamkin.store import Column, Store
from streamkin.times import Step, spell_duration

FEWEST_READINGS = 8  # at their decayed weight
CELLS_AT_A_TIME = 1 << 17  # of profiles, so that the scratch arrays stay in cache
FORGOTTEN = 40  # half-lives after which a reading weighs a trillionth


@dataclass(frozen=True, eq=False)
class DensityModel:
    channels: tuple[str, ...]
    grid: Grid
    step: Step
    tick: Step
    """From one regroup to the next."""
    half_life: float | None
    block: float
    """How long each half of a density takes readings before the other may."""
    detector: bool | str
    """Which drift to report, as in `Density.drift`."""
    regions: int
    window_readings: int | None
    memory: float
    l2: bool
    length: float = 1.0
    """Under L2, what a typical stream's shares are divided by, to make profiles about one long."""
    bandwidth: float = 1.0
    noisiness: float = 4.0
    """Until it is measured, about that of independent readings."""

    has_wiggles = False

    @cached_property
    def ruler(self) -> Ruler:
        # Two normal densities that are s deviations apart have a distance of about 0.4 s.
        # Under decay, a hundredth of the mass may be an echo of the past, which must not keep groups apart.
        negligible = 0.09 if self.half_life else 0.045
        ruler = Ruler(False, negligible, far=0.13, nearest_line=0.13, least_reach=2.5, alike=0.8)
        return ruler.over(len(self.channels))

    @cached_property
    def timing(self) -> Timing:
        memory = 2 * self.half_life if self.half_life else max(16 * self.tick.length, 1600 * self.step.length)
        window = max(2, round(memory / self.tick.length))
        oldest = FORGOTTEN * (self.half_life or math.inf)
        return Timing(self.tick, self.step.length, window, every=1, by_tick=False, oldest=oldest)

    @cached_property
    def drift(self) -> OwnPast | Windows | None:
        if self.detector and not isinstance(self.detector, str):
            return OwnPast(self.channels, self.regions)
        return self._windows if self.detector else None

    @property
    def columns(self) -> Mapping[str, Column]:
        parts = filter(None, (self.drift, self._windows))
        return mass.columns(self.grid) | {name: each for part in parts for name, each in part.columns.items()}

    @property
    def notes(self) -> tuple[str, ...]:
        memory = "all readings count alike"
        if self.half_life is not None:
            memory = f"half-life {spell_duration(self.half_life, self.step.dated)}"
        if self.window_readings:
            memory = f"windows of {self.window_readings:,} readings"
        grid, how = self.grid, f"smoothed over {self.bandwidth:.1f}"
        if isinstance(grid, EvenGrid):
            widths = ", ".join(f"{each:.1f}" for each in grid.bandwidths_in_probes(self.bandwidth))
            how = f"evenly spaced, {'localized' if grid.radius else 'smoothed'} over {widths}"
        return (f"{memory}; {grid.granularity + 1} probes a channel, {how}",)

    @property
    def needs(self) -> str:
        return f"{FEWEST_READINGS} readings" + (" within about 1.5 half-lives" if self.half_life else "")

    def within(self, ticks: int) -> Self:
        return self

    def absorb(self, state: Store, batches: Sequence[Batch], edges: Array, now: Moment) -> None:
        for batch in batches:
            for part in self._windows.cut(state, batch) if self._windows else [batch]:
                by_stream(partial(self._add, state), part, self._cost)

    def ready(self, state: Store, now: Moment) -> Array:
        decay = mass.decay_to(state, slice(None), now.time, self.half_life)
        ready: Array = state["weights"][:, 0] * decay >= FEWEST_READINGS
        return ready

    def profiles(self, state: Store, slots: Array, now: Moment) -> Profiles:
        cells = np.concatenate([self._cells(self._mass(state, some, now)) for some in self._blocks(slots)])
        return Profiles(cells[:, None, :], self.noisiness / _readings(state, slots))

    def wiggles(self, state: Store, slots: Array, now: Moment) -> Array:
        return np.empty((len(slots), 0))

    def evidence(self, state: Store, slots: Array, now: Moment) -> Array:
        halves = state["mass"][slots].reshape(len(slots), 2 * self.grid.cells)
        halves *= mass.decay_to(state, slots, now.time, self.half_life)[:, None]
        return np.column_stack([_readings(state, slots), state["latest"][slots], halves])

    def retuned(self, evidence: Array, *, first: bool) -> Self:
        channels, probes = self.grid.probes.shape
        readings, latest = evidence[:, 0], evidence[:, 1 : 1 + channels]
        halves = evidence[:, 1 + channels :].reshape(len(evidence), 2, -1)
        shares = halves[:, :, : channels * probes].sum(axis=1).reshape(-1, channels, probes)
        shares /= np.maximum(shares.sum(axis=2, keepdims=True), 1e-300)
        # In tenths, so that the smoothing matrix is seldom made anew.
        bandwidth = round(tuning.bandwidth(shares, readings), 1)
        model = self if bandwidth == self.bandwidth else replace(self, bandwidth=bandwidth)
        if self.l2:
            model = replace(model, length=model._usual_length(halves.sum(axis=1)))
        one, other = (
            np.concatenate([*map(model._cells, self._blocks(halves[:, half]))]) for half in range(2)
        )
        noisiness = tuning.noisiness(one, other, halves.sum(axis=2), readings)
        refit = self.grid.widened if isinstance(self.grid, EvenGrid) else partial(tuning.refit, self.grid)
        grid = self.grid if first else refit(shares, latest)
        return replace(model, grid=grid, noisiness=self.noisiness if noisiness is None else noisiness)

    def adopt(self, state: Store, old: Self, now: Moment) -> None:
        if not self.regridded_since(old):
            return
        transfer = self.grid.transfer_from(old.grid)

        def moved(halves: Array) -> Array:
            return mapped(halves.reshape(-1, old.grid.cells), transfer).reshape(len(halves), 2, -1)

        for name in ("mass", "history") if self._windows else ("mass",):
            state.convert(name, self.columns[name], moved)
        if self._windows:
            self._windows.relearn(state)

    def granularity(self, streams: int) -> Granularity:
        """Its choices are those that fit in `memory`, or else the coarsest."""
        choices, budget = self.grid.granularities, self.memory / max(1, streams)
        if self.bytes_at(choices[-1]) > budget:
            choices = choices[: max(1, bisect.bisect(choices, budget, key=self.bytes_at))]
        return Granularity(self.grid.granularity, choices, self.grid.axes)

    def bytes_at(self, granularity: int) -> int:
        """Of one stream's densities."""
        return self.grid.cells_at(granularity) * BYTES_PER_CELL * (2 if self.window_readings else 1)

    def at(self, granularity: int) -> Self:
        """The model on a coarser or finer grid, with a bandwidth that spans about the same values."""
        finer = granularity / self.grid.granularity
        bandwidth = float(np.clip(round(self.bandwidth * finer, 1), *tuning.BANDWIDTHS))
        length = self.length / math.sqrt(finer**self.grid.axes)
        return replace(self, grid=self.grid.at(granularity), bandwidth=bandwidth, length=length)

    def estimate(self, state: Store, slots: Array, now: Moment, channels: Sequence[str] | None) -> Estimate:
        """The density of the one stream in `slots`, over some of its channels or all."""
        smooth = mapped(self._mass(state, slots, now), self._smoothing)
        weights = state["weights"][slots, 0] * mass.decay_to(state, slots, now.time, self.half_life)
        return readout.estimate(self.grid, self.channels, channels, smooth[0], float(weights[0]))

    def regridded_since(self, old: Self) -> bool:
        return not np.array_equal(self.grid.probes, old.grid.probes)

    def portraits(self, state: Store, slots: Array, now: Moment) -> Array:
        return roots(self._mass(state, slots, now), self._smoothing, self.grid)[:, None, :]

    def curves(self, cells: Array, ticks: Sequence[int]) -> Curves:
        return marginals(cells[:, 0], self.grid, FLOOR)

    def difference(self, mine: Array, theirs: Array, ticks: Sequence[int]) -> Difference:
        return differing_range(
            mine[0, : self.grid.cells], theirs[0, : self.grid.cells], self.grid, self.channels, FLOOR
        )

    @cached_property
    def _smoothing(self) -> list[AlongAxes]:
        return self.grid.smoothing(self.bandwidth)

    @cached_property
    def _windows(self) -> Windows | None:
        if self.window_readings is None:
            return None
        by_regions = self.detector == "regions"
        return Windows(self.channels, self.grid, self.window_readings, self.regions, by_regions)

    @property
    def _cost(self) -> int:
        """Of taking in a reading, roughly, in nanoseconds."""
        localized = isinstance(self.grid, EvenGrid) and self.grid.radius
        return len(self.grid.tables) * (100 if localized else 15 if self.drift else 5)

    def _add(self, state: Store, slots: Array, times: Array, values: Array) -> None:
        halves, weights = mass.weigh(state, slots, times, values, self.half_life, self.block)
        self.grid.add(state["mass"].reshape(-1, self.grid.cells), halves, weights, values)
        if isinstance(self.drift, OwnPast):
            self.drift.add(state, slots, values)

    def _mass(self, state: Store, slots: Array, now: Moment) -> Array:
        return mass.of(state, slots, now.time, self.half_life)

    def _blocks(self, streams: Array) -> list[Array]:
        return np.array_split(streams, 1 + len(streams) * self.grid.cells // CELLS_AT_A_TIME)

    def _cells(self, masses: Array) -> Array:
        if self.l2:
            return (joint(masses, self._smoothing, self.grid) / self.length).astype(np.float32)
        return roots(masses, self._smoothing, self.grid)

    def _usual_length(self, masses: Array) -> float:
        lengths = np.sqrt(np.nansum(joint(masses, self._smoothing, self.grid) ** 2, axis=1))
        return float(np.median(lengths[lengths > 0])) if lengths.any() else self.length


def _readings(state: Store, slots: Array) -> Array:
    """How many readings of equal weight would be as good as the weighted ones."""
    total, squares = state["weights"][slots].T
    readings: Array = total * total / np.maximum(squares, 1e-300)
    return readings
