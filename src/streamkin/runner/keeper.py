"""What must outlast a crash, and the order in which it is written.

1. A delivery goes into the journal, and may then be acknowledged.
2. The fleets take it in. Its events get the next ids, are printed, and go into the history.
3. Now and then, once the history has every event so far, a checkpoint replaces the journal.

After a crash the journal is taken in again. That gives the same events the same ids, and the history
ignores those that it has.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from streamkin.errors import InputError, WorkerError
from streamkin.history import History, Record
from streamkin.results import Event
from streamkin.runner.fleets import Fleets
from streamkin.runner.state import State
from streamkin.sources import Position

MOST_JOURNAL = 256 << 20  # bytes: some seconds of replay


@dataclass
class Standing:
    """All that a checkpoint holds."""

    fleets: Fleets
    events: int = 0
    """The id of the latest."""
    source: str | None = None
    """The kind of source that the position is in."""
    position: Position = None


class Keeper:
    """With no folder it keeps the history in memory, and nothing else."""

    def __init__(self, fleets: Fleets, folder: Path | None) -> None:
        self.folder, self.standing = folder, Standing(fleets)
        self.checkpoints = 0
        self.checkpointed: float | None = None
        self._state = State(folder) if folder else None
        self._owed: deque[Callable[[], None]] = deque()
        try:
            if self._state:
                self._restore(self._state)
            self.history = History(folder)
        except (InputError, WorkerError):
            if self._state:
                self._state.close()
            raise
        self._printed = self.history.last

    def close(self) -> None:
        self.history.close()
        if self._state:
            self._state.close()

    def entries(self) -> Iterator[object]:
        return self._state.entries() if self._state else iter(())

    @property
    def overgrown(self) -> bool:
        return self._state is not None and self._state.journal_bytes > MOST_JOURNAL

    def journal(self, entries: Sequence[object]) -> None:
        """Write ahead. After an OSError, the entries must not be taken in."""
        self.settle()
        if self._state and entries:
            self._state.append(entries)

    def owe(self, entry: object) -> None:
        """Journal what has been done already, before anything that follows from it."""
        if self._state:
            self._owed.append(partial(self._state.append, [entry]))

    def number(self, events: Sequence[Event]) -> list[Record]:
        """Give the events their ids and owe them to the history. Returns those that it lacks."""
        records = [Record(*pair) for pair in enumerate(events, self.standing.events + 1)]
        self.standing.events += len(records)
        if records := [record for record in records if record.id > self._printed]:
            self._owed.append(partial(self.history.add, records))
        return records

    def caught_up(self) -> None:
        """The journal has been replayed. If part of it was lost, ids go on from those already given out."""
        self.standing.events = max(self.standing.events, self._printed)

    def settle(self) -> None:
        """Write what is owed, in order. After an OSError, the rest is still owed."""
        while self._owed:
            self._owed[0]()
            self._owed.popleft()

    def checkpoint(self) -> None:
        self.settle()
        if self._state:
            self._state.save(self.standing)
            self.checkpoints, self.checkpointed = self.checkpoints + 1, time.time()

    def _restore(self, state: State) -> None:
        clusterer = self.standing.fleets.clusterer  # if the state had one and we have none, settings differ
        if (stored := state.restore(Standing, object() if clusterer is None else clusterer)) is None:
            return
        was, now = stored.fleets.settings, self.standing.fleets.settings
        changes = [
            f"{name} was {was[name]}, and is now {now[name]}"
            for name in now
            if was.get(name, now[name]) != now[name]
        ]
        if not changes:
            stored.fleets.settle_like(self.standing.fleets)
            self.standing = stored
        elif stored.fleets.form or next(state.entries(), None):  # else nothing rests on the old settings
            raise InputError(
                f"The state in {state.folder} was made with other settings: {'; '.join(changes)}. "
                "Use the same ones, or another --state."
            )
