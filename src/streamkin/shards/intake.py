"""The account of a shard's readings: each one that arrives is absorbed, pending, or dropped for a reason."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from streamkin.compiled import Array, in_parallel
from streamkin.readings import Batch, Readings, StreamId
from streamkin.results import Counts
from streamkin.shards.pending import Pending
from streamkin.shards.registry import Registry

NAMED = 5  # streams named for each reason
AHEAD = "ahead of the other streams"
BEHIND = "far behind the other streams"
LATE = "late"
OUTSIDE = "before the window"
INFINITE = "infinite"


class Intake:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.pending = Pending()
        self.received = 0
        self.absorbed = 0
        self.dropped: Counter[str] = Counter()
        self.named: dict[str, list[StreamId]] = {}

    def usable(self, slots: Array, readings: Readings) -> Batch:
        """Count the readings in, and keep those that have a value."""
        self.received += len(readings) + sum(readings.dropped.values())
        self.dropped.update(readings.dropped)
        batch = Batch(slots, readings.times, readings.values)
        return batch if not len(batch) or _all_finite(batch.values) else self._with_gaps(batch)

    def keep(self, batch: Batch, wanted: Array, reason: str) -> Batch:
        """The wanted rows. The others are dropped for `reason`."""
        kept = batch.where(wanted)
        if len(kept) < len(batch):
            self.dropped[reason] += len(batch) - len(kept)
            if reason != OUTSIDE:
                self._name(reason, batch.streams[~wanted])
        return kept

    def hold(self, batch: Batch, lead: float, oldest: float) -> Batch:
        """Let the readings wait for their ticks to end, unless they are too late."""
        self.registry.stamp(batch, lead)
        batch = self.keep(batch, batch.times >= oldest, LATE)
        self.pending.add(batch)
        return batch

    def bound(self, ahead_from: float, room: int) -> None:
        """Make room by dropping the readings that are farthest ahead."""
        for batch in self.pending.take_beyond(ahead_from, room):
            self.keep(batch, np.zeros(len(batch), bool), AHEAD)

    def counts(self, ahead_from: float) -> Counts:
        named = {reason: tuple(ids) for reason, ids in self.named.items()}
        if ahead := self.pending.after(ahead_from):
            named[AHEAD] = tuple(self._commonest(np.concatenate([batch.streams for batch in ahead])))
        return Counts(self.received, self.absorbed, len(self.pending), dict(+self.dropped), named)

    def count_in(self, other: "Intake") -> None:
        self.received += other.received
        self.absorbed += other.absorbed
        self.dropped.update(other.dropped)
        for reason, ids in other.named.items():
            self.named[reason] = [*self.named.get(reason, []), *ids][:NAMED]

    def _with_gaps(self, batch: Batch) -> Batch:
        """The rows that hold a value, with infinities as gaps."""
        finite = [np.isfinite(values) for values in batch.values]
        filled, infinite = reduce(np.logical_or, finite), reduce(np.logical_or, map(np.isinf, batch.values))
        if infinite.any():  # a row that has another channel is absorbed, but its stream is named all the same
            self.dropped[INFINITE] += int(np.count_nonzero(infinite & ~filled))
            self._name(INFINITE, batch.streams[infinite])
            values = tuple(np.where(*pair, np.nan) for pair in zip(finite, batch.values, strict=True))
            batch = replace(batch, values=values)
        self.dropped["no value"] += int(np.count_nonzero(~(filled | infinite)))
        return batch.where(filled)

    def _name(self, reason: str, slots: Array) -> None:
        self.named[reason] = list(dict.fromkeys([*self._commonest(slots), *self.named.get(reason, [])]))[
            :NAMED
        ]

    def _commonest(self, slots: Array) -> list[StreamId]:
        distinct, counts = np.unique(slots, return_counts=True)
        return self.registry.ids(distinct[np.argsort(-counts, kind="stable")[:NAMED]])


def _all_finite(channels: Sequence[Array]) -> bool:
    def check(start: int, stop: int) -> bool:
        return all(np.isfinite(values[start:stop]).all() for values in channels)

    rows = len(channels[0]) if channels else 0
    return all(in_parallel(check, rows, len(channels) * rows // 3))
