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
from streamkin.inputs.layout import Layout, flag, quoted
from streamkin.inputs.numbers import decimal_mark
from streamkin.inputs.paths import File, blaming
from streamkin.inputs.plan import Plan
from streamkin.inputs.reshape import read_times
from streamkin.inputs.roles import make_plan
from streamkin.inputs.sample import Sample
from streamkin.inputs.table import Column, Floats, Table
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
    may_be_excel: bool
    """Whether its times could be spreadsheet dates or plain numbers."""
    span: tuple[float, float]
    """The first and last time in the sample. Only a hint while the order of day and month is open."""
    dated: bool

    def shows_day_first(self) -> bool | None:
        """Reads as far as the first date that settles it."""
        with blaming(self.file.name):
            columns = (_date_column(table, self.plan) for table in self.read(self.plan, self.layout))
            return next((order for order in map(_order, columns) if order is not None), None)


def survey(file: File, layout: Layout) -> Survey | None:
    """None if the file has a header but no rows."""
    with blaming(file.name):
        source = open_source(file.path.absolute(), layout)  # a Dask worker has another working folder
        if not source.sample.length:
            return None
        plan = make_plan(source.header, layout, Sample(source.sample, source.whole))
        layout = replace(layout, decimal=layout.decimal or _decimal_mark(source, plan))
        times, dated = _sample_times(source.sample, plan, layout)
        may_be_excel = False
        if (
            not dated
            and layout.time_unit is None
            and kind_of_column(_date_column(source.sample, plan)) != "time"
        ):
            layout = replace(
                layout, time_unit=guess_unit(times, str(plan.names[plan.time[0]]) if plan.time else "")
            )
            may_be_excel = source.sample.from_text and layout.time_unit == "plain" and might_be_excel(times)
            times, dated = _sample_times(source.sample, plan, layout)
        return Survey(
            file=file,
            plan=plan,
            layout=layout,
            read=source.read,
            rows=source.rows,
            notes=source.notes,
            text_ids=_has_text_ids(source, plan),
            year_last=_has_year_last(source.sample, plan),
            may_be_excel=may_be_excel,
            span=(float(times.min()), float(times.max())),
            dated=dated,
        )


def _sample_times(sample: Table, plan: Plan, layout: Layout) -> tuple[Floats, bool]:
    if layout.day_first is None and _has_year_last(sample, plan):  # Later rows or files may yet settle it.
        layout = replace(layout, day_first=bool(_order(_date_column(sample, plan))))
    times, dated = read_times(sample, plan, layout)
    if not np.isfinite(times).any():
        names = quoted(plan.names[i] for i in plan.time)
        raise InputError(f"Column {names} holds no times. Choose another with {flag('time')}.")
    return times[np.isfinite(times)], dated


def _has_year_last(sample: Table, plan: Plan) -> bool:
    column = _date_column(sample, plan)
    return kind_of_column(column) == "text" and any(map(dates.has_year_last, spread(column, _DATE_CELLS)))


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
