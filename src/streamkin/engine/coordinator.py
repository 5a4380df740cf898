"""One regroup, step by step. The coordinator holds the groups and a sample, and nothing per stream."""

import math
from collections.abc import Iterator

import numpy as np

from streamkin.clock import RETIREMENT, Clock
from streamkin.compiled import Array, serial_blas
from streamkin.engine import news
from streamkin.engine.strategist import Strategist, sample_of
from streamkin.grouping import Grouping, Sample, Strategy
from streamkin.grouping.centres import Centres
from streamkin.grouping.hubs import Hubs
from streamkin.identity import Change, Identity, Proposal
from streamkin.pace import Pace, Waits
from streamkin.results import NO_GROUP, Event
from streamkin.shards import Shards, joined_moves
from streamkin.shards.judging import Verdict
from streamkin.shards.kin import Landmarks
from streamkin.shards.membership import Moves, index_of
from streamkin.shards.shard import Census, Shard
from streamkin.times import Time, public_time

FEWEST_STREAMS = 3  # of two streams, neither is the odd one
SAMPLE = 2048  # profiles in all, shared out among the groups
LEAST_QUOTA = 24  # of each group, however many there are
MOST_QUOTA = 1024  # cutting a group takes time in the square of this
ROUNDS = 5  # of sampling and assigning at most, to find the groups that the first sample missed


class Coordinator:
    def __init__(
        self, shards: Shards, clock: Clock, grouping: Grouping | Strategy, sensitivity: float
    ) -> None:
        self.shards = shards
        self.clock = clock
        self.grouping = (
            Strategist(grouping, shards, sensitivity) if isinstance(grouping, Strategy) else grouping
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

    def _regroup(self, scheduled: bool, once: bool) -> list[Event]:
        before = self._standing(self._census())
        events = [*self._age(once), *news.of_drift(self.shards, self.identity.next_id, self._when)]
        census = self._census()
        ids, self.ready = self._standing(census), int(census.ready.sum())
        if self._can_group(census, scheduled):
            events += self._retune(ids, scheduled)
            # A strategy may find no groups at all, and need not announce the same outliers each time.
            begun = len(ids) or (isinstance(self.grouping, Strategist) and "review" in self._last)
            events += self._follow(ids, census, scheduled) if begun else self._settle()
        after = self._standing(self._census())
        merged = [event.details["from"] for event in events if event.kind == "merged"]
        events += [
            Event("ended", self._when, group=id_) for id_ in np.setdiff1d(before, [*after, *merged]).tolist()
        ]
        self.identity.forget(after)
        return events

    def standing(self) -> tuple[Array, Sample]:
        """The groups' ids, and a sample of the streams as they are now."""
        census = self._census()
        ids = self._standing(census)
        if isinstance(self.grouping, Strategist):
            return ids, self.grouping.sample(ids, census)[1]
        return ids, self._sample(ids, census)

    def centres(self, sample: Sample, count: int) -> Centres | Hubs:
        if isinstance(self.grouping, Strategist):
            return self.grouping.hubs(sample, count)
        return self._centres(sample, count)

    def _centres(self, sample: Sample, count: int) -> Centres:
        return Centres.of(sample, count, self.shards.model.ruler, self.sensitivity)

    def _age(self, once: bool) -> Iterator[Event]:
        silent = self.clock.ago(self.pace.silence)
        # Retiring rebuilds the table of keys, so it is done in bulk.
        retiring = not once and self._is_time("retire", self.pace.review)
        gone = self.clock.ago(RETIREMENT * self.clock.timing.window) if retiring else -math.inf
        stale, retired = zip(*self.shards.tell(Shard.age, silent, gone, self.time, once), strict=True)
        yield from news.of_leaving("stale", joined_moves(stale), self._when)
        yield from news.of_leaving("retired", joined_moves(retired), self._when)

    def _can_group(self, census: Census, scheduled: bool) -> bool:
        if self.ready < max(FEWEST_STREAMS, self.grouping.fewest):
            return False
        if not scheduled or census.members[:-1].any() or self.clock.now.tick >= self.clock.timing.window:
            return True
        return 2 * self.ready > sum(self.shards.ask(Shard.reporting))  # not just the fastest few

    def _retune(self, ids: Array, scheduled: bool) -> Iterator[Event]:
        first, old = "retune" not in self._last, self.shards.model
        if self._is_time("retune", self.pace.retune) if scheduled else first:
            _, _, evidence = self.shards.sample(ids, _quota(len(ids), SAMPLE // 4), "evidence")
            model = old.retuned(evidence, first=first)
            self.shards.adopt(model)
            if model.regridded_since(old):
                yield Event("regridded", self._when)

    def _follow(self, ids: Array, census: Census, scheduled: bool) -> list[Event]:
        """Keep the standing groups up to date."""
        if scheduled and self.shards.model.has_wiggles and not isinstance(self.grouping, Strategist):
            self._check_kin(ids)
        review = self._is_time("review", self.pace.review) if scheduled else True
        moves, verdict = self._assign(ids, census, self.pace.waits, review=review)
        events = list(news.of_moves(moves, verdict.changes, verdict.ids, self._when))
        self.identity.left |= news.leavers(events)
        return events

    def _settle(self) -> list[Event]:
        """Find groups where there are none, with no waiting. Only the end result is news."""
        first_id = self.identity.next_id
        for _ in range(ROUNDS):
            census = self._census()
            moves, _ = self._assign(self._standing(census), census, Waits(), review=True)
            if len(moves.streams) == 0:
                break
        sizes = self._census().members[:-1]
        old = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        ids = first_id + np.arange(len(old))
        self.identity = Identity(first_id + len(ids))
        self._last["review"] = self.clock.now.tick
        moves = joined_moves(self.shards.tell(Shard.rename, old, ids))
        return list(news.of_first_groups(moves, ids, self._when))

    def _assign(self, ids: Array, census: Census, waits: Waits, *, review: bool) -> tuple[Moves, Verdict]:
        """Score and move the streams, perhaps after a review of the groups."""
        tick, ruling = self.clock.now.tick, None
        if isinstance(self.grouping, Strategist):
            ids, changes, ruling = self.grouping.rule(ids, census, self.identity, thorough=review)
            verdict = Verdict(ids, ruling.hubs, changes, (), Waits(), thorough=True)
        else:
            verdict = self._verdict(self.grouping, ids, self._sample(ids, census), waits, review=review)
        return joined_moves(self.shards.tell(Shard.assign, verdict, tick, self.time, ruling)), verdict

    def _verdict(
        self, grouping: Grouping, ids: Array, sample: Sample, waits: Waits, *, review: bool
    ) -> Verdict:
        changes: list[Change] = []
        centres = self._centres(sample, max(1, len(ids)))
        twins = ids[centres.coincide()[: len(ids)] & (not grouping.fixed)]
        if review or len(twins):
            proposal = self._proposal(grouping, ids, sample, twins)
            groups, changes = self.identity.reconcile(proposal, self.clock.now.tick, waits)
            gone = [change.source for change in changes if not change.founds]
            ids = np.setdiff1d(np.union1d(ids, groups), [NO_GROUP, *gone])
            centres = self._centres(sample._replace(labels=index_of(groups, ids)), max(1, len(ids)))
        lately = self.clock.ago(waits.urgent) if waits.urgent else -math.inf
        return Verdict(ids, centres, changes, self.identity.dividing, waits, review, lately)

    def _proposal(self, grouping: Grouping, ids: Array, sample: Sample, twins: Array) -> Proposal:
        new = sample._replace(labels=grouping.propose(sample, self.shards.model.ruler))
        plain = self._centres(new, new.groups).stand_clear() if new.groups else np.empty(0, bool)
        groups = np.append(ids, NO_GROUP)[sample.labels]
        return Proposal(groups, new.labels, sample.weights, plain, twins, whole=grouping.fixed)

    def _check_kin(self, ids: Array) -> None:
        if self.clock.now.tick >= self.clock.timing.window and self._is_time("kin", self.pace.kin):
            # A large fleet has close kin among few landmarks, and cannot afford many.
            quota = max(8, (SAMPLE if self.ready < 8 * SAMPLE else SAMPLE // 8) // (len(ids) + 1))
            keys, _, *details = self.shards.sample(ids, quota, "wiggles")
            self.shards.tell(Shard.check_kin, Landmarks.of(keys, *details), self.clock.now.tick)

    def _sample(self, ids: Array, census: Census) -> Sample:
        return sample_of(ids, census, *self.shards.sample(ids, _quota(len(ids), SAMPLE), "profiles")[1:])

    def _census(self) -> Census:
        return self.shards.census(self.identity.next_id)

    def _standing(self, census: Census) -> Array:
        return np.flatnonzero(census.members[:-1])

    def _is_time(self, step: str, interval: int) -> bool:
        tick = self.clock.now.tick
        due = step not in self._last or tick - self._last[step] >= interval
        if due:
            self._last[step] = tick
        return due

    @property
    def _when(self) -> Time:
        return public_time(self.time, self.clock.timing.tick.dated)


def _quota(groups: int, total: int) -> int:
    return min(MOST_QUOTA, max(LEAST_QUOTA, total // (groups + 1)))
