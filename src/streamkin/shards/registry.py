"""The streams of one shard: their ids, their slots, and when each last reported."""

import numpy as np
import pyarrow as pa

from streamkin.compiled import Array, in_parallel, kernel, readonly
from streamkin.keys import KeyTable
from streamkin.readings import Batch, StreamId
from streamkin.store import Column, Store


class Registry:
    def __init__(self) -> None:
        self.table = KeyTable()
        self.store = Store(
            {
                "id": Column(object, None),
                "last": Column(np.float64, -np.inf),  # its latest reading's time
                "heard": Column(np.float64, -np.inf),  # where the fleet was when it last reported
            }
        )

    def enrol(self, keys: Array, ids: pa.Array) -> Array:
        slots = self.table.add(keys)
        self.store.reset(slots)
        self.store["id"][slots] = ids.to_pylist()
        return slots

    def release(self, slots: Array) -> None:
        self.table.remove(slots)
        self.store.reset(slots)

    def ids(self, slots: Array) -> list[StreamId]:
        ids: list[StreamId] = self.store["id"][slots].tolist()
        return ids

    def latest(self, since: float) -> Array:
        """In rising order, the latest times of the streams heard from since the fleet was at `since`."""
        last, wanted = self.store["last"], self.table.used
        if since > -np.inf:
            wanted = wanted & (self.store["heard"] >= since)
        times = last.copy() if np.count_nonzero(wanted) == len(last) else last[wanted]
        times.sort()
        return times

    def stamp(self, batch: Batch, lead: float) -> None:
        raise_to_latest(self.store["last"], batch)
        raise_to_latest(self.store["heard"], batch, lead)


def raise_to_latest(column: Array, batch: Batch, least: float = -np.inf) -> None:
    """Raise the entry of each stream in the batch to its latest time there, or to `least`."""

    def raised(start: int, stop: int) -> Array:
        own = column.copy() if start else column
        _raise(own, batch.streams[start:stop], readonly(batch.times[start:stop]), least)
        return own

    # More threads pay only where there are many rows to a stream, since each needs a column of its own.
    for other in in_parallel(raised, len(batch), len(batch) - 16 * len(column))[1:]:
        np.fmax(column, other, out=column)


@kernel
def _raise(column: Array, slots: Array, times: Array, least: float) -> None:
    for row in range(len(slots)):
        after = np.uint64(row + 1)
        if row + 1 < len(slots) and slots[after] == slots[row] and times[after] >= times[row]:
            continue  # in a table sorted by stream, each row would wait for the last one's store
        slot, time = np.uint32(slots[row]), times[row] if times[row] > least else least
        column[slot] = column[slot] if column[slot] >= time else time
