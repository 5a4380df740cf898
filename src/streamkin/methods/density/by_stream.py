"""Share a batch out among threads by stream, so that no two write to one stream's state.

Each stream's readings stay in their order, so the number of threads changes no sum.
"""

import math
from collections.abc import Callable

import numpy as np

from streamkin.compiled import Array, in_parallel, kernel_in_place, readonly
from streamkin.readings import Batch

ROWS = 1 << 16  # at a time: few enough to stay in cache, and enough that threads seldom meet at the GIL
COSTLY = 100  # nanoseconds a row, as of six channels, from which sorting by stream saves more than it costs
SORTED_ROWS = 1 << 20  # are sorted together, so that each stream has many and its state stays in cache


def by_stream(work: Callable[[Array, Array, Array], None], batch: Batch, cost: int) -> None:
    """Call `work(slots, times, values)` on pieces of the batch. `values` is (channels, rows).

    `cost` is a row's, in nanoseconds.
    """
    # Some of the rows show where to cut the slots, so that the threads get about equal shares.
    polled = np.sort(batch.streams[:: math.isqrt(len(batch)) | 1]).tolist()
    borders = [0, *polled[1:], np.iinfo(np.int32).max]
    slots, columns = readonly(batch.streams), [readonly(each) for each in (batch.times, *batch.values)]
    sorting = cost >= COSTLY and len(batch) > 4 * max(polled, default=0)
    stretch = SORTED_ROWS if sorting else ROWS

    def run(start: int, stop: int) -> None:
        found = np.empty((2, min(stretch, len(batch))), np.int32)
        for first in range(0, len(batch), stretch):
            own = found[:, : _select(slots[first : first + stretch], borders[start], borders[stop], *found)]
            if sorting:  # NumPy sorts 16 bits by radix
                own = own.take(np.argsort(own[1].astype(np.uint16), kind="stable"), axis=1)
            for piece in range(0, own.shape[1], ROWS):
                rows, owners = own[:, piece : piece + ROWS]
                picked = np.empty((len(columns), len(rows)))
                for column, out in zip(columns, picked, strict=True):
                    _pick(column[first:], rows, out)
                work(owners, picked[0], picked[1:])

    in_parallel(run, len(polled), cost * len(batch))


@kernel_in_place
def _select(slots: Array, low: int, high: int, rows: Array, own: Array) -> int:
    count = np.uint64(0)
    for row in range(len(slots)):  # no branch: shuffled rows would miss it
        slot = slots[row]
        rows[count], own[count] = row, slot
        count += np.uint64((low <= slot) & (slot < high))
    return int(count)


@kernel_in_place
def _pick(column: Array, rows: Array, out: Array) -> None:
    for index in range(len(out)):
        out[index] = column[np.uint32(rows[index])]
