"""What a shard tells of the first readings, which it holds until there is a model."""

import copy

import numpy as np

from streamkin.clock.poll import Tally
from streamkin.compiled import Array, kernel, readonly
from streamkin.shards.shard import Shard
from streamkin.store import Store
from streamkin.survey import Survey


def remember(shard: Shard) -> None:
    """Keep a copy, since only a look at all that is held shows whether the next readings are refused."""
    shared = {id(batch): batch for batch in shard.intake.pending.batches}  # they never change
    shard.scratch = copy.deepcopy(shard.intake, shared)


def restore(shard: Shard) -> None:
    shard.intake, shard.registry, shard.scratch = shard.scratch, shard.scratch.registry, None
    shard.members = Store(shard.members.columns, shard.registry.store.size)


def forget(shard: Shard) -> None:
    shard.scratch = None


def all_times(shard: Shard, low: float, high: float) -> list[Tally]:
    return [Tally.of(batch.times, low, high) for batch in shard.intake.pending.batches]


def nth_times(shard: Shard, count: int, low: float, high: float) -> Tally:
    """Of the times at which streams had had so many readings."""
    earliest = np.full((shard.members.size, count), np.inf)
    for batch in shard.intake.pending.batches:
        _keep_earliest(earliest, batch.streams, readonly(batch.times))
    times = earliest[:, -1]
    return Tally.of(np.sort(times[times < np.inf]), low, high)


def survey(shard: Shard, channels: tuple[str, ...], dated: bool, until: float) -> Survey:
    """Of the readings up to that time."""
    found = Survey(channels, dated)
    found.add(shard.intake.pending.before(np.nextafter(until, np.inf)), shard.registry.table.keys)
    return found.digest()


@kernel
def _keep_earliest(earliest: Array, slots: Array, times: Array) -> None:
    for row, slot in enumerate(slots):
        time = times[row]
        if time < earliest[slot, -1]:
            for place in range(earliest.shape[1]):
                earliest[slot, place], time = (
                    min(earliest[slot, place], time),
                    max(earliest[slot, place], time),
                )
