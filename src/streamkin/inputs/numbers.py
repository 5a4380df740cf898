"""Read a column as numbers, however they are spelled."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamkin.errors import InputError
from streamkin.inputs.layout import Layout, flag
from streamkin.inputs.table import CellError, Column, Floats, Mask, as_mask, decoded, is_numpy, is_text

_GAPS = (
    *("", ".", "..", "...", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "?", "\\N"),
    *("NA", "N/A", "n.a.", "<NA>", "NaN", "NaT", "null", "None", "nil"),
    *("missing", "undefined", "unknown", "unavailable"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
_REWRITES = (
    ("\N{MINUS SIGN}|\N{EN DASH}", "-"),
    (r"\s*[$€£¥%]\s*", ""),
    (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),  # Accountants' negatives.
)
_BLANK_GROUPING = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_PLAIN = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"

NUMBER = re.compile(
    r"(?!(\d+\.){3}\d+$)"  # Not an IP address.
    r"[-+(\N{MINUS SIGN}$€£¥ ]*"
    rf"((\d+([.,{_BLANK_GROUPING}]\d{{3}})*([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|inf|infinity)"
    r"[-)%$€£¥\s]*",
    re.IGNORECASE,
)
"""Text that is meant as a number, under either decimal mark."""
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_VOTES = 101  # Numbers that show their decimal mark: enough to outvote a few strays.


@lru_cache
def gaps(missing: Sequence[str] = ()) -> frozenset[str]:
    """Every spelling of a gap, as listed and in lower and upper case."""
    return frozenset(form for gap in (*_GAPS, *missing) for form in (gap, gap.lower(), gap.upper()))


def without_gaps(text: pa.Array, layout: Layout) -> pa.Array:
    """Trimmed text, with null for each gap."""
    text = pc.utf8_trim_whitespace(text)
    spellings = pa.array(gaps(layout.missing), text.type)
    return pc.if_else(pc.is_in(pc.utf8_lower(text), spellings), None, text)


def to_numbers(column: Column, layout: Layout, needed: Mask | None = None) -> Floats:
    """Floats with NaN for gaps, not copied if they are so already. Only `needed` cells must be readable."""
    numbers = column if is_numpy(column) else _from_arrow(decoded(column), layout, needed)
    if numbers.dtype.kind not in "fiub":
        raise CellError(0, f"{column[0]} is not a number. Choose other columns with {flag('values')}")
    if layout.missing:
        numbers = _without_sentinels(numbers, layout.missing)
    return np.ascontiguousarray(numbers, np.float64)


def _from_arrow(array: pa.Array, layout: Layout, needed: Mask | None) -> NDArray[Any]:
    if is_text(array):
        array = _parse(array, layout, needed)
    elif isinstance(array, (pa.BooleanArray, pa.NullArray)) or pa.types.is_decimal(array.type):
        array = array.cast(pa.float64())
    numbers: NDArray[Any] = array.to_numpy(zero_copy_only=False)
    return numbers


def _without_sentinels(numbers: NDArray[Any], missing: Sequence[str]) -> NDArray[Any]:
    for gap in missing:
        with suppress(ValueError):
            numbers = np.where(numbers == float(gap.replace(",", ".")), np.nan, numbers)
    return numbers


def _parse(cells: pa.Array, layout: Layout, needed: Mask | None) -> pa.Array:
    if layout.decimal != ",":
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64())
    text = _respell(without_gaps(cells, layout), layout.decimal)
    readable = pc.match_substring_regex(text, _PLAIN)
    bad = as_mask(pc.invert(readable))
    if (bad := bad if needed is None else bad & needed).any():
        position = int(bad.argmax())
        raise CellError(position, _problem(cells[position].as_py()))
    return pc.if_else(readable, text, None).cast(pa.float64())


def _respell(text: pa.Array, decimal: str | None) -> pa.Array:
    """Rewrite numbers in the plain form. While the decimal mark is unknown, a comma stays unreadable."""
    for pattern, replacement in _REWRITES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    grouping = "[" + _BLANK_GROUPING + {".": ",", ",": ".", None: ""}[decimal] + "]"
    grouped = pc.match_substring_regex(text, rf"^[+-]?[1-9]\d{{0,2}}({grouping}\d{{3}})+([.,]\d*)?$")
    text = pc.if_else(grouped, pc.replace_substring_regex(text, grouping, ""), text)
    if decimal == ",":
        # A point that groups no thousands contradicts the comma, and must not pass for a decimal mark.
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    return text


def _problem(cell: str) -> str:
    problem = f'"{cell}" is not a number. If it marks a gap, pass it to {flag("missing")}'
    if NUMBER.fullmatch(cell.strip()) and re.search("[.,]", cell):
        return f"{problem}; if the decimal mark is the cause, set {flag('decimal')}"
    return f"{problem}; to leave the column out, use {flag('ignore')}"


def decimal_mark(cells: Sequence[str], separator: str | None) -> str | None:
    """The decimal mark that a sample of numbers shows, or None if it shows none."""
    numbers = (re.sub(r"[^\d.,]", "", cell) for cell in cells if NUMBER.fullmatch(cell))
    votes, marked, whole = [], [], False
    for number in numbers:
        if not number or number.isdigit():
            whole = True
        elif _EITHER_MARK.fullmatch(number):
            marked.append(number)
        else:
            votes.append(_mark(number))
        if len(votes) == _VOTES:
            break
    if votes:
        return max(".,", key=votes.count)
    # 1.234 is taken at face value, except beside whole numbers where semicolons hint at decimal commas.
    points_in_doubt = separator == ";" and whole
    for number in marked:
        if "," in number or points_in_doubt:
            raise InputError(
                f'"{number}" could have a decimal mark or a thousands mark. '
                f'Set the decimal mark with {flag("decimal")}: "." or ",".'
            )
    return None


def _mark(number: str) -> str:
    last, other = (".", ",") if number.rfind(".") > number.rfind(",") else (",", ".")
    return last if number.count(last) == 1 else other
