"""Load a table that is in memory. This runs at every tick of a live fleet, so it copies little."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from streamkin.errors import InputError
from streamkin.inputs.columns import from_pandas, from_python, repeated
from streamkin.inputs.dataset import Dataset
from streamkin.inputs.kinds import kind_of_typed, typed_kinds
from streamkin.inputs.layout import DEFAULTS, Layout
from streamkin.inputs.notes import describe
from streamkin.inputs.plan import Plan
from streamkin.inputs.reshape import reshape
from streamkin.inputs.roles import make_plan
from streamkin.inputs.table import Block, Column, Header, Table

_FEW_COLUMNS = 32  # Above this, asking a library for one block beats asking it for each column.

_Parts = tuple[list[Hashable], Sequence[Column], int, tuple[str, ...]]
"""Names, columns, how many of them are an index, and the names of the header's levels."""


def load_table(data: object, layout: Layout) -> Dataset:
    names, columns, indexes, levels = _take_apart(data)
    if len(columns) == indexes or not len(columns[0]):
        return Dataset([], (), 0)
    header = Header(tuple(names), typed_kinds(names, columns, layout), indexes, levels)
    plan, notes = _planned(header, layout)
    chunks = list(reshape(Table(columns, len(columns[0])), plan, layout))
    if len({chunk.dated for chunk in chunks}) > 1:
        raise InputError("The time column mixes dates and plain numbers.")
    return Dataset(chunks, notes, sum(map(len, chunks)))


@lru_cache(maxsize=16)
def _planned(header: Header, layout: Layout) -> tuple[Plan, tuple[str, ...]]:
    plan = make_plan(header, layout)
    return plan, describe(plan, layout)


def _take_apart(data: Any) -> _Parts:
    if isinstance(data, Mapping):
        return list(data), _mapping_columns(list(data), list(data.values())), 0, ()
    if isinstance(data, (pa.RecordBatch, pa.Table)):
        return data.schema.names, _arrow_columns(data), 0, ()
    # Whoever made such a table has imported its library already.
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(data, (pandas.DataFrame, pandas.Series)):
        return _from_frame(data if data.ndim == 2 else data.to_frame(data.name or "value"))
    if polars and isinstance(data, polars.DataFrame):
        return data.columns, _polars_columns(data), 0, ()
    raise InputError(
        f"Cannot read a {type(data).__name__}. "
        "Pass a pandas, Polars or Arrow table, a dict of arrays, or the path of a file."
    )


def _split(types: Sequence[object]) -> tuple[Any, list[int], list[int]]:
    """The type of a wide table's streams, going by its middle column; the columns of it; and the others."""
    usual = types[len(types) // 2]
    apart = [i for i, own in enumerate(types) if own is not usual and own != usual]
    alike = list(range(len(types)))
    for i in reversed(apart):
        del alike[i]
    return usual, alike, apart


def _mapping_columns(names: list[Hashable], cells: list[Any]) -> Sequence[Column]:
    if len(cells) > _FEW_COLUMNS:
        usual, alike, apart = _split(list(map(type, cells)))
        if issubclass(usual, float):  # One tick, as in {"time": now, "web-1": 0.5, "web-2": 0.6, ...}.
            others = _equally_long([names[i] for i in apart], [cells[i] for i in apart])
            tick = np.array([cells[i] for i in alike])[:, None]
            return Block(tick.repeat(len(others[0]) if others else 1, axis=1), apart, others)
    return _equally_long(names, cells)


def _equally_long(names: list[Hashable], cells: list[Any]) -> list[Column]:
    """A single value stands for a column of it, as in {"stream": ids, "time": now, "value": values}."""
    columns = list(map(from_python, cells, names))
    lengths = {len(column) for column in columns if column is not None}
    if len(lengths) > 1:
        raise InputError(f"The columns differ in length: {min(lengths)} and {max(lengths)} rows.")
    rows = lengths.pop() if lengths else 1
    return [
        repeated(cell, rows) if column is None else column
        for column, cell in zip(columns, cells, strict=True)
    ]


def _arrow_columns(table: pa.RecordBatch | pa.Table) -> Sequence[Column]:
    if table.num_columns > _FEW_COLUMNS and table.num_rows:
        usual, alike, apart = _split([own.id for own in table.schema.types])
        if usual in (pa.float64().id, pa.float32().id):
            part = table.select(alike)
            batch = part.combine_chunks().to_batches()[0] if isinstance(part, pa.Table) else part
            cells = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy().T
            return Block(cells, apart, [table.column(i) for i in apart])
    columns: list[Column] = table.columns
    return columns


def _polars_columns(frame: Any) -> Sequence[Column]:
    if frame.width > _FEW_COLUMNS:
        usual, _, apart = _split(list(map(type, frame.dtypes)))
        if usual.is_float():
            names, rest = frame.columns, frame.clone()  # Selecting columns would plan a query: 1 us apiece.
            others = [rest.drop_in_place(names[i]).to_arrow() for i in apart]
            return Block(rest.to_numpy().T, apart, others)
    return [series.to_arrow() for series in frame.get_columns()]


def _pandas_columns(frame: Any, indexes: Sequence[Column] = ()) -> Sequence[Column]:
    if frame.shape[1] > _FEW_COLUMNS:
        usual, alike, apart = _split(frame.dtypes.tolist())
        if isinstance(usual, np.dtype) and usual.kind in "fiu":
            others = _pandas_columns(frame.take(apart, axis=1)) if apart else []
            cells = (frame.take(alike, axis=1) if apart else frame).to_numpy().T
            places = [*range(len(indexes)), *(len(indexes) + i for i in apart)]
            return Block(cells, places, [*indexes, *others])
    return [*indexes, *(from_pandas(column) for _, column in frame.items())]


def _from_frame(frame: Any) -> _Parts:
    names = frame.columns.tolist()
    if frame.columns.nlevels > 2:
        raise InputError("The columns have more than two levels. Keep one for streams and one for channels.")
    levels = tuple(str(name or "") for name in frame.columns.names) if frame.columns.nlevels == 2 else ()
    if levels:  # reset_index() leaves the time under a name such as ("time", "").
        names = [name if name[1] != "" else name[0] for name in names]
    index_names, indexes = _from_index(frame.index, names)
    return [*index_names, *names], _pandas_columns(frame, indexes), len(indexes), levels


def _from_index(index: Any, taken: Sequence[Hashable]) -> tuple[list[Hashable], list[Column]]:
    if index.nlevels == 1 and index.name is None and index.dtype.kind == "i" and "time" in taken:
        return [], []
    levels = [i for i, name in enumerate(index.names) if name is None or name not in taken]
    columns = [from_pandas(index.get_level_values(i)) for i in levels]
    names = [index.names[i] or "" for i in levels]
    if names == ["", ""] and "time" not in taken and "stream" not in taken:
        first, second = (kind_of_typed(column, DEFAULTS) for column in columns)
        names = ["time", "stream"] if first == "time" or second == "text" else ["stream", "time"]
    return names, columns
