"""Move streams between shards, with all that is kept of them, so that a fleet can change their number."""

from dataclasses import replace

import numpy as np

from streamkin.compiled import Array
from streamkin.shards.shard import Shard, View
from streamkin.store import Store


def part_of(shard: Shard, slots: Array, *, with_counts: bool) -> Shard:
    """A shard of only these streams."""
    part = Shard()
    _copy(shard, slots, part)
    if with_counts:
        part.intake.count_in(shard.intake)
    return part


def take_in(shard: Shard, other: Shard) -> None:
    """Add another shard's streams, and its account of their readings."""
    _copy(other, np.flatnonzero(other.registry.table.used), shard)
    shard.intake.count_in(other.intake)


def _copy(source: Shard, slots: Array, target: Shard) -> None:
    if source.views and not target.views:
        target.views = [View(view.model, Store(view.state.columns), view.now) for view in source.views]
        target.view = target.views[-1]
    new = target.registry.enrol(source.registry.table.keys[slots], source.registry.names(slots))
    target.clean(new)
    for old, store in zip(_stores(source), _stores(target), strict=True):
        for name in store.columns.keys() - {"name"}:  # its id has a new place
            store[name][new] = old[name][slots]
    places = np.full(source.members.size, -1, np.int32)
    places[slots] = new
    ready = places[source.ready]
    target.ready = np.union1d(target.ready, ready[ready >= 0]).astype(target.ready.dtype)
    for batch in source.intake.pending.batches:
        moved = replace(batch, streams=places[batch.streams])
        target.intake.pending.add(moved.where(moved.streams >= 0))


def _stores(shard: Shard) -> list[Store]:
    return [shard.registry.store, shard.members, *(view.state for view in shard.views)]
