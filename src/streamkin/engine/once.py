"""One answer from all of the data: survey it, absorb it, group it. There is no replay and no waiting."""

import math
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, TypeVar

from streamkin.clock import PATIENCE, Clock
from streamkin.engine import passes
from streamkin.engine.answers import Answers
from streamkin.engine.coordinator import FEWEST_STREAMS, Coordinator
from streamkin.engine.passes import Plan
from streamkin.engine.settings import Form, Settings
from streamkin.errors import InputError
from streamkin.inputs import Dataset
from streamkin.shards import Shards, opening
from streamkin.survey import Survey

T = TypeVar("T")
OnRead = Callable[[int], None]


def group_once(
    dataset: Dataset, settings: Settings, shards: Shards, on_read: OnRead, first_group: int = 0
) -> Answers:
    """Go over the readings twice, telling `on_read` of the rows as they pass."""
    form = _first_pass(dataset, settings, shards, on_read)
    surveys, whole = zip(*shards.tell(passes.surveyed), strict=True)
    if form is None or (survey := Survey.join(list(filter(None, surveys)))).streams == 0:
        return Answers(shards, None, form)
    plan = _plan(survey, settings)
    if not all(whole):
        shards.tell(passes.start_afresh)
    if not plan.model.timing.by_tick:
        shards.start(plan.model)
    if all(whole):
        shards.tell(passes.take_kept, plan)
        on_read(dataset.rows)
    else:
        list(_passed(dataset, shards, on_read, passes.take, plan))
    clock = _absorb_window(shards, plan) if plan.model.timing.by_tick else _clock_at_end(plan)
    shards.tell(opening.forget)
    coordinator = Coordinator(shards, clock, settings.grouping, settings.sensitivity)
    coordinator.identity.next_id = first_group
    coordinator.regroup(plan.end, scheduled=False, once=True)
    if FEWEST_STREAMS <= coordinator.ready < (fewest := settings.grouping.fewest):
        raise InputError(f"Cannot make {fewest} groups: only {coordinator.ready} streams can be compared.")
    return Answers(shards, coordinator, form)


def _first_pass(dataset: Dataset, settings: Settings, shards: Shards, on_read: OnRead) -> Form | None:
    shards.tell(passes.begin, dataset.rows // len(shards.host))
    form = None
    for found in _passed(dataset, shards, on_read, passes.note):
        if found and not form:
            settings.check(form := found)
    return form


def _passed(
    dataset: Dataset, shards: Shards, on_read: OnRead, call: Callable[..., T], *args: Any
) -> Iterator[T]:
    """Route all of the readings. Where workers can read the files themselves, none comes through here."""
    if dataset.files and shards.host.client:
        from streamkin.shards.hosts.dealing import deal

        rounds = deal(shards.host, dataset.files, call, args)
    else:
        rounds = ((len(readings), shards.route(call, [readings], *args)) for readings in dataset)
    for rows, answers in rounds:
        yield from answers
        on_read(rows)


def _plan(survey: Survey, settings: Settings) -> Plan:
    model = settings.method.model(survey, None, live=False)
    timing = model.timing
    steps = max(1, min(PATIENCE, timing.window // 4)) if timing.by_tick else PATIENCE
    start, end = survey.bounds(slack=steps * timing.step)
    return Plan(model, min(start, end - (timing.oldest or timing.window * timing.step)), end)


def _clock_at_end(plan: Plan) -> Clock:
    """For a method that has taken the readings in any order."""
    clock, timing = Clock(plan.model.timing, None), plan.model.timing
    if math.isfinite(timing.oldest):
        last = timing.tick.tick(plan.end)
        clock.take(list(range(last - timing.window, last + 1)))
    return clock


def _absorb_window(shards: Shards, plan: Plan) -> Clock:
    """For a method that needs ticks in order."""
    ticks = sorted(set(chain(*shards.ask(passes.last_ticks))))[-plan.ticks :]
    model = plan.model.within(len(ticks))
    clock = Clock(model.timing, None)
    clock.take(ticks)
    shards.start(model)
    shards.tell(passes.absorb_window, clock.edges(ticks), clock.now)
    return clock
