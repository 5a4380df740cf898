"""Tell what kind of thing a cell or a column holds."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from streamkin.inputs import dates
from streamkin.inputs.layout import Layout
from streamkin.inputs.numbers import NUMBER, gaps
from streamkin.inputs.table import Block, Column, Kind, decoded

_PEEK_ROWS = 8  # Enough to tell whether text spells times; cheap enough for every tick.
_NUMPY_KINDS: dict[str, Kind] = {
    "f": "number",
    "i": "integer",
    "u": "integer",
    "O": "integer",
    "M": "time",
    "m": "time",
}


def kind_of_column(column: Column) -> Kind:
    """The kind that a column's type gives it."""
    if isinstance(column, np.ndarray):
        return _NUMPY_KINDS.get(column.dtype.kind, "other")
    return _kind_of_type(column.type)


def _kind_of_type(type_: pa.DataType) -> Kind:
    if pa.types.is_floating(type_) or pa.types.is_decimal(type_):
        return "number"
    if pa.types.is_integer(type_):
        return "integer"
    if pa.types.is_string(type_) or pa.types.is_large_string(type_) or pa.types.is_string_view(type_):
        return "text"
    if pa.types.is_temporal(type_):
        return "clock" if pa.types.is_time(type_) else "time"
    if pa.types.is_dictionary(type_):
        return _kind_of_type(type_.value_type)
    return "empty" if pa.types.is_null(type_) else "other"


@lru_cache(maxsize=1 << 12)
def kind_of_cell(cell: str) -> Kind:
    if cell.lower() in gaps():
        return "empty"
    if cell.removeprefix("-").isdigit():
        return "integer"
    if cell.replace(".", "", 1).removeprefix("-").isdigit():
        return "number"
    if dates.is_date(cell):
        return "time"
    if dates.is_clock(cell):
        return "clock"
    return "number" if NUMBER.fullmatch(cell) else "text"


def kind_of_text(cells: Iterable[str], layout: Layout) -> Kind:
    """The kind of most cells, so that a stray word among numbers is reported and not taken for a label."""
    missing = gaps(layout.missing)
    counts = Counter(kind_of_cell(cell) for cell in cells if cell.lower() not in missing)
    if counts["number"] or counts["text"]:
        counts["number"] += counts.pop("integer", 0)
    kinds: tuple[Kind, ...] = ("empty", "time", "clock", "number", "integer", "text")
    return max(kinds, key=counts.__getitem__)


def spread(column: Column, most: int) -> list[str]:
    """Some cells from all over a column of text, trimmed."""
    text = decoded(column).drop_null()
    if len(text) > most:
        text = text.take(np.linspace(0, len(text) - 1, most, dtype=np.int64))
    return [cell.strip() for cell in text.to_pylist()]


def typed_kinds(names: Sequence[Hashable], columns: Sequence[Column], layout: Layout) -> tuple[Kind, ...]:
    ids = layout.stream or ("stream",)
    if not isinstance(columns, Block):
        pairs = zip(names, columns, strict=True)
        return tuple(["text" if name in ids else kind_of_typed(column, layout) for name, column in pairs])
    kinds = [kind_of_column(columns.cells)] * len(columns)
    for i in (*columns.others, *(names.index(name) for name in ids if name in names)):
        [kinds[i]] = typed_kinds([names[i]], [columns[i]], layout)
    return tuple(kinds)


def kind_of_typed(column: Column, layout: Layout) -> Kind:
    """The kind of a typed column, where text may still spell times or numbers."""
    kind = kind_of_column(column)
    if kind != "text":
        return kind
    kind = kind_of_text(spread(column[:_PEEK_ROWS], _PEEK_ROWS), layout)
    return "numeral" if kind in ("integer", "number") else "text" if kind == "empty" else kind
