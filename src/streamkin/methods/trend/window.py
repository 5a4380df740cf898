"""The sliding windows of changes and of slopes, kept in amortised O(1) per reading.

Both are rings indexed by tick modulo their width, so nothing is ever shifted. NaN marks a tick with no
reading. The triple EMA (the paper's Eq. 1, three times over) is linear, so smoothing the changes gives the
slopes of the smoothed values. Started at zero, it equals an EMA that starts at the first value.

Under DPLA a third ring, `pieces`, is the PLA. A segment's slope stands in the cell where it ends, and its
other cells hold infinity. So ADD and UPDATE touch two cells, and EXPIRE is the ring coming round.
"""

import math
import numbers
from collections.abc import Sequence

import numpy as np

from streamkin.compiled import Array, in_parallel, kernel_in_place, readonly
from streamkin.compiled.lanes import prefetch
from streamkin.errors import InputError
from streamkin.readings import Batch
from streamkin.store import Column, Store

_LARGEST_CHANGE = 1e30  # leaves float32 room to add up a window
FADED = 1e-3  # of a segment's slope: an unchanging value is flat once its smoothed slope is below this
AHEAD = 16  # rows: each one's newest cell has a cache line of its own, which is fetched this early
_SLIDING = ("changes", "slopes", "averages", "value", "silent", "still", "covered")


def columns(channels: int, window: int) -> dict[str, Column]:
    return {
        "changes": Column(np.float32, np.nan, (channels, window)),
        "slopes": Column(np.float32, np.nan, (channels, window)),
        "averages": Column(np.float64, 0, (channels, 3)),
        "value": Column(np.float64, np.nan, (channels,)),
        "silent": Column(np.int32, 0, (channels,)),  # ticks since `value`
        "still": Column(np.int32, window, (channels,)),  # ticks since the value last changed
        "covered": Column(np.int32, 0, (channels,)),  # ticks of the window that are not NaN
    }


def pla_columns(channels: int, window: int) -> dict[str, Column]:
    return {
        "pieces": Column(np.float32, np.nan, (channels, window)),
        "latest": Column(np.float64, 0, (channels, 2)),  # the last segment's rise and length
    }


def check_period(period: object) -> None:
    if not isinstance(period, int | float | numbers.Real) or not 1 <= float(period) < math.inf:
        raise InputError(f"smoothing is a period in ticks, 1 or more, not {period!r}.")


def logarithms(values: Array) -> Array:
    """A value of zero or less has none, and becomes a gap."""
    return np.asarray(np.log(np.where(values > 0, values, np.nan)))


def longest_bridge(window: int) -> int:
    """Gaps of up to so many ticks are bridged by a straight line. Longer ones are left out of comparisons."""
    return min(max(4, window // 10), window - 2)


def advance(state: Store, batches: Sequence[Batch], edges: Array, tick: int, period: float) -> None:
    """Average the readings within each tick that starts at `edges`, and slide every window over them."""
    _, channels, window = state["changes"].shape
    sums = np.zeros((state.size, channels, len(edges)))
    counts = np.zeros(sums.shape, np.float32)
    for batch in batches:
        ticks = np.zeros(len(batch), np.uint32)
        if len(edges) > 1:
            _find_ticks(readonly(batch.times), edges, ticks)
        for channel, values in enumerate(batch.values):
            _gather(batch.streams, ticks, readonly(values), channel, sums, counts)
    arrays = [_by_row(sums), _by_row(counts), *[_by_row(state[name]) for name in _SLIDING]]
    pla = [_by_row(state[name]) for name in ("pieces", "latest") if name in state.columns]
    rate, bridge = 2 / (1 + period), longest_bridge(window)

    def slide(start: int, stop: int) -> None:
        own = (pla[0][start:stop], pla[1][start:stop]) if pla else None
        _slide(tick, rate, bridge, own, *[array[start:stop] for array in arrays])

    in_parallel(slide, state.size * channels, 10 * sums.size)


def _by_row(column: Array) -> Array:
    return column.reshape(len(column) * column.shape[1], *column.shape[2:])


@kernel_in_place
def _find_ticks(times: Array, edges: Array, out: Array) -> None:
    last, tick = len(edges) - 1, 0
    rate = last / (edges[last] - edges[0])
    for row, time in enumerate(times):
        guess = int(min(max((time - edges[0]) * rate, 0), last))  # right unless ticks were skipped
        if edges[guess] <= time and (guess == last or time < edges[guess + 1]):
            tick = guess
        elif time < edges[tick] or (tick < last and time >= edges[tick + 1]):
            tick, left = 0, last + 1
            while left > 1:
                half = left // 2
                tick += half if time >= edges[tick + half] else 0
                left -= half
        out[row] = tick


@kernel_in_place
def _gather(slots: Array, ticks: Array, values: Array, channel: int, sums: Array, counts: Array) -> None:
    """Shuffled rows all miss the cache. In so short a loop, many can wait at once."""
    for row, value in enumerate(values):
        if value == value:
            sums[np.uint32(slots[row]), channel, ticks[row]] += value
            counts[np.uint32(slots[row]), channel, ticks[row]] += 1


@kernel_in_place
def _smooth(
    first: float, second: float, third: float, change: float, rate: float
) -> tuple[float, float, float]:
    first = rate * change + (1 - rate) * first
    second = rate * first + (1 - rate) * second
    return first, second, rate * second + (1 - rate) * third


@kernel_in_place
def _extend(pieces: Array, latest: Array, cell: int, slope: float, moved: bool) -> None:
    """UPDATE the last segment if the trend holds, and else ADD one."""
    rise, length = latest[0], latest[1]
    if not moved and (rise == 0 or abs(slope) * length <= FADED * abs(rise)):
        slope = 0.0
    if np.sign(slope) == np.sign(rise) and not np.isnan(pieces[cell - 1]):
        pieces[cell - 1] = np.inf
        rise, length = rise + slope, length + 1
    else:
        rise, length = slope, 1
    pieces[cell], latest[0], latest[1] = rise / length, rise, length


@kernel_in_place
def _slide(
    tick: int, rate: float, bridge: int, pla: tuple[Array, Array] | None, sums: Array, counts: Array,
    changes: Array, slopes: Array, averages: Array,
    values: Array, silences: Array, stills: Array, covers: Array,
) -> None:  # fmt: skip
    """Each array has a row for each channel of each stream."""
    window = changes.shape[1]
    oldest = tick % window
    for row in range(len(sums)):
        prefetch(changes[row], AHEAD * window + oldest)
        prefetch(slopes[row], AHEAD * window + oldest)
        first, second, third = averages[row, 0], averages[row, 1], averages[row, 2]
        value, silent, still, covered, head = values[row], silences[row], stills[row], covers[row], oldest - 1
        for offset in range(sums.shape[1]):
            head = head + 1 if head + 1 < window else 0
            covered, still = covered - (not np.isnan(changes[row, head])), min(still + 1, window)
            if pla is not None:  # Numba settles this when it compiles, so it costs the default nothing
                pla[0][row, head] = np.nan
            if counts[row, offset] == 0:
                changes[row, head] = slopes[row, head] = np.nan
                silent = min(silent + 1, window)
                continue
            mean = sums[row, offset] / counts[row, offset]
            change, ticks = mean - value, silent + 1 if silent <= bridge else 1
            if change != change or silent == window:
                first, second, third, change, ticks = 0.0, 0.0, 0.0, 0.0, 1
            if abs(change) <= 1e-14 * abs(mean):  # averaging equal readings leaves rounding behind
                change = 0.0
            else:
                change, still = max(-_LARGEST_CHANGE, min(_LARGEST_CHANGE, change / ticks)), 0
            cell = head - ticks
            while cell < head:  # a negative index wraps, as the ring does
                cell += 1
                first, second, third = _smooth(first, second, third, change, rate)
                changes[row, cell], slopes[row, cell] = change, third
                if pla is not None and silent <= bridge and value == value:
                    _extend(pla[0][row], pla[1][row], cell, third, change != 0)
            value, silent, covered = mean, 0, covered + ticks
        averages[row, 0], averages[row, 1], averages[row, 2] = first, second, third
        values[row], silences[row], stills[row], covers[row] = value, silent, still, covered


def resmooth(changes: Array, tick: int, period: float, slopes: Array, averages: Array) -> None:
    """Rebuild the slopes from the changes, for a new period."""
    _resmooth(_by_row(changes), tick, period, _by_row(slopes), _by_row(averages))


@kernel_in_place
def _resmooth(changes: Array, tick: int, period: float, slopes: Array, averages: Array) -> None:
    window, rate = changes.shape[1], 2 / (1 + period)
    for row in range(len(changes)):
        first = second = third = 0.0
        for cell in range(tick % window - window, tick % window):
            change = slopes[row, cell] = changes[row, cell]
            if change == change:
                first, second, third = _smooth(first, second, third, change, rate)
                slopes[row, cell] = third
        averages[row, 0], averages[row, 1], averages[row, 2] = first, second, third
