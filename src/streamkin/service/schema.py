"""The shapes of questions and answers, from which the OpenAPI schema is made."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from fastapi import Query
from pydantic import BaseModel, Field

from streamkin.history import Record
from streamkin.readings import StreamId
from streamkin.results import Counts, EventKind, Explanation, Group, Neighbour, Structure
from streamkin.runner import Health
from streamkin.times import Time

MOST_ROWS = 100_000  # of streams in one answer
LAST_ID = 2**63 - 1  # that SQLite and Arrow can hold

State = Literal["member", "outlier", "warming", "stale"]


class Selection(BaseModel):
    search: str = Field("", description="Part of the id, in any case.")
    state: State | None = None
    group: int | None = Field(None, ge=0, le=LAST_ID)
    left: bool | None = Field(None, description="Whether it has left its peers.")
    within: str | None = Field(None, description="A value of the `--within` label.")
    offset: int = Field(0, ge=0, le=LAST_ID)
    limit: int = Field(100, ge=0, le=MOST_ROWS)

    def of(self, table: pa.Table) -> tuple[int, pa.Table]:
        """How many rows match, and those that were asked for."""
        wanted = pc.scalar(True)
        if self.search:
            wanted &= pc.match_substring(pc.field("stream").cast(pa.string()), self.search, ignore_case=True)
        if self.left is not None:
            wanted &= pc.field("left").is_valid() == self.left
        for name, value in self.model_dump(include={"state", "group", "within"}, exclude_none=True).items():
            wanted &= pc.field(name) == value
        found = table.filter(wanted)
        return len(found), found.slice(min(self.offset, len(found)), self.limit)


Selected = Annotated[Selection, Query()]


class StreamRow(BaseModel):
    stream: StreamId
    group: int | None
    state: State
    score: float | None = Field(description="How far it is from its peers. 1 is the outlier line.")
    since: Time | None
    left: int | None = Field(description="The group that it has left, until it is back or that group ends.")
    within: str


class Streams(BaseModel):
    total: int
    streams: list[StreamRow]


@dataclass(frozen=True, kw_only=True)
class LabelledGroup(Group):
    labels: Mapping[str, str]


class SnapshotAnswer(BaseModel):
    time: Time | None
    summary: str
    structure: Structure
    clarity: float | None
    notes: tuple[str, ...]
    counts: Counts
    groups: list[LabelledGroup]
    streams: list[StreamRow]
    within: str
    parts: list[str] = Field(description="The values that `within` can take.")


class EventAnswer(BaseModel):
    id: int = Field(description="Rises by one with each event, and lasts across restarts with `--state`.")
    kind: EventKind
    time: Time
    stream: StreamId | None
    group: int | None
    details: dict[str, Any]
    sentence: str

    @classmethod
    def of(cls, record: Record) -> "EventAnswer":
        return cls(id=record.id, **vars(record.event), sentence=record.event.sentence)


class Events(BaseModel):
    history: str = Field(description="When this changes, the ids have started again.")
    last: int = Field(description="The id of the latest event that there is.")
    events: list[EventAnswer]


class StreamDetail(StreamRow):
    labels: Mapping[str, str]
    explanation: Explanation
    neighbours: list[Neighbour]
    events: list[EventAnswer]


@dataclass(frozen=True, kw_only=True)
class HealthAnswer(Health):
    status: Literal["ok", "troubled"]


class Receipt(BaseModel):
    accepted: int = Field(description="Readings that were taken in.")
    dropped: dict[str, int] = Field(description="Rows that held no reading, by reason.")


class Refusal(BaseModel):
    detail: str
