"""Readings' values, as people read them."""

import math


def spell_range(low: float, high: float) -> str:
    return f"{spell_value(low, high - low)} to {spell_value(high, high - low)}"


def spell_value(value: float, width: float) -> str:
    """To two digits of the width, so that values near 8e9 that differ by 1 are told apart."""
    digits = 1 - math.floor(math.log10(width)) if width > 0 else 0
    return f"{round(value, digits) + 0.0:,.{max(digits, 0)}f}"
