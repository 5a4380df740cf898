"""One regroup, step by step. The coordinator holds the groups and a sample, and nothing per stream."""

import math
from collections.abc import Iterator

import numpy as np

from streamkin.clock import RETIREMENT, Clock
from streamkin.clock.pace import Pace
from streamkin.compiled import Array, serial_blas
from streamkin.engine import news
from streamkin.engine.arbiter import SAMPLE, Arbiter, Occasion, quota_of
from streamkin.engine.reviewer import Reviewer
from streamkin.engine.strategist import Strategist
from streamkin.grouping import Grouping, Sample, Strategy
from streamkin.identity import Identity
from streamkin.results import MEMBER, Event, EventKind
from streamkin.shards import Shards, joined_moves
from streamkin.shards.ageing import Ages, Census
from streamkin.shards.kin import Landmarks
from streamkin.shards.membership import Moves
from streamkin.shards.shard import Shard
from streamkin.times import Time, public_time

FEWEST_STREAMS = 3  # of two streams, neither is the odd one
ROUNDS = 5  # of sampling and assigning at most, to find the groups that the first sample missed
SETTLED = 1e-4  # of the streams: once fewer move, and no group changes, another round is not worth its pass


class Coordinator:
    def __init__(
        self, shards: Shards, clock: Clock, grouping: Grouping | Strategy, sensitivity: float
    ) -> None:
        self.shards = shards
        self.clock = clock
        self.grouping: Arbiter = (
            Strategist(grouping, shards, sensitivity)
            if isinstance(grouping, Strategy)
            else Reviewer(grouping, shards, sensitivity)
        )
        self.sensitivity = sensitivity
        self.pace = Pace.of(clock.timing)
        self.identity = Identity()
        self.time = -math.inf
        """Of the last regroup."""
        self.ready = 0
        """How many streams had a profile then."""
        self._last: dict[str, int] = {}  # the tick at which each costly step last ran

    def regroup(self, time: float, *, scheduled: bool, once: bool = False) -> list[Event]:
        """Place every stream. `once` is for a single answer, in which no stream is too old to count."""
        self.time = max(self.time, time)
        with serial_blas():
            return self._regroup(scheduled, once)

    def standing(self) -> tuple[Array, Sample]:
        """The groups' ids, and a sample of the streams as they are now."""
        census = self._census()
        return census.ids, self.grouping.sample(census.ids, census)

    def _regroup(self, scheduled: bool, once: bool) -> list[Event]:
        stale, retired, census = self.shards.age(self._ages(once), self.identity.next_id)
        before, self.ready = set(census.ids.tolist()), int(census.ready.sum())
        events = [*self._leaving("stale", stale, before), *self._leaving("retired", retired, before)]
        if self.shards.model.drift:
            events += news.of_drift(self.shards, self.identity.next_id, self._when)
        if self._can_group(census, scheduled):
            events += self._retune(census.ids, scheduled)
            # A strategy may find no groups at all, and need not announce the same outliers each time.
            begun = len(census.ids) or (self.grouping.final and "review" in self._last)
            events += self._follow(census, scheduled) if begun else self._settle(once)
        if events:
            after = self._census().ids
            merged = [event.details["from"] for event in events if event.kind == "merged"]
            ended = sorted(before - {*after.tolist(), *merged})
            events += [Event("ended", self._when, group=id_) for id_ in ended]
            self.identity.forget(after)
        return events

    def _leaving(self, kind: EventKind, moves: Moves, groups: set[int]) -> Iterator[Event]:
        """Also add to `groups` those that the streams leave, which may have ended with that."""
        if len(moves.streams):
            groups.update(moves.was_group[moves.was_state == MEMBER].tolist())
            yield from news.of_leaving(kind, moves, self._when)

    def _ages(self, once: bool) -> Ages:
        # Retiring rebuilds the table of keys, so it is done in bulk.
        retiring = not once and self._is_time("retire", self.pace.review)
        gone = self.clock.ago(RETIREMENT * self.clock.timing.window) if retiring else -math.inf
        return Ages(self.time, self.clock.ago(self.pace.silence), gone, once)

    def _can_group(self, census: Census, scheduled: bool) -> bool:
        if self.ready < max(FEWEST_STREAMS, self.grouping.fewest):
            return False
        if not scheduled or len(census.ids) or self.clock.now.tick >= self.clock.timing.window:
            return True
        return 2 * self.ready > sum(self.shards.ask(Shard.reporting))  # not just the fastest few

    def _retune(self, ids: Array, scheduled: bool) -> Iterator[Event]:
        first, old = "retune" not in self._last, self.shards.model
        if self._is_time("retune", self.pace.retune) if scheduled else first:
            _, _, evidence = self.shards.sample(ids, quota_of(len(ids), SAMPLE // 4), "evidence")
            model = old.retuned(evidence, first=first)
            if scheduled and model == old and self.clock.now.tick >= self.clock.timing.window:
                self._last["retune"] += self.clock.timing.window - self.pace.retune  # it has settled
                return
            self.shards.adopt(model)
            if model.regridded_since(old):
                yield Event("regridded", self._when)

    def _follow(self, census: Census, scheduled: bool) -> list[Event]:
        """Keep the standing groups up to date."""
        if scheduled and self.shards.model.has_wiggles and not self.grouping.final:
            self._check_kin(census.ids)
        review = not scheduled or self._is_time("review", self.pace.review)
        deep = not scheduled or (review and self._is_time("deep", self.clock.timing.window))
        occasion = Occasion(self.clock.now.tick, self.pace.waits, review, deep)
        verdict = self.grouping.verdict(census.ids, census, self.identity, occasion)
        if verdict.waits.urgent:
            verdict = verdict._replace(lately=self.clock.ago(verdict.waits.urgent))
        moves = joined_moves(self.shards.tell(Shard.assign, verdict, self.time))
        if not (len(moves.streams) or verdict.changes):
            return []
        events = list(news.of_moves(moves, verdict.changes, verdict.ids, self._when))
        self.identity.left |= news.leavers(events)
        return events

    def _settle(self, once: bool) -> list[Event]:
        """Find groups where there are none, with no waiting. Only the end result is news, if anything is."""
        first_id, moved = self.identity.next_id, self.ready
        for _ in range(ROUNDS):
            census = self._census()
            verdict = self.grouping.verdict(census.ids, census, self.identity, Occasion(self.clock.now.tick))
            if moved < SETTLED * self.ready and not (verdict.changes or self.grouping.final):
                break
            if (moved := sum(self.shards.tell(Shard.settle, verdict, self.time))) == 0:
                break
        sizes = self._census().members[:-1]
        old = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        ids = first_id + np.arange(len(old))
        self.identity = Identity(first_id + len(ids))
        self._last["review"] = self.clock.now.tick
        self.shards.tell(Shard.rename, old, ids)
        if once:
            return []
        return list(news.of_first_groups(joined_moves(self.shards.ask(Shard.places)), ids, self._when))

    def _check_kin(self, ids: Array) -> None:
        if self.clock.now.tick >= self.clock.timing.window and self._is_time("kin", self.pace.kin):
            # A large fleet has close kin among few landmarks, and cannot afford many.
            quota = max(8, (SAMPLE if self.ready < 8 * SAMPLE else SAMPLE // 8) // (len(ids) + 1))
            keys, _, *details = self.shards.sample(ids, quota, "wiggles")
            self.shards.tell(Shard.check_kin, Landmarks.of(keys, *details), self.clock.now.tick)

    def _census(self) -> Census:
        return self.shards.census(self.identity.next_id)

    def _is_time(self, step: str, interval: int) -> bool:
        tick = self.clock.now.tick
        due = step not in self._last or tick - self._last[step] >= interval
        if due:
            self._last[step] = tick
        return due

    @property
    def _when(self) -> Time:
        return public_time(self.time, self.clock.timing.tick.dated)
