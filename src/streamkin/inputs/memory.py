"""Load a table that is in memory. This runs at every tick of a live fleet, so it copies little."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from streamkin.errors import InputError
from streamkin.inputs.columns import from_pandas, from_python
from streamkin.inputs.dataset import CHUNK_ROWS, Dataset
from streamkin.inputs.kinds import kind_of_typed, typed_kinds
from streamkin.inputs.layout import Layout
from streamkin.inputs.notes import describe
from streamkin.inputs.plan import Plan
from streamkin.inputs.reshape import reshape
from streamkin.inputs.roles import make_plan
from streamkin.inputs.table import Column, Header, Table

_FEW_COLUMNS = 32  # Above this, one block from pandas beats asking for each column (10 us apiece).

_Parts = tuple[list[Hashable], list[Column], int, tuple[str, ...]]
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
        return list(data), _from_mapping(data), 0, ()
    if isinstance(data, pa.Table) and 0 < data.num_rows * data.num_columns <= CHUNK_ROWS:
        data = data.combine_chunks().to_batches()[0]  # Its columns are quicker to hand over.
    if isinstance(data, (pa.RecordBatch, pa.Table)):
        return data.schema.names, data.columns, 0, ()
    # Whoever made such a table has imported its library already.
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(data, (pandas.DataFrame, pandas.Series)):
        return _from_frame(data if data.ndim == 2 else data.to_frame(data.name or "value"))
    if polars and isinstance(data, polars.DataFrame):
        return _take_apart(data.to_arrow())
    raise InputError(
        f"Cannot read a {type(data).__name__}. "
        "Pass a pandas, Polars or Arrow table, a dict of arrays, or the path of a file."
    )


def _from_mapping(data: Mapping[Hashable, object]) -> list[Column]:
    """A single value stands for a column of it, as in {"stream": ids, "time": now, "value": values}."""
    columns = [from_python(cells, name) for name, cells in data.items()]
    lengths = {len(column) for column in columns if column is not None}
    if len(lengths) > 1:
        raise InputError(f"The columns differ in length: {min(lengths)} and {max(lengths)} rows.")
    rows = np.zeros(lengths.pop() if lengths else 1, np.intp)
    return [
        from_python([cells], name).take(rows) if column is None else column  # type: ignore[union-attr]
        for column, (name, cells) in zip(columns, data.items(), strict=True)
    ]


def _from_frame(frame: Any) -> _Parts:
    names = frame.columns.tolist()
    if frame.columns.nlevels > 2:
        raise InputError("The columns have more than two levels. Keep one for streams and one for channels.")
    levels = tuple(str(name or "") for name in frame.columns.names) if frame.columns.nlevels == 2 else ()
    if levels:  # reset_index() leaves the time under a name such as ("time", "").
        names = [name if name[1] != "" else name[0] for name in names]
    index_names, indexes = _from_index(frame.index, names)
    return [*index_names, *names], [*indexes, *_frame_columns(frame)], len(indexes), levels


def _frame_columns(frame: Any) -> list[Column]:
    if frame.shape[1] <= _FEW_COLUMNS:
        return [from_pandas(column) for _, column in frame.items()]
    positions: dict[object, list[int]] = {}
    for i, dtype in enumerate(frame.dtypes.tolist()):
        positions.setdefault(dtype, []).append(i)
    columns: dict[int, Column] = {}
    for dtype, alike in positions.items():
        part = frame if len(positions) == 1 else frame.iloc[:, alike]
        is_block = isinstance(dtype, np.dtype) and dtype.kind in "fiu"
        found = part.to_numpy().T if is_block else (from_pandas(column) for _, column in part.items())
        columns.update(zip(alike, found, strict=True))
    return [columns[i] for i in range(len(columns))]


def _from_index(index: Any, taken: Sequence[Hashable]) -> tuple[list[Hashable], list[Column]]:
    if index.nlevels == 1 and index.name is None and "time" in taken and index.dtype.kind == "i":
        return [], []
    levels = [i for i, name in enumerate(index.names) if name is None or name not in taken]
    columns = [from_pandas(index.get_level_values(i)) for i in levels]
    names = [index.names[i] or "" for i in levels]
    if names == ["", ""] and "time" not in taken and "stream" not in taken:
        first, second = (kind_of_typed(column, Layout()) for column in columns)
        names = ["time", "stream"] if first == "time" or second == "text" else ["stream", "time"]
    return names, columns
