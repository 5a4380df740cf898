"""What users get back: events, snapshots and explanations."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from streamkin.errors import InputError
from streamkin.readings import StreamId
from streamkin.times import Time, spell_time

if TYPE_CHECKING:
    from streamkin.estimates import Estimate

STATES = ("warming", "member", "outlier", "stale")
WARMING, MEMBER, OUTLIER, STALE = range(len(STATES))
NO_GROUP = -1

EventKind = Literal[
    "joined", "moved", "outlier", "recovered", "drifted", "stale", "retired",
    "formed", "split", "merged", "ended", "group_drifted", "regridded", "resumed",
]  # fmt: skip
Structure = Literal["clear", "weak", "alike", "unrelated", "too few"]


@dataclass(frozen=True)
class Event:
    """A change. `group` is where the stream, or `details["streams"]`, now belongs."""

    kind: EventKind
    time: Time
    stream: StreamId | None = None
    group: int | None = None
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __str__(self) -> str:
        return f"{spell_time(self.time)}  {self.sentence}"

    @property
    def sentence(self) -> str:
        if "granularity" in self.details:
            return "the grid went from granularity {from} to {granularity}".format_map(self.details)
        source = self.details.get("from")
        count = self.details.get("count", len(self.details.get("streams", ())))
        return _SENTENCES[self.kind].format(
            stream=self.stream,
            group=self.group,
            source="its peers" if source is None else f"group {source}",
            streams=f"{count:,} stream{'s' * (count != 1)}",
            how=self.details.get("how"),
        )


def without_streams(event: Event) -> Event:
    """With the number of its group's streams in place of their list."""
    streams = event.details.get("streams")
    return (
        replace(event, details={**event.details, "streams": (), "count": len(streams)}) if streams else event
    )


_SENTENCES = {
    "joined": "{stream} joined group {group}",
    "moved": "{stream} moved from {source} to group {group}",
    "outlier": "{stream} is an outlier from {source}",
    "recovered": "{stream} is back in group {group}",
    "drifted": "{stream} drifted: {how}",
    "stale": "{stream} has gone silent",
    "retired": "{stream} was retired",
    "formed": "group {group} formed with {streams}",
    "split": "{streams} left {source} and founded group {group}",
    "merged": "{source} merged into group {group} with {streams}",
    "ended": "group {group} ended",
    "group_drifted": "group {group} drifted as one: {how}",
    "regridded": "the grid was refitted to the values",
    "resumed": "the run went on from its stored state",
}


@dataclass(frozen=True)
class Group:
    id: int
    size: int
    typical: tuple[StreamId, ...]
    """The members nearest the centre, nearest first."""
    left: int | None = None
    """The group that its founders left, while that group lasts."""
    alike: bool = True
    """False where the members have little in common but that they fit no other group."""


@dataclass(frozen=True)
class Counts:
    """Where every reading went: received = absorbed + pending + the sum of dropped."""

    received: int = 0
    absorbed: int = 0
    pending: int = 0
    dropped: Mapping[str, int] = field(default_factory=dict)
    """By reason."""
    named: Mapping[str, tuple[StreamId, ...]] = field(default_factory=dict)
    """For each reason, a few of the streams that it applies to."""


@dataclass(frozen=True)
class Difference:
    """Where a stream differs most from its peers: a stretch of time (Trend) or of values (Density)."""

    channel: str
    start: Time
    end: Time
    how: str


@dataclass(frozen=True)
class Segment:
    """A stretch over which a stream kept one trend. `start` and `end` count ticks from the window's first."""

    start: int
    end: int
    trend: Literal["up", "down", "flat"]
    slope: float
    """The change in a tick."""
    channel: str = "value"
    since: Time | None = None
    """The time of `start`, where the stream is a fleet's."""
    until: Time | None = None


@dataclass(frozen=True)
class Neighbour:
    stream: StreamId
    distance: float
    group: int | None


@dataclass(frozen=True)
class Explanation:
    """Why a stream stands where it does. `str()` gives it as a sentence."""

    stream: StreamId
    state: str
    group: int | None
    since: Time | None
    sentence: str
    compared_with: int | None = None
    """Its own group, or the one that it left, or else the one most like it."""
    peers: tuple[StreamId, ...] = ()
    """Typical members of that group."""
    distance: float | None = None
    line: float | None = None
    """The distance beyond which it would not belong to that group."""
    score: float | None = None
    difference: Difference | None = None

    def __str__(self) -> str:
        return self.sentence


class Drawings(Protocol):
    """A snapshot's pictures, in the forms that it hands out."""

    def page(self, title: str) -> str: ...

    def notebook(self) -> str: ...

    def figure(self, stream: StreamId | None) -> dict[str, Any]: ...

    def sparkline(self, stream: StreamId | None, group: int | None, width: int) -> str: ...


class Witness(Protocol):
    """Whatever holds the streams' profiles, and so can answer questions about one."""

    def neighbours(self, stream: StreamId, count: int = 5) -> list[Neighbour]: ...

    def explain(self, stream: StreamId) -> Explanation: ...

    def density(self, stream: StreamId, channels: Sequence[str] | None = None) -> "Estimate": ...

    def segments(self, stream: StreamId) -> list[Segment]: ...

    def drawings(self, snapshot: "Snapshot") -> Drawings: ...


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """The answer at one time."""

    time: Time | None
    groups: tuple[Group, ...]
    structure: Structure
    """Several groups are "clear" or "weak"; the members of a lone group are "alike" or "unrelated"."""
    clarity: float | None
    """The deviations between a typical group and its nearest. Above 4 there is a gap between them."""
    summary: str
    counts: Counts
    notes: tuple[str, ...]
    """What was inferred from the data."""
    _table: pa.Table
    _witness: Witness

    def to_arrow(self) -> pa.Table:
        """A row per stream, in the order of the ids: `stream`, `group`, `state`, `score` and `since`."""
        return self._table

    def to_pandas(self) -> Any:
        return self._table.to_pandas().astype({"group": "Int64"})

    def to_polars(self) -> Any:
        import polars

        return polars.from_arrow(self._table)

    @property
    def outliers(self) -> list[StreamId]:
        """Farthest first."""
        rows = self._table.filter(pc.equal(self._table["state"], "outlier"))
        outliers: list[StreamId] = rows.sort_by([("score", "descending")])["stream"].to_pylist()
        return outliers

    def members(self, group: int) -> list[StreamId]:
        members: list[StreamId] = (
            self._table["stream"].filter(pc.equal(self._table["group"], group)).to_pylist()
        )
        return members

    def neighbours(self, stream: StreamId, count: int = 5) -> list[Neighbour]:
        """See `Fleet.neighbours`. A fleet's snapshot asks the fleet as it is now."""
        return self._witness.neighbours(stream, count)

    def explain(self, stream: StreamId) -> Explanation:
        """See `Fleet.explain`. A fleet's snapshot asks the fleet as it is now."""
        return self._witness.explain(stream)

    def density(self, stream: StreamId, channels: Sequence[str] | None = None) -> "Estimate":
        """See `Fleet.density`. A fleet's snapshot asks the fleet as it is now."""
        return self._witness.density(stream, channels)

    def segments(self, stream: StreamId) -> list[Segment]:
        """See `Fleet.segments`. A fleet's snapshot asks the fleet as it is now."""
        return self._witness.segments(stream)

    def report(self, path: str | os.PathLike[str], *, title: str = "Streams") -> None:
        """Write the findings and their pictures as one HTML file that needs no network.

        This and the other pictures of a fleet's snapshot show the fleet as it is now.
        """
        page = self._witness.drawings(self).page(title)
        try:
            Path(path).expanduser().write_text(page, encoding="utf-8")
        except OSError as error:
            raise InputError(f"Cannot write the report to {path}: {error.strerror}.") from error

    def plot(self, stream: StreamId | None = None) -> Any:
        """A Plotly figure of the largest groups and the farthest outliers, or of one stream and its peers."""
        from plotly.graph_objects import Figure

        return Figure(self._witness.drawings(self).figure(stream)).update_layout(template="none")

    def sparkline(self, stream: StreamId | None = None, *, group: int | None = None, width: int = 24) -> str:
        """The curve of a stream or of a group, as in ▁▂▅▇▆▃. Empty if it has none."""
        return self._witness.drawings(self).sparkline(stream, group, width)

    def _repr_html_(self) -> str:
        return self._witness.drawings(self).notebook()

    def __repr__(self) -> str:
        return f"<Snapshot: {self.summary}>"
