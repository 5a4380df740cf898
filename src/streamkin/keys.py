"""Stream ids as 64-bit keys, and a table from keys to slots.

A key is the same in every process, so it also chooses a stream's shard and its place in samples.
Integers never share a key. Two texts among a million do with a chance of 3 in 100 million.
"""

import numpy as np
import pyarrow as pa

from streamkin.compiled import Array, in_parallel, kernel, readonly

UNKNOWN = -1


def keys_of(streams: pa.Array) -> Array:
    """The key of each id in an Arrow array of text or integers."""
    if pa.types.is_dictionary(streams.type):
        keys: Array = keys_of(streams.dictionary).take(streams.indices.to_numpy())
        return keys
    count = len(streams)
    keys = np.empty(count, np.uint64)
    if pa.types.is_integer(streams.type):
        numbers = readonly(streams.to_numpy().view(np.uint64))
        in_parallel(lambda a, b: scramble(numbers[a:b], keys[a:b]), count, count)
    elif count:
        _, offsets, text = streams.buffers()
        kind = np.int64 if pa.types.is_large_string(streams.type) else np.int32
        starts = readonly(np.frombuffer(offsets, kind, count + 1, streams.offset * np.dtype(kind).itemsize))
        letters = readonly(np.frombuffer(text or b"", np.uint8))
        in_parallel(lambda a, b: _hash_texts(starts[a : b + 1], letters, keys[a:b]), count, 10 * count)
    return keys


class KeyTable:
    """Gives each key a slot, a small whole number. Freed slots are given out again."""

    def __init__(self) -> None:
        self.keys = np.empty(0, np.uint64)
        self.used = np.empty(0, bool)
        self._index()

    def find(self, keys: Array) -> Array:
        """Each key's slot, or UNKNOWN."""
        slots = np.empty(len(keys), np.int32)

        def look_up(start: int, stop: int) -> None:
            _find(self._table, self.keys, self.used, keys[start:stop], slots[start:stop])

        in_parallel(look_up, len(keys), 3 * len(keys))
        return slots

    def add(self, keys: Array) -> Array:
        """Give slots to keys that are distinct and new."""
        free = np.flatnonzero(~self.used)[: len(keys)]
        more = len(keys) - len(free)
        slots = np.concatenate([free, len(self.keys) + np.arange(more)])
        self.keys = np.concatenate([self.keys, np.zeros(more, np.uint64)])
        self.used = np.concatenate([self.used, np.zeros(more, bool)])
        self.keys[slots], self.used[slots] = keys, True
        if 2 * len(self.keys) > len(self._table):
            self._index()
        else:
            _insert(self._table, self.keys, slots)
        return slots

    def remove(self, slots: Array) -> None:
        self.used[slots] = False
        self._index()

    def _index(self) -> None:
        self._table = np.full(4 << len(self.keys).bit_length(), UNKNOWN, np.int32)
        _insert(self._table, self.keys, np.flatnonzero(self.used))


def newcomers(keys: Array, slots: Array) -> Array:
    """One row for each distinct key that has no slot, in the order in which they first appear."""
    if len(slots) == 0 or slots.min() != UNKNOWN:
        return np.empty(0, np.int64)
    rows = np.flatnonzero(slots == UNKNOWN)
    seen = np.full(2 << len(rows).bit_length(), UNKNOWN, np.int32)
    first: Array = rows[_insert(seen, keys, rows)]
    return first


@kernel
def _mix(bits: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64: one to one, and each bit of the input moves each bit of the output."""
    bits += np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def scramble(numbers: Array, out: Array) -> None:
    for row in range(len(numbers)):
        out[row] = _mix(numbers[row])


@kernel
def _hash_texts(starts: Array, letters: Array, out: Array) -> None:
    for row in range(len(out)):
        start, stop = np.int64(starts[row]), np.int64(starts[row + 1])
        key = _mix(np.uint64(stop - start))
        while start < stop:
            word = np.uint64(0)
            for at in range(start, min(start + 8, stop)):
                word = (word << np.uint64(8)) | np.uint64(letters[np.uint64(at)])
            key = _mix(key ^ word)
            start += 8
        out[row] = key


@kernel
def _find(table: Array, known: Array, used: Array, keys: Array, out: Array) -> None:
    mask, slot = np.uint64(len(table) - 1), UNKNOWN
    for row in range(len(keys)):
        key = keys[row]
        # Live batches repeat their order, so the next slot is a good guess that misses no cache.
        if slot + 1 < len(known) and known[slot + 1] == key and used[slot + 1]:
            slot += 1
        else:
            at = key & mask
            while table[at] != UNKNOWN and known[table[at]] != key:
                at = (at + np.uint64(1)) & mask
            slot = table[at]
        out[row] = slot


@kernel
def _insert(table: Array, known: Array, slots: Array) -> Array:
    """Index `known[slots]`, and say which of them were not there yet."""
    mask, new = np.uint64(len(table) - 1), np.zeros(len(slots), np.bool_)
    for row, slot in enumerate(slots):
        at = known[slot] & mask
        while table[at] != UNKNOWN and known[table[at]] != known[slot]:
            at = (at + np.uint64(1)) & mask
        if table[at] == UNKNOWN:
            table[at], new[row] = slot, True
    return new
