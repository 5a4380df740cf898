"""Read dates and times of day that are written in ways other than ISO 8601."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamkin.inputs.layout import flag
from streamkin.inputs.table import CellError, Floats, Mask, as_mask

DAY = 86_400e6
_FIRST_SHORT_YEAR = 1969  # POSIX: two-digit years run from 1969 to 2068.
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

# These patterns are in the syntax that Python and Arrow share.
_NAME = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_YEAR_LAST = re.compile(rf"(?P<day>\d\d?)(?P<mark>[-/.])(?P<month>\d\d?)[-/.]{_YEAR}")
_DATES = (
    re.compile(rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?|{_NAME})[-/.](?P<day>\d\d?)"),
    re.compile(r"(?P<year>\d{4})(?:[-/m])(?P<month>0[1-9]|1[0-2])"),
    re.compile(r"(?P<year>\d{4})[- ]?q(?P<quarter>[1-4])"),
    re.compile(rf"(?P<day>\d\d?)[-/. ]*(?P<month>{_NAME})[-/., ]*{_YEAR}"),
    re.compile(rf"(?P<month>{_NAME})[-. ]+(?P<day>\d\d?)(?:st|nd|rd|th)?[-, ]+{_YEAR}"),
    re.compile(rf"(?P<month>{_NAME})[-. ]+(?P<year>\d{{4}})"),
    _YEAR_LAST,
)
_CLOCK = (
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?"
    "[ \N{NARROW NO-BREAK SPACE}]?(?P<half>[ap]m)?"
    r" ?(?P<zone>(?:z|utc|gmt)?(?:(?P<east>[+-]\d\d?):?(?P<east_minutes>\d\d)?)?)(?: utc)?"
)
_MOMENT = rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>.*?)(?:[t ,_]+{_CLOCK})?$"


def is_date(cell: str) -> bool:
    """Whether text has the shape of a date, with or without a time of day."""
    moment = re.match(_MOMENT, cell.lower()) if re.search(r"\d", cell) else None
    if moment is None:
        return False
    if is_clock(cell):  # 18.00.00 has the shape too.
        return not np.isnan(_days(cell, True))
    return any(pattern.fullmatch(moment["date"]) for pattern in _DATES)


def is_clock(cell: str) -> bool:
    """Whether text is a time of day. 18.00 is a number."""
    return (":" in cell or cell.count(".") == 2) and re.fullmatch(_CLOCK, cell.lower()) is not None


def has_year_last(cell: str) -> bool:
    """Whether a date could have its day or its month first."""
    return _YEAR_LAST.match(cell) is not None


def shows_day_first(text: pa.Array) -> bool | None:
    """Whether the day comes first, going by the first date that can be read in only one way."""
    for cell in pc.extract_regex(text.unique(), r"^\s*(?P<date>[\d./-]*)").field(0).unique().to_pylist():
        if parts := _YEAR_LAST.match(cell or ""):
            if int(parts["month"]) > 12:
                return False
            if int(parts["day"]) > 12 or parts["mark"] == ".":  # Nobody writes the month first with points.
                return True
    return None


def parse(text: pa.Array, day_first: bool | None) -> tuple[Floats, Mask]:
    """Microseconds since 1970, NaN where unreadable; and which of the times stated their zone."""
    if day_first is None:
        day_first = shows_day_first(text)
    # Times repeat across streams and dates across times, so each distinct one is read once.
    moments = text.fill_null("").dictionary_encode()
    parts = pc.extract_regex(pc.utf8_lower(moments.dictionary), _MOMENT)
    dates = parts.field("date").fill_null("").dictionary_encode()
    if day_first is None:
        _refuse_ambiguous(text)
    days = _all_days(dates.dictionary.to_pylist(), bool(day_first))
    micros = days[dates.indices.to_numpy()] * DAY + np.rint(_seconds(parts) * 1e6)
    rows = moments.indices.to_numpy()
    return micros[rows], as_mask(pc.not_equal(parts.field("zone"), ""))[rows]


def _refuse_ambiguous(text: pa.Array) -> None:
    position = pc.index(pc.match_substring_regex(text, "^" + _YEAR_LAST.pattern), True).as_py()
    if position >= 0:
        raise CellError(
            position,
            f'"{text[position]}" could have the day or the month first. '
            f"Say which with {flag('day_first')} or --month-first",
        )


def _all_days(cells: list[str], day_first: bool) -> Floats:
    """Where only some dates have the year last, a spreadsheet has rewritten the others, mostly wrongly."""
    days = np.array([_days(cell, day_first) for cell in cells], np.float64)
    year_last = np.array([has_year_last(cell) for cell in cells])
    days[year_last != year_last[np.isfinite(days).argmax()]] = np.nan
    return days


@lru_cache(maxsize=1 << 14)
def _days(cell: str, day_first: bool) -> float:
    """Days since 1970."""
    match = next(filter(None, (pattern.fullmatch(cell) for pattern in _DATES)), None)
    if match is None:
        return np.nan
    parts = match.groupdict()
    year, day = int(parts["year"]), int(parts.get("day", 1))
    name = parts.get("month") or str(3 * int(parts["quarter"]) - 2)
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    if match.re is _YEAR_LAST and not day_first:
        day, month = month, day
    if len(parts["year"]) == 2:
        year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
    with suppress(ValueError):
        return (date(year, month, day) - date(1970, 1, 1)).days
    return np.nan


def _seconds(parts: pa.StructArray) -> Floats:
    """Seconds since midnight, less the zone's offset."""

    def number(name: str) -> Floats:
        digits = pc.replace_substring(parts.field(name), ",", ".")
        return np.asarray(pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()))

    hour, minute, second = number("hour"), number("minute"), number("second")
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    for half, start in (("am", 0), ("pm", 12)):
        hour = np.where(as_mask(pc.equal(parts.field("half"), half)), hour % 12 + start, hour)
    east = number("east")
    offset = east * 3600 + np.copysign(number("east_minutes"), east) * 60
    return np.where(valid, hour * 3600 + minute * 60 + second - offset, np.nan)
