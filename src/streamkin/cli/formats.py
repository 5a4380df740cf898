"""Output for programs: CSV and JSON."""

import csv
import json
from dataclasses import asdict
from typing import Any, TextIO

import pyarrow as pa

from streamkin import Event, Snapshot
from streamkin.cli.text import inert_cell, printable
from streamkin.history import iso
from streamkin.times import public_time


def write_csv(snapshot: Snapshot, out: TextIO) -> None:
    columns = _columns(snapshot)
    columns["stream"] = [inert_cell(id_) if isinstance(id_, str) else id_ for id_ in columns["stream"]]
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))


def write_json(snapshot: Snapshot, out: TextIO) -> None:
    columns = _columns(snapshot)
    whole = {
        **{name: getattr(snapshot, name) for name in ("time", "summary", "structure", "clarity", "notes")},
        "counts": asdict(snapshot.counts),
        "groups": [asdict(group) for group in snapshot.groups],
        "streams": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
    }
    print(_json(whole), file=out)


def event_json(event: Event) -> str:
    return _json(vars(event))


def _columns(snapshot: Snapshot) -> dict[str, list[Any]]:
    """As plain values. There are few distinct times, so each is spelled only once."""
    table = snapshot.to_arrow()
    since = table["since"].combine_chunks().dictionary_encode(null_encoding="encode")
    dated = pa.types.is_timestamp(since.dictionary.type)
    numbers = since.dictionary.cast(pa.int64() if dated else pa.float64()).to_pylist()
    times = [None if time is None else iso(public_time(time, dated)) for time in numbers]
    columns: dict[str, list[Any]] = table.drop_columns("since").to_pydict()
    return columns | {"since": [times[index] for index in since.indices.to_pylist()]}


def _json(value: Any) -> str:
    text = json.dumps(value, default=iso, ensure_ascii=False)
    # JSON escapes only the first 32 control characters. The rest can be spelled out as well.
    return text if text.isprintable() or printable(text) == text else json.dumps(value, default=iso)
