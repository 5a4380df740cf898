"""A group's curve in a few plain words."""

import numpy as np

from streamkin.compiled import Array
from streamkin.report.picture import Band
from streamkin.times import public_time, spell_time
from streamkin.values import spell_range

SWING = 0.4  # of a course's range: a move this large the other way is a turn
MOST_LEGS = 3  # a course with more only "rose and fell"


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
    if np.ptp(heights) == 0:
        return "did not move"
    turns, rose_first = _turns(heights)
    if len(turns) >= MOST_LEGS:
        return f"rose and fell, with a peak at {spell_time(public_time(times[heights.argmax()], dated))}"
    moves = ("rose", "fell") if rose_first else ("fell", "rose")
    ends = [f" until {spell_time(public_time(times[turn], dated))}" for turn in turns]
    return ", then ".join(moves[leg % 2] + end for leg, end in enumerate([*ends, ""]))


def _turns(heights: Array) -> tuple[list[int], bool]:
    """Where a course turns, and whether it starts by rising."""
    swing = SWING * np.ptp(heights)
    rises, falls = heights - np.minimum.accumulate(heights), np.maximum.accumulate(heights) - heights
    rose_first = bool(
        np.argmax(np.append(rises, np.inf) > swing) < np.argmax(np.append(falls, np.inf) > swing)
    )
    turns: list[int] = []
    extreme = int(np.argmax(np.maximum(rises, falls) > swing))
    for at in range(extreme, len(heights)):
        onward = (heights[at] - heights[extreme]) * (1 if rose_first == (len(turns) % 2 == 0) else -1)
        if onward < -swing:
            turns.append(extreme)
        if not -swing <= onward <= 0:
            extreme = at
    return turns, rose_first


def _middle_half(probes: Array, shares: Array) -> str:
    below = (np.cumsum(shares) - shares / 2) / max(shares.sum(), 1e-30)
    return spell_range(*np.interp([0.25, 0.75], below, probes))
