"""Choose a host for new shards, or move standing ones to another."""

from collections.abc import Iterable

import numpy as np

from streamkin.checkpoint import frames
from streamkin.errors import InputError, needs_extra
from streamkin.shards import moving
from streamkin.shards.hosts import Host, Local, Stored, owners_of
from streamkin.shards.shard import Shard
from streamkin.times import is_whole

MOST_SHARDS = 1024


def new_host(client: object, count: int | None, *, endless: bool = True) -> Host:
    """With empty shards: by default one here, or one for each of the client's workers."""
    count = _count(client, count)
    return Local(count) if client is None else _remote(client, [frames.dumps(Shard())] * count, endless)


def rehosted(old: Local | Stored, client: object, count: int | None) -> Host:
    """The same streams on another host. Shards that stay local keep their number by default."""
    if isinstance(old, Local) and client is None and count in (None, len(old)):
        return old
    count = _count(client, count)
    if isinstance(old, Stored) and client is not None and count == len(old.frames):
        return _remote(client, old.frames, True)
    new = new_host(client, count)
    for shard in old.shards if isinstance(old, Local) else map(frames.loads, old.frames):
        table = shard.registry.table
        owners = owners_of(table.keys, count)
        for number in range(count):
            part = moving.part_of(
                shard, np.flatnonzero(table.used & (owners == number)), with_counts=not number
            )
            new.run(moving.take_in, {number: (part,)}, True)
    return new


def _count(client: object, count: int | None) -> int:
    if count is not None and not (is_whole(count) and 1 <= count <= MOST_SHARDS):
        raise InputError(f"shards must be a whole number from 1 to {MOST_SHARDS:,}, not {count!r}.")
    if client is None:
        return int(count or 1)
    with needs_extra("dask", "A Dask client"):
        from streamkin.shards.hosts.actors import workers_of
    workers = workers_of(client)
    return int(count or min(len(workers), MOST_SHARDS))


def _remote(client: object, checkpoints: Iterable[bytes | memoryview], endless: bool) -> Host:
    from streamkin.shards.hosts.remote import Remote

    return Remote(client, checkpoints, endless)
