"""Parquet and Arrow files, whose columns have types."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from streamkin.inputs.dataset import CHUNK_ROWS
from streamkin.inputs.formats.source import Source
from streamkin.inputs.kinds import typed_kinds
from streamkin.inputs.layout import Layout
from streamkin.inputs.plan import Plan
from streamkin.inputs.table import Header, Table

_SAMPLE_ROWS = 10_000  # Several ticks of most fleets, read in a millisecond or two.
_BATCH_CELLS = 8 * CHUNK_ROWS  # Bounds the memory of a table with many columns.
_CODED_BYTES = 4  # A cell of plain text takes this much for its length alone.
_BUFFER_BYTES = 1 << 20  # Without a buffer, Arrow reads a row group whole, however large.


def open_parquet(path: Path, layout: Layout) -> Source:
    import pyarrow.parquet as pq

    def batches(
        rows: int, columns: list[str] | None = None, coded: list[str] | None = None
    ) -> Iterator[pa.RecordBatch]:
        with path.open("rb") as raw:
            file = pq.ParquetFile(raw, read_dictionary=coded, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            for group in range(file.num_row_groups):
                yield from file.iter_batches(rows, [group], columns)

    def read(plan: Plan) -> Iterator[pa.RecordBatch]:
        used = [str(plan.names[i]) for i in {*plan.stream, *plan.time, *plan.value_columns}]
        # Ids that are stored as a dictionary are read as one, which spares the engine hashing every row's.
        coded = [name for i in plan.stream if (name := str(plan.names[i])) in compact]
        return batches(_batch_rows(len(used)), used, coded)

    with path.open("rb") as raw:
        file = pq.ParquetFile(raw)
        schema, rows = file.schema_arrow, file.metadata.num_rows
        compact = _compact_columns(file.metadata.row_group(0)) if rows else set()
    first = next(batches(min(_SAMPLE_ROWS, _batch_rows(len(schema)))), None)
    return _source(schema, first, rows, read, layout)


def open_arrow(path: Path, layout: Layout) -> Source:
    def batches() -> Iterator[pa.RecordBatch]:
        with pa.memory_map(str(path)) as raw:
            if raw.read_at(6, 0) == b"ARROW1":
                file = pa.ipc.open_file(raw)
                yield from filter(len, map(file.get_batch, range(file.num_record_batches)))
            else:
                raw.seek(0)
                yield from filter(len, pa.ipc.open_stream(raw))

    first = next(batches(), None)
    schema = pa.schema([]) if first is None else first.schema
    sample = None if first is None else first.slice(0, _SAMPLE_ROWS)
    return _source(schema, sample, sum(map(len, batches())), lambda _: batches(), layout)


def _compact_columns(group: Any) -> set[str]:
    """Writers give up on a dictionary once it is large, and then to build one would double the time."""
    columns = map(group.column, range(group.num_columns))
    return {
        own.path_in_schema for own in columns if own.total_uncompressed_size < _CODED_BYTES * own.num_values
    }


def _batch_rows(columns: int) -> int:
    return max(1, min(CHUNK_ROWS, _BATCH_CELLS // max(1, columns)))


def _source(
    schema: pa.Schema,
    first: pa.RecordBatch | None,
    rows: int,
    batches: Callable[[Plan], Iterable[pa.RecordBatch]],
    layout: Layout,
) -> Source:
    # pandas stores its index after the columns; here an index comes first.
    index = [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if name in schema.names]
    names = (*index, *(name for name in schema.names if name not in index))

    def as_table(batch: pa.RecordBatch, row: int) -> Table:
        found, unused = dict(zip(batch.schema.names, batch.columns, strict=True)), pa.nulls(len(batch))
        return Table([found.get(name, unused) for name in names], len(batch), row)

    def read(plan: Plan, _: Layout) -> Iterator[Table]:
        row = 0
        for batch in batches(plan):
            yield as_table(batch, row)
            row += len(batch)

    sample = as_table(pa.record_batch({}) if first is None else first, 0)
    header = Header(names, typed_kinds(names, sample.columns, layout), len(index))
    return Source(header, sample, sample.length == rows, rows, read)
