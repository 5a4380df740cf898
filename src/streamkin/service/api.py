"""The routes for programs."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import pyarrow.compute as pc
from fastapi import APIRouter, Header, HTTPException, Query
from fastapi.responses import PlainTextResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from streamkin.errors import InputError
from streamkin.fleet import Fleet
from streamkin.readings import StreamId
from streamkin.runner import Runner
from streamkin.service import metrics, schema
from streamkin.service.lookout import TheLookout
from streamkin.service.schema import LAST_ID, EventAnswer

MOST_EVENTS = 1000  # in one answer
STREAM_EVENTS = 20  # in a stream's details; `streamkin history` has them all
POLL = 0.2  # seconds between looks for new events, so that no listener ties up a thread

router = APIRouter()
_NOT_FOUND: dict[int | str, dict[str, Any]] = {404: {"model": schema.Refusal}}
After = Annotated[int | None, Query(ge=0, le=LAST_ID, description="The id of the last event that you have.")]


@router.get("/snapshot", responses=_NOT_FOUND)
def snapshot(lookout: TheLookout, within: str | None = None) -> schema.SnapshotAnswer:
    """The answer of the latest regroup, with every stream."""
    standing = lookout.standing()
    part = standing.part(within)
    found = standing.snapshots[part]
    groups = [{**vars(group), "labels": standing.kinds.get(group.id, {})} for group in found.groups]
    streams = standing.table.filter(pc.field("within") == part).to_pylist()
    more = {"groups": groups, "streams": streams, "within": part, "parts": sorted(standing.snapshots)}
    return schema.SnapshotAnswer.model_validate(vars(found) | more)


@router.get("/streams")
def streams(lookout: TheLookout, selection: schema.Selected) -> schema.Streams:
    """Search the streams. Outliers come first, then others that have left their peers."""
    total, found = selection.of(lookout.standing().table)
    return schema.Streams(total=total, streams=found.to_pylist())


@router.get("/streams/{stream:path}", responses=_NOT_FOUND)
def stream(lookout: TheLookout, stream: str) -> schema.StreamDetail:
    """Where a stream stands and why, the streams most like it, and its latest events."""
    standing = lookout.standing()
    (row,) = standing.row(stream).to_pylist()
    id_ = row["stream"]
    with fleet_of(lookout.runner, id_) as fleet:
        answers: dict[str, Any] = {"explanation": fleet.explain(id_), "neighbours": fleet.neighbours(id_)}
    events = [*map(EventAnswer.of, lookout.runner.history.of_stream(id_, STREAM_EVENTS))]
    return schema.StreamDetail(**row, **answers, labels=standing.labels.get(id_, {}), events=events)


@router.get("/events")
def events(
    lookout: TheLookout, after: After = None, limit: Annotated[int, Query(ge=1, le=MOST_EVENTS)] = 100
) -> schema.Events:
    """The first events after an id, or without one the latest. Either way the oldest comes first."""
    history = lookout.runner.history
    records = history.after(history.last - limit if after is None else after, limit)
    return schema.Events(history=history.name, last=history.last, events=[*map(EventAnswer.of, records)])


@router.get("/events/stream", response_class=EventSourceResponse)
async def event_stream(
    lookout: TheLookout,
    after: After = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=LAST_ID)] = None,
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events from now on, or after an id. Each one's data is as in `/events`."""
    history = lookout.runner.history
    last = await asyncio.to_thread(lambda: history.last)
    cursor = next(id_ for id_ in (last_event_id, after, last) if id_ is not None)
    cursor = 0 if cursor > last else cursor  # the id is from a run that kept no state
    yield ServerSentEvent(id=str(cursor), comment="listening")  # so that a reconnection misses nothing
    while not lookout.closing.is_set():
        records = await asyncio.to_thread(history.after, cursor)
        for record in records:
            yield ServerSentEvent(data=EventAnswer.of(record), id=str(cursor := record.id))
        await asyncio.sleep(0 if records else POLL)


@router.get("/health")
async def health(lookout: TheLookout) -> schema.HealthAnswer:
    """How the service is doing. It answers 200 even in trouble, since a restart mends no silent source."""
    found = lookout.runner.health()
    return schema.HealthAnswer(**vars(found), status="ok" if found.ok else "troubled")


@router.get("/metrics", response_class=PlainTextResponse)
def prometheus(lookout: TheLookout) -> PlainTextResponse:
    """In Prometheus's text format."""
    return PlainTextResponse(metrics.exposition(lookout), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@contextmanager
def fleet_of(runner: Runner, stream: StreamId) -> Iterator[Fleet]:
    """Held still. The stream may have been retired since it was looked up."""
    with runner.looking() as fleets:
        try:
            yield fleets.of(stream)
        except InputError as error:
            raise HTTPException(404, str(error)) from None
