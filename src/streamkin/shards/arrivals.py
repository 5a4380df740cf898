"""The way into a shard: live readings are held until their ticks end, and then absorbed."""

from typing import NamedTuple

import numpy as np

from streamkin.clock.poll import Tally
from streamkin.compiled import Array
from streamkin.keys import newcomers
from streamkin.methods import Model, Moment
from streamkin.readings import Readings
from streamkin.results import Counts
from streamkin.shards.shard import Shard
from streamkin.store import Store
from streamkin.times import Step


class Totals(NamedTuple):
    slots: int
    received: int
    absorbed: int
    pending: int


def hold(
    shard: Shard, keys: Array, readings: Readings, lead: float, oldest: float, step: Step | None
) -> list[int]:
    """Let the readings wait, and return the ticks that they occupy."""
    batch = shard.intake.hold(shard.enrol(keys, readings), lead, oldest)
    return step.occupied(batch.times) if step else []


def has_room(shard: Shard, more: int) -> bool:
    return all(view.state.has_room(shard.members.size + more) for view in shard.views)


def check_room(shard: Shard, keys: Array) -> None:
    shard.check_room(len(newcomers(keys, shard.registry.table.find(keys))))


def check_fit(shard: Shard, model: Model) -> None:
    Store(model.columns).check_room(shard.members.size)


def occupied(shard: Shard, step: Step) -> list[int]:
    return [tick for batch in shard.intake.pending.batches for tick in step.occupied(batch.times)]


def absorb(shard: Shard, edges: Array, then: Moment) -> None:
    shard.absorb(shard.intake.pending.take_before(edges[-1]), edges, then)


def preview(shard: Shard, edges: Array, then: Moment) -> None:
    shard.preview(shard.intake.pending.before(edges[-1]), edges, then)


def bound(shard: Shard, ahead_from: float, room: int) -> None:
    shard.intake.bound(ahead_from, room)


def tally(shard: Shard, since: float, low: float, high: float) -> Tally:
    """Of the latest time of each stream that has reported since the fleet was at `since`."""
    return Tally.of(shard.registry.latest(since), low, high)


def latest_before(shard: Shard, time: float) -> float:
    last = shard.registry.store["last"]
    return float(last[last < time].max(initial=-np.inf))


def totals(shard: Shard) -> Totals:
    intake = shard.intake
    return Totals(shard.members.size, intake.received, intake.absorbed, len(intake.pending))


def counts(shard: Shard, ahead_from: float) -> Counts:
    return shard.intake.counts(ahead_from)
