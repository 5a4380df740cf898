"""Shards own all that is kept per stream. `Shards` routes readings to them, and joins what they answer.

No floating-point sum crosses shards, and samples are chosen by key, so their number changes no result.
One shard uses all the cores of a machine.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from streamkin.compiled import Array
from streamkin.keys import keys_of
from streamkin.methods import Model
from streamkin.readings import Batch, Readings
from streamkin.results import Counts
from streamkin.shards.intake import NAMED
from streamkin.shards.membership import Moves
from streamkin.shards.sampling import lowest_keys
from streamkin.shards.shard import Census, Detail, Shard


class Shards:
    def __init__(self, count: int = 1) -> None:
        self._shards = [Shard() for _ in range(count)]

    def __iter__(self) -> Iterator[Shard]:
        return iter(self._shards)

    @property
    def model(self) -> Model:
        return self._shards[0].view.model

    def enrol(self, readings: Readings) -> Iterator[tuple[Shard, Batch]]:
        """Hand each shard its readings, and yield them as it knows them."""
        keys = keys_of(readings.streams)
        if len(self._shards) == 1:
            yield self._shards[0], self._shards[0].enrol(keys, readings)
            return
        owners = self._owners(keys)
        for number, shard in enumerate(self._shards):
            rows = np.flatnonzero(owners == number)
            part = replace(
                readings,
                streams=readings.streams.take(rows),
                times=readings.times[rows],
                values=tuple(values[rows] for values in readings.values),
                dropped={} if number else readings.dropped,
            )
            yield shard, shard.enrol(keys[rows], part)

    def owner(self, key: Array) -> Shard:
        return self._shards[int(self._owners(key)[0])]

    def held(self) -> list[Batch]:
        """The pending readings, by key."""
        return [
            replace(batch, streams=shard.registry.table.keys[batch.streams])
            for shard in self
            for batch in shard.intake.pending.batches
        ]

    def column(self, name: str) -> Array:
        """One of the registries' columns, for all streams."""
        return np.concatenate([shard.registry.store[name][shard.registry.table.used] for shard in self])

    def census(self, next_id: int) -> Census:
        return Census(*np.sum([shard.census(next_id) for shard in self], axis=0))

    def sample(self, ids: Array, quota: int, detail: Detail) -> list[Array]:
        """As `Shard.sample`, in the order of the keys."""
        parts = [shard.sample(ids, quota, detail) for shard in self]
        keys, labels, *details = (
            parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        )
        rows = lowest_keys(keys, labels, len(ids) + 1, quota)
        rows = rows[np.argsort(keys[rows])]
        return [column[rows] for column in (keys, labels, *details)]

    def counts(self, ahead_from: float) -> Counts:
        parts = [shard.intake.counts(ahead_from) for shard in self]
        reasons = {reason for part in parts for reason in part.named}
        return Counts(
            received=sum(part.received for part in parts),
            absorbed=sum(part.absorbed for part in parts),
            pending=sum(part.pending for part in parts),
            dropped=dict(sum((Counter(part.dropped) for part in parts), Counter())),
            named={
                reason: tuple(sorted(id_ for part in parts for id_ in part.named.get(reason, ()))[:NAMED])
                for reason in sorted(reasons)
            },
        )

    def _owners(self, keys: Array) -> Array:
        # The middle bits: tables use the low ones, and samples the high ones.
        owners: Array = (keys >> np.uint64(24)) % np.uint64(len(self._shards))
        return owners


def joined_moves(parts: Sequence[Moves]) -> Moves:
    """In the order of the ids."""
    moves = Moves(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.argsort(moves.streams, kind="stable")
    return Moves(*(column[order] for column in moves))


def joined_rows(parts: Sequence[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
