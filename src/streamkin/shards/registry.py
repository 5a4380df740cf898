"""The streams of one shard: their ids, their slots, and when each last reported."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from streamkin.compiled import Array, in_parallel, kernel, readonly
from streamkin.keys import KeyTable
from streamkin.readings import Batch, StreamId, id_type
from streamkin.store import Column, Store


class Registry:
    def __init__(self) -> None:
        self.table = KeyTable()
        self.store = Store(
            {
                "name": Column(np.int32),  # where its id is among the names
                "last": Column(np.float64, -np.inf),  # its latest reading's time
                "heard": Column(np.float64, -np.inf),  # where the fleet was when it last reported
            }
        )
        self._names = pa.nulls(0)  # as Python objects they would take three times the room

    def enrol(self, keys: Array, ids: pa.Array) -> Array:
        slots, first = self.table.add(keys), len(self._names)
        self.store.reset(slots)
        self.store["name"][slots] = first + np.arange(len(slots))
        numbered = pa.types.is_integer(id_type(ids))
        self._names = joined_ids([self._names, ids.cast(pa.int64() if numbered else pa.large_string())])
        return slots

    def release(self, slots: Array) -> None:
        self.table.remove(slots)
        self.store.reset(slots)
        kept = np.flatnonzero(self.table.used)
        self._names, self.store["name"][kept] = self.names(kept), np.arange(len(kept))

    def names(self, slots: Array) -> pa.Array:
        return self._names.take(self.store["name"][slots])

    def ids(self, slots: Array) -> list[StreamId]:
        ids: list[StreamId] = self.names(slots).to_pylist()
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


def joined_ids(parts: Sequence[pa.Array]) -> pa.Array:
    """Where there are none yet, their type is not known either."""
    return pa.concat_arrays([part for part in parts if len(part)] or parts[:1])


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
