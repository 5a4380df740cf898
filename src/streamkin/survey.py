"""A look over the readings, to settle what the user did not: the step, the grid and the time of the answer.

What it finds does not depend on the order of the rows, nor on how they are cut into batches.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from streamkin.compiled import Array, in_parallel, kernel_in_place, readonly
from streamkin.keys import low_draws
from streamkin.readings import Batch
from streamkin.store import Column, Store
from streamkin.times import DAY, MONTH, SECOND, Step

LATEST = 16  # times kept per stream: enough that a weekend or a few gaps do not hide its spacing
SAMPLE_STREAMS = 4096  # those with the lowest keys show the spacing
SAMPLE_ROWS = 1 << 15  # places the quantiles of a grid to within a hundredth of a probe's share
REGULAR = 0.3  # a gap that makes up this share of all gaps is the rate at which streams are meant to report
QUORUM = 0.1  # streams that go on after all but this share have stopped have a wrong clock
_ANY = np.uint64(2**64 - 1)
_FIRST, _LAST, _BAR = range(3)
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
        self._drawn = Batch(np.empty(0, np.uint64), np.empty(0), tuple(np.empty((len(channels), 0))))
        """The sampled readings, with their draws in place of their streams."""
        self._keys = np.empty(0, np.uint64)
        self._left_out = 0  # streams, by `digest`
        self._state = Store(
            {
                # The first and the last time, and the one to beat for a place among the latest.
                "times": Column(np.float64, (np.inf, -np.inf, -np.inf), (3,)),
                "latest": Column(np.float64, -np.inf, (LATEST,)),
                **{f"range {at}": Column(np.float64, (np.inf, -np.inf), (2,)) for at in range(len(channels))},
            }
        )

    @property
    def streams(self) -> int:
        return len(self._seen) + self._left_out

    @property
    def values(self) -> Array:
        """A sample of the readings' values, as (channels, rows)."""
        return np.array(self._drawn.values)[:, np.argsort(self._drawn.streams, kind="stable")]

    @property
    def ranges(self) -> Array:
        """Each stream's lowest and highest value, as (streams, channels, 2)."""
        return np.stack([self._state[f"range {at}"] for at in range(len(self.channels))], axis=1)[self._seen]

    def add(self, batches: Sequence[Batch], keys: Array) -> None:
        """Take in readings by slot. `keys` has each slot's key, and may only grow from call to call."""
        self._state.reset(np.arange(len(self._keys), len(keys)))
        self._keys = keys
        widenings = [partial(self._note_ranges, channel) for channel in range(len(self.channels))]
        jobs: list[Callable[[Sequence[Batch]], None]] = [self._note_times, *widenings, self._draw_values]
        cost = len(jobs) * sum(map(len, batches))
        in_parallel(lambda start, stop: [job(batches) for job in jobs[start:stop]], len(jobs), cost)

    def last_times(self) -> Batch:
        """A row without values for each stream, at its last time."""
        return Batch(self._seen.astype(np.int32), self._spans()[1].copy(), ())

    @staticmethod
    def join(parts: Sequence["Survey"]) -> "Survey":
        """Of surveys that share no stream."""
        return parts[0] if len(parts) == 1 else _of_streams([(part, part._seen) for part in parts])

    def digest(self) -> "Survey":
        """Of bounded size: only the sampled streams, and those whose values lie farthest out.

        It is the same whether or not the parts were digested before they were joined. It has no true `span`
        and `bounds`.
        """
        seen, keys = self._seen, self._keys[self._seen]
        if len(seen) <= SAMPLE_STREAMS:
            return self
        ends = self.ranges.reshape(len(seen), -1).T
        orders = [keys, *(np.where(np.isfinite(end), sign * end, np.inf) for end in ends for sign in (1, -1))]
        return _of_streams(
            [(self, seen[np.unique(np.concatenate([_first(order, keys) for order in orders]))])]
        )

    def step(self) -> Step:
        """The spacing of a typical stream's readings, rounded up to a length that a person would choose."""
        latest = self._state["latest"][self._seen[self._keys[self._seen] <= self._highest_key()]]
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
        first, last = self._spans()
        return float(np.median(last - first))

    def bounds(self, slack: float) -> tuple[float, float]:
        """The first and the last time, leaving out clocks that are more than `slack` off the fleet's."""
        first, last = self._spans()
        return -_end(-last, -first, slack), _end(first, last, slack)

    @property
    def _seen(self) -> Array:
        """The slots that have had a reading."""
        return np.flatnonzero(self._state["times"][:, _FIRST] < np.inf)

    def _spans(self) -> tuple[Array, Array]:
        times = self._state["times"][self._seen]
        return times[:, _FIRST], times[:, _LAST]

    def _highest_key(self) -> np.uint64:
        return _highest_kept(self._keys[self._seen], SAMPLE_STREAMS)

    def _note_times(self, batches: Sequence[Batch]) -> None:
        times, latest = self._state["times"], self._state["latest"]
        for done, batch in enumerate(reversed(batches)):  # see `_keep_times`
            if done.bit_count() <= 1:  # ever more seldom, since it takes a pass over all streams
                times[self._keys > self._highest_key(), _BAR] = np.inf  # these can no longer make the sample
            _keep_times(batch.streams, readonly(batch.times), times, latest)

    def _note_ranges(self, channel: int, batches: Sequence[Batch]) -> None:
        for batch in batches:
            _widen(batch.streams, readonly(batch.values[channel]), self._state[f"range {channel}"])

    def _draw_values(self, batches: Sequence[Batch]) -> None:
        """Each reading draws a number from its stream and time; the lowest draws make the sample."""
        sure = _highest_kept(self._drawn.streams, SAMPLE_ROWS)
        # A tenth more than the sample's share of the draws is enough, unless many readings repeat a time.
        likely = np.uint64(min(int(sure), int(2**64 * 1.1 * SAMPLE_ROWS / max(1, sum(map(len, batches))))))
        drawn = [low_draws(self._keys, batch, likely) for batch in batches]
        if likely < sure and sum(map(len, drawn)) < SAMPLE_ROWS:
            drawn = [_lowest([low_draws(self._keys, batch, sure)]) for batch in batches]
        self._drawn = _lowest([self._drawn, *drawn])


def _lowest(drawn: Sequence[Batch]) -> Batch:
    joined = Batch.join(drawn)
    return joined.where(joined.streams <= _highest_kept(joined.streams, SAMPLE_ROWS))


def _of_streams(parts: Sequence[tuple[Survey, Array]]) -> Survey:
    """With the streams in these slots of each survey, and the drawn values of all."""
    joined = Survey(parts[0][0].channels, parts[0][0].dated)
    joined._keys = np.concatenate([part._keys[slots] for part, slots in parts])
    joined._state.reset(np.arange(len(joined._keys)))
    for name in joined._state.columns:
        joined._state[name][:] = np.concatenate([part._state[name][slots] for part, slots in parts])
    joined._left_out = sum(part.streams - len(slots) for part, slots in parts)
    joined._drawn = _lowest([part._drawn for part, _ in parts])
    return joined


def _first(order: Array, keys: Array) -> Array:
    """The rows of the first `SAMPLE_STREAMS` in that order, with ties settled by key."""
    rows = np.flatnonzero(order <= np.partition(order, SAMPLE_STREAMS - 1)[SAMPLE_STREAMS - 1])
    return rows[np.lexsort((keys[rows], order[rows]))[:SAMPLE_STREAMS]]


def _end(first: Array, last: Array, slack: float) -> float:
    """The latest time at which a quorum of the streams that span `first` to `last` still reports."""
    first, last = np.sort(first), np.sort(last)
    reporting = np.searchsorted(first, last + slack, "right") - np.searchsorted(last, last)
    quorum = min(reporting.max(), max(2, QUORUM * reporting.max()))
    return float(last[last <= last[reporting >= quorum][-1] + slack][-1])


def _highest_kept(draws: Array, count: int) -> np.uint64:
    """The highest of the `count` lowest draws. While there are fewer, any draw is kept."""
    return np.uint64(np.partition(draws, count - 1)[count - 1]) if len(draws) >= count else _ANY


def _round_up(gap: float, dated: bool) -> float:
    least = 0.9 * gap  # jitter around a round length still gives that length
    if dated and least > _ROUND_STEPS[-1]:
        return max(1, round(gap / MONTH)) * MONTH
    if dated and gap > SECOND:
        return float(_ROUND_STEPS[np.searchsorted(_ROUND_STEPS, least)])
    decade = math.floor(math.log10(least))
    return next(length for size in (1, 2, 5, 10) if (length := float(f"{size}e{decade}")) >= least)


@kernel_in_place
def _widen(slots: Array, values: Array, ranges: Array) -> None:
    last, low, high = np.uint32(2**32 - 1), 0.0, 0.0
    for row in range(len(slots)):
        slot, value = np.uint32(slots[row]), values[row]
        if slot != last:  # in a table sorted by stream, each row would wait for the last one's store
            last, low, high = slot, ranges[slot, 0], ranges[slot, 1]
        low, high = value if value < low else low, value if value > high else high
        ranges[slot, 0], ranges[slot, 1] = low, high


@kernel_in_place
def _keep_times(slots: Array, moments: Array, times: Array, latest: Array) -> None:
    """Keep each slot's first and last time, and its latest distinct ones, newest first."""
    # Files mostly run oldest first. Read backwards, most rows are too old to need a place.
    for row in range(len(slots) - 1, -1, -1):
        slot, time = np.uint32(slots[np.uint64(row)]), moments[np.uint64(row)]
        first, last = times[slot, _FIRST], times[slot, _LAST]
        times[slot, _FIRST], times[slot, _LAST] = (
            time if time < first else first,
            time if time > last else last,
        )
        if time > times[slot, _BAR]:
            times[slot, _BAR] = _insert(latest[slot], time)


@kernel_in_place
def _insert(latest: Array, time: float) -> float:
    """Put a time in its place, unless it is there already, and return the oldest that is left."""
    repeated = False
    for place in range(LATEST):
        repeated |= latest[place] == time
    if not repeated:
        newer = np.inf
        for place in range(LATEST):  # no branch: it would be missed once in every call
            here, arriving = latest[place], newer if newer < time else time
            latest[place], newer = here if here > arriving else arriving, here
    return float(latest[LATEST - 1])
