"""Where every stream stands, worked out once for any number of requests."""

import threading
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Annotated

import pyarrow as pa
import pyarrow.compute as pc
from fastapi import Depends, HTTPException, Request

from streamkin.labels import Labels
from streamkin.readings import StreamId
from streamkin.results import Snapshot
from streamkin.runner import Runner
from streamkin.service.departures import Departures
from streamkin.threads import beside

CATCH_UP = 0.5  # seconds between reads of new events, well before the history could prune them

_NO_ROWS = pa.schema(
    {"stream": pa.string(), "group": pa.int64(), "state": pa.string(), "score": pa.float64()}
    | {"since": pa.float64(), "left": pa.int64(), "within": pa.string()}
).empty_table()


@dataclass(frozen=True)
class Standing:
    snapshots: Mapping[str, Snapshot]
    """By the value of the label that streams are compared within."""
    table: pa.Table
    """Their rows with `left` and `within`: outliers first, then other leavers, each by falling score."""
    labels: Mapping[StreamId, Labels]
    kinds: Mapping[int, Labels]
    """The labels that each group's members share."""

    def part(self, within: str | None) -> str:
        """The one asked for, or else the first."""
        name = min(self.snapshots, default="") if within is None else within
        if name not in self.snapshots:
            raise HTTPException(
                404, "No reading has come yet." if within is None else "There is no such part."
            )
        return name

    def row(self, stream: str) -> pa.Table:
        found = self.table.filter(pc.field("stream").cast(pa.string()) == stream)
        if len(found) == 0:
            raise HTTPException(404, "There is no such stream. It may have been retired.")
        return found


class Lookout:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.closing = threading.Event()
        self._departures, self._events, self._cursor = Departures(), Counter[str](), 0
        self._first = runner.history.last
        self._kept: tuple[tuple[int, int], Standing] | None = None
        self._lock = threading.Lock()

    def following(self) -> AbstractContextManager[None]:
        """Keep up with the history meanwhile."""
        return beside(self._follow, "lookout", stop=self.closing.set)

    @property
    def events(self) -> dict[str, int]:
        """How many there have been of each kind since the start."""
        with self._lock:
            return dict(self._events)

    @property
    def stamp(self) -> tuple[int, int]:
        """While it stays the same, so do the answers."""
        return self.runner.version, self.runner.history.last

    def standing(self) -> Standing:
        with self._lock:
            stamp = self.stamp
            if self._kept is None or self._kept[0] != stamp:
                self._kept = stamp, self._look()
            return self._kept[1]

    def _look(self) -> Standing:
        with self.runner.looking() as fleets:
            snapshots = {name: fleet.snapshot() for name, fleet in fleets.parts.items()}
            labels = dict(fleets.labels)
        self._catch_up()
        homes = self._departures.homes()
        tables = [_with_homes(snapshot, name, homes) for name, snapshot in snapshots.items()]
        kinds = {
            group.id: fleets.shared_labels(snapshot.members(group.id))
            for snapshot in (snapshots.values() if labels else ())
            for group in snapshot.groups
        }
        table = pa.concat_tables([table for table in tables if len(table)] or [_NO_ROWS])
        return Standing(snapshots, _most_pressing_first(table), labels, kinds)

    def _follow(self) -> None:
        while not self.closing.wait(CATCH_UP):
            with self._lock:
                self._catch_up()

    def _catch_up(self) -> None:
        while records := self.runner.history.after(self._cursor):
            for id_, event in records:
                self._departures.note(event)
                self._events[event.kind] += id_ > self._first
            self._cursor = records[-1].id


def _with_homes(snapshot: Snapshot, within: str, homes: Mapping[StreamId, int]) -> pa.Table:
    """A group remembers where its founders came from, even when their events have been pruned."""
    table = snapshot.to_arrow()
    if len(table) == 0:
        return table
    origins = {group.id: group.left for group in snapshot.groups}
    left = pc.coalesce(_mapped(table["stream"], homes), _mapped(table["group"], origins))
    # The events of the latest regroup may not be in the history yet.
    left = pc.if_else(pc.equal(left, table["group"]).fill_null(False), None, left)
    return table.append_column("left", left).append_column("within", pa.repeat(within, len(table)))


def _mapped(keys: pa.ChunkedArray, groups: Mapping[StreamId, int] | Mapping[int, int | None]) -> pa.Array:
    places = pc.index_in(keys, pa.array(list(groups), keys.type))
    return pa.array(list(groups.values()), pa.int64()).take(places)


def _most_pressing_first(table: pa.Table) -> pa.Table:
    keys = {"outlier": pc.equal(table["state"], "outlier"), "left": table["left"].is_valid()}
    ranks = pa.table(keys | {"score": table["score"]})
    return table.take(pc.sort_indices(ranks, [(name, "descending") for name in ranks.column_names]))


async def _lookout(request: Request) -> Lookout:
    lookout: Lookout = request.app.state.lookout
    return lookout


TheLookout = Annotated[Lookout, Depends(_lookout)]
