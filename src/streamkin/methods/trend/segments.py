"""The trend paper's piecewise linear approximation (PLA) as a fleet's profile, and DPLA as its distance.

Over a common segment both slopes are constant, so Eq. 5 is the L1 distance between the slopes tick by tick.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from streamkin.compiled import Array, kernel
from streamkin.methods import Moment
from streamkin.methods.trend import window as windows
from streamkin.methods.trend.model import TrendModel
from streamkin.methods.trend.shapes import fewest_covered
from streamkin.profiles import Profiles, Ruler
from streamkin.store import Column, Store

PERIODS_IN_A_WINDOW = 10  # the paper names no period; this leaves a window a handful of segments


def pla_period(window: int) -> float:
    return max(1.0, window / PERIODS_IN_A_WINDOW)


@dataclass(frozen=True)
class PlaModel(TrendModel):
    unit: bool = False
    """Whether each PLA is scaled to rise and fall by 1 in all, so that a stream's scale does not count."""

    @cached_property
    def ruler(self) -> Ruler:
        return replace(super().ruler, taxicab=True)

    @property
    def columns(self) -> Mapping[str, Column]:
        return {**super().columns, **windows.pla_columns(len(self.channels), self.window)}

    @property
    def has_wiggles(self) -> bool:
        return False

    @property
    def compared_as(self) -> str:
        return f"segments by DPLA{' at unit length' * self.unit}, smoothed over {self.scale.period:g} ticks"

    def within(self, ticks: int) -> Self:
        model = super().within(ticks)
        if "smoothing" not in self.settings_left:
            return model
        return replace(model, scale=self.scale._replace(period=pla_period(model.window)))

    def profiles(self, state: Store, slots: Array, now: Moment) -> Profiles:
        cells = np.empty((len(slots), len(self.channels), self.window - 1), np.float32)
        _slopes_by_tick(state["pieces"], slots.astype(np.int64), now.tick % self.window, cells)
        cells[state["covered"][slots] < fewest_covered(self.window)] = np.nan
        if self.unit:
            known = np.sum(~np.isnan(cells), axis=2, keepdims=True, dtype=np.float32)
            travel = np.nansum(np.abs(cells), axis=2, keepdims=True)
            cells *= known / cells.shape[2] / np.maximum(travel, 1e-30)
        return Profiles(cells, np.zeros(len(slots)))

    def retuned(self, evidence: Array, *, first: bool) -> Self:
        return self


@kernel
def _slopes_by_tick(pieces: Array, slots: Array, oldest: int, out: Array) -> None:
    """The slope into each of the window's ticks but the first."""
    window, goes_on = pieces.shape[2], np.float32(np.inf)
    for row, slot in enumerate(slots):
        for channel in range(pieces.shape[1]):
            slope, at = np.float32(np.nan), oldest
            for cell in range(window - 2, -1, -1):
                at = at - 1 if at else window - 1
                piece = pieces[slot, channel, np.uint64(at)]  # unsigned, to spare the check for a negative
                out[row, channel, np.uint64(cell)] = slope = slope if piece == goes_on else piece
