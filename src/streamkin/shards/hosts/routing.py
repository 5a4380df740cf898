"""Send readings to distant shards in few bytes.

Live batches mostly repeat the ids of the last one, and share one time. Then only their values travel: a
quarter of the bytes, or less with text ids. A large batch comes in chunks, and each is compared with the one
that had its place.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from streamkin.compiled import Array
from streamkin.keys import keys_of
from streamkin.readings import Readings
from streamkin.shards.hosts import Host, rows_by_owner
from streamkin.shards.shard import Shard

T = TypeVar("T")


class Parcel(NamedTuple):
    """One shard's part of a chunk."""

    keys: Array | None
    """None if they are those of the last time, and then the readings have no ids."""
    readings: Readings
    """With one time, if all share it."""


class Sorting(NamedTuple):
    keys: Array
    shares: list[Array]
    """The rows of each shard."""


class Router:
    def __init__(self) -> None:
        self._last: list[Sorting] = []

    def route(
        self, host: Host, call: Callable[..., T], chunks: Sequence[Readings], args: tuple[Any, ...]
    ) -> list[T]:
        last, self._last = self._last, []  # after a failure, nobody knows what the shards last got
        sortings, parcels = [], [list[Parcel]() for _ in range(len(host))]
        for place, readings in enumerate(chunks):
            keys = keys_of(readings.streams)
            known = place < len(last) and np.array_equal(keys, last[place].keys)
            sortings.append(last[place] if known else Sorting(keys, rows_by_owner(keys, len(host))))
            for own, parcel in zip(parcels, _parcels(readings, sortings[-1], known), strict=True):
                own.append(parcel)
        answers = host.run(
            partial(_deliver, call), {at: (own, *args) for at, own in enumerate(parcels)}, True
        )
        self._last = sortings
        return [answer for own in answers for answer in own]


def _parcels(readings: Readings, sorting: Sorting, known: bool) -> Iterator[Parcel]:
    at_once = len(readings) > 0 and readings.times.min() == readings.times.max()
    for number, rows in enumerate(sorting.shares):
        part = replace(
            readings,
            streams=None if known else readings.streams.take(rows),
            times=readings.times[:1] if at_once else readings.times.take(rows),
            values=tuple(values.take(rows) for values in readings.values),
            dropped={} if number else readings.dropped,
        )
        yield Parcel(None if known else sorting.keys.take(rows), part)


def _deliver(call: Callable[..., T], shard: Shard, parcels: Sequence[Parcel], *args: Any) -> list[T]:
    shard.last_ids = [
        shard.last_ids[place] if keys is None else (keys, part.streams)
        for place, (keys, part) in enumerate(parcels)
    ]
    answers = []
    for (keys, streams), (_, part) in zip(shard.last_ids, parcels, strict=True):
        times = part.times if len(part.times) == len(keys) else np.full(len(keys), part.times[0])
        answers.append(call(shard, keys, replace(part, streams=streams, times=times), *args))
    return answers
