"""Output for programs: CSV and JSON."""

import csv
import io
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from itertools import chain, islice
from typing import Any, TextIO

from streamkin import Snapshot
from streamkin.cli.text import inert_cell, printable
from streamkin.history import iso
from streamkin.labels import Labels, shared
from streamkin.readings import StreamId
from streamkin.times import distinct_times

ROWS_AT_ONCE = 1000  # about what a pipe holds


def write_csv(parts: Mapping[str, Snapshot], within: str | None, out: TextIO) -> None:
    tables = {part: _columns(snapshot) for part, snapshot in parts.items()}
    for own in tables.values():
        own["stream"] = list(map(inert, own["stream"]))
    header = [*next(iter(tables.values())), "within"] if within else [*tables[""]]
    rows = (
        (*row, inert_cell(part)) if within else row
        for part, own in tables.items()
        for row in zip(*own.values(), strict=True)
    )
    write_rows(header, rows, out)


def write_rows(header: Iterable[str], rows: Iterable[Iterable[object]], out: TextIO) -> None:
    """Many at a write, since under PYTHONUNBUFFERED each would be a system call."""
    rest = chain([header], rows)
    while some := list(islice(rest, ROWS_AT_ONCE)):
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(some)
        out.write(text.getvalue())


def inert(cell: object) -> object:
    return inert_cell(cell) if isinstance(cell, str) else cell


def write_json(
    parts: Mapping[str, Snapshot], within: str | None, labels: Mapping[StreamId, Labels], out: TextIO
) -> None:
    wholes = {part: _whole(snapshot, labels) for part, snapshot in parts.items()}
    print(json_line({"within": within, "parts": wholes} if within else wholes[""]), file=out)


def _whole(snapshot: Snapshot, labels: Mapping[StreamId, Labels]) -> dict[str, Any]:
    columns = _columns(snapshot)
    groups = [asdict(group) for group in snapshot.groups]
    if labels:
        columns["labels"] = [labels.get(stream, {}) for stream in columns["stream"]]
        groups = [group | {"labels": shared(labels, snapshot.members(group["id"]))} for group in groups]
    return {
        **{name: getattr(snapshot, name) for name in ("time", "summary", "structure", "clarity", "notes")},
        "counts": asdict(snapshot.counts),
        "groups": groups,
        "streams": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
    }


def _columns(snapshot: Snapshot) -> dict[str, list[Any]]:
    """As plain values."""
    table = snapshot.to_arrow()
    times, places = distinct_times(table["since"])
    spelled = list(map(iso, times))
    columns: dict[str, list[Any]] = table.drop_columns("since").to_pydict()
    return columns | {"since": [None if place is None else spelled[place] for place in places]}


def json_line(value: Any) -> str:
    text = json.dumps(value, default=iso, ensure_ascii=False)
    # JSON escapes only the first 32 control characters. The rest can be spelled out as well.
    return text if text.isprintable() or printable(text) == text else json.dumps(value, default=iso)
