"""From a window of slopes to a profile that is free of level and scale.

Each channel is one part: a cell per tick, oldest first, and a last cell that is set only when the channel
is stuck. That makes stuck streams equal to each other and far from all that move.

Sixteen streams go through at once, as the lanes of a tile that has a step for each tick.
"""

import numpy as np

from streamkin.compiled import Array, kernel_in_place
from streamkin.compiled.lanes import (
    WIDTH,
    Lanes,
    get,
    lanes_of,
    load,
    prefetch,
    put,
    root_of,
    size_of,
    store,
    sum_of,
    transpose,
    where,
)

STUCK = 3.0  # moving profiles are at most 2 apart, so no group of them reaches a stuck one
SLOPE_CLIP = 2.5  # robust deviations; one shared jump must not outweigh all the other ticks
PATH_CLIP = 4.0  # higher, since a path's peaks are much of its shape


def fewest_covered(window: int) -> int:
    """The ticks that a channel needs readings in."""
    return max(3, (window + 1) // 2)


def shapes(rings: Array, slots: Array, tick: int, covered: Array, still: Array, summed: bool) -> Array:
    """Profiles of `rings[slots]`. `covered` and `still` count ticks, for each slot and channel."""
    _, channels, window = rings.shape
    out, size = np.empty((len(slots), channels, window + 1), np.float32), (window // WIDTH + 1) * WIDTH**2
    counts, room = (covered, fewest_covered(window), still), np.zeros(2 * size + WIDTH, np.float32)
    _shapes(rings, rings.reshape(-1), slots, tick % window, *counts, summed, room, out)
    return out


def unit_rows(cells: Array) -> Array:
    """Turn profiles, in place, into plain rows of unit length with 0 for gaps."""
    rows = cells.reshape(len(cells), cells.shape[1] * cells.shape[2])
    _to_unit_length(rows)
    return rows


@kernel_in_place
def _to_unit_length(rows: Array) -> None:
    for number in range(len(rows)):
        row, zero = rows[number], lanes_of(0)
        squares = zero
        for at in range(0, len(row), WIDTH):
            cell = load(row, at)
            squares += where(cell == cell, cell * cell, zero)
        scale = 1 / np.sqrt(sum_of(squares) + 1e-12)
        for at in range(0, len(row), WIDTH):
            cell = load(row, at)
            store(row, at, where(cell == cell, cell * scale, zero))


@kernel_in_place
def _shapes(
    rings: Array, cells: Array, slots: Array, oldest: int, covered: Array, fewest: int, still: Array,
    summed: bool, room: Array, out: Array,
) -> None:  # fmt: skip
    _, channels, window = rings.shape
    start, size = -np.int64(room.ctypes.data) // 4 % WIDTH, (len(room) - WIDTH) // 2  # at a cache line
    slopes, tile = room[start : start + size], room[start + size : start + 2 * size]
    for first in range(0, len(slots), WIDTH):
        rows = range(first, min(first + WIDTH, len(slots)))
        for channel in range(channels):
            for row in rows:
                ring = rings[slots[row], channel]
                for at in range(0, window, WIDTH):
                    put(slopes, at + row - first, load(ring, at))
            _turn(slopes)
            coming = cells[((slots[first] + WIDTH) * channels + channel * WIDTH) * window :]
            count, mean = _unroll(slopes, oldest, window, summed, tile, coming)
            _normalise(tile, window, count, mean, summed)
            _turn(tile)
            for row in rows:
                shape = out[row, channel]
                for at in range(0, window + 1, WIDTH):
                    store(shape, at, get(tile, at + row - first))
                usable = covered[slots[row], channel] >= fewest
                # Smoothed slopes only fade after a stream gets stuck, so stillness is counted on the values.
                if not usable or still[slots[row], channel] >= window:
                    shape[:] = 0 if usable else np.nan
                    shape[window] += STUCK


@kernel_in_place
def _turn(tile: Array) -> None:
    """From a stretch of one stream in each step to a tick of all of them, or back."""
    for at in range(0, len(tile), WIDTH * WIDTH):
        transpose(tile, at)


@kernel_in_place
def _unroll(
    slopes: Array, oldest: int, window: int, summed: bool, tile: Array, coming: Array
) -> tuple[Lanes, Lanes]:
    """Copy the slopes, or the path that they trace, oldest first. Returns the cells' count and middle.

    Slots mostly follow each other, and fetching the `coming` rings meanwhile saves a third of all the time.
    """
    level = total = count = zero = lanes_of(0)
    for cell in range(window):
        slope = get(slopes, cell + oldest - (window if cell + oldest >= window else 0))
        prefetch(coming, cell * WIDTH)
        known = slope == slope
        put(tile, cell, level + slope if summed else slope)
        level += where(known, slope, zero)
        total, count = total + where(known, level, zero), count + known
    return count, total / count if summed else zero


@kernel_in_place
def _within(offset: Lanes, limit: Lanes) -> Lanes:
    """Held between `-limit` and `limit`. A gap stays one."""
    offset, least = where(offset > limit, limit, offset), lanes_of(0) - limit
    return where(least > offset, least, offset)


@kernel_in_place
def _clipped_sums(tile: Array, window: int, middle: Lanes, limit: Lanes) -> tuple[Lanes, Lanes]:
    """The sum, and the sum of the sizes, of the cells' offsets from `middle`, each held within `limit`."""
    total = size = zero = lanes_of(0)
    for cell in range(window):
        offset = _within(get(tile, cell) - middle, limit)
        offset = where(offset == offset, offset, zero)
        total, size = total + offset, size + size_of(offset)
    return total, size


@kernel_in_place
def _huber(tile: Array, window: int, count: Lanes, middle: Lanes, summed: bool) -> tuple[Lanes, Lanes]:
    """Huber's middle and spread. They settle at once unless a few cells dwarf the rest."""
    spread, unsettled = _clipped_sums(tile, window, middle, lanes_of(np.inf))[1] / count, lanes_of(1)
    for _ in range(8):
        shift, size = _clipped_sums(tile, window, middle, spread * 2)
        middle = where(unsettled, middle + shift / count, middle) if summed else middle
        before, spread = spread, where(unsettled, size / count, spread)
        unsettled = before * 0.8 > spread
        if not sum_of(unsettled):
            break
    return middle, spread


@kernel_in_place
def _normalise(tile: Array, window: int, count: Lanes, mean: Lanes, summed: bool) -> None:
    """Clip wild cells, centre a path, and scale to unit length."""
    middle, spread = _huber(tile, window, count, mean, summed)
    limit, scale = lanes_of(PATH_CLIP if summed else SLOPE_CLIP), lanes_of(1) / spread
    total = squares = zero = lanes_of(0)
    for cell in range(window):
        offset = _within((get(tile, cell) - middle) * scale, limit)
        put(tile, cell, offset)
        offset = where(offset == offset, offset, zero)
        total, squares = total + offset, squares + offset * offset
    mean, moves = total / count if summed else zero, spread > 1e-36
    squares = squares - mean * total
    scale = lanes_of(1) / root_of(where(squares > 1e-12, squares, lanes_of(1e-12)))
    for cell in range(window):
        put(tile, cell, where(moves, (get(tile, cell) - mean) * scale, zero))
    put(tile, window, where(moves, zero, lanes_of(STUCK)))
