"""A shard's side of one answer: a pass over its readings to survey them, and one to absorb them."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array
from streamkin.engine.settings import Form
from streamkin.methods import Model, Moment
from streamkin.readings import Batch, Readings
from streamkin.shards.intake import AHEAD, BEHIND, OUTSIDE
from streamkin.shards.registry import raise_to_latest
from streamkin.shards.shard import Shard
from streamkin.survey import Survey

WARM_UP = 1.25  # windows of ticks are absorbed, so that the smoothing has settled when the window starts
KEPT_BYTES = 900 << 20  # 47 million readings of one channel; a shard with more has them read twice


class Plan(NamedTuple):
    """What the first pass settles."""

    model: Model
    start: float
    end: float
    """The times between which clocks are believed."""

    @property
    def ticks(self) -> int:
        """How many of the last are absorbed, where a method needs them in order."""
        return math.ceil(WARM_UP * self.model.timing.window)


@dataclass
class Passing:
    """A shard's scratch meanwhile."""

    expected: int
    """About how many rows will come."""
    survey: Survey | None = None
    kept: list[Batch] = field(default_factory=list)
    whole: bool = True
    """Whether all of the readings are kept, which spares parsing them again."""
    last: Batch | None = None
    """Each stream's last time, from the survey."""
    ticks: list[int] = field(default_factory=list)


def begin(shard: Shard, expected: int) -> None:
    shard.scratch = Passing(expected)


def note(shard: Shard, keys: Array, readings: Readings) -> Form | None:
    """The first pass. Rows that were all dropped say nothing of the others' form."""
    passing: Passing = shard.scratch
    batch = shard.enrol(keys, readings)
    if len(readings) == 0:
        return None
    passing.survey = passing.survey or Survey(readings.channels, readings.dated)
    passing.kept.append(batch)
    passing.whole &= max(passing.expected, shard.intake.received) * (12 + 8 * len(batch.values)) <= KEPT_BYTES
    if not passing.whole:
        passing.survey.add(passing.kept, shard.registry.table.keys)
        passing.kept = []
    return Form.of(readings)


def surveyed(shard: Shard) -> tuple[Survey | None, bool]:
    """The end of the first pass, and whether the shard still has all of its readings."""
    passing: Passing = shard.scratch
    survey, passing.survey = passing.survey, None
    if survey:
        survey.add(passing.kept, shard.registry.table.keys)  # quicker all at once
        passing.last = survey.last_times()
    return survey, passing.whole


def take_kept(shard: Shard, plan: Plan) -> None:
    """The second pass, over what the first kept."""
    kept, shard.scratch.kept = shard.scratch.kept, []
    if plan.model.timing.by_tick or math.isfinite(plan.model.timing.oldest):
        for batch in kept:
            _take(shard, batch, plan)
    else:  # no reading is left out
        shard.absorb(kept, np.empty(0), Moment(0, plan.end), shard.scratch.last)


def start_afresh(shard: Shard) -> None:
    """So that no reading is counted twice, where they must be read again."""
    vars(shard).update(vars(Shard()))
    begin(shard, 0)


def take(shard: Shard, keys: Array, readings: Readings, plan: Plan) -> None:
    """The second pass, over readings that are read again."""
    _take(shard, shard.enrol(keys, readings), plan)


def last_ticks(shard: Shard) -> list[int]:
    return list(shard.scratch.ticks)


def absorb_window(shard: Shard, edges: Array, then: Moment) -> None:
    shard.absorb(_within(shard, shard.scratch.kept, edges[0]), edges, then)


def _take(shard: Shard, batch: Batch, plan: Plan) -> None:
    timing = plan.model.timing
    if math.isfinite(timing.oldest):  # where nothing is forgotten, even a wrong time does no harm
        raise_to_latest(shard.registry.store["last"], batch)
        batch = shard.intake.keep(batch, batch.times <= plan.end, AHEAD)
        batch = shard.intake.keep(batch, batch.times >= plan.start, BEHIND)
    if timing.by_tick:
        _gather(shard, batch, plan)
    else:
        shard.absorb([batch], np.empty(0), Moment(0, plan.end))


def _gather(shard: Shard, batch: Batch, plan: Plan) -> None:
    """Keep the readings of this shard's last ticks, among which are the fleet's, and let the rest go by."""
    passing, step = shard.scratch, plan.model.timing.tick
    earlier, ticks = passing.ticks, sorted({*passing.ticks, *step.occupied(batch.times)})
    passing.kept.append(batch)
    passing.ticks = ticks[-plan.ticks :]
    if len(ticks) > plan.ticks:
        first = -1 if earlier[:1] == passing.ticks[:1] else 0
        passing.kept[first:] = _within(shard, passing.kept[first:], step.edge(passing.ticks[0]))


def _within(shard: Shard, batches: list[Batch], start: float) -> list[Batch]:
    keep = shard.intake.keep
    kept = (each if each.earliest >= start else keep(each, each.times >= start, OUTSIDE) for each in batches)
    return list(filter(len, kept))
