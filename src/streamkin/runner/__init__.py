"""The one loop: take what has arrived, journal it, update the fleet, write the events, acknowledge."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from streamkin.errors import InputError
from streamkin.fleet import Fleet
from streamkin.history import History, Record
from streamkin.inputs import Layout, load
from streamkin.runner.fleets import Fleets
from streamkin.runner.health import Health
from streamkin.runner.inbox import BusyError, Inbox
from streamkin.sources import WAIT, Delivery, Source

__all__ = ["BusyError", "Fleets", "Health", "Runner"]

log = logging.getLogger("streamkin")


class Runner:
    """`run` keeps one thread busy. Everything else may be called from any other."""

    def __init__(
        self,
        fleet: Fleet,
        source: Source | None = None,
        *,
        on_events: Callable[[Sequence[Record]], None] = lambda records: None,
    ) -> None:
        self.history = History()
        self.version = 0
        """Rises whenever readings are taken in. While it stands, so do the answers."""
        self._fleets, self._source, self._on_events = Fleets(fleet), source, on_events
        self._inbox, self._turn, self._stopping = Inbox(), threading.Lock(), threading.Event()
        self._started = self._heard = time.time()
        self._readings = self._bad = 0
        self._problems: dict[str, str] = {}

    def run(self, *, stay: bool = False) -> None:
        """Until `stop`, or until the source ends. With `stay`, go on taking submitted readings after that."""
        feeder = threading.Thread(target=self._feed, daemon=True)
        feeder.start()
        try:
            while not self._stopping.is_set() and (stay or feeder.is_alive()):
                for waiting in self._inbox.peek(WAIT):
                    self._take(waiting.delivery)
        finally:
            self._inbox.close()

    def stop(self) -> None:
        self._stopping.set()

    def submit(self, data: object, **layout: Any) -> Future[int]:
        """Queue a table of readings. The future gives their number once they are safe and taken in.

        The call and the future both raise an `InputError` for readings that will never be taken, and a
        `BusyError` for those that may be sent again.
        """
        dataset = load(data, Layout(**layout))
        return self._inbox.put(Delivery(list(dataset), notes=dataset.notes))

    @contextmanager
    def looking(self) -> Iterator[Fleets]:
        """Hold the fleets still for questions. Snapshots ask their fleet, so explain and draw in here too."""
        with self._turn:
            yield self._fleets

    def count_bad(self, reasons: Sequence[str]) -> None:
        """Count and log messages that could not be read."""
        self._bad += len(reasons)

    def report(self, key: str, problem: str | None) -> None:
        """Log a problem and show it in the health, until None is reported under the same key."""
        others = {other: text for other, text in self._problems.items() if other != key}
        self._problems = others | {key: problem} if problem else others

    def health(self) -> Health:
        """Never waits for the loop."""
        return Health(
            source=self._source.name if self._source else None,
            started=self._started,
            readings=self._readings,
            bad_messages=self._bad,
            reconnects=0,
            queued=self._inbox.readings,
            lag=self._inbox.lag,
            skimming=False,
            silence=time.time() - self._heard,
            checkpoints=0,
            checkpoint_age=None,
            problems=self._problems,
        )

    def _feed(self) -> None:
        for delivery in self._source.read(None) if self._source else ():
            try:
                self._inbox.put(delivery, bounded=False).result()
            except BusyError:
                return

    def _take(self, delivery: Delivery) -> None:
        try:
            with self._turn:
                events = self._fleets.take(delivery)
                self.version += 1
        except InputError as error:
            self.count_bad([str(error)])
            self._inbox.done(error)
            return
        if len(delivery):
            self._readings, self._heard = self._readings + len(delivery), time.time()
        if records := [Record(*pair) for pair in enumerate(events, self.history.last + 1)]:
            self._on_events(records)
            self.history.add(records)
        self._inbox.done()
