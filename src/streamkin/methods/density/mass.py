"""Each stream's mass on the probes, kept in O(1) per reading: bin now, smooth when asked.

Decay is lazy. A reading at time t weighs 2^(t / half_life - origin), so old mass is never touched and the
order of readings does not matter. Now and then a stream's origin moves up, by a whole number, which is exact.

Mass is kept in two halves that take turns in blocks of time. Their difference shows how much of a density
is chance, also when readings are autocorrelated.
"""

import math

import numpy as np

from streamkin.compiled import Array, kernel_in_place
from streamkin.methods.density.grid import Grid
from streamkin.store import Column, Store

_RESCALE_AFTER = 256  # half-lives; squared weights then still fit in float64
_VANISHING = 1075  # halvings that leave nothing of a float64
_DOUBLINGS = np.exp2(np.arange(-_VANISHING, _RESCALE_AFTER + 1))  # far quicker than ldexp


def columns(grid: Grid) -> dict[str, Column]:
    return {
        "mass": Column(np.float64, 0, (2, grid.cells)),
        "weights": Column(np.float64, 0, (2,)),  # the sum of the readings' weights, and of their squares
        "origin": Column(np.float64, -np.inf),
        "latest": Column(np.float64, np.nan, (len(grid.probes),)),
    }


def weigh(
    state: Store, slots: Array, times: Array, values: Array, half_life: float | None, block: float
) -> tuple[Array, Array]:
    """Count readings in. Returns each one's row among all the halves, and the weight to add there."""
    halves, weights = np.empty(len(slots), np.int64), np.ones(len(slots))
    if half_life is not None:
        _decay(slots, times, half_life, state["mass"], state["weights"], state["origin"], weights)
    _find_halves(slots, times, block, halves)
    _count(slots, weights, values, state["weights"], state["latest"])
    return halves, weights


def decay_to(state: Store, slots: Array | slice, time: float, half_life: float | None) -> Array:
    """What to multiply these streams' mass by, to count a reading at `time` as 1."""
    origins = state["origin"][slots]
    if half_life is None:
        return np.ones(len(origins))
    factors: Array = np.exp2(np.minimum(origins - time / half_life, _RESCALE_AFTER))
    return factors


def of(state: Store, slots: Array, time: float, half_life: float | None) -> Array:
    """These streams' mass at `time`, both halves together."""
    out = np.empty((len(slots), state["mass"].shape[2]))
    _join_halves(state["mass"], slots.astype(np.int64), decay_to(state, slots, time, half_life), out)
    return out


@kernel_in_place
def _join_halves(mass: Array, slots: Array, factors: Array, out: Array) -> None:
    for row, slot in enumerate(slots):
        for cell in range(out.shape[1]):
            out[row, cell] = (mass[slot, 0, cell] + mass[slot, 1, cell]) * factors[row]


@kernel_in_place
def _find_halves(slots: Array, times: Array, block: float, out: Array) -> None:
    """The Thue-Morse sequence: unlike plain turns, it shares out trends and daily cycles evenly."""
    for row in range(len(slots)):
        bits = np.int64(min(abs(times[row] / block), 1e18))
        for step in range(6):
            bits ^= bits >> (1 << step)
        out[row] = 2 * slots[row] + (bits & 1)


@kernel_in_place
def _count(slots: Array, weights: Array, values: Array, sums: Array, latest: Array) -> None:
    for row in range(len(slots)):
        slot, weight = np.uint32(slots[row]), weights[row]
        sums[slot, 0] += weight
        sums[slot, 1] += weight * weight
    for channel in range(len(values)):
        for row in range(len(slots)):
            value = values[channel, row]
            if value == value:
                latest[np.uint32(slots[row]), channel] = value


@kernel_in_place
def _decay(
    slots: Array, times: Array, half_life: float, mass: Array, sums: Array, origin: Array, out: Array
) -> None:
    """Move up the origins that have fallen behind, and then weigh each reading."""
    for row in range(len(slots)):
        slot, age = np.uint32(slots[row]), np.floor(times[row] / half_life)
        if age > origin[slot] + _RESCALE_AFTER:
            factor = np.exp2(origin[slot] - age)
            for half in range(2):
                for cell in range(mass.shape[2]):
                    mass[slot, half, cell] *= factor
            sums[slot, 0] *= factor
            sums[slot, 1] *= factor * factor
            origin[slot] = age
    time, whole, part = math.nan, 0.0, 0.0
    for row in range(len(slots)):
        if times[row] != time:  # readings often share their time
            time = times[row]
            whole = np.floor(time / half_life)
            part = np.exp2(time / half_life - whole)
        place = whole - origin[np.uint32(slots[row])] + _VANISHING
        out[row] = part * _DOUBLINGS[int(min(place, len(_DOUBLINGS) - 1)) if place > 0 else 0]
