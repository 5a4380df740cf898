"""The `cluster` command."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

import streamkin as sk
from streamkin.cli import process
from streamkin.cli.config import Config
from streamkin.cli.options import Alike, Reading, with_bundles
from streamkin.cli.origins import Server
from streamkin.cli.reports import Report, Within, title_of, write_reports
from streamkin.cli.text import logging_to_stderr
from streamkin.cli.workers import Dask, client_of

if TYPE_CHECKING:
    from streamkin.labels import Labels
    from streamkin.readings import StreamId

EXAMPLES = (
    "Examples:\n\n"
    "streamkin cluster prices.csv --by trend --window 256 --report out.html\n\n"
    "streamkin cluster sensors/ --by density --values humidity --format csv\n\n"
    "streamkin cluster http://localhost:9090 --query node_load1 --start 6h --by trend --within job"
)


class SnapshotFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


@with_bundles
def cluster(
    context: typer.Context,
    *,
    source: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE", help="Files, a folder, - for standard input, or Prometheus's address."
        ),
    ],
    alike: Alike,
    within: Within = None,
    reading: Reading,
    server: Server,
    form: Annotated[SnapshotFormat, typer.Option("--format", help="What to print.")] = SnapshotFormat.table,
    report: Report = None,
    dask: Dask = None,
    config: Config = None,
) -> None:
    """Group the streams in a file or a query, as of the last reading."""
    from streamkin.cli.progress import progress_bar
    from streamkin.inputs import Layout
    from streamkin.inputs.labelled import load_labelled
    from streamkin.sources.parts import cluster_parts, gathered

    process.spare_pandas()
    kind, method, layout = server.kind(source), alike.method(), Layout(**reading.given())
    if kind not in ("files", "prometheus"):
        raise sk.InputError("cluster reads files or Prometheus. For a broker, use watch.")
    with logging_to_stderr(), progress_bar("Grouping") as progress:
        if kind == "files":
            dataset, labels = load_labelled(source, layout, within)
        else:
            dataset, labels = gathered(server.prometheus(source[0], alike, layout))
        settings = {**alike.settings(), "client": client_of(dask, context), "progress": progress}
        parts = cluster_parts(dataset, labels, within, method, **settings)
    # The reports come first, since a closed pipe ends the printing.
    write_reports(parts, report, server.query or title_of(source))
    _show(parts, labels, within, form)


def _show(
    parts: dict[str, "sk.Snapshot"],
    labels: "dict[StreamId, Labels]",
    within: str | None,
    form: SnapshotFormat,
) -> None:
    from streamkin.cli import formats, table

    if form is SnapshotFormat.csv:
        formats.write_csv(parts, within, sys.stdout)
    elif form is SnapshotFormat.json:
        formats.write_json(parts, within, labels, sys.stdout)
    for part, snapshot in parts.items():
        if form is SnapshotFormat.table:
            table.show(snapshot, table.heading(within, part), labels)
        else:
            table.show_notes(snapshot, table.heading(within, part))
