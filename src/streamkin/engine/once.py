"""One answer from all of the data: survey it, absorb it, group it. There is no replay and no waiting."""

import math
from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from streamkin.clock import PATIENCE, Clock
from streamkin.engine.answers import Answers
from streamkin.engine.coordinator import FEWEST_STREAMS, Coordinator
from streamkin.engine.settings import Form, Settings
from streamkin.errors import InputError
from streamkin.inputs import Dataset
from streamkin.keys import keys_of
from streamkin.methods import Model, Moment, Timing
from streamkin.readings import Batch
from streamkin.shards import Shards
from streamkin.shards.intake import AHEAD, BEHIND, OUTSIDE
from streamkin.shards.registry import raise_to_latest
from streamkin.shards.shard import Shard
from streamkin.survey import Survey

WARM_UP = 1.25  # windows of ticks are absorbed, so that the smoothing has settled when the window starts
KEPT_BYTES = 900 << 20  # 47 million readings of one channel; a larger file is read twice

Batches = Iterable[tuple[Shard, Batch]]


def group_once(
    dataset: Dataset, settings: Settings, on_read: Callable[[int], None], first_group: int = 0
) -> Answers:
    """Go over the readings twice, telling `on_read` of the rows as they pass."""
    form, survey, shards, batches = _survey(dataset, settings, on_read)
    if survey is None or survey.streams == 0:
        deque(batches, maxlen=0)  # they still count
        return Answers(shards, None, form)
    model = settings.method.model(survey, None, live=False)
    start, end = _bounds(survey, model.timing)
    absorb = _absorb_window if model.timing.by_tick else _absorb_all
    clock = absorb(_timely(batches, start, end, model.timing, on_read), shards, model, end)
    coordinator = Coordinator(shards, clock, settings.grouping, settings.sensitivity)
    coordinator.identity.next_id = first_group
    coordinator.regroup(end, scheduled=False, once=True)
    if FEWEST_STREAMS <= coordinator.ready < (fewest := settings.grouping.fewest):
        raise InputError(f"Cannot make {fewest} groups: only {coordinator.ready} streams can be compared.")
    return Answers(shards, coordinator, form)


def _survey(
    dataset: Dataset, settings: Settings, on_read: Callable[[int], None]
) -> tuple[Form | None, Survey | None, Shards, Batches]:
    """The first pass. It keeps the readings by slot if they fit, which spares parsing them again."""
    form, survey, shards, kept = None, None, Shards(), list[Batch]()
    (shard,), expected, rows, fits = shards, dataset.rows, 0, True
    for readings in dataset:
        rows += len(readings)
        fits &= max(expected, rows) * (12 + 8 * len(readings.values)) <= KEPT_BYTES
        batch = shard.enrol(keys_of(readings.streams), readings)
        if len(readings):  # a chunk whose rows were all dropped says nothing of the others' form
            if survey is None:
                settings.check(form := Form.of(readings))
                survey = Survey(form.channels, form.dated)
            kept.append(batch)
            if not fits:
                survey.add(kept, shard.registry.table.keys)
                kept.clear()
            on_read(len(readings))
    if survey:
        survey.add(kept, shard.registry.table.keys)  # quicker all at once
    if fits:
        return form, survey, shards, [(shard, batch) for batch in kept]
    shards = Shards()  # so that no reading is counted twice
    return form, survey, shards, (batch for readings in dataset for batch in shards.enrol(readings))


def _bounds(survey: Survey, timing: Timing) -> tuple[float, float]:
    """The times between which clocks are believed."""
    steps = max(1, min(PATIENCE, timing.window // 4)) if timing.by_tick else PATIENCE
    start, end = survey.bounds(slack=steps * timing.step)
    return min(start, end - (timing.oldest or timing.window * timing.step)), end


def _timely(
    batches: Batches, start: float, end: float, timing: Timing, on_read: Callable[[int], None]
) -> Batches:
    for shard, batch in batches:
        on_read(len(batch))
        if math.isfinite(timing.oldest):  # where nothing is forgotten, even a wrong time does no harm
            raise_to_latest(shard.registry.store["last"], batch)
            batch = shard.intake.keep(batch, batch.times <= end, AHEAD)
            batch = shard.intake.keep(batch, batch.times >= start, BEHIND)
        yield shard, batch


def _absorb_all(batches: Batches, shards: Shards, model: Model, end: float) -> Clock:
    """For a method that takes readings in any order."""
    clock = Clock(model.timing, None)
    shards.start(model)
    for shard, batch in batches:
        shard.absorb([batch], np.empty(0), Moment(0, end))
    if math.isfinite(model.timing.oldest):
        last = model.timing.tick.tick(end)
        clock.take(list(range(last - model.timing.window, last + 1)))
    return clock


def _absorb_window(batches: Batches, shards: Shards, model: Model, end: float) -> Clock:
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
    shards.start(model)
    for shard in shards:
        shard.absorb(kept.get(shard, []), clock.edges(ticks), clock.now)
    return clock
