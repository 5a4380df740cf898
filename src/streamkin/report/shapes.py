"""A group's curve in a few plain words."""

import numpy as np

from streamkin.compiled import Array
from streamkin.report.picture import Band
from streamkin.times import DAY, public_time, spell_time
from streamkin.words import legs, spell_range, spell_value

SWING = 0.4  # of a course's range: a move this large the other way is a turn
MOST_LEGS = 3  # more would make a long sentence
NARROW = 0.01  # of the fleet's middle half: a range within this is one value, spread by the smoothing
STRAIGHT = 0.95  # the correlation with time from which a course is steady


def described(band: Band) -> str:
    """In its most telling channel, as in "fell until 2004, then rose"."""
    axis = band.axis
    known = ~np.isnan(band.middle[axis.telling])
    points, heights = axis.points[axis.telling, known], band.middle[axis.telling, known]
    if not known.any():
        return "no readings"
    channel = f"{axis.channels[axis.telling]} " if len(axis.channels) > 1 else ""
    if axis.over_time:
        return channel + _course(points, heights, axis.dated)
    return f"{channel}typically {_middle_half(points, heights)}"


def _course(times: Array, heights: Array, dated: bool) -> str:
    def when(at: int) -> str:
        spelled = spell_time(public_time(times[at], dated))
        return (spelled.partition(" ")[2] or "00:00") if dated and np.ptp(times) < DAY else spelled

    found = legs(heights, SWING * np.ptp(heights))
    if not found:
        return "did not move"
    if len(found) > MOST_LEGS:
        return f"went up and down, turning {len(found) - 1} times"
    *earlier, (last, _) = found
    if earlier:
        return ", then ".join([*(f"{move} until {when(end)}" for move, end in earlier), last])
    if abs(np.corrcoef(heights, np.arange(len(heights)))[0, 1]) > STRAIGHT:
        return f"{last} steadily"
    return f"{last}, fastest around {when(_steepest(heights if last == 'rose' else -heights))}"


def _steepest(heights: Array) -> int:
    """The middle of the stretch, an eighth of the whole, over which a course rises most."""
    lag = max(1, len(heights) // 8)
    return int(np.argmax(heights[lag:] - heights[:-lag])) + (lag + 1) // 2


def _middle_half(probes: Array, shares: Array) -> str:
    below = (np.cumsum(shares) - shares / 2) / max(shares.sum(), 1e-30)
    low, middle, high = np.interp([0.25, 0.5, 0.75], below, probes).tolist()
    narrow = NARROW * (probes[-len(probes) // 4] - probes[len(probes) // 4])
    return f"about {spell_value(middle, 10 * narrow)}" if high - low < narrow else spell_range(low, high)
