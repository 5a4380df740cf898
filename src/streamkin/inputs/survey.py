"""Look at the start of one file, and settle how to read all of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from streamkin.errors import InputError
from streamkin.inputs import dates
from streamkin.inputs.formats import open_source
from streamkin.inputs.formats.source import Source
from streamkin.inputs.ids import as_text, to_ids
from streamkin.inputs.kinds import kind_of_column, spread
from streamkin.inputs.layout import Layout, flag
from streamkin.inputs.numbers import decimal_mark
from streamkin.inputs.paths import File, blaming
from streamkin.inputs.plan import Plan
from streamkin.inputs.reshape import read_times
from streamkin.inputs.roles import make_plan
from streamkin.inputs.table import Column, Table
from streamkin.inputs.times import guess_unit, might_be_excel

_MARK_CELLS = 2_000  # Among mostly whole numbers, the decimal mark shows in few cells.
_DATE_CELLS = 10  # Dates in one column are written alike; a few more cells get past blanks and footers.


@dataclass(frozen=True)
class Survey:
    file: File
    plan: Plan
    layout: Layout
    """The user's settings, with what the file showed filled in."""
    read: Callable[[Plan, Layout], Iterator[Table]]
    rows: int
    notes: tuple[str, ...]
    text_ids: bool
    year_last: bool
    """Whether its dates could have the day or the month first."""
    span: tuple[float, float]
    """The first and last time in the sample. Only a hint while the order of day and month is open."""
    dated: bool

    def tables(self) -> Iterator[Table]:
        with blaming(self.file.name):
            yield from self.read(self.plan, self.layout)

    def shows_day_first(self) -> bool | None:
        """Reads as far as the first date that settles it."""
        columns = (_date_column(table, self.plan) for table in self.tables())
        return next((order for order in map(_order, columns) if order is not None), None)


def survey(file: File, layout: Layout) -> Survey | None:
    """None if the file has a header but no rows."""
    with blaming(file.name):
        source = open_source(file.path, layout)
        if not source.sample.length:
            return None
        plan = make_plan(source.header, layout, source.sample, source.whole)
        layout = replace(layout, decimal=layout.decimal or _decimal_mark(source, plan))
        column = _date_column(source.sample, plan)
        year_last = kind_of_column(column) == "text" and any(
            map(dates.has_year_last, spread(column, _DATE_CELLS))
        )
        trial = layout
        if year_last and layout.day_first is None:
            trial = replace(layout, day_first=bool(_order(column)))
        times, dated = read_times(source.sample, plan, trial)
        if not np.isfinite(times).any():
            raise InputError(f"The time column holds no times. Choose another with {flag('time')}.")
        notes = source.notes
        if not dated and layout.time_unit is None and kind_of_column(column) != "time":
            unit = guess_unit(times, " ".join(str(plan.names[i]) for i in plan.time))
            if unit == "plain" and might_be_excel(times):
                notes += (
                    "times read as plain numbers; if they are spreadsheet dates, use --time-unit excel",
                )
            layout = replace(layout, time_unit=unit)
            times, dated = read_times(source.sample, plan, layout)
        span = (float(np.nanmin(times)), float(np.nanmax(times)))
        return Survey(
            file,
            plan,
            layout,
            source.read,
            source.rows,
            notes,
            _has_text_ids(source, plan),
            year_last,
            span,
            dated,
        )


def _date_column(table: Table, plan: Plan) -> Column:
    return table.columns[plan.time[0]] if plan.time else plan.labels


def _order(column: Column) -> bool | None:
    return dates.shows_day_first(as_text(column))


def _decimal_mark(source: Source, plan: Plan) -> str | None:
    numeric_times = [i for i in plan.time if source.header.kinds[i] == "number"]
    columns = [source.sample.columns[i] for i in (*plan.value_columns, *numeric_times)]
    text = [as_text(column) for column in columns if kind_of_column(column) == "text"]
    if not text:
        return None
    cells = spread(pa.concat_arrays(text), _MARK_CELLS)
    return decimal_mark(cells, source.separator)


def _has_text_ids(source: Source, plan: Plan) -> bool:
    columns = [source.sample.columns[i] for i in plan.stream]
    ids = to_ids(columns, source.sample.from_text) if columns else plan.labels
    return kind_of_column(ids) == "text"
