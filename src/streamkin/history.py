"""Events with lasting ids, in SQLite. It answers for the past, and is the outbox for deliveries."""

import json
import sqlite3
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from streamkin.errors import InputError
from streamkin.readings import StreamId
from streamkin.results import Event
from streamkin.times import Time, engine_time, public_time

FILE = "history.sqlite"
MOST_ON_DISK = 1_000_000  # events: a few hundred megabytes
MOST_IN_MEMORY = 10_000  # enough for a page's feed, and for a webhook that is down for a while

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS events (id INTEGER PRIMARY KEY, time REAL, dated, kind, stream, "group", details);
CREATE INDEX IF NOT EXISTS events_by_time ON events (time);
-- A row for each stream that an event names. The state is null where the event leaves it as it was.
CREATE TABLE IF NOT EXISTS mentions (stream, event, time, state, "group", PRIMARY KEY (stream, event))
    WITHOUT ROWID;
"""
_STATE_AFTER = dict.fromkeys(("joined", "moved", "recovered", "formed", "split", "merged"), "member") | {
    kind: kind for kind in ("outlier", "stale", "retired")
}


class Record(NamedTuple):
    id: int
    """From 1 up, and the same when found again after a crash. `resumed` has 0: it is not kept."""
    event: Event

    def plain(self) -> dict[str, Any]:
        """Ready for JSON."""
        return {"id": self.id, **json.loads(json.dumps(vars(self.event), default=iso))}


class Place(NamedTuple):
    stream: StreamId
    group: int | None
    state: str
    since: Time


class History:
    """Safe to use from any thread. With no folder, it lives in memory."""

    def __init__(self, folder: Path | None = None) -> None:
        self._most = MOST_ON_DISK if folder else MOST_IN_MEMORY
        self._changed = threading.Condition()
        self._outboxes: set[str] = set()
        try:
            self._db = sqlite3.connect(folder / FILE if folder else ":memory:", check_same_thread=False)
            self._db.executescript(_SCHEMA)
            if self._fact("name") is None:
                self._set("name", uuid.uuid4().hex[:12])
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f"Cannot open {FILE} in {folder}: {error}. If it is damaged, move it away: "
                "the groups do not depend on it."
            ) from error
        self.name: str = self._fact("name")
        """Tells this history's ids from those of any other."""

    def close(self) -> None:
        with self._changed:
            self._db.close()

    @property
    def last(self) -> int:
        """The id of the latest event, or 0."""
        return self._rows("SELECT max(id) FROM events")[0][0] or 0

    @property
    def complete_from(self) -> Time | None:
        """Earlier events have been removed. None while all are kept."""
        time = self._fact("complete from")
        return None if time is None else public_time(time, bool(self.dated))

    @property
    def dated(self) -> bool | None:
        """Whether times are timestamps. None while there are no events."""
        return next((bool(dated) for (dated,) in self._rows("SELECT dated FROM events LIMIT 1")), None)

    def add(self, records: Sequence[Record]) -> None:
        """Store all of the records or none. Ids that are there already are ignored."""
        with self._writing():
            last = self.last
            new = [record for record in records if record.id > last]
            self._db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", map(_row, new))
            mentions = (mention for record in new for mention in _mentions(record))
            self._db.executemany("INSERT INTO mentions VALUES (?, ?, ?, ?, ?)", mentions)
            self._changed.notify_all()

    def after(self, cursor: int, limit: int = 1000, *, wait: float = 0) -> list[Record]:
        """The first events with ids above `cursor`. If there are none, wait up to `wait` seconds for one."""
        with self._changed:
            self._changed.wait_for(lambda: self.last > cursor, wait)
            return self._records("WHERE id > ? ORDER BY id LIMIT ?", cursor, limit)

    def of_stream(self, stream: StreamId, limit: int = -1) -> list[Record]:
        """The latest events that name this stream, those of its groups included, oldest first."""
        where = "WHERE id IN (SELECT event FROM mentions WHERE stream = ?) ORDER BY id DESC LIMIT ?"
        return self._records(where, stream, limit)[::-1]

    def at(self, time: Time) -> list[Place]:
        """Where each stream that had been placed stood at that time."""
        # Beside max(), SQLite takes the other columns from the row that holds the maximum.
        rows = self._rows(
            'SELECT stream, "group", state, time, max(event) FROM mentions '
            "WHERE time <= ? AND state NOT NULL GROUP BY stream ORDER BY stream",
            engine_time(time),
        )
        dated = bool(self.dated)
        return [
            Place(stream, group, state, public_time(since, dated))
            for stream, group, state, since, _ in rows
            if state != "retired"
        ]

    def cursor(self, outbox: str) -> int:
        """The last id that this outbox has delivered. A new one starts after the events so far.

        The name is stored, so it must hold no secret.
        """
        with self._changed:
            self._outboxes.add(outbox)
            if self._fact(f"outbox {outbox}") is None:
                self.delivered(outbox, self.last)
            return int(self._fact(f"outbox {outbox}"))

    def delivered(self, outbox: str, cursor: int) -> None:
        self._set(f"outbox {outbox}", cursor)

    def prune(self, retention: float | None) -> None:
        """Remove the oldest events above the limit, and delivered ones older than `retention`."""
        with self._writing():
            last = self.last
            cut = last - self._most
            if retention is not None:
                aged = "SELECT max(id) FROM events WHERE time < (SELECT max(time) FROM events) - ?"
                sent = map(self.cursor, self._outboxes)
                cut = max(cut, min(self._rows(aged, retention)[0][0] or 0, last - 1, *sent))
            if (time := self._rows("SELECT max(time) FROM events WHERE id <= ?", cut)[0][0]) is not None:
                self._remove(cut, time)

    def _remove(self, cut: int, time: float) -> None:
        """Each stream's last place before the cut stays, since it holds until the next."""
        self._db.execute("DELETE FROM events WHERE id <= ?", (cut,))
        self._db.execute(
            "DELETE FROM mentions AS old WHERE event <= :cut AND (state IS NULL OR state = 'retired' OR "
            "EXISTS (SELECT 1 FROM mentions WHERE stream = old.stream AND state NOT NULL "
            "AND event > old.event AND event <= :cut))",
            {"cut": cut},
        )
        self._set("complete from", time)

    def _records(self, where: str, *values: object) -> list[Record]:
        rows = self._rows(f"SELECT * FROM events {where}", *values)
        return [
            Record(id_, Event(kind, public_time(time, dated), stream, group, json.loads(details)))
            for id_, time, dated, kind, stream, group, details in rows
        ]

    def _fact(self, name: str) -> Any:
        return next((value for (value,) in self._rows("SELECT value FROM facts WHERE name = ?", name)), None)

    def _set(self, name: str, value: object) -> None:
        with self._writing():
            self._db.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._changed:
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """A full or failing disk is an OSError, here as anywhere else."""
        try:
            with self._changed, self._db:
                yield
        except sqlite3.DatabaseError as error:
            raise OSError(str(error)) from error


def iso(value: Any) -> Any:
    return value.isoformat().replace("+00:00", "Z") if isinstance(value, datetime) else value


def _row(record: Record) -> tuple[object, ...]:
    id_, event = record
    dated, details = isinstance(event.time, datetime), json.dumps(event.details, default=iso)
    return id_, engine_time(event.time), dated, event.kind, event.stream, event.group, details


def _mentions(record: Record) -> Iterator[tuple[object, ...]]:
    id_, event = record
    time, state = engine_time(event.time), _STATE_AFTER.get(event.kind)
    for stream in event.details.get("streams", ()) if event.stream is None else [event.stream]:
        yield stream, id_, time, state, event.group if state == "member" else None
