"""The one loop: take what has arrived, journal it, update the fleet, write the events, acknowledge."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from streamkin import inputs
from streamkin.errors import InputError
from streamkin.fleet import Fleet
from streamkin.history import Record
from streamkin.labels import Labels
from streamkin.readings import StreamId
from streamkin.results import Event
from streamkin.runner.feeder import Feeder
from streamkin.runner.fleets import Fleets, Regrid
from streamkin.runner.health import Health, Pulse
from streamkin.runner.inbox import BusyError, Inbox, Waiting
from streamkin.runner.keeper import Keeper
from streamkin.runner.strain import Strain
from streamkin.sources import WAIT, Delivery, Source
from streamkin.times import SECOND, Duration, length_of, spell_duration

__all__ = ["BusyError", "Fleets", "Health", "Routine", "Runner"]

GRACE = 2.0  # seconds that a source gets to acknowledge and disconnect at the end

log = logging.getLogger("streamkin")


class Routine(NamedTuple):
    checkpoint_every: float = 60.0
    """In seconds of the wall clock, as is the next."""
    silent_after: float = 300.0
    retention: Duration | None = None
    """The event time for which the history keeps events."""
    skimming: Mapping[str, float] | None = None
    """Settings for each fleet's `Skimmer`, or None for no load skimming."""


class Runner:
    """`run` keeps one thread busy. Everything else may be called from any other."""

    def __init__(
        self,
        fleet: Fleet,
        source: Source | None = None,
        *,
        state: Path | None = None,
        within: str | None = None,
        routine: Routine = Routine(),  # noqa: B008
        on_events: Callable[[Sequence[Record]], None] = lambda records: None,
    ) -> None:
        if routine.retention is not None:
            length_of(routine.retention, "retention")
        self._strain = Strain(fleet, routine.skimming)
        self._keeper = Keeper(Fleets(fleet, within), state)
        self.history = self._keeper.history
        self.source = source
        self.version = 0
        """Rises whenever readings are taken in. While it stands, so do the answers."""
        self._standing, self._routine, self._on_events = self._keeper.standing, routine, on_events
        self._inbox, self._pulse = Inbox(), Pulse()
        self._turn, self._stopping = threading.Lock(), threading.Event()
        self._changed, self._kept_at = True, 0.0  # since, and at, the last checkpoint

    def run(self, *, stay: bool = False) -> None:
        """Until `stop`, or until the source ends. With `stay`, go on taking submitted readings after that."""
        try:
            self._recover()
            error = self._follow(stay)
            if not self._checkpoint():
                error = error or InputError(self._pulse.problems["checkpoint"])
        finally:
            self.stop()
            self._inbox.close()
        if error:
            raise error

    def stop(self) -> None:
        self._stopping.set()

    def close(self) -> None:
        """Let go of the state, once nothing reads the history any more."""
        self._keeper.close()

    def submit(
        self, data: object, *, labels: Mapping[StreamId, Labels] | None = None, **layout: Any
    ) -> Future[int]:
        """Queue a table of readings. The future gives their number once they are safe and taken in.

        The call and the future both raise an `InputError` for readings that will never be taken, and a
        `BusyError` for those that may be sent again.
        """
        dataset = inputs.load(data, inputs.Layout(**layout))
        return self._inbox.put(Delivery(list(dataset), labels=labels or {}, notes=dataset.notes))

    @contextmanager
    def looking(self) -> Iterator[Fleets]:
        """Hold the fleets still for questions. Snapshots ask their fleet, so explain and draw in here too."""
        with self._turn:
            yield self._standing.fleets

    def count_bad(self, reasons: Sequence[str]) -> None:
        """Count and log messages that could not be read."""
        self._pulse.count_bad(reasons)

    def report(self, key: str, problem: str | None) -> None:
        """Log a problem and show it in the health, until None is reported under the same key."""
        self._pulse.report(key, problem)

    def health(self) -> Health:
        """Never waits for the loop."""
        pulse, checkpointed = self._pulse, self._keeper.checkpointed
        return Health(
            source=self.source.name if self.source else None,
            started=pulse.started,
            readings=pulse.readings,
            bad_messages=pulse.bad_messages,
            reconnects=pulse.reconnects,
            queued=self._inbox.readings,
            lag=pulse.behind + self._inbox.lag,
            skimming=self._strain.skimming,
            silence=time.time() - pulse.heard,
            checkpoints=self._keeper.checkpoints,
            checkpoint_age=None if checkpointed is None else time.time() - checkpointed,
            problems=pulse.problems,
        )

    def _recover(self) -> None:
        replayed, fleets = 0, self._standing.fleets
        for entry in self._keeper.entries():
            if isinstance(entry, Regrid):
                with self._turn:
                    self._tell(fleets.regrid(entry))
            elif isinstance(entry, tuple):
                with suppress(InputError):  # it was refused the first time too
                    self._apply(*entry)
                    replayed += len(entry[0])
        self._keeper.caught_up()
        if fleets.form:
            log.info(f"Resumed from {self._keeper.folder}, with {replayed:,} readings from its journal.")
            with self._turn:
                times = [
                    time for fleet in fleets.parts.values() if (time := fleet.snapshot().time) is not None
                ]
            if times:
                self._on_events([Record(0, Event("resumed", max(times), details={"replayed": replayed}))])
        self._checkpoint()

    def _follow(self, stay: bool) -> Exception | None:
        feeder = None
        if self.source:
            position = self._standing.position
            if self._standing.source not in (None, self._kind):
                log.warning("The state was fed by another kind of source. This one is read from its start.")
                position = None
            feeder = Feeder(self.source, position, self._inbox, self._pulse, self._stopping)
            feeder.start()
        while not self._stopping.is_set() and not (feeder and feeder.error):
            if not (stay or (feeder and not feeder.ended)):
                break
            self._take(self._inbox.peek(WAIT))
            self._tend(listening=not self.source or self.source.live)
        self.stop()
        self._inbox.close()
        if feeder:
            feeder.join(GRACE)
        return feeder.error if feeder else None

    def _take(self, waiting: Sequence[Waiting]) -> None:
        """All that waits shares one write to the journal."""
        entries = [(replace(w.delivery, bad=()), self._kind if w.from_source else None) for w in waiting]
        if not self._write("disk", lambda: self._keeper.journal(entries), ends=bool(entries)):
            for _ in waiting:
                self._inbox.done(BusyError(self._pulse.problems["disk"]))
            return
        for delivery, kind in entries:
            self._changed = True
            try:
                with self._strain.working(delivery):
                    self.count_bad(self._apply(delivery, kind))
            except InputError as error:
                self._inbox.done(error)
                continue
            if len(delivery):
                self._pulse.readings, self._pulse.heard = self._pulse.readings + len(delivery), time.time()
            self._write("disk", self._keeper.settle, ends=False)
            self._inbox.done()

    def _apply(self, delivery: Delivery, kind: str | None) -> list[str]:
        with self._turn:
            events, refused = self._standing.fleets.take(delivery)
            self.version += 1
        if delivery.position is not None:
            self._standing.source, self._standing.position = kind, delivery.position
        self._tell(events)
        return refused

    def _tell(self, events: Sequence[Event]) -> None:
        if records := self._keeper.number(events):
            self._on_events(records)

    def _tend(self, *, listening: bool) -> None:
        with self._turn:
            for regrid, events in self._strain.skim(self._standing.fleets, self._inbox.readings):
                self._keeper.owe(regrid)
                self._tell(events)
                self.version, self._changed = self.version + 1, True
        limit = self._routine.silent_after
        silent = listening and time.time() - self._pulse.heard > limit
        self.report(
            "silence", f"No reading for over {spell_duration(limit * SECOND, True)}." if silent else None
        )
        due = time.monotonic() - self._kept_at >= self._routine.checkpoint_every
        if due or (self._keeper.overgrown and "checkpoint" not in self._pulse.problems):
            self._checkpoint()

    def _checkpoint(self) -> bool:
        def keep() -> None:
            with self._turn:
                self._keeper.checkpoint()
            form, retention = self._standing.fleets.form, self._routine.retention
            self.history.prune(length_of(retention, "retention", form.dated) if form and retention else None)
            self._changed = False

        kept = not self._changed or self._write("checkpoint", keep)
        self._kept_at = time.monotonic()
        return kept

    def _write(self, key: str, write: Callable[[], None], *, ends: bool = True) -> bool:
        """Whether it worked. `ends` says that this would show an earlier problem to be over."""
        try:
            write()
        except OSError as error:
            what = "a checkpoint" if key == "checkpoint" else "readings or events"
            self.report(key, f"Cannot write {what} to {self._keeper.folder}: {error.strerror or error}.")
            return False
        if ends:
            self.report(key, None)
        return True

    @property
    def _kind(self) -> str:
        return type(self.source).__name__
