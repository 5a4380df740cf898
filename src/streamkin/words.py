"""Values, stretches of time and courses, as people would say them."""

import math
from datetime import datetime

from streamkin.compiled import Array
from streamkin.times import Time, spell_time


def spell_range(low: float, high: float) -> str:
    return f"{spell_value(low, high - low)} to {spell_value(high, high - low)}"


def spell_value(value: float, width: float) -> str:
    """To two digits of the width, so that values near 8e9 that differ by 1 are told apart."""
    digits = 1 - math.floor(math.log10(width)) if width > 0 else 0
    return f"{round(value, digits) + 0.0:,.{max(digits, 0)}f}"


def spell_span(start: Time, end: Time) -> str:
    """As in "from 2025-03-03 10:33 to 11:59", or "on 2025-03-03"."""
    first, last = spell_time(start), spell_time(end)
    if start == end:
        return f"{'on' if isinstance(start, datetime) and ' ' not in first else 'at'} {first}"
    day = last.partition(" ")[0]
    return f"from {first} to {last.removeprefix(f'{day} ') if first.startswith(f'{day} ') else last}"


def legs(heights: Array, swing: float) -> list[tuple[str, int]]:
    """A course as its rises and falls of more than `swing`: "rose" or "fell", and where each ends."""
    found: list[tuple[str, int]] = []
    low = high = float(heights[0])
    for at, height in enumerate(heights.tolist()):
        going = found[-1][0] if found else None
        if height > (high if going == "rose" else low + swing):
            move = "rose"
        elif height < (low if going == "fell" else high - swing):
            move = "fell"
        else:
            low, high = (low, high) if going else (min(low, height), max(high, height))
            continue
        found[len(found) - (move == going) :] = [(move, at)]
        low = high = height
    return found
