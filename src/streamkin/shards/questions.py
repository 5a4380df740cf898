"""What users ask of a shard. Nothing here changes it."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from streamkin.compiled import Array
from streamkin.estimates import Estimate
from streamkin.methods.density.model import DensityModel
from streamkin.methods.trend.series import segments_of
from streamkin.profiles import Profiles
from streamkin.results import Segment
from streamkin.shards.judging import in_blocks
from streamkin.shards.shard import Shard

Rows = dict[str, Any]
"""Columns by name. That of the ids is Arrow's, and the others NumPy's."""


def rows(shard: Shard, slots: Array | None = None) -> Rows:
    slots = np.flatnonzero(shard.registry.table.used) if slots is None else slots
    names = ("state", "group", "score", "since", "lonely", "seen")
    columns = {name: shard.members[name][slots] for name in names}
    return {"id": shard.registry.names(slots), "key": shard.registry.table.keys[slots], **columns}


def look_up(shard: Shard, key: Array) -> tuple[Rows, Profiles | None] | None:
    """One stream's row, and its profile if it has one."""
    slots = shard.registry.table.find(key)
    if slots[0] < 0:
        return None
    return rows(shard, slots), shard.profiles(slots) if slots[0] in shard.ready else None


def portrait(shard: Shard, key: Array) -> Array:
    """Of a stream that has a profile."""
    return np.asarray(shard.details(key, "portraits")[0][0])


def density(shard: Shard, key: Array, channels: Sequence[str] | None) -> Estimate:
    view, slots = shard.view, shard.registry.table.find(key)
    return cast(DensityModel, view.model).estimate(view.state, slots, view.now, channels)


def segments(shard: Shard, key: Array, ticks: Sequence[int]) -> list[Segment]:
    view, slot = shard.view, int(shard.registry.table.find(key)[0])
    return segments_of(view.model, view.state, slot, view.now, ticks)


def nearest(shard: Shard, profile: Array, count: int) -> Rows:
    slots, distance = shard.ready, np.empty(len(shard.ready))

    def measure(block: slice) -> None:
        distance[block] = shard.view.model.ruler.to_all(shard.profiles(slots[block]).cells, profile)[:, 0]

    in_blocks(measure, len(slots), profile.size)
    best = np.lexsort((shard.registry.table.keys[slots], distance))[:count]
    return rows(shard, slots[best]) | {"distance": distance[best]}
