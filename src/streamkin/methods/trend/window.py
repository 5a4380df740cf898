"""The sliding windows of changes and of slopes, kept in amortised O(1) per reading.

Both are rings indexed by tick modulo their width, so nothing is ever shifted. NaN marks a tick with no
reading. The triple EMA (the paper's Eq. 1, three times over) is linear, so smoothing the changes gives the
slopes of the smoothed values. Started at zero, it equals an EMA that starts at the first value.
"""

from collections.abc import Sequence

import numpy as np

from streamkin.compiled import Array, in_parallel, kernel, readonly
from streamkin.readings import Batch
from streamkin.store import Column, Store

_LARGEST_CHANGE = 1e30  # leaves float32 room to add up a window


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


def longest_bridge(window: int) -> int:
    """Gaps of up to so many ticks are bridged by a straight line. Longer ones are left out of comparisons."""
    return min(max(4, window // 10), window - 2)


def advance(state: Store, batches: Sequence[Batch], edges: Array, tick: int, period: float) -> None:
    """Average the readings within each tick that starts at `edges`, and slide every window over them."""
    _, channels, window = state["changes"].shape
    sums = np.zeros((state.size, channels, len(edges)))
    counts = np.zeros(sums.shape, np.float32)
    for batch in batches:
        for channel, values in enumerate(batch.values):
            _gather(batch.streams, readonly(batch.times), readonly(values), edges, channel, sums, counts)
    arrays: list[Array] = [sums, counts, *(state[name] for name in columns(channels, window))]
    rate, bridge = 2 / (1 + period), longest_bridge(window)

    def slide(start: int, stop: int) -> None:
        _slide(tick, rate, bridge, *(array[start:stop] for array in arrays))

    in_parallel(slide, state.size, 10 * sums.size)


@kernel
def _gather(
    slots: Array, times: Array, values: Array, edges: Array, channel: int, sums: Array, counts: Array
) -> None:
    last = len(edges) - 1
    tick = 0
    for row, value in enumerate(values):
        time = times[row]
        if time < edges[tick] or (tick < last and time >= edges[tick + 1]):
            tick, left = 0, last + 1
            while left > 1:
                half = left // 2
                tick += half if time >= edges[tick + half] else 0
                left -= half
        if value == value:
            sums[slots[row], channel, tick] += value
            counts[slots[row], channel, tick] += 1


@kernel
def _smooth(
    first: float, second: float, third: float, change: float, rate: float
) -> tuple[float, float, float]:
    first = rate * change + (1 - rate) * first
    second = rate * first + (1 - rate) * second
    return first, second, rate * second + (1 - rate) * third


@kernel
def _slide(
    tick: int, rate: float, bridge: int, sums: Array, counts: Array, changes: Array, slopes: Array,
    averages: Array, value: Array, silent: Array, still: Array, covered: Array,
) -> None:  # fmt: skip
    window = changes.shape[2]
    oldest = tick % window
    for slot in range(sums.shape[0]):
        for channel in range(sums.shape[1]):
            at = slot, channel
            first, second, third = (
                averages[slot, channel, 0],
                averages[slot, channel, 1],
                averages[slot, channel, 2],
            )
            head = oldest - 1
            for offset in range(sums.shape[2]):
                head = head + 1 if head + 1 < window else 0
                covered[at] -= not np.isnan(changes[slot, channel, head])
                still[at] = min(still[at] + 1, window)
                if counts[slot, channel, offset] == 0:
                    changes[slot, channel, head] = slopes[slot, channel, head] = np.nan
                    silent[at] = min(silent[at] + 1, window)
                    continue
                mean = sums[slot, channel, offset] / counts[slot, channel, offset]
                change, ticks = mean - value[at], silent[at] + 1 if silent[at] <= bridge else 1
                if change != change or silent[at] == window:
                    first, second, third, change, ticks = 0.0, 0.0, 0.0, 0.0, 1
                if abs(change) <= 1e-14 * abs(mean):  # averaging equal readings leaves rounding behind
                    change = 0.0
                else:
                    change, still[at] = max(-_LARGEST_CHANGE, min(_LARGEST_CHANGE, change / ticks)), 0
                for cell in range(head + 1 - ticks, head + 1):  # a negative index wraps, as the ring does
                    first, second, third = _smooth(first, second, third, change, rate)
                    changes[slot, channel, cell], slopes[slot, channel, cell] = change, third
                covered[at] += ticks
                value[at], silent[at] = mean, 0
            averages[slot, channel, 0], averages[slot, channel, 1], averages[slot, channel, 2] = (
                first,
                second,
                third,
            )


@kernel
def resmooth(changes: Array, tick: int, period: float, slopes: Array, averages: Array) -> None:
    """Rebuild the slopes from the changes, for a new period."""
    window, rate = changes.shape[2], 2 / (1 + period)
    for slot in range(changes.shape[0]):
        for channel in range(changes.shape[1]):
            first = second = third = 0.0
            for cell in range(tick % window - window, tick % window):
                change = slopes[slot, channel, cell] = changes[slot, channel, cell]
                if change == change:
                    first, second, third = _smooth(first, second, third, change, rate)
                    slopes[slot, channel, cell] = third
            averages[slot, channel, 0], averages[slot, channel, 1], averages[slot, channel, 2] = (
                first,
                second,
                third,
            )
