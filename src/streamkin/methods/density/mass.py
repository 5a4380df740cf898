"""Each stream's mass on the probes, kept in O(1) per reading: bin now, smooth when asked.

Decay is lazy. A reading at time t weighs 2^(t / half_life - origin), so old mass is never touched and the
order of readings does not matter. Now and then a stream's origin moves up, by a whole number, which is exact.

Mass is kept in two halves that take turns in blocks of time. Their difference shows how much of a density
is chance, also when readings are autocorrelated.
"""

import math
from typing import Any

import numpy as np

from streamkin.compiled import Array, in_parallel, kernel, readonly
from streamkin.methods.density.grid import Grid
from streamkin.readings import Batch
from streamkin.store import Column, Store

_RESCALE_AFTER = 256  # half-lives; squared weights then still fit in float64
_ROWS = 1024  # at a time, so that their scratch arrays stay in the first-level cache
LANES = 64  # threads share out streams by lane; neighbouring slots share one, and with it their cache lines


def columns(grid: Grid) -> dict[str, Column]:
    return {
        "mass": Column(np.float64, 0, (2, grid.cells)),
        "weights": Column(np.float64, 0, (2,)),  # the sum of the readings' weights, and of their squares
        "origin": Column(np.float64, -np.inf),
        "latest": Column(np.float64, np.nan, (len(grid.probes),)),
    }


def add(state: Store, batch: Batch, values: Array, grid: Grid, half_life: float | None, block: float) -> None:
    """`values` are the batch's, as one array of (channels, rows)."""
    _bin(state, batch, values, grid, grid.layout, half_life, block)


def count(
    state: Store, batch: Batch, values: Array, grid: Grid, half_life: float | None, block: float
) -> tuple[Array, Array]:
    """As `add`, but leave the mass to the caller: return each reading's row of halves, and weight."""
    _bin(state, batch, values, grid, grid.layout[:0], half_life, block)
    times, weights = readonly(batch.times), np.ones(len(batch))
    if half_life is not None:
        arrays = state["mass"], state["weights"], state["origin"]
        _weigh(np.arange(len(batch), dtype=np.uint64), batch.streams, times, half_life, *arrays, weights)
    return 2 * batch.streams + _halves(times / block), weights


def _bin(
    state: Store,
    batch: Batch,
    values: Array,
    grid: Grid,
    layout: Array,
    half_life: float | None,
    block: float,
) -> None:
    readings = (batch.streams, readonly(batch.times), values)
    settings = (grid.probes, layout, half_life or math.inf, block)
    given: list[Any] = [*readings, *settings, *(state[name] for name in columns(grid))]
    cost = 10 * len(batch) * len(layout)
    in_parallel(lambda low, high: _add(low, high, *given), LANES, cost)


def decay_to(state: Store, slots: Array | slice, time: float, half_life: float | None) -> Array:
    """What to multiply these streams' mass by, to count a reading at `time` as 1."""
    origins = state["origin"][slots]
    if half_life is None:
        return np.ones(len(origins))
    factors: Array = np.exp2(np.minimum(origins - time / half_life, _RESCALE_AFTER))
    return factors


@kernel
def _add(
    low: int, high: int, slots: Array, times: Array, values: Array, probes: Array, layout: Array,
    half_life: float, block: float, mass: Array, weights: Array, origin: Array, latest: Array,
) -> None:  # fmt: skip
    rows, starts = np.empty(_ROWS, np.uint64), np.empty(_ROWS, np.uint64)
    row_weights, places = np.ones(_ROWS), np.empty((len(values), _ROWS))
    cells, shares = np.empty(_ROWS, np.uint64), np.empty(((1 << (layout.shape[1] - 4)) + 1, _ROWS))
    flat = mass.reshape(-1)
    for first in range(0, len(slots), _ROWS):
        count = 0
        for row in range(first, min(first + _ROWS, len(slots))):  # no branch: shuffled rows would miss it
            lane = (slots[row] >> 2) & (LANES - 1)
            rows[count] = row
            count += (low <= lane) & (lane < high)
        mine = rows[:count]
        if half_life < np.inf:
            _weigh(mine, slots, times, half_life, mass, weights, origin, row_weights)
        for index, row in enumerate(mine):
            slot, weight = np.uint32(slots[row]), row_weights[index]
            weights[slot, 0] += weight
            weights[slot, 1] += weight * weight
            starts[index] = (2 * np.int64(slot) + _half(times[row] / block)) * mass.shape[2]
        for channel in range(len(values)):
            _place(mine, slots, values[channel], probes[channel], cells, places[channel], latest[:, channel])
        for table in range(len(layout)):
            _spread(count, layout[table], starts, row_weights, places, cells, shares, flat)


@kernel
def _half(block: float) -> int:
    """The Thue-Morse sequence: unlike plain turns, it shares out trends and daily cycles evenly."""
    bits = np.int64(min(abs(block), 1e18))
    for shift in (32, 16, 8, 4, 2, 1):
        bits ^= bits >> shift
    return int(bits & 1)


@kernel
def _halves(blocks: Array) -> Array:
    return np.array([_half(block) for block in blocks])


@kernel
def _weigh(
    rows: Array, slots: Array, times: Array, half_life: float,
    mass: Array, weights: Array, origin: Array, out: Array,
) -> None:  # fmt: skip
    for row in rows:
        slot, age = slots[row], np.floor(times[row] / half_life)
        if age > origin[slot] + _RESCALE_AFTER:
            factor = np.exp2(origin[slot] - age)
            for half in range(2):
                for cell in range(mass.shape[2]):
                    mass[slot, half, cell] *= factor
            weights[slot, 0] *= factor
            weights[slot, 1] *= factor * factor
            origin[slot] = age
    for index, row in enumerate(rows):
        age = times[row] / half_life
        whole = np.floor(age)
        out[index] = math.ldexp(np.exp2(age - whole), int(max(whole - origin[slots[row]], -2000)))


@kernel
def _place(
    rows: Array, slots: Array, values: Array, probes: Array, below: Array, out: Array, latest: Array
) -> None:
    """Each value's place among the probes: 2.5 is halfway from the third to the fourth."""
    count, last = len(rows), len(probes) - 1
    for index in range(count):
        value = values[rows[index]]
        out[index], below[index] = value, 0
        if value == value:
            latest[np.uint32(slots[rows[index]])] = value
    left = last
    while left > 1:  # one step of bisection for all the rows, so that none waits for its own last step
        half = np.uint64(left >> 1)
        for index in range(count):
            below[index] += half * np.uint64(out[index] >= probes[below[index] + half])
        left -= left >> 1
    for index in range(count):
        low, high = probes[below[index]], probes[below[index] + np.uint64(1)]
        place = np.int64(below[index]) + (out[index] - low) / (high - low)
        out[index] = 0.0 if place < 0 else last - 1e-9 if place >= last else place


@kernel
def _spread(
    count: int, table: Array, starts: Array, weights: Array, places: Array,
    cells: Array, shares: Array, mass: Array,
) -> None:  # fmt: skip
    """Linear binning: share each reading among the corners of the cell that it falls in.

    Each axis splits every corner's share in two. The last axis is the corner number's lowest bit.
    """
    offset, scale, side, axes = table[0], 1 / table[1], table[2], table[3]
    cells[:count] = 0
    for row in range(count):
        shares[0, row] = weights[row]
    for axis in range(axes):
        along, above = places[table[4 + axis]], shares[-1]
        for row in range(count):
            place = along[row] * scale
            below = np.floor(place) if place == place else 0.0
            cells[row], above[row] = cells[row] * np.uint64(side) + np.uint64(np.int32(below)), place - below
        for corner in range((1 << axis) - 1, -1, -1):
            whole, lower, upper = shares[corner], shares[2 * corner], shares[2 * corner + 1]
            for row in range(count):
                upper[row] = whole[row] * above[row]
            for row in range(count):
                lower[row] = whole[row] - upper[row]
    for corner in range(0, 1 << axes, 2):
        shift, lower, upper = offset, shares[corner], shares[corner + 1]
        for bit in range(1, axes):
            shift += ((corner >> bit) & 1) * side**bit
        for row in range(count):
            if upper[row] == upper[row]:
                cell = starts[row] + cells[row] + np.uint64(shift)
                mass[cell] += lower[row]
                mass[cell + np.uint64(1)] += upper[row]
