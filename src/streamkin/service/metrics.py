"""Metrics for Prometheus: of each stream, of the groups, and of the service itself."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import get_args

import pyarrow.compute as pc
from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest

from streamkin.labels import Labels
from streamkin.results import STATES, EventKind
from streamkin.runner import Health
from streamkin.service.lookout import Lookout, Standing

MOST_STREAMS = 50_000  # with series of their own, the most pressing first; more would outlast a scrape
_LABEL = re.compile(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*")
_PROBLEMS = ("source", "silence", "disk", "checkpoint")

Samples = Iterable[tuple[Labels, float | None]]


def exposition(lookout: Lookout) -> bytes:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Collector(lookout))
    return generate_latest(registry)


class _Collector:
    def __init__(self, lookout: Lookout) -> None:
        self._lookout = lookout

    def collect(self) -> Iterator[Metric]:
        standing, events = self._lookout.standing(), self._lookout.events
        yield from _of_streams(standing)
        yield from _of_fleets(standing)
        kinds = (({"kind": kind}, events.get(kind, 0)) for kind in get_args(EventKind))
        yield _metric("events_total", "Events since the start.", kinds)
        yield from _of_service(self._lookout.runner.health())


def _of_streams(standing: Standing) -> Iterator[Metric]:
    """The group is no label, since a series that changed its labels would clear its alert."""
    rows = standing.table.slice(0, MOST_STREAMS)
    labels = [
        {name: value for name, value in standing.labels.get(stream, {}).items() if _LABEL.fullmatch(name)}
        | {"stream": str(stream), **_within(part)}
        for stream, part in zip(rows["stream"].to_pylist(), rows["within"].to_pylist(), strict=True)
    ]
    for name, text, column in (
        ("score", "How far it is from its peers. 1 is the outlier line.", rows["score"]),
        ("outlier", "1 while it fits no group.", pc.equal(rows["state"], "outlier")),
        ("left_peers", "1 from when it leaves its group until it is back.", rows["left"].is_valid()),
        ("silent", "1 while it has gone silent.", pc.equal(rows["state"], "stale")),
    ):
        yield _metric(f"stream_{name}", text, zip(labels, column.to_pylist(), strict=True))


def _of_fleets(standing: Standing) -> Iterator[Metric]:
    parts = [(_within(name), snapshot) for name, snapshot in standing.snapshots.items()]
    states = [(part, Counter(snapshot.to_arrow()["state"].to_pylist())) for part, snapshot in parts]
    by_state = ((part | {"state": state}, counts[state]) for part, counts in states for state in STATES)
    yield _metric("streams", "Streams in each state.", by_state)
    yield _metric("groups", "Groups.", ((part, len(snapshot.groups)) for part, snapshot in parts))
    sizes = ((part | {"group": str(g.id)}, g.size) for part, snapshot in parts for g in snapshot.groups)
    yield _metric("group_members", "Streams in the group.", sizes)
    times = ((part, s.time.timestamp()) for part, s in parts if isinstance(s.time, datetime))
    yield _metric("regroup_timestamp_seconds", "The event time of the latest regroup.", times)
    dropped = ((part | {"reason": why}, n) for part, s in parts for why, n in s.counts.dropped.items())
    yield _metric("readings_dropped_total", "Readings that were left out.", dropped)


def _of_service(health: Health) -> Iterator[Metric]:
    for name, text, value in (
        ("readings_total", "Readings taken in since the start.", health.readings),
        ("bad_messages_total", "Messages and posts that could not be read.", health.bad_messages),
        ("reconnects_total", "Attempts to reach the source again.", health.reconnects),
        ("checkpoints_total", "Checkpoints written.", health.checkpoints),
        ("checkpoint_age_seconds", "Since the latest checkpoint.", health.checkpoint_age),
        ("queued_readings", "Readings that wait to be taken in.", health.queued),
        ("lag_seconds", "For how long input has been piling up.", health.lag),
        ("silence_seconds", "Since the latest reading arrived.", health.silence),
        ("skimming", "1 while the grid is coarsened to keep up.", health.skimming),
    ):
        yield _metric(name, text, [({}, value)])
    parts = dict.fromkeys([*_PROBLEMS, *health.problems])
    problems = (({"part": part}, part in health.problems) for part in parts)
    yield _metric("problem", "1 while this part of the service is in trouble. /health says how.", problems)


def _within(part: str) -> dict[str, str]:
    return {"within": part} if part else {}


def _metric(name: str, text: str, samples: Samples) -> Metric:
    name = f"streamkin_{name}"
    metric = Metric(name.removesuffix("_total"), text, "counter" if name.endswith("_total") else "gauge")
    for labels, value in samples:
        if value is not None:
            metric.add_sample(name, dict(labels), float(value))
    return metric
