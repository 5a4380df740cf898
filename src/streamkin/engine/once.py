"""One answer from all of the data: survey it, absorb it, group it. There is no replay and no waiting."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from streamkin.clock import PATIENCE, Clock
from streamkin.engine.answers import Answers
from streamkin.engine.coordinator import FEWEST_STREAMS, Coordinator
from streamkin.engine.settings import Form, Settings
from streamkin.errors import InputError
from streamkin.keys import keys_of
from streamkin.methods import Model, Moment, Timing
from streamkin.readings import Batch, Readings
from streamkin.shards import Shards
from streamkin.shards.intake import AHEAD, BEHIND, OUTSIDE
from streamkin.shards.registry import raise_to_latest
from streamkin.shards.shard import Shard
from streamkin.survey import Survey

WARM_UP = 1.25  # windows of ticks are absorbed, so that the smoothing has settled when the window starts


def group_once(
    chunks: Iterable[Readings], settings: Settings, on_read: Callable[[int], None], first_group: int = 0
) -> Answers:
    """`chunks` is read twice, and `on_read` is told of each chunk's rows."""
    shards, (form, survey) = Shards(), _survey(chunks, settings, on_read)
    if survey is None or survey.streams == 0:
        for readings in chunks:
            list(shards.enrol(readings))
        return Answers(shards, None, form)
    model = settings.method.model(survey, None, live=False)
    start, end = _bounds(survey, model.timing)
    absorb = _absorb_window if model.timing.by_tick else _absorb_all
    clock = absorb(_timely(shards, chunks, start, end, model.timing, on_read), shards, model, end)
    coordinator = Coordinator(shards, clock, settings.grouping, settings.sensitivity)
    coordinator.identity.next_id = first_group
    coordinator.regroup(end, scheduled=False, once=True)
    if FEWEST_STREAMS <= coordinator.ready < (fewest := settings.grouping.fewest):
        raise InputError(f"Cannot make {fewest} groups: only {coordinator.ready} streams can be compared.")
    return Answers(shards, coordinator, form)


def _survey(
    chunks: Iterable[Readings], settings: Settings, on_read: Callable[[int], None]
) -> tuple[Form | None, Survey | None]:
    form, survey = None, None
    for readings in chunks:
        if len(readings) == 0:  # all of its rows were dropped, so it says nothing of the others' form
            continue
        if survey is None:
            settings.check(form := Form.of(readings))
            survey = Survey(form.channels, form.dated)
        survey.add(Batch.usable(keys_of(readings.streams), readings)[0])
        on_read(len(readings))
    return form, survey


def _bounds(survey: Survey, timing: Timing) -> tuple[float, float]:
    """The times between which clocks are believed."""
    steps = max(1, min(PATIENCE, timing.window // 4)) if timing.by_tick else PATIENCE
    start, end = survey.bounds(slack=steps * timing.step)
    return min(start, end - (timing.oldest or timing.window * timing.step)), end


def _timely(
    shards: Shards,
    chunks: Iterable[Readings],
    start: float,
    end: float,
    timing: Timing,
    on_read: Callable[[int], None],
) -> Iterable[tuple[Shard, Batch]]:
    for readings in chunks:
        for shard, batch in shards.enrol(readings):
            if math.isfinite(timing.oldest):  # where nothing is forgotten, even a wrong time does no harm
                raise_to_latest(shard.registry.store["last"], batch)
                batch = shard.intake.keep(batch, batch.times <= end, AHEAD)
                batch = shard.intake.keep(batch, batch.times >= start, BEHIND)
            yield shard, batch
        on_read(len(readings))


def _absorb_all(batches: Iterable[tuple[Shard, Batch]], shards: Shards, model: Model, end: float) -> Clock:
    """For a method that takes readings in any order."""
    clock = Clock(model.timing, None)
    for shard in shards:
        shard.start(model)
    for shard, batch in batches:
        shard.absorb([batch], np.empty(0), Moment(0, end))
    if math.isfinite(model.timing.oldest):
        last = model.timing.tick.tick(end)
        clock.take(list(range(last - model.timing.window, last + 1)))
    return clock


def _absorb_window(batches: Iterable[tuple[Shard, Batch]], shards: Shards, model: Model, end: float) -> Clock:
    """For a method that needs ticks in order: gather the last ones, and let the rest go by."""
    clock, wanted = Clock(model.timing, None), math.ceil(WARM_UP * model.timing.window)
    start, kept = -math.inf, dict[Shard, list[Batch]]()
    for shard, batch in batches:
        clock.occupy(batch.times)
        kept.setdefault(shard, []).append(batch)
        if len(clock.waiting) > wanted:
            del clock.waiting[:-wanted]
            moved, start = start, model.timing.tick.edge(clock.waiting[0])
            for owner, own in kept.items():
                first = -1 if moved == start else 0
                own[first:] = filter(
                    len, (owner.intake.keep(b, b.times >= start, OUTSIDE) for b in own[first:])
                )
    ticks = clock.waiting
    model = model.within(len(ticks))
    clock = Clock(model.timing, None)
    clock.take(ticks)
    for shard in shards:
        shard.start(model)
        shard.absorb(kept.get(shard, []), clock.edges(ticks), clock.now)
    return clock
