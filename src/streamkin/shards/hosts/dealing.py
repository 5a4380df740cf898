"""Have Dask's workers read files, and pass each row straight to the shard that owns it.

A round of files is read by tasks, one for each shard, which cut their rows into a hand for each shard. The
log holds only the names of the files: a shard that is restored has them read again.
"""

import operator
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby
from typing import Any, NamedTuple, TypeVar

from distributed import Client, Future, get_client

from streamkin.readings import Part, Readings
from streamkin.shards.hosts import Host, parts_of
from streamkin.shards.hosts.actors import packed
from streamkin.shards.shard import Shard

T = TypeVar("T")

TASK_ROWS = 4_000_000  # small files are read together up to this: a task costs as much as 200,000 rows


class Reading(NamedTuple):
    """One task. Whoever submits it under its key shares the result."""

    key: str
    reads: bytes
    shards: int

    def hand(self, client: Client, number: int) -> Future:
        hands = client.submit(_cut, self.reads, self.shards, key=self.key)
        return client.submit(operator.getitem, hands, number, key=f"{self.key}-{number}")


def deal(
    host: Host, files: Sequence[Part], call: Callable[..., T], args: tuple[Any, ...]
) -> Iterator[tuple[int, list[T]]]:
    """As `Shards.route` for all of the files' readings. Yields the rows and the answers of each round."""
    count, bundles = len(host), _bundles(files, len(host))
    for first in range(0, len(bundles), count):
        now = bundles[first : first + count]
        tasks = [Reading(f"read-{uuid.uuid4().hex}", packed(*(f.read for f in own)), count) for own in now]
        # Held meanwhile, or a quick shard would let go of a file before a slow one has asked for it.
        held = [task.hand(host.client, number) for task in tasks for number in range(count)]
        answers = host.run(partial(_play, call, tasks), {at: (at, *args) for at in range(count)}, True)
        held.clear()
        yield sum(file.rows for own in now for file in own), [each for own in answers for each in own]


def _bundles(files: Sequence[Part], shards: int) -> list[list[Part]]:
    starts = list(accumulate((file.rows for file in files), initial=0))
    size = min(TASK_ROWS, starts.pop() // shards + 1)
    runs = groupby(zip(starts, files, strict=True), lambda pair: pair[0] // size)
    return [[file for _, file in run] for _, run in runs]


def _cut(reads: bytes, shards: int) -> list[bytes]:
    chunks: Iterable[Readings] = (chunk for read in pickle.loads(reads) for chunk in read())
    parts = [list(parts_of(chunk, shards)) for chunk in chunks]
    return [packed(*(each[number] for each in parts)) for number in range(shards)]


def _play(call: Callable[..., T], tasks: Sequence[Reading], shard: Shard, number: int, *args: Any) -> list[T]:
    """On the shard's worker, which fetches its hands from the others."""
    hands = [task.hand(get_client(), number) for task in tasks]
    return [call(shard, *part, *args) for hand in hands for part in pickle.loads(hand.result())]
