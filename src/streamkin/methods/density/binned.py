"""Linear binning: a reading's weight is shared among the corners of the cell that it falls in.

Each step is a plain loop over many readings. The arithmetic then runs in vectors, and the last step, which
is all cache misses, is short enough for the processor to wait for dozens of them at once.
"""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from streamkin.compiled import Array, kernel

GAPS = 8  # between knots, gone through in one pass over the readings
_ROWS = 2048  # at a time: their scratch arrays stay in cache, and the misses have time to overlap

# Without reordering, a reading's shares are the same to the last bit wherever it stands in a batch.
_in_order = partial(kernel, fastmath={"contract"}, _nrt=False)


def add(
    mass: Array, halves: Array, weights: Array, values: Array, knots: Array, slopes: Array, layout: Array
) -> None:
    """Add each reading of (channels, readings) to its half's row of `mass`."""
    rows = min(_ROWS, len(halves))
    places, levels = np.empty((len(values), rows)), layout[-1, 3] + 1
    cells, shares = np.empty((levels, rows), np.uint64), np.empty((levels, 2, rows))
    _add(
        mass.reshape(-1), mass.shape[1], halves, weights, values, knots, slopes, layout, places, cells, shares
    )


@_in_order
def _add(
    mass: Array, size: int, halves: Array, weights: Array, values: Array, knots: Array, slopes: Array,
    layout: Array, places: Array, cells: Array, shares: Array,
) -> None:  # fmt: skip
    """Each axis splits every share in two. `cells[n]` and `shares[n]` are what n splits have left."""
    for first in range(0, len(halves), _ROWS):
        count = min(_ROWS, len(halves) - first)
        for row in range(count):
            at = np.uint64(first + row)
            cells[0, row], shares[0, 0, row] = halves[at] * size, weights[at]
        for channel in range(len(values)):
            _place(values[channel, first : first + count], knots[channel], slopes[channel], places[channel])
        for table in layout:
            offset, stride, side, axes = table[0], table[1], table[2], table[3]
            for line in range(1 << (axes - 1)):  # of the cell's edges along the last axis
                for axis in range(axes):
                    later = axes - 1 - axis
                    if line % (1 << later) == 0:  # or else it is as for the line before
                        upper = (line >> later) & 1
                        _split(
                            count, places[table[4 + axis]], 1 / stride, side, side**later, upper,
                            cells[axis], shares[axis, upper], cells[axis + 1], shares[axis + 1],
                        )  # fmt: skip
                _deposit(count, cells[axes], shares[axes], mass[offset:])


@_in_order
def _place(values: Array, knots: Array, slopes: Array, out: Array) -> None:
    """Each value's place among the probes: 2.5 is halfway from the third to the fourth.

    That is the sum of its progress through every gap. It takes more steps than a search, but less time.
    """
    for row in range(len(values)):
        out[row] = 0
    for first in range(0, len(slopes), GAPS):
        ends, rates = knots[first:], slopes[first:]
        for row in range(len(values)):
            value, place = values[row], out[row]
            low = ends[0] if ends[0] < value else value
            for gap in range(GAPS):
                high = ends[gap + 1] if ends[gap + 1] < value else value
                place, low = place + (high - low) * rates[gap], high
            out[row] = place


@_in_order
def _split(
    count: int, places: Array, scale: float, side: int, step: int, upper: int,
    cells: Array, weights: Array, next_cells: Array, next_shares: Array,
) -> None:  # fmt: skip
    """Share each weight between the probes on either side of it along one axis. A gap has no weight.

    Probes are `step` cells apart. `upper` is 1 for the weights that went up at the axis before.
    """
    last, shift = side - 1 - 1e-9 * scale, upper * side * step
    for row in range(count):
        place, weight = places[row] * scale, weights[row]
        place, weight = (min(place, last), weight) if place == place else (0.0, 0.0)
        below = np.floor(place)
        above = weight * (place - below)
        next_cells[row] = cells[row] + np.uint64(np.int32(below) * step + shift)
        next_shares[0, row], next_shares[1, row] = weight - above, above


@_in_order
def _deposit(count: int, cells: Array, shares: Array, mass: Array) -> None:
    for row in range(count):
        _add_pair(mass, cells[row], shares[0, row], shares[1, row])


@intrinsic  # type: ignore[untyped-decorator]
def _add_pair(_: Any, row: Any, at: Any, first: Any, second: Any) -> Any:
    """Add to `row[at]` and the cell after it with one store, so that more misses can overlap."""

    def emit(context: Any, code: Any, _: Any, arguments: Any) -> None:
        array, index, *numbers = arguments
        pair = ir.VectorType(ir.DoubleType(), 2)(None)
        for lane, number in enumerate(numbers):
            pair = code.insert_element(pair, number, ir.IntType(32)(lane))
        place = code.gep(context.make_array(row)(context, code, array).data, [index])
        place = code.bitcast(place, pair.type.as_pointer())
        code.store(code.fadd(code.load(place, align=8), pair), place, align=8)

    return types.void(row, at, first, second), emit
