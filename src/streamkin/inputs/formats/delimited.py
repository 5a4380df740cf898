"""CSV and its relatives.

Arrow reads each block with the types that the plan expects. A block that does not fit them is read
again as text, and one with rows of uneven length by Python's `csv`, which allows them.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from streamkin.errors import InputError
from streamkin.inputs.formats import source
from streamkin.inputs.formats.heading import HEAD_ROWS, find_heading
from streamkin.inputs.layout import Layout, flag
from streamkin.inputs.numbers import gaps
from streamkin.inputs.plan import Plan
from streamkin.inputs.table import Table, as_arrow
from streamkin.inputs.times import iso_type

_SEPARATORS = "\t;|,"  # The comma is last, because it also occurs inside numbers and names.
_PART_BYTES = 1 << 20  # Arrow's own choice for what one thread parses...
_PART_BYTES_PER_COLUMN = 4 << 10  # ...but it pays for each column of each part, so wide tables get more.


def open_delimited(path: Path, layout: Layout) -> source.Source:
    start, whole = source.first_lines(path, layout.encoding)
    lines = list(islice(io.StringIO(start.decode(), newline=""), HEAD_ROWS))
    separator = layout.separator or _separator(lines)
    # NumPy and gnuplot write the header as a comment.
    heading = find_heading(list(_split((line.removeprefix("# ") for line in lines), separator)))
    skip = len("".join(lines[: _lines_taken(lines, separator, heading.rows)]).encode())
    spaced = separator == " " or re.search(rf'{re.escape(separator)} +"'.encode(), start) is not None
    file = _File(path, separator, len(heading.names), skip, heading.rows + 1, spaced, {})
    sample = file.parse_text(memoryview(start)[skip:], file.first_row)
    kinds = source.text_kinds(sample, layout)
    types = {i: iso_type(as_arrow(sample.columns[i])) for i, kind in enumerate(kinds) if kind == "time"}
    file = replace(file, time_types={i: kind for i, kind in types.items() if kind is not None})
    rows = source.estimate_rows(path, len(start), sample.length)
    return source.Source(heading.header(kinds), sample, whole, rows, file.read, separator, heading.notes)


@dataclass(frozen=True)
class _File:
    path: Path
    separator: str
    width: int
    skip: int
    """The bytes before the data."""
    first_row: int
    spaced: bool
    """Whether spaces pad the fields in a way that Arrow would take for part of them."""
    time_types: dict[int, pa.DataType]

    def read(self, plan: Plan, layout: Layout) -> Iterator[Table]:
        row = self.first_row
        options = self._typed(plan, layout)
        for block in source.blocks(self.path, layout.encoding, source.BLOCK_BYTES, self.skip):
            table = self._by_arrow(block, row, options) or self.parse_text(block, row)
            row += table.length
            yield table

    def parse_text(self, block: memoryview, row: int) -> Table:
        types = {str(i): pa.string() for i in range(self.width)}
        options = pa.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
        return self._by_arrow(block, row, options) or self._by_python(block, row)

    def _typed(self, plan: Plan, layout: Layout) -> pa.csv.ConvertOptions:
        types = dict.fromkeys((*plan.stream, *plan.time), pa.string())
        if len(plan.time) == 1:
            counted = pa.float64() if layout.time_unit else pa.string()
            types[plan.time[0]] = self.time_types.get(plan.time[0], counted)
        types |= {i: pa.float64() for i in plan.value_columns if i not in types}
        return pa.csv.ConvertOptions(
            column_types={str(i): kind for i, kind in types.items()},
            include_columns=[str(i) for i in types],
            null_values=sorted(gaps(layout.missing)),
            decimal_point=layout.decimal or ".",
        )

    def _by_arrow(self, block: memoryview, row: int, options: pa.csv.ConvertOptions) -> Table | None:
        quotes = source.count_quotes(block)
        if self.spaced or quotes % 2:  # Arrow would let an open quote swallow the rows after it.
            return None
        names = [str(i) for i in range(self.width)]
        part = min(max(_PART_BYTES, _PART_BYTES_PER_COLUMN * self.width), 4 * source.BLOCK_BYTES)
        reading = pa.csv.ReadOptions(column_names=names, block_size=part)
        parsing = pa.csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=quotes > 0, ignore_empty_lines=False
        )
        with suppress(pa.ArrowInvalid):
            table = pa.csv.read_csv(pa.BufferReader(block), reading, parsing, options)
            found, unused = dict(zip(table.column_names, table.columns, strict=True)), pa.nulls(len(table))
            return Table([found.get(name, unused) for name in names], len(table), row, from_text=True)
        return None

    def _by_python(self, block: memoryview, row: int) -> Table:
        lines = io.StringIO(str(block, "utf-8"), newline="")
        rows = list(_split(lines, self.separator, strict=source.count_quotes(block) % 2 == 1))
        for number, cells in enumerate(rows, row):
            if len(cells) > self.width and "".join(cells[self.width :]).strip(" ,;"):
                raise InputError(
                    f"Row {number} has {len(cells)} fields, but the header names {self.width}. Quote any "
                    f'field that holds "{self.separator}", or choose another {flag("separator")}.'
                )
        return Table(source.text_columns(rows, self.width), len(rows), row, from_text=True)


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    except csv.Error as error:
        raise InputError(f"This is no table, or a quote is never closed: {error}.") from None


def _lines_taken(lines: list[str], separator: str, rows: int) -> int:
    """A row takes several lines if a name has a line break."""
    rest = iter(lines)
    list(islice(_split(rest, separator), rows))
    return len(lines) - len(list(rest))


def _separator(lines: list[str]) -> str:
    """The separator that cuts the most rows into the same number of fields."""

    def agreeing_rows(separator: str) -> int:
        with suppress(InputError):
            widths = Counter(len(row) for row in _split(lines, separator) if len(row) > 1)
            return max(widths.values(), default=0)
        return 0

    rows = {separator: agreeing_rows(separator) for separator in _SEPARATORS}
    best = max(rows, key=rows.__getitem__)
    return " " if rows[best] < 2 and agreeing_rows(" ") > rows[best] else best
