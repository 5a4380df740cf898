"""From a window of slopes to a profile that is free of level and scale.

Each channel is one part: a cell per tick, oldest first, and a last cell that is set only when the channel
is stuck. That makes stuck streams equal to each other and far from all that move.
"""

import numpy as np

from streamkin.compiled import Array, kernel_in_place

STUCK = 3.0  # moving profiles are at most 2 apart, so no group of them reaches a stuck one
SLOPE_CLIP = 2.5  # robust deviations; one shared jump must not outweigh all the other ticks
PATH_CLIP = 4.0  # higher, since a path's peaks are much of its shape


def shapes(rings: Array, slots: Array, tick: int, usable: Array, stuck: Array, summed: bool) -> Array:
    """Profiles of `rings[slots]`. `usable` and `stuck` are (those slots, channels)."""
    out = np.empty((len(slots), rings.shape[1], rings.shape[2] + 1), np.float32)
    _shapes(rings, slots.astype(np.int64), tick % rings.shape[2], usable, stuck, summed, out)
    return out


@kernel_in_place
def _shapes(
    rings: Array, slots: Array, oldest: int, usable: Array, stuck: Array, summed: bool, out: Array
) -> None:
    window = rings.shape[2]
    for row, slot in enumerate(slots):
        for channel in range(rings.shape[1]):
            shape = out[row, channel, :window]
            if usable[row, channel] and not stuck[row, channel]:
                level = _copy(rings[slot, channel, oldest:], shape[: window - oldest], np.float32(0), summed)
                _copy(rings[slot, channel, :oldest], shape[window - oldest :], level, summed)
                out[row, channel, window] = 0 if _normalise(shape, summed) else STUCK
            else:
                shape[:] = 0 if usable[row, channel] else np.nan
                out[row, channel, window] = STUCK if usable[row, channel] else np.nan


@kernel_in_place
def _copy(slopes: Array, out: Array, level: np.float32, summed: bool) -> np.float32:
    """Copy the slopes, or the path that they trace from `level`."""
    for cell in range(len(slopes)):
        out[cell] = slopes[cell] if slopes[cell] == slopes[cell] or not summed else np.float32(0)
    if summed:
        for cell in range(len(slopes)):  # alone in its loop, since each sum waits for the last
            level += out[cell]
            out[cell] = level
        for cell in range(len(slopes)):
            out[cell] = out[cell] if slopes[cell] == slopes[cell] else slopes[cell]
    return level


@kernel_in_place
def _clipped_means(shape: Array, middle: np.float32, limit: np.float32) -> tuple[np.float32, np.float32]:
    """The mean and the mean size of the cells' offsets from `middle`, each held within `limit`."""
    total = size = count = np.float32(0)
    for cell in range(len(shape)):
        offset = shape[cell] - middle
        known = offset == offset
        offset = offset if known else np.float32(0)
        offset = limit if offset > limit else -limit if offset < -limit else offset
        total, size, count = total + offset, size + abs(offset), count + np.float32(known)
    return total / count, size / count


@kernel_in_place
def _normalise(shape: Array, summed: bool) -> bool:
    """Clip wild cells, centre a path, and scale to unit length. False if nothing moves."""
    zero, endless = np.float32(0), np.float32(np.inf)
    middle = _clipped_means(shape, zero, endless)[0] if summed else zero
    spread = _clipped_means(shape, middle, endless)[1]
    for _ in range(8):  # Huber's estimates: they settle at once unless a few cells dwarf the rest
        shift, tighter = _clipped_means(shape, middle, np.float32(2) * spread)
        settled = tighter > 0.8 * spread
        middle, spread = middle + (shift if summed else zero), tighter
        if settled:
            break
    if not spread > 1e-36:
        shape[:] = 0
        return False
    limit, scale = np.float32(PATH_CLIP if summed else SLOPE_CLIP), np.float32(1) / spread
    total = squares = count = zero
    for cell in range(len(shape)):
        offset = (shape[cell] - middle) * scale
        shape[cell] = offset = limit if offset > limit else -limit if offset < -limit else offset
        known = offset == offset
        offset = offset if known else zero
        total, squares, count = total + offset, squares + offset * offset, count + np.float32(known)
    mean = total / count if summed else zero
    scale = np.float32(1) / np.sqrt(max(squares - mean * total, np.float32(1e-12)))
    for cell in range(len(shape)):
        shape[cell] = (shape[cell] - mean) * scale
    return True
