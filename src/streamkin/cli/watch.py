"""The `watch` command."""

import functools
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import streamkin as sk
from streamkin.cli import process
from streamkin.cli.config import Config
from streamkin.cli.options import Alike, By, Reading, duration, method_option, service_option, with_bundles
from streamkin.cli.origins import Origin, seconds
from streamkin.cli.outputs import Outputs
from streamkin.cli.reports import Report, Within, title_of, write_reports
from streamkin.cli.text import logging_to_stderr, printable
from streamkin.cli.workers import Dask, client_of

if TYPE_CHECKING:
    from streamkin.history import Record
    from streamkin.runner import Runner

NAME = "streamkin"  # ours at a broker; with a history's name, within the 23 characters that MQTT promises
EXAMPLES = (
    "Examples:\n\n"
    "streamkin watch hosts.csv --by trend --window 2h --format text\n\n"
    "streamkin watch http://localhost:9090 --query node_load1 --by trend --state kin --serve 8080\n\n"
    "streamkin watch 'mqtt://localhost/sensors/#' --by density --half-life 1d --drift"
)


class EventFormat(StrEnum):
    json = "json"
    text = "text"


@dataclass
class Service:
    state: Annotated[Path | None, service_option("Keep groups and history in this folder.", "DIR")] = None
    checkpoint_every: Annotated[str, service_option("Time between checkpoints (1m).", "D")] = "1m"
    retention: Annotated[str | None, service_option("Event time for which history is kept.", "D")] = None
    silent_after: Annotated[str, service_option("Report a source this quiet (5m).", "D")] = "5m"
    skim: Annotated[bool, service_option("Density: coarsen the grid when outrun (on).")] = True
    skim_share: Annotated[float, service_option("The share of the time to work (0.8).", "A")] = 0.8
    skim_factor: Annotated[float, service_option("How much coarser at a step (2).", "PSI")] = 2.0

    def runner(self, fleet: "sk.Fleet", within: str | None, form: EventFormat) -> "Runner":
        from streamkin.runner import Routine, Runner

        routine = Routine(
            checkpoint_every=seconds(self.checkpoint_every, "--checkpoint-every"),
            silent_after=seconds(self.silent_after, "--silent-after"),
            retention=duration(self.retention),
            skimming={"share": self.skim_share, "factor": self.skim_factor} if self.skim else None,
        )
        state, show = self.state and self.state.expanduser(), functools.partial(_print_events, form)
        return Runner(fleet, state=state, within=within, routine=routine, on_events=show)


@with_bundles
def watch(
    context: typer.Context,
    *,
    source: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE",
            help="Files, - for standard input, or an http(s)://, mqtt(s):// or kafka(s):// address.",
        ),
    ] = None,
    alike: Alike,
    within: Within = None,
    drift: Annotated[
        bool, method_option("Density: also compare each stream with its past.", None, "--drift")
    ] = False,
    origin: Origin,
    service: Service,
    outputs: Outputs,
    reading: Reading,
    every: Annotated[str | None, typer.Option(help="Event time between regroups.", metavar="E")] = None,
    lateness: Annotated[
        str | None, typer.Option(help="How long a tick waits (one step).", metavar="L")
    ] = None,
    form: Annotated[
        EventFormat, typer.Option("--format", help="JSON Lines, or sentences.")
    ] = EventFormat.json,
    report: Report = None,
    dask: Dask = None,
    config: Config = None,
) -> None:
    """Follow live streams, or a file as if it were live, and print each change."""
    from streamkin.cli.progress import progress_bar
    from streamkin.inputs import Layout

    if not (source or outputs.serves):
        raise sk.InputError("Name a SOURCE to watch, or take posted readings with --serve.")
    if alike.by is By.density and alike.half_life is None and alike.window_readings is None:
        raise sk.InputError(
            "watch --by density needs a --half-life, such as 1h. Else old readings hide new faults."
        )
    process.spare_pandas()
    method, layout = alike.method(drift=drift), Layout(**reading.given())
    client, settings = client_of(dask, context), alike.settings()
    fleet = sk.Fleet(method, **settings, every=duration(every), lateness=duration(lateness), client=client)
    files = source if origin.kind(source or ()) == "files" else None
    ends = files != ["-"] and bool(files) and not (origin.follow or outputs.serves)
    with (
        logging_to_stderr(),
        progress_bar("Watching", wanted=ends and not sys.stdout.isatty()) as progress,
        closing(service.runner(fleet, within, form)) as runner,
    ):
        if source:
            name, lasting = NAME + runner.history.name, service.state is not None
            runner.source = origin.open(
                source, alike, layout, within=within, name=name, lasting=lasting, progress=progress
            )
        with outputs.attached(runner, **reading.given()), _stopping(runner) as signals:
            process.settle()
            runner.run(stay=outputs.serves)
    _sum_up(runner, report, title_of(files) if files else runner.health().source or "Streams")
    if signal.SIGINT in signals:
        raise typer.Exit(130)


def _sum_up(runner: "Runner", report: Path | None, title: str) -> None:
    from streamkin.cli import table

    with runner.looking() as fleets:
        parts = {part: fleet.snapshot() for part, fleet in sorted(fleets.parts.items())}
    for part, snapshot in parts.items():
        table.show_notes(snapshot, table.heading(fleets.within, part))
    if bad := runner.health().bad_messages:
        print(f"Skipped: {bad:,} bad messages or lines", file=sys.stderr)
    write_reports(parts, report, title)


def _print_events(form: EventFormat, records: Sequence["Record"]) -> None:
    from streamkin.cli.formats import json_line

    lines = (json_line(r.plain()) if form is EventFormat.json else printable(r.event) for r in records)
    print(*lines, sep="\n", flush=True)


@contextmanager
def _stopping(runner: "Runner") -> Iterator[list[int]]:
    """The first signal ends the run with a checkpoint. A second ends it at once, as a crash would."""
    received = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(number, before[signal.Signals(number)])
        runner.stop()

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
