"""Stream ids as 64-bit keys, and a table from keys to slots.

A key is the same in every process, so it also chooses a stream's shard and its place in samples.
Integers never share a key. Two texts among a million do with a chance of 3 in 100 million.
"""

import weakref
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from streamkin.compiled import Array, in_parallel, kernel, kernel_in_place, readonly
from streamkin.readings import Batch

UNKNOWN = -1
_FEW = 1 << 16  # entries in a table that stays in the second-level cache


def keys_of(streams: pa.Array) -> Array:
    """The key of each id in an Arrow array of text or integers. The result may be shared: only read it."""
    if pa.types.is_string(streams.type) or pa.types.is_large_string(streams.type):
        return _keys_of_texts(streams)
    count = len(streams)
    keys = np.empty(count, np.uint64)
    if pa.types.is_dictionary(streams.type):
        known, codes = keys_of(streams.dictionary), streams.indices.to_numpy()
        in_parallel(lambda a, b: known.take(codes[a:b], out=keys[a:b], mode="clip"), count, count)
    else:
        numbers = readonly(streams.to_numpy().view(np.uint64))
        in_parallel(lambda a, b: _hash_numbers(numbers[a:b], keys[a:b]), count, count)
    return keys


_latest: tuple[Callable[[], object], Array] = (lambda: None, np.empty(0, np.uint64))


def _keys_of_texts(texts: pa.Array) -> Array:
    """A live fleet is often handed the very same array at each tick, so the latest is not hashed again."""
    global _latest
    hashed, keys = _latest
    if hashed() is texts:
        return keys
    count, (_, offsets, text) = len(texts), texts.buffers()
    keys = np.empty(count, np.uint64)
    if count:
        kind = np.dtype(np.int64 if pa.types.is_large_string(texts.type) else np.int32)
        starts = readonly(np.frombuffer(offsets, kind, count + 1, texts.offset * kind.itemsize))
        letters = readonly(np.frombuffer(text or b"", np.uint8))
        in_parallel(lambda a, b: _hash_texts(starts[a : b + 1], letters, keys[a:b]), count, 4 * count)
    _latest = weakref.ref(texts), keys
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
    size = min(_FEW, 2 << len(keys).bit_length())
    # Most rows repeat a key, so a table with room for all of them would be far too large.
    while 2 * len(rows := _first_rows(np.full(size, UNKNOWN, np.int32), keys, slots)) == size:
        size = min(16 * size, 2 << len(keys).bit_length())
    return rows


def low_draws(keys: Array, batch: Batch, highest: np.uint64) -> Batch:
    """The readings that draw at most `highest` from their key and time, with the draws as their streams."""
    rows, draws = np.empty(len(batch), np.int64), np.empty(len(batch), np.uint64)
    count = _draw(keys, batch.streams, readonly(batch.times.view(np.uint64)), highest, rows, draws)
    return replace(batch[rows[:count]], streams=draws[:count].copy())


@kernel
def _mix(bits: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64: one to one, and each bit of the input moves each bit of the output."""
    bits += np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _hash_numbers(numbers: Array, out: Array) -> None:
    for row in range(len(numbers)):
        out[row] = _mix(numbers[row])


@kernel_in_place
def _word(letters: Array, start: int, count: int) -> np.uint64:
    """So many letters as one number. Eight of them compile to a single load."""
    word = np.uint64(0)
    for at in range(count):
        word = (word << np.uint64(8)) | np.uint64(letters[np.uint64(start) + np.uint64(at)])
    return word


@kernel_in_place
def _hash_texts(starts: Array, letters: Array, out: Array) -> None:
    for row in range(len(out)):
        start, stop = int(starts[row]), int(starts[row + 1])
        key = _mix(np.uint64(stop - start))
        while start + 8 <= stop:
            key, start = _mix(key ^ _word(letters, start, 8)), start + 8
        if start < stop and start + 8 <= len(letters):  # the next id's letters are shifted out
            key = _mix(key ^ (_word(letters, start, 8) >> np.uint64(8 * (start + 8 - stop))))
        elif start < stop:
            key = _mix(key ^ _word(letters, start, stop - start))
        out[row] = key


@kernel
def _draw(keys: Array, slots: Array, times: Array, highest: np.uint64, rows: Array, draws: Array) -> int:
    count = 0
    for row in range(len(slots)):
        draw = _mix(keys[np.uint32(slots[row])] ^ times[row])
        if draw <= highest:
            rows[count], draws[count] = row, draw
            count += 1
    return count


@kernel_in_place
def _entry(table: Array, known: Array, key: np.uint64) -> np.uint64:
    """Where the table holds the key's place in `known`, or would hold it."""
    mask = np.uint64(len(table) - 1)
    at = key & mask
    while table[at] != UNKNOWN and known[np.uint32(table[at])] != key:
        at = (at + np.uint64(1)) & mask
    return at


@kernel_in_place
def _find(table: Array, known: Array, used: Array, keys: Array, out: Array) -> None:
    slot = UNKNOWN
    for row in range(len(keys)):
        # Live batches repeat their order, so the next slot is a good guess that misses no cache.
        guess = np.uint32(slot + 1)
        if guess < len(known) and known[guess] == keys[row] and used[guess]:
            slot += 1
        else:
            slot = table[_entry(table, known, keys[row])]
        out[row] = slot


@kernel_in_place
def _insert(table: Array, known: Array, slots: Array) -> None:
    for slot in slots:
        table[_entry(table, known, known[slot])] = slot


@kernel
def _first_rows(table: Array, keys: Array, slots: Array) -> Array:
    """As `newcomers`, but give up when the table is half full."""
    rows, count = np.empty(len(table) // 2, np.int64), 0
    for row in range(len(keys)):
        if slots[row] == UNKNOWN and count < len(rows):
            at = _entry(table, keys, keys[row])
            if table[at] == UNKNOWN:
                table[at] = rows[count] = row
                count += 1
    return rows[:count]
