"""Event time: which ticks have readings, and which of them are over.

All of it follows from the readings' own times. For readings in time order, it does not depend on how they
were cut into batches.
"""

import bisect
import math
from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from streamkin.clock.poll import Poll
from streamkin.compiled import Array
from streamkin.methods import Moment, Timing

PATIENCE = 30  # steps that the clock waits for streams which have fallen silent
RETIREMENT = 4  # windows of silence after which a stream is forgotten
LEADERS = 0.25  # the share of streams that can take the clock across a longer gap without the rest


class Clock:
    def __init__(self, timing: Timing, lateness: float | None) -> None:
        self.timing = timing
        self.lateness = timing.step if lateness is None else lateness
        self.patience = PATIENCE * timing.step + self.lateness
        self.now = Moment(0, -math.inf)
        """How many occupied ticks have been taken in, and the end of the last."""
        self.watermark = -math.inf
        """Most streams have passed this time, plus the lateness. Ticks that end by it are over."""
        self.lead = -math.inf
        """The latest time that streams can be believed to have reached."""
        self.waiting: list[int] = []
        """Occupied ticks that are not yet taken in, in order."""
        self.recent: deque[int] = deque(maxlen=RETIREMENT * timing.window)
        """The latest that are."""
        self.previewed: list[int] = []
        """The waiting ticks that the last regroup read without ending them."""
        self._stalled = (math.nan, math.nan)  # the second latest time, and the latest when it was reached
        self._regroup_at: int | None = None

    @property
    def open_tick(self) -> int | None:
        """The first tick that is not over."""
        return self.timing.tick.tick(self.watermark) if math.isfinite(self.watermark) else None

    @property
    def oldest(self) -> float:
        """Readings before this time are too late to be of use."""
        tick = self.open_tick
        return -math.inf if tick is None else self.timing.tick.edge(tick) - self.timing.oldest

    @property
    def due(self) -> float:
        """No tick can end until readings have reached this time."""
        tick = self.open_tick
        return -math.inf if tick is None else self.timing.tick.edge(tick + 1) + self.lateness

    @property
    def ahead_from(self) -> float:
        """Readings from this time on are far ahead of the fleet."""
        return self.due + self.patience if math.isfinite(self.watermark) else math.inf

    @property
    def end(self) -> float:
        """The latest time that readings have reached, leaving out wrong clocks."""
        return min(self.lead, self.watermark + self.patience)

    @property
    def has_readings_ahead(self) -> bool:
        return bool(self.waiting) and self.timing.tick.edge(self.waiting[-1] + 1) > self.ahead_from

    def close(self) -> None:
        """End every tick up to `end`."""
        self.watermark = self.timing.tick.start(self.timing.tick.tick(self.end) + 1)

    def occupy(self, ticks: Iterable[int]) -> None:
        """Note that these ticks have readings."""
        first = self.open_tick
        self.waiting = sorted({*self.waiting, *(tick for tick in ticks if first is None or tick >= first)})

    def vote(self, poll: Callable[[float, float], Poll]) -> int:
        """Move the watermark to where most streams are, and say how many readings it may take to end a tick.

        `poll(since, low)` is of the latest times of the streams heard from since the fleet was at `since`.
        """
        last = poll(-math.inf, self.watermark - self.patience)
        if last.count:
            self._find_lead(last.at(max(0, last.count - 2)), last.at(last.count - 1))
        while voters := last.count - last.before(least := self.watermark - self.patience):
            passed = last.median(least)
            if self.lead - passed > self.patience:
                passed = poll(self._frontier(last, voters, passed) - self.patience, least).median(least)
            if passed - self.lateness <= self.watermark:
                return max(1, voters // 2 + 1 - (last.count - last.before(self.due)))
            self.watermark = passed - self.lateness
        return 1

    def over(self) -> list[int]:
        """The waiting ticks that are over, up to the next regroup."""
        if not self.waiting or (open_tick := self.open_tick) is None:
            return []
        return self.waiting[
            : bisect.bisect_left(self.waiting, min(open_tick, self._period_end(self.waiting[0])))
        ]

    def until(self, time: float) -> list[int]:
        """The waiting ticks that start by `time`, whether or not they are over."""
        return self.waiting[: bisect.bisect_right(self.waiting, self.timing.tick.tick(time))]

    def edges(self, ticks: list[int]) -> Array:
        """Where each of these ticks starts, and where the last one ends."""
        return np.array([self.timing.tick.edge(tick) for tick in (*ticks, ticks[-1] + 1)])

    def take(self, ticks: list[int]) -> None:
        """Count the first waiting ticks as taken in."""
        self.now = Moment(self.now.tick + len(ticks), self.timing.tick.start(ticks[-1] + 1))
        self.recent.extend(ticks)
        self.previewed = []
        del self.waiting[: len(ticks)]
        self._regroup_at = self._period_end(ticks[-1])

    def next_regroup(self, *, early: bool = False) -> float | None:
        """The time of a regroup that is now due, or is owed to the ticks so far. It is given only once."""
        at, open_tick = self._regroup_at, self.open_tick
        if early and at is not None:
            at = self.recent[-1] + 1
        if at is None or open_tick is None or at > open_tick or (self.waiting and self.waiting[0] < at):
            return None
        self._regroup_at = None
        return self.timing.tick.start(at)

    def ago(self, ticks: int) -> float:
        """The start of the last so many occupied ticks."""
        return self.timing.tick.edge(self.recent[-ticks]) if ticks <= len(self.recent) else -math.inf

    def _find_lead(self, second: float, first: float) -> None:
        """One stream alone may be wrong. But once it has long been the only one to go on, it is believed."""
        if second != self._stalled[0]:
            self._stalled = second, first
        self.lead = first if first - self._stalled[1] > self.patience else second

    def _period_end(self, tick: int) -> int:
        return (tick // self.timing.every + 1) * self.timing.every

    def _frontier(self, last: Poll, voters: int, passed: float) -> float:
        """How far the fleet has really come, if the streams that are behind have stopped."""
        leaders = min(voters, max(2, math.ceil(LEADERS * voters)))
        unbroken = passed
        for tick in self.waiting:
            if self.timing.tick.start(tick) > unbroken + self.patience:
                break
            unbroken = max(unbroken, self.timing.tick.start(tick + 1))
        return max(last.at(last.count - leaders), min(self.lead, unbroken))
