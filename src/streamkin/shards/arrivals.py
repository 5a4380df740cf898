"""The way into a shard: live readings are held until their ticks end, and then absorbed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array
from streamkin.keys import newcomers
from streamkin.methods import Moment
from streamkin.poll import Tally
from streamkin.readings import Batch, Readings
from streamkin.results import Counts
from streamkin.shards.shard import Shard
from streamkin.times import Step


class Totals(NamedTuple):
    slots: int
    received: int
    absorbed: int


def hold(
    shard: Shard, keys: Array, readings: Readings, lead: float, oldest: float, step: Step | None
) -> list[int]:
    """Let the readings wait, and return the ticks that they occupy."""
    batch = shard.intake.hold(shard.enrol(keys, readings), lead, oldest)
    return step.occupied(batch.times) if step else []


def has_room(shard: Shard, more: int) -> bool:
    return all(view.state.has_room(shard.members.size + more) for view in shard.views)


def check_room(shard: Shard, keys: Array) -> None:
    table = shard.registry.table
    for view in shard.views:
        view.state.check_room(int(table.used.sum()) + len(newcomers(keys, table.find(keys))))


def occupied(shard: Shard, step: Step) -> list[int]:
    return [tick for batch in shard.intake.pending.batches for tick in step.occupied(batch.times)]


def absorb(shard: Shard, edges: Array, then: Moment) -> None:
    shard.absorb(shard.intake.pending.take_before(edges[-1]), edges, then)


def preview(shard: Shard, edges: Array, then: Moment) -> None:
    shard.preview(shard.intake.pending.before(edges[-1]), edges, then)


def bound(shard: Shard, ahead_from: float, room: int) -> None:
    shard.intake.bound(ahead_from, room)


def held(shard: Shard) -> list[Batch]:
    """The pending readings, by key."""
    keys = shard.registry.table.keys
    return [replace(batch, streams=keys[batch.streams]) for batch in shard.intake.pending.batches]


def tally(shard: Shard, since: float, low: float, high: float) -> Tally:
    """Of the latest time of each stream that has reported since the fleet was at `since`."""
    return Tally.of(shard.registry.latest(since), low, high)


def latest_before(shard: Shard, time: float) -> float:
    last = shard.registry.store["last"]
    return float(last[last < time].max(initial=-np.inf))


def totals(shard: Shard) -> Totals:
    return Totals(shard.members.size, shard.intake.received, shard.intake.absorbed)


def counts(shard: Shard, ahead_from: float) -> Counts:
    return shard.intake.counts(ahead_from)
