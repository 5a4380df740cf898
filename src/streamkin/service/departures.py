"""Which streams have left their peers, worked out from the events.

A stream has left from when it becomes an outlier, moves or founds a group with others. Settling elsewhere or
going silent does not undo that. Its return does, and so does the end of the group that it left.
"""

from typing import NamedTuple

from streamkin.readings import StreamId
from streamkin.results import Event

_LEAVING = ("outlier", "moved", "split", "formed")
_PLACING = (*_LEAVING, "joined", "recovered", "stale")


class _Away(NamedTuple):
    home: int
    now: int | None


class Departures:
    def __init__(self) -> None:
        self._away: dict[StreamId, _Away] = {}

    def homes(self) -> dict[StreamId, int]:
        """For each stream that is away, the group that it left."""
        return {stream: away.home for stream, away in self._away.items()}

    def note(self, event: Event) -> None:
        source = event.details.get("from")
        if event.kind in _PLACING:
            for stream in event.details["streams"] if event.stream is None else [event.stream]:
                self._place(stream, source if event.kind in _LEAVING else None, event.group)
        elif event.kind == "retired" and event.stream in self._away:
            del self._away[event.stream]
        elif event.kind == "ended":
            self._away = {stream: away for stream, away in self._away.items() if away.home != event.group}
        elif event.kind == "merged" and event.group is not None:
            for stream, (home, now) in list(self._away.items()):
                del self._away[stream]
                self._place(stream, *(event.group if group == source else group for group in (home, now)))

    def _place(self, stream: StreamId, source: int | None, group: int | None) -> None:
        home = self._away.pop(stream).home if stream in self._away else source
        if home is not None and home != group:
            self._away[stream] = _Away(home, group)
