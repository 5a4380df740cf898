"""JSON Lines, or one JSON array of objects. The keys of nested objects are joined with dots.

Arrow reads each block whose keys and types are those of the first record. Python reads any other as text.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json

from streamkin.errors import InputError
from streamkin.inputs.formats import source
from streamkin.inputs.ids import as_text
from streamkin.inputs.kinds import kind_of_column
from streamkin.inputs.layout import Layout
from streamkin.inputs.names import tidy
from streamkin.inputs.plan import Plan
from streamkin.inputs.table import NUMERIC, Header, Table

_Record = dict[str, str]
# Numbers stay as they are written, so that the ids 1.10 and 1.1 stay apart.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_NO_RECORD = ("//", "```")  # Comments, and the fence of text copied from a web page.


def is_json(start: bytes) -> bool:
    """Zero bytes are dropped so that UTF-16 is recognised too."""
    return re.match(rb'[^ -~]*((//|```).*\s*)*\s*(\[\s*)?\{\s*"', start.replace(b"\0", b"")) is not None


def open_json(path: Path, layout: Layout) -> source.Source:
    start, whole = source.first_lines(path, layout.encoding)
    if start.lstrip().startswith(b"["):
        return _open_array(path, layout)
    types = _types(start)
    cells = _plain_cells(start, types) or _text_cells(_records(start, 1))
    file = _File(path, types, dict.fromkeys(cells))
    if not whole:
        file.find_later_keys(layout)
    length = max(map(len, cells.values()), default=0)
    columns = [cells.get(name, pa.nulls(length, pa.string())) for name in file.names]
    sample = Table(list(map(as_text, columns)), length, 1, from_text=True)
    # A type says more than its text, where 1.0 has become 1.
    pairs = zip(map(kind_of_column, columns), source.text_kinds(sample, layout), strict=True)
    header = Header(tuple(file.names), tuple(spelled if own == "text" else own for own, spelled in pairs))
    return source.Source(header, sample, whole, source.estimate_rows(path, len(start), length), file.read)


def _plain_cells(start: bytes, types: dict[str, pa.DataType]) -> dict[str, pa.Array] | None:
    """By Arrow, if each line has only text and numbers, under keys of the first."""
    lines = start.rstrip().count(b"\n") + 1
    if b"[" in start or start.count(b"{") != lines:  # Arrow would infer a type for each level, however many.
        return None
    text = {name: kind for name, kind in types.items() if kind == pa.string()}
    table = _by_arrow(memoryview(start), text, others="infer")
    if table is None or len(table) != lines or set(table.column_names) != set(types):
        return None
    others = (kind_of_column(table[name]) for name in types.keys() - text.keys())
    return {name: table[name] for name in types} if all(kind in NUMERIC for kind in others) else None


def _open_array(path: Path, layout: Layout) -> source.Source:
    text = b"".join(map(bytes, source.blocks(path, layout.encoding, source.BLOCK_BYTES))).decode()
    try:
        records = [_flat(item, row) for row, item in enumerate(_DECODER.decode(text), 1)]
    except json.JSONDecodeError as error:
        raise InputError(f"Line {error.lineno} is not valid JSON: {error.msg}.") from None
    cells = _text_cells(records)
    table = Table(list(cells.values()), len(records), 1, from_text=True)
    header = Header(tuple(cells), source.text_kinds(table, layout))
    return source.Source(header, table, True, table.length, lambda *_: iter([table]))


@dataclass(frozen=True)
class _File:
    path: Path
    types: dict[str, pa.DataType]
    names: dict[str, None]

    def find_later_keys(self, layout: Layout) -> None:
        """A stream or a channel may first appear anywhere, so this takes a pass of its own."""
        row = 1
        for block in source.blocks(self.path, layout.encoding, source.BLOCK_BYTES):
            if (table := _by_arrow(block, self.types)) is not None:
                row += len(table)
                continue
            records = _records(bytes(block), row)
            self.names.update(dict.fromkeys(chain.from_iterable(records)))
            row += len(records)

    def read(self, plan: Plan, layout: Layout) -> Iterator[Table]:
        ids = [str(plan.names[i]) for i in plan.stream]
        types = self.types | {name: pa.int64() for name in ids if self.types.get(name) == pa.float64()}
        row = 1
        for block in source.blocks(self.path, layout.encoding, source.BLOCK_BYTES):
            if (found := _by_arrow(block, types)) is None:
                records = _records(bytes(block), row)
                table = Table(
                    list(_text_cells(records, self.names).values()), len(records), row, from_text=True
                )
            else:
                columns = [found[name] if name in types else pa.nulls(len(found)) for name in self.names]
                table = Table(columns, len(found), row, from_text=True)
            row += table.length
            yield table


def _types(start: bytes) -> dict[str, pa.DataType]:
    with suppress(ValueError):
        first = json.loads(start.partition(b"\n")[0])
        return {
            tidy(key): pa.string() if isinstance(cell, str) else pa.float64() for key, cell in first.items()
        }
    return {}


def _by_arrow(block: memoryview, types: dict[str, pa.DataType], others: str = "error") -> pa.Table | None:
    options = pa.json.ParseOptions(explicit_schema=pa.schema(types), unexpected_field_behavior=others)
    with suppress(pa.ArrowInvalid):
        table = pa.json.read_json(pa.BufferReader(block), parse_options=options)
        table.validate(full=True)  # Arrow's JSON reader lets bytes through that are not UTF-8.
        return table
    return None


def _records(block: bytes, first_row: int) -> list[_Record]:
    records = []
    for row, raw in enumerate(block.splitlines(), first_row):
        line = raw.decode().strip().removesuffix(",")
        try:
            records.append(
                _flat(_DECODER.decode(line), row) if line and not line.startswith(_NO_RECORD) else {}
            )
        except json.JSONDecodeError as error:
            raise InputError(
                f"Line {row} is not one JSON object: {error.msg} at character {error.colno}."
            ) from None
    return records


def _flat(item: Any, row: int, prefix: str = "") -> _Record:
    if not isinstance(item, dict):
        raise InputError(
            f'Record {row} is not a JSON object such as {{"stream": "a", "time": 1, "value": 2}}.'
        )
    record: _Record = {}
    for key, cell in item.items():
        if isinstance(cell, dict):
            record |= _flat(cell, row, f"{prefix}{key}.")
        else:
            record[prefix + tidy(key)] = "" if cell is None else str(cell)
    return record


def _text_cells(records: list[_Record], names: Iterable[str] | None = None) -> dict[str, pa.Array]:
    """Under these keys, or else under all that there are."""
    names = dict.fromkeys(chain.from_iterable(records)) if names is None else names
    return {name: pa.array([record.get(name) or None for record in records], pa.string()) for name in names}
