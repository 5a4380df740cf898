"""Follow a plan: turn a long, wide or transposed table into readings."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamkin.compiled import in_parallel
from streamkin.errors import InputError
from streamkin.inputs.dataset import CHUNK_ROWS
from streamkin.inputs.ids import to_ids
from streamkin.inputs.layout import Layout, quoted
from streamkin.inputs.numbers import to_numbers
from streamkin.inputs.plan import ABSENT, Plan
from streamkin.inputs.table import Block, CellError, Column, Floats, Mask, Table, as_arrow, as_mask, is_text
from streamkin.inputs.times import to_times
from streamkin.readings import Readings


def reshape(table: Table, plan: Plan, layout: Layout) -> Iterator[Readings]:
    convert = _transposed if not plan.time else _long if plan.stream else _wide
    rows = max(1, CHUNK_ROWS // plan.readings_per_row)
    starts = range(0, table.length, rows)

    def converted(first: int, last: int) -> list[Readings]:
        return [convert(table.cut(start, rows), plan, layout) for start in starts[first:last]]

    for readings in chain(*in_parallel(converted, len(starts), table.length * plan.readings_per_row)):
        if len(readings) or readings.dropped:
            yield readings


def read_times(table: Table, plan: Plan, layout: Layout) -> tuple[Floats, bool]:
    """The time of each row or, in a transposed table, of each value column."""
    try:
        if not plan.time:
            return to_times([plan.labels], layout)
        return to_times([table.columns[i] for i in plan.time], layout, table.from_text)
    except CellError as error:
        if plan.time:
            raise _located(error.problem, table, plan, plan.time, error.position) from None
        raise InputError(f"Header of column {plan.values[0][error.position] + 1}: {error.problem}.") from None
    except pa.ArrowException as error:
        raise InputError(
            f"Column {quoted(plan.names[i] for i in plan.time)} holds no times: {error}"
        ) from None


def _long(table: Table, plan: Plan, layout: Layout) -> Readings:
    ids = to_ids([table.columns[i] for i in plan.stream], table.from_text)
    times, dated = read_times(table, plan, layout)
    keep, dropped = _complete_rows(table, ids, times)
    values = tuple(_numbers(table, plan, columns, layout, keep) for columns in plan.values)
    if keep is not None:
        ids, times, values = ids.filter(keep), times[keep], tuple(channel[keep] for channel in values)
    return Readings(ids, times, values, plan.channels, dated, dropped)


def _wide(table: Table, plan: Plan, layout: Layout) -> Readings:
    times, dated = read_times(table, plan, layout)
    keep, dropped = _complete_rows(table, None, times)
    values, column, row = _filled_cells(table, plan, layout, keep)
    ids = pa.DictionaryArray.from_arrays(column, plan.labels, safe=False)
    return Readings(ids, times[row], values, plan.channels, dated, dropped)


def _transposed(table: Table, plan: Plan, layout: Layout) -> Readings:
    names = to_ids([table.columns[i] for i in plan.stream], table.from_text)
    times, dated = read_times(table, plan, layout)
    keep, dropped = _complete_rows(table, names, None)
    values, column, row = _filled_cells(table, plan, layout, keep)
    if silent := (table.length if keep is None else int(keep.sum())) - len(np.unique(row)):
        dropped["no values"] = silent
    coded = names.dictionary_encode()
    return Readings(coded.take(row), times[column], values, plan.channels, dated, dropped)


def _filled_cells(
    table: Table, plan: Plan, layout: Layout, keep: Mask | None
) -> tuple[tuple[Floats, ...], Column, Column]:
    """The values of the cells that hold a reading, with each one's column and row."""
    width = plan.readings_per_row
    needed = None if keep is None else np.tile(keep, width)
    values = tuple(_numbers(table, plan, columns, layout, needed) for columns in plan.values)
    filled = ~np.logical_and.reduce([np.isnan(channel) for channel in values])
    if needed is not None:
        filled &= needed
    column = np.repeat(np.arange(width, dtype=np.int32), table.length)
    row = np.tile(np.arange(table.length), width)
    if filled.all():
        return values, column, row
    return tuple(channel[filled] for channel in values), column[filled], row[filled]


def _complete_rows(
    table: Table, ids: pa.Array | None, times: Floats | None
) -> tuple[Mask | None, dict[str, int]]:
    """The rows that have an id and a time (None if all do), and a count of the others by reason."""
    lacking: dict[str, Mask] = {}
    if times is not None and not (finite := np.isfinite(times)).all():
        lacking["no time"] = ~finite
    if ids is not None and ids.null_count:
        lacking["no stream id"] = as_mask(ids.is_null())
    if not lacking:
        return None, {}
    keep = ~np.logical_or.reduce(list(lacking.values()))
    counted = _blank_rows(table) if table.from_text else np.zeros(table.length, bool)
    dropped = {}
    for reason, rows in lacking.items():
        if count := int((rows & ~counted).sum()):
            dropped[reason] = count
        counted |= rows
    return keep, dropped


def _blank_rows(table: Table) -> Mask:
    """A blank row of a file is only spacing, not a lost reading."""
    blank = np.ones(table.length, bool)
    for column in table.columns:
        cells = as_arrow(column)
        blank &= ~as_mask(pc.match_substring_regex(cells, r"\S") if is_text(cells) else cells.is_valid())
    return blank


def _numbers(
    table: Table, plan: Plan, positions: Sequence[int], layout: Layout, needed: Mask | None
) -> Floats:
    """Some columns' numbers, end to end."""
    joined = _end_to_end(table, positions)
    if joined is None:
        rows = None if needed is None else needed[: table.length]
        return np.concatenate([_numbers(table, plan, [i], layout, rows) for i in positions])
    try:
        return to_numbers(joined, layout, needed)
    except CellError as error:
        column, row = divmod(error.position, table.length)
        raise _located(error.problem, table, plan, [positions[column]], row) from None


def _end_to_end(table: Table, positions: Sequence[int]) -> "Column | None":
    """One column from many of like type, so that thousands of them are converted in one call."""
    gap = np.full(table.length, np.nan) if ABSENT in positions else None
    block = table.columns if isinstance(table.columns, Block) and gap is None else None
    if block and (cells := block.end_to_end(positions)) is not None:
        return cells
    columns: list[Column] = [gap if i == ABSENT else table.columns[i] for i in positions]
    if len(columns) == 1:
        return columns[0]
    with suppress(TypeError, pa.ArrowInvalid):
        if set(map(type, columns)) == {np.ndarray}:
            return np.concatenate(columns)
        return pa.concat_arrays([as_arrow(column) for column in columns])
    return None


def _located(problem: str, table: Table, plan: Plan, columns: Sequence[int], row: int) -> InputError:
    return InputError(
        f"Column {quoted(plan.names[i] for i in columns)}, row {table.first_row + row}: {problem}."
    )
