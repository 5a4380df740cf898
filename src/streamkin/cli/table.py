"""Output for people: the groups, then the outliers, then what was inferred and what was dropped."""

from collections.abc import Iterator, Mapping

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from streamkin import Snapshot
from streamkin.cli.text import printable
from streamkin.labels import Labels, shared
from streamkin.readings import StreamId
from streamkin.report.findings import names, notes, unplaced
from streamkin.times import spell_time

MOST_GROUPS = 60  # rows; a longer list is for a program
MOST_OUTLIERS = 15  # each takes a line or two
SPARK_SHARE = 5  # a sparkline takes one of so many columns of the terminal
WHOLE_GROUP = 12  # a group up to this size is listed in full


def heading(within: str | None, part: str) -> str:
    return "" if within is None else f"{within}={part}. " if part else f"No {within}. "


def show(snapshot: Snapshot, heading: str, labels: Mapping[StreamId, Labels]) -> None:
    console = _console(stderr=False)
    when = "" if snapshot.time is None else f"As of {spell_time(snapshot.time)}: "
    console.print(_text(heading + when + snapshot.summary, "bold"))
    spark = 0 if console.options.ascii_only else min(24, console.width // SPARK_SHARE)
    for table in (_groups(snapshot, spark), _outliers(snapshot, spark)):
        if table.row_count:
            console.print()
            console.print(table)
    console.print()
    for line in _shared(snapshot, labels) if labels else ():
        console.print(_text(line))
    for line in (*unplaced(snapshot), *notes(snapshot)):
        console.print(_text(line, "dim"))
    if heading:
        console.print()


def show_notes(snapshot: Snapshot, heading: str) -> None:
    """On standard error, beside output that is for a program."""
    console = _console(stderr=True)
    for line in (heading + snapshot.summary, *notes(snapshot)):
        console.print(_text(line, "dim"), soft_wrap=True)


def _shared(snapshot: Snapshot, labels: Mapping[StreamId, Labels]) -> Iterator[str]:
    """The labels that set each group apart. Those that all streams have say nothing."""
    everywhere = shared(labels, snapshot.to_arrow()["stream"].to_pylist())
    for group in snapshot.groups[:MOST_GROUPS]:
        common = shared(labels, snapshot.members(group.id))
        if own := [f"{name}={value}" for name, value in common.items() if name not in everywhere]:
            yield f"Group {group.id} shares {', '.join(own)}"


def _groups(snapshot: Snapshot, spark: int) -> Table:
    table = _table(
        Column("Group", justify="right"),
        Column("Streams", justify="right"),
        Column("Shape" if spark else "", style="cyan", no_wrap=True),
        Column("Typical members", overflow="fold"),
    )
    for group in snapshot.groups[:MOST_GROUPS]:
        rest = snapshot.members(group.id) if group.size <= WHOLE_GROUP else []
        shown = list(dict.fromkeys([*group.typical, *rest]))
        shape = snapshot.sparkline(group=group.id, width=spark) if spark else ""
        table.add_row(
            _text(group.id, "cyan"), f"{group.size:,}", _text(shape), _text(names(shown, group.size))
        )
    table.caption = _more(len(snapshot.groups) - MOST_GROUPS)
    return table


def _outliers(snapshot: Snapshot, spark: int) -> Table:
    table = _table(
        Column("Outlier", overflow="fold"),
        Column("Score", justify="right"),
        Column("Shape" if spark else "", style="red", no_wrap=True),
        Column("Peers", justify="right"),
        Column("How it differs from that group", overflow="fold"),
    )
    outliers = snapshot.outliers
    for stream in outliers[:MOST_OUTLIERS]:
        why = snapshot.explain(stream)
        if why.difference:
            table.add_row(
                _text(stream, "red"),
                f"{why.score:.2f}",
                _text(snapshot.sparkline(stream, width=spark) if spark else ""),
                _text(why.compared_with, "cyan"),
                _text(why.difference.how),
            )
        else:
            table.add_row(_text(stream, "red"))
    table.caption = _more(len(outliers) - MOST_OUTLIERS)
    return table


def _more(count: int) -> str | None:
    return f"and {count:,} more; --format csv lists all" if count > 0 else None


def _table(*columns: Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, caption_justify="left")


def _text(text: object, style: str = "") -> Text:
    return Text(printable(text), style)


def _console(*, stderr: bool) -> Console:
    console = Console(stderr=stderr, highlight=False)
    return console if console.is_terminal else Console(stderr=stderr, highlight=False, width=120)
