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
        self._draws = np.empty(0, np.uint64)
        self._table = KeyTable()
        self._seen = Store(
            {
                "first": Column(np.float64, np.inf),
                "latest": Column(np.float64, -np.inf, (LATEST,)),
                "ranges": Column(np.float64, (np.inf, -np.inf), (len(channels), 2)),
            }
        )

    @property
    def streams(self) -> int:
        return self._seen.size

    @property
    def ranges(self) -> Array:
        """Each stream's lowest and highest value, as (streams, channels, 2)."""
        return self._seen["ranges"]

    def add(self, batch: Batch) -> None:
        """Take in readings whose `streams` are keys."""
        if len(batch):
            self._note_streams(batch)
            self._draw_values(batch)

    def step(self) -> Step:
        """The spacing of a typical stream's readings, rounded up to a length that a person would choose."""
        latest = self._seen["latest"][np.argsort(self._table.keys)[:4096]]
        with np.errstate(invalid="ignore"):
            gaps = latest[:, :-1] - latest[:, 1:]
        gaps = gaps[np.isfinite(gaps)]
        if len(gaps) == 0:
            return Step(SECOND if self.dated else 1.0, self.dated)
        rough = np.minimum(gaps, 1e38).astype(np.float32)  # equal but for rounding
        lengths, counts = np.unique(rough, return_counts=True)
        regular = lengths[(counts >= REGULAR * len(gaps)) & (counts > 1)]
        if len(regular) and not (self.dated and regular[0] >= 28 * DAY * 0.99):
            exact = float(np.median(gaps[rough == regular[0]]))
            return Step(exact if exact == int(exact) else float(f"{exact:.4g}"), self.dated)
        return Step(_round_up(float(np.median(gaps)), self.dated), self.dated)

    def span(self) -> float:
        """The time from a typical stream's first reading to its last."""
        return float(np.median(self._seen["latest"][:, 0] - self._seen["first"]))

    def bounds(self, slack: float) -> tuple[float, float]:
        """The first and the last time, leaving out clocks that are more than `slack` off the fleet's."""
        first, last = self._seen["first"], self._seen["latest"][:, 0]
        return -_end(-last, -first, slack), _end(first, last, slack)

    def _note_streams(self, batch: Batch) -> None:
        keys, slots = batch.streams, self._table.find(batch.streams)
        if len(new := newcomers(keys, slots)):
            self._seen.reset(self._table.add(keys[new]))
            slots = self._table.find(keys)

        def note(start: int, stop: int) -> None:
            for job in range(start, stop):
                if job == 0:
                    _keep_latest(slots, readonly(batch.times), self._seen["first"], self._seen["latest"])
                else:
                    _widen(slots, readonly(batch.values[job - 1]), self.ranges, job - 1)

        in_parallel(note, 1 + len(self.channels), 5 * len(keys))

    def _draw_values(self, batch: Batch) -> None:
        # Each reading draws a number from its stream and time; the lowest draws make the sample.
        draws = batch.streams ^ batch.times.view(np.uint64)
        scramble(readonly(draws), draws)
        rows = np.flatnonzero(draws <= _highest_kept(self._draws))
        draws = np.concatenate([self._draws, draws[rows]])
        values = np.hstack([self.values, np.array([channel[rows] for channel in batch.values])])
        kept = draws <= _highest_kept(draws)
        self._draws, self.values = draws[kept], values[:, kept]


def _end(first: Array, last: Array, slack: float) -> float:
    """The latest time at which a quorum of the streams that span `first` to `last` still reports."""
    first, last = np.sort(first), np.sort(last)
    reporting = np.searchsorted(first, last + slack, "right") - np.searchsorted(last, last)
    quorum = min(reporting.max(), max(2, QUORUM * reporting.max()))
    return float(last[last <= last[reporting >= quorum][-1] + slack][-1])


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
def _widen(slots: Array, values: Array, ranges: Array, channel: int) -> None:
    for row, value in enumerate(values):
        if value < ranges[slots[row], channel, 0]:
            ranges[slots[row], channel, 0] = value
        if value > ranges[slots[row], channel, 1]:
            ranges[slots[row], channel, 1] = value


@kernel
def _keep_latest(slots: Array, times: Array, first: Array, latest: Array) -> None:
    """Keep each slot's earliest time, and its latest distinct ones, newest first."""
    # Files mostly run oldest first. Read backwards, most rows are too old to need a place.
    for row in range(len(slots) - 1, -1, -1):
        slot, time = slots[row], times[row]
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
