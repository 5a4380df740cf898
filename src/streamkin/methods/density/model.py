"""Density as the engine sees it.

A profile is the square root of the smoothed shares, so the distance between profiles is Hellinger's. Unlike
the paper's L2 between densities, it sees a rare far tail, and does not depend on where the probes lie.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from streamkin.compiled import Array
from streamkin.methods import Curves, Moment, Timing
from streamkin.methods.density import mass, tuning
from streamkin.methods.density.drift import OwnPast
from streamkin.methods.density.grid import Grid
from streamkin.methods.density.regions import differing_range, marginals
from streamkin.profiles import Profiles, Ruler
from streamkin.readings import Batch
from streamkin.results import Difference
from streamkin.store import Column, Store
from streamkin.times import Step, spell_duration

FEWEST_READINGS = 8  # at their decayed weight
FLOOR = 0.05  # mass spread evenly under each table, so that one stray reading in an empty cell is no event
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
    watches_drift: bool
    bandwidth: float = 1.0
    noisiness: float = 4.0
    """Until it is measured, about that of independent readings."""

    has_wiggles = False

    @cached_property
    def ruler(self) -> Ruler:
        # Two normal densities that are s deviations apart have a distance of about 0.4 s.
        ruler = Ruler(centred=False, negligible=0.045, far=0.13, nearest_line=0.2, least_reach=2.5, alike=0.8)
        return ruler.over(len(self.channels))

    @cached_property
    def timing(self) -> Timing:
        memory = 2 * self.half_life if self.half_life else max(16 * self.tick.length, 1600 * self.step.length)
        window = max(2, round(memory / self.tick.length))
        oldest = FORGOTTEN * (self.half_life or math.inf)
        return Timing(self.tick, self.step.length, window, every=1, by_tick=False, oldest=oldest)

    @cached_property
    def drift(self) -> OwnPast | None:
        return OwnPast(self.channels) if self.watches_drift else None

    @property
    def columns(self) -> Mapping[str, Column]:
        return mass.columns(self.grid) | (self.drift.columns if self.drift else {})

    @property
    def notes(self) -> tuple[str, ...]:
        memory = "all readings count alike"
        if self.half_life is not None:
            memory = f"half-life {spell_duration(self.half_life, self.step.dated)}"
        probes = self.grid.probes.shape[1]
        return (f"{memory}; {probes} probes a channel, smoothed over {self.bandwidth:.1f}",)

    @property
    def needs(self) -> str:
        return f"{FEWEST_READINGS} readings" + (" within about 1.5 half-lives" if self.half_life else "")

    def within(self, ticks: int) -> Self:
        return self

    def absorb(self, state: Store, batches: Sequence[Batch], edges: Array, now: Moment) -> None:
        for batch in batches:
            values = np.array(batch.values)
            mass.add(state, batch, values, self.grid, self.half_life, self.block)
            if self.drift:
                self.drift.add(state, batch.streams, values)

    def ready(self, state: Store, now: Moment) -> Array:
        decay = mass.decay_to(state, slice(None), now.time, self.half_life)
        ready: Array = state["weights"][:, 0] * decay >= FEWEST_READINGS
        return ready

    def profiles(self, state: Store, slots: Array, now: Moment) -> Profiles:
        cells = self._roots(self._mass(state, slots, now).sum(axis=1))
        return Profiles(cells[:, None, :], self.noisiness / _readings(state, slots))

    def wiggles(self, state: Store, slots: Array, now: Moment) -> Array:
        return np.empty((len(slots), 0))

    def evidence(self, state: Store, slots: Array, now: Moment) -> Array:
        halves = self._mass(state, slots, now).reshape(len(slots), 2 * self.grid.cells)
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
        totals = halves.sum(axis=2)
        share = totals[:, :1] / totals.sum(axis=1, keepdims=True)
        apart = (model._roots(halves[:, 0]) - model._roots(halves[:, 1])) * np.sqrt(share * (1 - share))
        noisiness = tuning.noisiness(apart, readings)
        grid = self.grid if first else tuning.refit(self.grid, shares, latest)
        return replace(model, grid=grid, noisiness=self.noisiness if noisiness is None else noisiness)

    def adopt(self, state: Store, old: Self, now: Moment) -> None:
        if self.regridded_since(old):
            transfer, rows = self.grid.transfer_from(old.grid), state["mass"].reshape(-1, self.grid.cells)
            for start in range(0, len(rows), 4096):
                rows[start : start + 4096] = rows[start : start + 4096] @ transfer

    def regridded_since(self, old: Self) -> bool:
        return not np.array_equal(self.grid.probes, old.grid.probes)

    def portraits(self, state: Store, slots: Array, now: Moment) -> Array:
        return self.profiles(state, slots, now).cells

    def curves(self, cells: Array, ticks: Sequence[int]) -> Curves:
        return marginals(cells[:, 0], self.grid, FLOOR)

    def difference(self, mine: Array, theirs: Array, ticks: Sequence[int]) -> Difference:
        return differing_range(
            mine[0, : self.grid.cells], theirs[0, : self.grid.cells], self.grid, self.channels, FLOOR
        )

    @cached_property
    def _smoothing(self) -> sparse.csr_array:
        return self.grid.smoothing(self.bandwidth)

    def _mass(self, state: Store, slots: Array, now: Moment) -> Array:
        halves: Array = state["mass"][slots]
        if self.half_life is not None:
            halves *= mass.decay_to(state, slots, now.time, self.half_life)[:, None, None]
        return halves

    def _roots(self, masses: Array) -> Array:
        """Unit rows, with NaN for the tables that a stream has next to no readings in."""
        tables, sizes, weights = self.grid.views
        totals = np.add.reduceat(masses, self.grid.offsets[:-1], axis=1)[:, tables]
        weights = np.where(totals >= FEWEST_READINGS / 4, weights, np.nan)
        weights /= (1 + FLOOR) * np.maximum(np.nansum(weights, axis=1, keepdims=True), 1e-9)
        shares = (masses @ self._smoothing) * np.repeat(weights / np.maximum(totals, 1e-9), sizes, axis=1)
        shares += np.repeat(FLOOR * weights / sizes, sizes, axis=1)
        roots: Array = np.sqrt(shares, dtype=np.float32, order="C")
        return roots


def _readings(state: Store, slots: Array) -> Array:
    """How many readings of equal weight would be as good as the weighted ones."""
    total, squares = state["weights"][slots].T
    readings: Array = total * total / np.maximum(squares, 1e-300)
    return readings
