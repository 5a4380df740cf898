"""Drift: has a stream's distribution changed from its own past?

Each block of readings is summed up by a few moments of its squashed values, which answer to a change of
mean, spread, shape or correlation. Each moment is measured against its own history, less what the block
before foretells, so autocorrelation raises no alarm. A two-sided CUSUM then adds up the surprises.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from streamkin.compiled import Array, kernel
from streamkin.estimates.boxes import Region
from streamkin.methods.density.regions import densest_regions
from streamkin.store import Column, Store

BLOCK = 40  # readings: enough that a block's moments are roughly normal
KEPT = 4 * BLOCK  # readings kept from the start, to set the scale, and from the end, to show the change
ORDERS = 6  # of the moments: level, spread, and enough of the shape to see a second peak
LEARNING = 8  # blocks before the first test
SLACK = 0.35  # deviations a block that the CUSUM forgives
SURPRISE = 3.0  # the most that one block counts for, so that one burst is no drift
ALARM = 15.0  # the CUSUM's threshold
SUSPECT = 8.5  # the CUSUM above which the past stops learning
SQUASH = 2.1  # mean deviations from the middle at which values start to be squashed
_WHAT = ("level", "spread", *["shape"] * (ORDERS - 2))
_COUNT, _SUM, _SQUARES, _PRODUCTS, _PREVIOUS, _UP, _DOWN = range(7)


@dataclass(frozen=True)
class OwnPast:
    channels: tuple[str, ...]
    regions: int
    """How many of the densest to name, before and after a change."""

    @property
    def columns(self) -> dict[str, Column]:
        count = len(self.channels)
        return {
            "before": Column(np.float64, np.nan, (count, KEPT)),
            "after": Column(np.float64, np.nan, (count, KEPT)),
            "scale": Column(np.float64, np.nan, (count, 2)),
            "moments": Column(np.float64, 0, (len(self._features), 7)),
            "taken": Column(np.int64),
            "pressure": Column(np.float64),
        }

    def add(self, state: Store, slots: Array, values: Array) -> None:
        """Take in readings in time order."""
        _add(slots, values, *(state[name] for name in self.columns))

    def pressure(self, state: Store) -> Array:
        return state["pressure"]

    def restart(self, state: Store, slots: Array) -> None:
        for name, column in self.columns.items():
            state[name][slots] = column.fill

    def describe(self, state: Store, slot: int) -> dict[str, Any]:
        what, axes = self._features[int(np.argmax(state["moments"][slot, :, _UP:].max(axis=1)))]
        names = [self.channels[axis] for axis in axes]
        samples = [state[name][slot, list(axes)] for name in ("before", "after")]
        edges = [np.histogram_bin_edges(row[~np.isnan(row)], 8 // len(axes)) for row in np.hstack(samples)]
        before, after = (densest_regions(sample, edges, names, self.regions) for sample in samples)
        return account_of(what, names, before, after)

    @property
    def _features(self) -> list[tuple[str, tuple[int, ...]]]:
        axes = range(len(self.channels))
        singles = [(what, (axis,)) for axis in axes for what in _WHAT]
        return [*singles, *(("correlation", pair) for pair in combinations(axes, 2))]


def account_of(what: str, names: list[str], before: list[Region], after: list[Region]) -> dict[str, Any]:
    """The details of a `drifted` event."""
    how = f"the {what} of {' and '.join(names)} changed"
    if before and after:
        how += f"; it was densest at {before[0]} and now is at {after[0]}"
    regions = {"before": [r._asdict() for r in before], "after": [r._asdict() for r in after]}
    return {"how": how, "channels": tuple(names), **regions}


@kernel
def _add(
    slots: Array, values: Array,
    before: Array, after: Array, scale: Array, moments: Array, taken: Array, pressure: Array,
) -> None:  # fmt: skip
    squashed, features = np.empty((len(values), BLOCK)), np.empty(moments.shape[1])
    for row, slot in enumerate(slots):
        if pressure[slot] >= 1:
            continue
        at = taken[slot] % KEPT
        for channel in range(len(values)):
            after[slot, channel, at] = values[channel, row]
        taken[slot] += 1
        if taken[slot] % BLOCK or taken[slot] < KEPT:
            continue
        _set_scales(after[slot], before[slot], scale[slot])
        for start in range(0 if taken[slot] == KEPT else at + 1 - BLOCK, at + 1, BLOCK):
            _summarise(after[slot], start, scale[slot], squashed, features)
            pressure[slot] = _test(features, moments[slot]) / ALARM


@kernel
def _set_scales(recent: Array, before: Array, scale: Array) -> None:
    """Fix the middle and the spread of each channel that has readings but no scale yet."""
    for channel in range(len(recent)):
        if scale[channel, 0] == scale[channel, 0]:
            continue
        middle, spread = 0.0, np.inf
        for turn in range(6):  # Huber's estimates, so that a wild value does not set the scale
            total = size = count = 0.0
            for value in recent[channel]:
                if value == value:
                    offset = max(-3 * spread, min(3 * spread, value - middle))
                    total, size, count = total + offset, size + abs(offset), count + 1
            middle, spread = middle + total / count, size / count if turn else np.inf
        scale[channel, 0], scale[channel, 1] = middle, max(SQUASH * spread, 1e-12 * abs(middle), 1e-150)
        for cell in range(KEPT):
            before[channel, cell] = recent[channel, cell]


@kernel
def _summarise(recent: Array, start: int, scale: Array, squashed: Array, features: Array) -> None:
    """The block's means of Chebyshev polynomials of each channel, then of the products of pairs."""
    channels = len(recent)
    features[:] = 0
    for channel in range(channels):
        count = 0
        for cell in range(BLOCK):
            z = (recent[channel, start + cell] - scale[channel, 0]) / scale[channel, 1]
            x = squashed[channel, cell] = z / np.sqrt(1 + z * z) if abs(z) < 1e100 else np.sign(z)
            if x == x:
                count, lower, term = count + 1, 1.0, x
                for order in range(ORDERS):
                    features[ORDERS * channel + order] += term
                    lower, term = term, 2 * x * term - lower
        for order in range(ORDERS):
            features[ORDERS * channel + order] /= count
    feature = ORDERS * channels
    for one in range(channels):
        for other in range(one + 1, channels):
            count = 0
            for cell in range(BLOCK):
                product = squashed[one, cell] * squashed[other, cell]
                if product == product:
                    count, features[feature] = count + 1, features[feature] + product
            features[feature] /= count
            feature += 1


@kernel
def _test(features: Array, moments: Array) -> float:
    """Add each feature's surprise to its CUSUM, learn from it, and return the highest CUSUM."""
    highest = 0.0
    for index, value in enumerate(features):
        past = moments[index]
        count = past[_COUNT]
        if value != value:
            continue
        if count >= LEARNING:
            mean = past[_SUM] / count
            variance = max(past[_SQUARES] / count - mean * mean, 1e-6)
            carry = max(0.0, min(0.9, (past[_PRODUCTS] / (count - 1) - mean * mean) / variance + 2 / count))
            # Estimates from few blocks are unsure, and the deviation is widened to match.
            deviation = np.sqrt(variance * (1 - carry * carry) * (1 + 8 / count))
            surprise = (value - mean - carry * (past[_PREVIOUS] - mean)) / deviation
            surprise = max(-SURPRISE, min(SURPRISE, surprise))
            past[_UP] = max(0.0, past[_UP] + surprise - SLACK)
            past[_DOWN] = max(0.0, past[_DOWN] - surprise - SLACK)
            highest = max(highest, past[_UP], past[_DOWN])
            if max(past[_UP], past[_DOWN]) > SUSPECT:  # learning from a change would hide it
                past[_PREVIOUS] = mean + max(-SURPRISE, min(SURPRISE, (value - mean) / deviation)) * deviation
                continue
            value = max(mean - 4 * deviation, min(mean + 4 * deviation, value))
        past[_COUNT], past[_SUM], past[_SQUARES] = (
            count + 1,
            past[_SUM] + value,
            past[_SQUARES] + value * value,
        )
        past[_PRODUCTS], past[_PREVIOUS] = past[_PRODUCTS] + value * past[_PREVIOUS], value
    return highest
