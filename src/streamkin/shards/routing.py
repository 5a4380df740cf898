"""Send readings to distant shards in few bytes.

Live batches mostly repeat the ids of the last one, and share one time. Then only their values travel: a
quarter of the bytes, or less with text ids.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from streamkin.compiled import Array
from streamkin.keys import keys_of
from streamkin.readings import Readings
from streamkin.shards.hosts import Host, rows_by_owner
from streamkin.shards.shard import Shard

T = TypeVar("T")


class Router:
    def __init__(self) -> None:
        self._last: tuple[Array, list[Array]] | None = (
            None  # the keys that the shards last got, and their rows
        )

    def route(self, host: Host, call: Callable[..., T], readings: Readings, args: tuple[Any, ...]) -> list[T]:
        keys, last, self._last = keys_of(readings.streams), self._last, None
        known = last if last and np.array_equal(keys, last[0]) else None
        shares = known[1] if known else rows_by_owner(keys, len(host))
        at_once = len(readings) > 0 and readings.times.min() == readings.times.max()
        parcels = {}
        for number, rows in enumerate(shares):
            part = replace(
                readings,
                streams=None if known else readings.streams.take(rows),
                times=readings.times[:1] if at_once else readings.times.take(rows),
                values=tuple(values.take(rows) for values in readings.values),
                dropped={} if number else readings.dropped,
            )
            parcels[number] = (None if known else keys.take(rows), part, *args)
        answers = host.run(partial(_deliver, call), parcels, True)
        self._last = keys, shares
        return answers


def _deliver(call: Callable[..., T], shard: Shard, keys: Array | None, part: Readings, *args: Any) -> T:
    if keys is not None:
        shard.last_ids = keys, part.streams
    keys, streams = shard.last_ids
    times = part.times if len(part.times) == len(keys) else np.full(len(keys), part.times[0])
    return call(shard, keys, replace(part, streams=streams, times=times), *args)
