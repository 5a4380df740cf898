"""A running fleet: receive readings, let the clock end ticks, absorb them, regroup."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from streamkin.clock import Clock
from streamkin.compiled import Array
from streamkin.engine.answers import Answers
from streamkin.engine.calibration import first_model, first_stretch, shows_spacing
from streamkin.engine.chronicle import Chronicle
from streamkin.engine.coordinator import Coordinator
from streamkin.engine.peers import Memo
from streamkin.engine.settings import Form, Settings
from streamkin.errors import InputError
from streamkin.methods import Granularity, Model, Moment
from streamkin.methods.density.model import DensityModel
from streamkin.readings import Readings
from streamkin.results import Event
from streamkin.shards import Shards, arrivals, opening
from streamkin.shards.hosts import Host
from streamkin.times import is_whole, public_time

ROOM_AHEAD = 1_000_000  # readings that may wait for the fleet to catch up with them
HURRY = 16  # a reading far past the tick's end counts as this many towards the next vote


class Live:
    def __init__(self, settings: Settings, host: Host) -> None:
        self.settings = settings
        self.shards = Shards(host)
        self.form: Form | None = None
        self.coordinator: Coordinator | None = None
        """None while the first readings are held."""
        self.due, self.overdue = -math.inf, math.inf
        self.needed = 1
        """Nothing can happen until so many more readings have times from `due` on."""
        self.next_group = 0
        """No new group gets a lower id."""
        self._chronicle, self._memo = Chronicle(), Memo()

    @property
    def answers(self) -> Answers:
        return Answers(self.shards, self.coordinator, self.form, self._chronicle, self._memo)

    @property
    def taken(self) -> int:
        return self.shards.totals().absorbed

    @property
    def received(self) -> int:
        return self.shards.totals().received

    @property
    def granularity(self) -> Granularity | None:
        """None unless there is a grid, and a time at which it could change."""
        model = self.coordinator and math.isfinite(self.coordinator.clock.watermark) and self.shards.model
        streams = self.shards.totals().slots
        return model.granularity(streams) if isinstance(model, DensityModel) else None

    def regrid(self, granularity: int) -> list[Event]:
        """Move every stream's mass to a coarser or finer grid."""
        coordinator, grid = self.coordinator, self.granularity
        if not (coordinator and grid and isinstance(old := self.shards.model, DensityModel)):
            raise InputError(
                "Only a Density fleet has a grid, and only once it has placed its first readings."
            )
        if not (is_whole(granularity) and granularity in old.grid.granularities):
            raise InputError(f"granularity must be in {old.grid.granularities}, not {granularity!r}.")
        if granularity == grid.now:
            return []
        model = old.at(int(granularity))
        self.shards.check_fit(model)
        self.shards.adopt(model)
        time = public_time(max(coordinator.time, coordinator.clock.watermark), old.tick.dated)
        events = [Event("regridded", time, details={"granularity": int(granularity), "from": grid.now})]
        self._chronicle.note(events, coordinator)
        return events

    def receive(self, chunks: Sequence[Readings]) -> None:
        """Take all of the readings, or raise an InputError and take none."""
        form = self.form or next((Form.of(readings) for readings in chunks if len(readings)), None)
        if form is None:
            self._hold(chunks)  # their dropped rows still count
            return
        if self.form is None:
            self.settings.check(form)
        chunks = [form.conformed(readings) for readings in chunks]
        if self.coordinator is None and sum(map(len, chunks)) >= self.needed:
            self._calibrate(form, chunks)
            return
        self.shards.check_room(chunks)
        self.form = form
        self._hold(chunks)

    def advance(self) -> Iterator[list[Event]]:
        """Run each regroup that the readings so far have made due, and yield its events."""
        if self.coordinator is None:
            return
        clock = self.coordinator.clock
        if self.needed <= 0:
            self.needed = clock.vote(self.shards.poll)
            self.due, self.overdue = clock.due, clock.ahead_from
            yield from self._catch_up(self.coordinator)
        if not clock.timing.by_tick and (tick := clock.open_tick) is not None:
            self._absorb(clock.edges([tick]), clock.now)
        if clock.has_readings_ahead:
            self.shards.tell(arrivals.bound, clock.ahead_from, ROOM_AHEAD)

    def regroup_now(self) -> list[Event]:
        """Group with all that has arrived, leaving the open ticks open."""
        events = [event for batch in self._flush(final=False) for event in batch]
        if self.coordinator is None:
            return events
        clock = self.coordinator.clock
        if not (ticks := clock.until(clock.end)):
            return events
        edges = clock.edges(ticks)
        time = max(clock.end, *self.shards.ask(arrivals.latest_before, edges[-1]))
        if clock.timing.by_tick:
            then = Moment(clock.now.tick + len(ticks), time)
            self.shards.tell(arrivals.preview, edges, then)
        else:
            self._absorb(edges, Moment(clock.now.tick, time))
        clock.previewed = ticks
        return events + self._regroup(self.coordinator, time, scheduled=False)

    def finish(self) -> Iterator[list[Event]]:
        """No more readings will come: end the open ticks."""
        yield from self._flush(final=True)
        if self.coordinator:
            self.coordinator.clock.close()
            yield from self._catch_up(self.coordinator)
            if (time := self.coordinator.clock.next_regroup(early=True)) is not None:
                yield self._regroup(self.coordinator, time, scheduled=True)

    def _flush(self, *, final: bool) -> Iterator[list[Event]]:
        """Advance as far as can be, with the first readings even if they are few."""
        if self.coordinator is None:
            if not (self.form and self.shards.totals().pending):
                return
            until = first_stretch(self.shards, self.settings.method.first_readings)
            if until is None and not (final or shows_spacing(self.shards)):
                return
            self._start(
                first_model(self.shards, self.settings, self.form, math.inf if until is None else until)
            )
        self.needed = 0
        yield from self.advance()

    def _calibrate(self, form: Form, chunks: Sequence[Readings]) -> None:
        """Hold these readings too, and start if there are now enough."""
        shards, needed = self.shards, self.needed
        shards.tell(opening.remember)
        try:
            self._hold(chunks)
            until = first_stretch(shards, self.settings.method.first_readings)
            model = None if until is None else first_model(shards, self.settings, form, until)
        except InputError:
            shards.tell(opening.restore)
            self.needed = needed
            raise
        shards.tell(opening.forget)
        self.form = form
        if model:
            self._start(model)
        else:  # looking takes time in proportion to what is held, so the next look waits for a share more
            self.needed = max(1, shards.totals().pending // 16)

    def _start(self, model: Model) -> None:
        clock = Clock(model.timing, self.settings.lengths(model.timing.tick.dated)[1])
        self.shards.start(model)
        clock.occupy(chain(*self.shards.ask(arrivals.occupied, model.timing.tick)))
        self.coordinator = Coordinator(self.shards, clock, self.settings.grouping, self.settings.sensitivity)
        self.needed = 0

    def _hold(self, chunks: Sequence[Readings]) -> None:
        if self.coordinator:
            clock = self.coordinator.clock
            ticks = self.shards.route(arrivals.hold, chunks, clock.lead, clock.oldest, clock.timing.tick)
            clock.occupy(chain(*ticks))
        else:
            self.shards.route(arrivals.hold, chunks, -math.inf, -math.inf, None)
        for readings in chunks:
            votes = np.count_nonzero(readings.times >= self.due)
            self.needed -= int(votes + (HURRY - 1) * np.count_nonzero(readings.times > self.overdue))

    def _catch_up(self, coordinator: Coordinator) -> Iterator[list[Event]]:
        clock = coordinator.clock
        while True:
            if (time := clock.next_regroup()) is not None:
                yield self._regroup(coordinator, time, scheduled=True)
            elif ticks := clock.over():
                clock.take(ticks)
                self._absorb(clock.edges(ticks), clock.now)
            else:
                return

    def _regroup(self, coordinator: Coordinator, time: float, *, scheduled: bool) -> list[Event]:
        coordinator.identity.next_id = max(coordinator.identity.next_id, self.next_group)
        events = coordinator.regroup(time, scheduled=scheduled)
        self.next_group = coordinator.identity.next_id
        self._chronicle.note(events, coordinator)
        return events

    def _absorb(self, edges: Array, then: Moment) -> None:
        self.shards.tell(arrivals.absorb, edges, then)
