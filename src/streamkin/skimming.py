"""Load skimming: when readings outrun a Density fleet, coarsen its grid rather than drop any of them.

This is section 3.3 of the density paper. All of a fleet's streams share one granularity.
"""

import math
import numbers
import time
from collections.abc import Callable
from typing import Any

from streamkin.errors import InputError
from streamkin.fleet import Fleet
from streamkin.methods import Granularity
from streamkin.results import Event

HEADROOM = 0.9  # of the share, which a finer grid must fit in; else noise in the timing would flip the grid


def sustainable_granularity(share: float, rate: float, probe_time: float, axes: int) -> int:
    """Theorem 1: the largest l whose (l + 1)^n probes can be updated for each reading in the time allowed.

    >>> sustainable_granularity(share=0.5, rate=5000, probe_time=1e-8, axes=2)
    99
    """
    probes = share / (rate * probe_time)
    return (
        math.floor(math.pow(probes, 1 / axes) * (1 + 1e-12)) - 1
    )  # the cube root of 1000 is 9.99... in floats


class Skimmer:
    """Measures a fleet's cost and its input rate, and keeps its grid as fine as it can afford.

    `share` is the part of the time that the fleet may work (the paper's a). The granularity moves in steps of
    `factor` (psi), at most once in `period` seconds of `clock`, and stays within Density's `memory`.
    """

    def __init__(
        self,
        fleet: Fleet,
        *,
        share: float = 0.8,
        factor: float = 2.0,
        period: float = 1.0,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        _check("share", share, 0, 1, "above 0 and at most 1")
        _check("factor", factor, 1, 1e6, "above 1")
        _check("period", period, 0, 1e6, "of seconds above 0")
        self.fleet, self.share, self.factor, self.period = fleet, share, factor, period
        self._clock = clock
        self._since, self._received, self._backlog, self._busy = clock(), fleet.received, 0, 0.0
        self._behind = False
        self._costs: dict[int, float] = {}  # the seconds that a reading last took, by granularity

    def update(self, data: object, *, backlog: int = 0, **layout: Any) -> list[Event]:
        """`Fleet.update`, timed. `backlog` is how many more readings are waiting, if that is known."""
        start = self._clock()
        events = self.fleet.update(data, **layout)
        return events + self.observe(self._clock() - start, backlog)

    def observe(self, busy: float, backlog: int = 0) -> list[Event]:
        """Note that the fleet has worked for `busy` seconds since the last call, and regrid it if need be."""
        self._busy += busy
        now, grid = self._clock(), self.fleet.granularity
        wanted = min(grid.now, grid.choices[-1]) if grid else 0
        if (elapsed := now - self._since) >= self.period:
            taken = self.fleet.received - self._received
            rate = max(taken + backlog - self._backlog, 0) / elapsed
            if grid and taken and self._busy:
                self._costs[grid.now] = self._busy / taken
            if grid:
                wanted = self._choose(grid, rate, backlog / elapsed)
            self._since, self._received, self._backlog, self._busy = now, self.fleet.received, backlog, 0.0
        return self.fleet.regrid(wanted) if grid and wanted != grid.now else []

    def _choose(self, grid: Granularity, rate: float, arrears: float) -> int:
        """`arrears` is the further rate that would clear the backlog in one period."""
        levels, cost = self._levels(grid.choices), self._costs.get(grid.now, 0.0)
        was_behind, self._behind = self._behind, rate * cost > self.share
        # One slow period may be a pause, or a kernel being compiled, and a regrid loses detail.
        if self._behind and was_behind:
            limit = sustainable_granularity(self.share, rate, cost / (grid.now + 1) ** grid.axes, grid.axes)
            return next((level for level in levels if level <= limit), levels[-1])
        finer = [level for level in levels if level > grid.now]
        if finer and not self._behind:
            # Theorem 1 puts all of the cost down to the probes, which overstates it on a finer grid.
            foretold = cost * ((finer[-1] + 1) / (grid.now + 1)) ** grid.axes
            if (rate + arrears) * min(
                foretold, self._costs.get(finer[-1], math.inf)
            ) <= HEADROOM * self.share:
                return finer[-1]
        return min(grid.now, levels[0])

    def _levels(self, choices: range) -> list[int]:
        """From the finest to the coarsest, each `factor` times coarser as nearly as the grid allows."""
        levels = [choices[-1]]
        for level in reversed(choices):
            if level <= levels[-1] / self.factor or level == choices[0] < levels[-1]:
                levels.append(level)
        return levels


def _check(name: str, value: object, low: float, high: float, words: str) -> None:
    if not (isinstance(value, int | float | numbers.Real) and low < float(value) <= high):
        raise InputError(f"{name} must be a number {words}, not {value!r}.")
