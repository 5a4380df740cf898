"""Output for people: the groups, then the outliers, then what was inferred and what was dropped."""

from collections.abc import Iterator, Sequence

import pyarrow.compute as pc
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from streamkin import Snapshot
from streamkin.cli.text import printable
from streamkin.times import spell_time

MOST_GROUPS = 60  # rows; a longer list is for a program
MOST_OUTLIERS = 15
MOST_NAMES = 8
WHOLE_GROUP = 12  # a group up to this size is listed in full


def show(snapshot: Snapshot) -> None:
    console = _console(stderr=False)
    when = "" if snapshot.time is None else f"As of {spell_time(snapshot.time)}: "
    console.print(_text(when + snapshot.summary, "bold"))
    for table in (_groups(snapshot), _outliers(snapshot)):
        if table.row_count:
            console.print()
            console.print(table)
    console.print()
    for line in (*_unplaced(snapshot), *_notes(snapshot)):
        console.print(_text(line, "dim"))


def show_notes(snapshot: Snapshot) -> None:
    """On standard error, beside output that is for a program."""
    console = _console(stderr=True)
    for line in (snapshot.summary, *_notes(snapshot)):
        console.print(_text(line, "dim"), soft_wrap=True)


def _groups(snapshot: Snapshot) -> Table:
    table = _table(
        Column("Group", justify="right"),
        Column("Streams", justify="right"),
        Column("Typical members", overflow="fold"),
    )
    for group in snapshot.groups[:MOST_GROUPS]:
        rest = snapshot.members(group.id) if group.size <= WHOLE_GROUP else []
        shown = list(dict.fromkeys([*group.typical, *rest]))
        table.add_row(_text(group.id, "cyan"), f"{group.size:,}", _text(_names(shown, group.size)))
    table.caption = _more(len(snapshot.groups) - MOST_GROUPS)
    return table


def _outliers(snapshot: Snapshot) -> Table:
    table = _table(
        Column("Outlier", overflow="fold"),
        Column("Score", justify="right"),
        Column("Nearest", justify="right"),
        Column("How it differs from that group", overflow="fold"),
    )
    outliers = snapshot.outliers
    for stream in outliers[:MOST_OUTLIERS]:
        why = snapshot.explain(stream)
        if why.difference:
            table.add_row(
                _text(stream, "red"),
                f"{why.score:.2f}",
                _text(why.compared_with, "cyan"),
                _text(why.difference.how),
            )
        else:
            table.add_row(_text(stream, "red"))
    table.caption = _more(len(outliers) - MOST_OUTLIERS)
    return table


def _unplaced(snapshot: Snapshot) -> Iterator[str]:
    for state, title in (("warming", "Too few readings"), ("stale", "Gone silent")):
        streams = snapshot.to_arrow().filter(pc.field("state") == state)["stream"]
        if len(streams) and snapshot.groups:
            yield f"{title}: {_names(streams[:MOST_NAMES].to_pylist(), len(streams))}"


def _notes(snapshot: Snapshot) -> Iterator[str]:
    counts = snapshot.counts
    yield from (note[0].upper() + note[1:] for note in snapshot.notes)
    waiting = f", {counts.pending:,} not reached" if counts.pending else ""
    yield f"Readings: {counts.received:,} read, {counts.absorbed:,} used{waiting}"
    for reason in dict.fromkeys([*counts.dropped, *counts.named]):
        count = f"{counts.dropped[reason]:,}" if reason in counts.dropped else "some"
        streams = f", in {_names(counts.named[reason])}" if reason in counts.named else ""
        yield f"Left out: {count} ({reason}){streams}"


def _names(streams: Sequence[object], total: int = 0) -> str:
    return ", ".join(map(str, streams)) + (", ..." if total > len(streams) else "")


def _more(count: int) -> str | None:
    return f"and {count:,} more; --format csv lists all" if count > 0 else None


def _table(*columns: Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, caption_justify="left")


def _text(text: object, style: str = "") -> Text:
    return Text(printable(text), style)


def _console(*, stderr: bool) -> Console:
    console = Console(stderr=stderr, highlight=False)
    return console if console.is_terminal else Console(stderr=stderr, highlight=False, width=120)
