"""The `history` command."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from enum import StrEnum
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamkin.cli.text import printable
from streamkin.errors import InputError

if TYPE_CHECKING:
    from streamkin.history import History, Place, Record
    from streamkin.times import Time

EXAMPLES = "Examples:\n\nstreamkin history kin --at 2025-03-03T10:00\n\nstreamkin history kin --stream web-7"
MOST_NAMES = 20  # of a group; a longer list is for a program
_EVENT_COLUMNS = ("id", "time", "kind", "stream", "group")


class HistoryFormat(StrEnum):
    table = "table"
    text = "text"
    csv = "csv"
    json = "json"


def history(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The --state of a watch, which may be running.")
    ],
    at: Annotated[str | None, typer.Option(help="Show the groups as they were then.", metavar="TIME")] = None,
    stream: Annotated[str | None, typer.Option(help="Only what concerns this stream.", metavar="ID")] = None,
    form: Annotated[HistoryFormat, typer.Option("--format", help="What to print.")] = HistoryFormat.table,
) -> None:
    """List past events, or the groups at a past time."""
    from streamkin.history import FILE, History
    from streamkin.times import spell_time

    if not (folder.expanduser() / FILE).is_file():
        raise InputError(f"There is no history in {folder}. Name the folder that watch had as its --state.")
    with _undamaged(folder), closing(History(folder.expanduser())) as past:
        if at is None:
            _show_events(_events(past, stream), form)
        else:
            places = past.at(_time(at, past))
            _show_places([place for place in places if stream in (None, str(place.stream))], form)
        if (start := past.complete_from) is not None:
            print(f"Events up to {spell_time(start)} have been removed.", file=sys.stderr)


@contextmanager
def _undamaged(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise InputError(f"Cannot read the history in {folder}: {error}.") from error


def _events(past: "History", stream: str | None) -> Iterator["Record"]:
    if stream is not None:
        records = past.of_stream(stream)
        with suppress(ValueError, OverflowError):  # the ids may be integers
            records = records or past.of_stream(int(stream))
        if not records:
            raise InputError(f"The history has no event of a stream {stream!r}.")
        yield from records
        return
    cursor = 0
    while records := past.after(cursor):
        yield from records
        cursor = records[-1].id


def _time(text: str, past: "History") -> "Time":
    from streamkin.times import engine_time, public_time, spell_time

    try:
        time = float(text) if past.dated is False else datetime.fromisoformat(text)
    except ValueError:
        kind = "a number, as the times here are" if past.dated is False else "a time such as 2025-03-03T10:00"
        raise InputError(f"--at takes {kind}, not {text!r}.") from None
    if isinstance(time, datetime):
        time = public_time(engine_time(time), dated=True)
    if (start := past.complete_from) is not None and time < start:  # type: ignore[operator]
        raise InputError(f"The history goes back only to {spell_time(start)}.")
    return time


def _show_events(records: Iterator["Record"], form: HistoryFormat) -> None:
    from streamkin.cli import formats

    if form is HistoryFormat.csv:
        formats.write_rows(
            _EVENT_COLUMNS,
            (map(formats.inert, map(r.plain().get, _EVENT_COLUMNS)) for r in records),
            sys.stdout,
        )
        return
    for record in records:
        print(formats.json_line(record.plain()) if form is HistoryFormat.json else printable(record.event))


def _show_places(places: list["Place"], form: HistoryFormat) -> None:
    from streamkin.cli import formats
    from streamkin.history import Place, iso
    from streamkin.report.findings import names

    if form is HistoryFormat.csv:
        formats.write_rows(
            Place._fields, (map(formats.inert, map(iso, place)) for place in places), sys.stdout
        )
    elif form is HistoryFormat.json:
        for place in places:
            print(formats.json_line(place._asdict()))
    elif not places:
        print("No stream had been placed by then.")
    else:
        in_order = sorted(places, key=lambda place: (place.state, place.group or 0))
        for (state, group), own in groupby(in_order, lambda place: (place.state, place.group)):
            streams = [place.stream for place in own]
            title = state.capitalize() if group is None else f"Group {group}"
            print(printable(f"{title} ({len(streams):,}): {names(streams[:MOST_NAMES], len(streams))}"))
