"""A look over the readings, to settle what the user did not: the step, the grid and the time of the answer.

What it finds does not depend on the order of the rows, nor on how they are cut into batches.
"""

import math

import numpy as np

from streamkin.compiled import Array, in_parallel, kernel, readonly
from streamkin.keys import KeyTable, newcomers, scramble
from streamkin.readings import Batch
from streamkin.store import Column, Store
from streamkin.times import DAY, MONTH, SECOND, Step

LATEST = 16  # times kept per stream: enough that a weekend or a few gaps do not hide its spacing
SAMPLE_ROWS = 1 << 15  # places the quantiles of a grid to within a hundredth of a probe's share
REGULAR = 0.3  # a gap that makes up this share of all gaps is the rate at which streams are meant to report
QUORUM = 0.1  # streams that go on after all but this share have stopped have a wrong clock
_ROUND_SECONDS = (1, 2, 3, 5, 10, 15, 20, 30)
_ROUND_STEPS = np.array(
    [size * unit * SECOND for unit in (1, 60) for size in _ROUND_SECONDS]
    + [hours * 3600 * SECOND for hours in (1, 2, 3, 4, 6, 8, 12)]
    + [days * DAY for days in (1, 2, 3, 7, 14)]
)


class Survey:
    def __init__(self, channels: tuple[str, ...], dated: bool) -> None:
        self.channels = channels
        self.dated = dated
        self.values = np.empty((len(channels), 0))
        """A sample of the readings' values, as (channels, rows)."""
        self.extremes = np.tile([np.inf, -np.inf], (len(channels), 1))
        """The lowest and the highest value of each channel."""
        self._draws = np.empty(0, np.uint64)
        self._table = KeyTable()
        self._times = Store(
            {"first": Column(np.float64, np.inf), "latest": Column(np.float64, -np.inf, (LATEST,))}
        )

    @property
    def streams(self) -> int:
        return self._times.size

    def add(self, batch: Batch) -> None:
        """Take in readings whose `streams` are keys."""
        if len(batch):
            self._note_times(batch.streams, readonly(batch.times))
            self._note_values(batch)

    def step(self) -> Step:
        """The spacing of a typical stream's readings, rounded up to a length that a person would choose."""
        latest = self._times["latest"][np.argsort(self._table.keys)[:4096]]
        with np.errstate(invalid="ignore"):
            gaps = latest[:, :-1] - latest[:, 1:]
        gaps = gaps[np.isfinite(gaps)]
        if len(gaps) == 0:
            return Step(SECOND if self.dated else 1.0, self.dated)
        lengths, counts = np.unique(gaps.astype(np.float32), return_counts=True)
        regular = lengths[(counts >= REGULAR * len(gaps)) & (counts > 1)]
        if len(regular) and not (self.dated and regular[0] >= 28 * DAY * 0.99):
            exact = float(np.median(gaps[gaps.astype(np.float32) == regular[0]]))
            return Step(exact if exact == int(exact) else float(f"{exact:.4g}"), self.dated)
        return Step(_round_up(float(np.median(gaps)), self.dated), self.dated)

    def span(self) -> float:
        """The time from a typical stream's first reading to its last."""
        return float(np.median(self._times["latest"][:, 0] - self._times["first"]))

    def end(self, slack: float) -> float:
        """The time of the last reading, leaving out clocks that run more than `slack` ahead of the fleet."""
        first, last = np.sort(self._times["first"]), np.sort(self._times["latest"][:, 0])
        reporting = np.searchsorted(first, last + slack, "right") - np.searchsorted(last, last)
        quorum = min(reporting.max(), max(2, QUORUM * reporting.max()))
        return float(last[last <= last[reporting >= quorum][-1] + slack][-1])

    def _note_times(self, keys: Array, times: Array) -> None:
        slots = self._table.find(keys)
        if len(new := newcomers(keys, slots)):
            self._times.reset(self._table.add(keys[new]))
            slots = self._table.find(keys)
        first, latest = self._times["first"], self._times["latest"]
        in_parallel(lambda a, b: _keep_latest(slots, times, a, b, first, latest), self.streams, 5 * len(keys))

    def _note_values(self, batch: Batch) -> None:
        for bounds, values in zip(self.extremes, batch.values, strict=True):
            bounds[:] = np.fmin(bounds[0], np.fmin.reduce(values)), np.fmax(bounds[1], np.fmax.reduce(values))
        # Each reading draws a number from its stream and time; the lowest draws make the sample.
        draws = batch.streams ^ batch.times.view(np.uint64)
        scramble(readonly(draws), draws)
        rows = np.flatnonzero(draws <= _highest_kept(self._draws))
        draws = np.concatenate([self._draws, draws[rows]])
        values = np.hstack([self.values, np.array([channel[rows] for channel in batch.values])])
        kept = draws <= _highest_kept(draws)
        self._draws, self.values = draws[kept], values[:, kept]


def _highest_kept(draws: Array) -> np.uint64:
    if len(draws) < SAMPLE_ROWS:
        return np.uint64(2**64 - 1)
    return np.uint64(np.partition(draws, SAMPLE_ROWS - 1)[SAMPLE_ROWS - 1])


def _round_up(gap: float, dated: bool) -> float:
    least = 0.9 * gap  # jitter around a round length still gives that length
    if dated and least > _ROUND_STEPS[-1]:
        return max(1, round(gap / MONTH)) * MONTH
    if dated and gap > SECOND:
        return float(_ROUND_STEPS[np.searchsorted(_ROUND_STEPS, least)])
    decade = math.floor(math.log10(least))
    return next(length for size in (1, 2, 5, 10) if (length := float(f"{size}e{decade}")) >= least)


@kernel
def _keep_latest(slots: Array, times: Array, low: int, high: int, first: Array, latest: Array) -> None:
    """For slots from `low` to `high`, keep the earliest time and the latest distinct ones, newest first."""
    # Files mostly run oldest first. Read backwards, most rows are too old to need a place.
    for row in range(len(slots) - 1, -1, -1):
        slot, time = slots[row], times[row]
        if not low <= slot < high:
            continue
        first[slot] = min(first[slot], time)
        if time <= latest[slot, LATEST - 1]:
            continue
        place = 0
        while latest[slot, place] > time:
            place += 1
        if latest[slot, place] < time:
            for older in range(LATEST - 1, place, -1):
                latest[slot, older] = latest[slot, older - 1]
            latest[slot, place] = time
