"""Read one column, or a few together, as times."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamkin.errors import InputError
from streamkin.inputs import dates
from streamkin.inputs.kinds import kind_of_text, spread
from streamkin.inputs.layout import DEFAULTS, Layout, flag
from streamkin.inputs.numbers import to_numbers, without_gaps
from streamkin.inputs.table import CellError, Column, Floats, as_mask, decoded, is_numpy, is_text

_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
_EPOCH_SECONDS = (3e8, 4.2e9)  # 1979 to 2103: narrow enough that no number fits two units.
_EXCEL_DAYS = (29_000, 73_000)  # The same years, as a spreadsheet counts them.
_EXCEL_1970 = 25_569
_PACKED = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:(\d\d)(\d\d)(\d\d)?)?$"
_ISO_TYPES = (pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.timestamp("ns"), pa.timestamp("ns", "UTC"))
_NOT_A_TIME = np.datetime64("NaT", "us").view(np.int64)  # The least of all counts.
_PROBE_ROWS = 64  # Arrow is slow to fail a cast, so a few rows try it first.


def to_times(columns: Sequence[Column], layout: Layout, lenient: bool = False) -> tuple[Floats, bool]:
    """Times, NaN where a row has none, and whether they are dated.

    If `lenient`, words such as "Total" count as no time rather than as an error.
    """
    column = columns[0] if len(columns) == 1 else _joined(columns, layout)
    if not is_numpy(column):
        array = decoded(column)
        if is_text(array):
            return _from_text(array, layout, lenient)
        if pa.types.is_time(array.type):
            return _from_text(array.cast(pa.string()), layout, lenient)
        if not pa.types.is_temporal(array.type):
            return _from_numbers(to_numbers(array, DEFAULTS), layout)
        if getattr(array.type, "tz", None):
            return _microseconds(array.to_numpy(zero_copy_only=False)), True
        column = array.to_numpy(zero_copy_only=False)
    if column.dtype.kind == "M":
        return _in_utc(_microseconds(column), layout.timezone), True
    if column.dtype.kind == "m":
        return column / np.timedelta64(1, "s"), False
    return _from_numbers(np.ascontiguousarray(column, np.float64), layout)


def guess_unit(numbers: Floats, name: str) -> str:
    """What a file's numeric times count, going by their size."""
    typical = float(np.median(numbers))
    if unit := epoch_unit(typical):
        return unit
    if typical >= 19e6 and as_mask(pc.match_substring_regex(_digits(numbers), _PACKED)).all():
        return "yyyymmdd"
    # A count of seconds can be of this size too, but would not be called a date.
    return "excel" if might_be_excel(numbers) and "date" in name.lower() else "plain"


def epoch_unit(number: float) -> str | None:
    """The unit in which a number is a likely time since 1970."""
    for unit, microseconds in _MICROSECONDS.items():
        if _EPOCH_SECONDS[0] <= number * microseconds / 1e6 <= _EPOCH_SECONDS[1]:
            return unit
    return None


def might_be_excel(numbers: Floats) -> bool:
    return bool(_EXCEL_DAYS[0] <= numbers.min() and numbers.max() <= _EXCEL_DAYS[1])


def iso_type(text: pa.Array) -> pa.DataType | None:
    """The type under which Arrow reads the first rows, if they are ISO 8601."""
    for kind in _ISO_TYPES:
        with suppress(pa.ArrowInvalid):
            return text[:_PROBE_ROWS].cast(kind).type
    return None


def _microseconds(moments: NDArray[Any]) -> Floats:
    unit, _ = np.datetime_data(moments.dtype)
    if unit not in _MICROSECONDS:
        moments, unit = moments.astype("datetime64[us]"), "us"
    counts = moments.view(np.int64)
    micros = (counts // 1000 if unit == "ns" else counts).astype(np.float64)
    if _MICROSECONDS[unit] > 1:
        micros *= _MICROSECONDS[unit]
    if len(counts) and counts.min() == _NOT_A_TIME:
        micros[counts == _NOT_A_TIME] = np.nan
    return micros


def _in_utc(micros: Floats, zone: str | None) -> Floats:
    if zone is None:
        return micros
    local = pa.array(micros, from_pandas=True).cast(pa.int64(), safe=False).cast(pa.timestamp("us"))
    try:
        moments = pc.assume_timezone(local, zone, ambiguous="earliest", nonexistent="latest")
    except (pa.ArrowInvalid, TypeError):
        raise InputError(f'{flag("timezone")} takes a name such as "Europe/Berlin", not "{zone}".') from None
    return _microseconds(moments.to_numpy(zero_copy_only=False))


def _from_numbers(numbers: Floats, layout: Layout) -> tuple[Floats, bool]:
    if layout.time_unit in _MICROSECONDS:
        return np.rint(numbers * _MICROSECONDS[layout.time_unit]), True
    if layout.time_unit == "excel":
        # Spreadsheets keep milliseconds; anything finer is rounding error.
        micros = np.rint((numbers - _EXCEL_1970) * dates.DAY / 1e3) * 1e3
        return _in_utc(micros, layout.timezone), True
    if layout.time_unit == "yyyymmdd":
        text = pc.replace_substring_regex(_digits(numbers), _PACKED, r"\1-\2-\3 \4:\5:\6")
        return _from_dates(pc.utf8_rtrim(text, " :"), layout, lenient=False), True
    return numbers, False


def _digits(numbers: Floats) -> pa.Array:
    return pa.array(numbers, from_pandas=True).cast(pa.int64(), safe=False).cast(pa.string())


def _from_text(cells: pa.Array, layout: Layout, lenient: bool) -> tuple[Floats, bool]:
    if (iso := iso_type(cells)) is not None:
        with suppress(pa.ArrowInvalid):
            return to_times([cells.cast(iso)], layout)
    text = without_gaps(cells, layout)
    kind = kind_of_text(spread(text, _PROBE_ROWS), layout)
    if kind in ("integer", "number") or (layout.time_unit and kind != "time"):
        needed = as_mask(pc.match_substring_regex(text, r"^[-+.]?\d")) if lenient else None
        return _from_numbers(to_numbers(text, Layout(decimal=layout.decimal), needed), layout)
    if kind == "clock":
        text = pc.binary_join_element_wise("1970-01-01", text.cast(pa.string()), " ")
    return _from_dates(text, layout, lenient), True


def _from_dates(text: pa.Array, layout: Layout, lenient: bool) -> Floats:
    micros, zoned = dates.parse(text, layout.day_first)
    bad = np.isnan(micros) & as_mask(text.is_valid())
    if lenient and bad.any():
        bad &= as_mask(pc.match_substring_regex(text, r"^\d"))
    if bad.any():
        position = int(bad.argmax())
        raise CellError(
            position,
            f'"{text[position]}" is not a time like the others. Write times as 2024-01-31 13:00:00, '
            f"or choose another column with {flag('time')}",
        )
    return np.where(zoned, micros, _in_utc(micros, layout.timezone))


def _joined(columns: Sequence[Column], layout: Layout) -> pa.Array:
    """One text from a date and a time of day, or from a year, a month, a day and so on."""
    parts = [without_gaps(_as_text(column), layout) for column in columns]
    if pc.any(pc.match_substring_regex(parts[0], r"^\d{4}$")).as_py():
        year, month, day = [*parts, "1"][:3]
        parts = [pc.binary_join_element_wise(year, month, day, "-"), *parts[3:]]
    day, *clock = parts
    day = pc.replace_substring_regex(day, r"[ T]00:00:00(\.0+)?$", "")
    day = pc.replace_substring_regex(day, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    if not clock:
        return day
    time = pc.binary_join_element_wise(*(pc.utf8_lpad(part, 2, "0") for part in clock), ":")
    return pc.binary_join_element_wise(day, pc.replace_substring_regex(time, r"^(\d\d)$", r"\1:00"), " ")


def _as_text(column: Column) -> pa.Array:
    array = decoded(column)
    if getattr(array.type, "tz", None):
        array = pc.local_timestamp(array)
    return array.cast(pa.string())
