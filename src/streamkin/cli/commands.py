"""The commands."""

import sys
from enum import StrEnum
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Annotated

import typer

import streamkin as sk
from streamkin.cli import formats, table
from streamkin.cli.demo import demo
from streamkin.cli.options import Alike, By, Reading, duration, method_option, with_bundles
from streamkin.cli.progress import progress_bar
from streamkin.cli.text import printable
from streamkin.report.findings import names

app = typer.Typer(
    help="Find which streams behave alike, and which one has left its peers.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Files = Annotated[
    list[str],
    typer.Argument(metavar="FILE", help="Files or a folder of readings, or - for standard input."),
]


def _check_report(path: Path | None) -> Path | None:
    """Before the work, which may be long."""
    if path and path.suffix.lower() not in (".html", ".htm"):  # as when a data file follows a bare --report
        raise sk.InputError(f"--report takes the name of a page to write, such as out.html, not {path}.")
    if path and not path.expanduser().parent.is_dir():
        raise sk.InputError(f"Cannot write the report to {path}: there is no folder {path.parent}.")
    return path


Report = Annotated[
    Path | None,
    typer.Option(help="Also write the findings with pictures.", metavar="OUT.html", callback=_check_report),
]


class SnapshotFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


class EventFormat(StrEnum):
    json = "json"
    text = "text"


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"streamkin {installed_version('streamkin')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


@app.command(
    epilog="Examples:\n\n"
    "streamkin cluster prices.csv --by trend --window 256 --report out.html\n\n"
    "streamkin cluster sensors/ --by density --values humidity --format csv"
)
@with_bundles
def cluster(
    files: Files,
    alike: Alike,
    reading: Reading,
    form: Annotated[SnapshotFormat, typer.Option("--format", help="What to print.")] = SnapshotFormat.table,
    report: Report = None,
) -> None:
    """Group the streams in a file, as of its last reading."""
    with progress_bar("Grouping") as progress:
        snapshot = sk.cluster(
            files,
            alike.method(),
            **alike.settings(),
            progress=progress,
            **reading.given(),
        )
    _write_report(snapshot, report, files)  # first, since a closed pipe ends the printing
    if form is SnapshotFormat.table:
        table.show(snapshot)
    else:
        (formats.write_csv if form is SnapshotFormat.csv else formats.write_json)(snapshot, sys.stdout)
        table.show_notes(snapshot)


@app.command(
    epilog="Examples:\n\n"
    "streamkin watch hosts.csv --by trend --window 2h --format text\n\n"
    "streamkin watch sensors.parquet --by density --half-life 1d --drift"
)
@with_bundles
def watch(
    files: Files,
    alike: Alike,
    reading: Reading,
    drift: Annotated[
        bool, method_option("Density: also compare each stream with its past.", None, "--drift")
    ] = False,
    every: Annotated[str | None, typer.Option(help="Event time between regroups.", metavar="E")] = None,
    lateness: Annotated[
        str | None, typer.Option(help="How long a tick waits (one step).", metavar="L")
    ] = None,
    form: Annotated[
        EventFormat, typer.Option("--format", help="JSON Lines, or sentences.")
    ] = EventFormat.json,
    report: Report = None,
) -> None:
    """Go through a file as if it were live, and print each change."""
    if alike.by is By.density and alike.half_life is None:
        raise sk.InputError(
            "watch --by density needs a --half-life, such as 1h. Else old readings hide new faults."
        )
    fleet = sk.Fleet(
        alike.method(drift=drift),
        **alike.settings(),
        every=duration(every),
        lateness=duration(lateness),
    )
    with progress_bar("Watching", wanted=not sys.stdout.isatty()) as progress:
        for events in filter(None, fleet.play(files, progress=progress, **reading.given())):
            lines = (formats.event_json(e) if form is EventFormat.json else printable(str(e)) for e in events)
            print(*lines, sep="\n", flush=True)
    snapshot = fleet.snapshot()
    table.show_notes(snapshot)
    _write_report(snapshot, report, files)


app.command()(demo)


def _write_report(snapshot: sk.Snapshot, path: Path | None, files: list[str]) -> None:
    if path:
        sources = ["Standard input" if file == "-" else Path(file).resolve().name for file in files[:3]]
        snapshot.report(path, title=names(sources, len(files)))
        print(f"Wrote the report to {printable(path)}", file=sys.stderr)
