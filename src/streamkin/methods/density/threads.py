"""Share a batch out among threads by stream, so that no two write to one stream's state.

Each stream's readings stay in their order, so the number of threads changes no sum.
"""

from collections.abc import Callable

import numpy as np

from streamkin.compiled import Array, in_parallel, kernel_in_place, readonly
from streamkin.readings import Batch

ROWS = 1 << 16  # at a time: few enough to stay in cache, and enough that threads seldom meet at the GIL
POLLED = 256  # rows that show where to cut the slots, so that the threads get about equal shares


def by_stream(work: Callable[[Array, Array, Array], None], batch: Batch, cost: int) -> None:
    """Call `work(slots, times, values)` on pieces of the batch. `values` is (channels, rows).

    `cost` is a row's, in nanoseconds.
    """
    polled = np.sort(batch.streams[:: 1 + len(batch) // POLLED])
    borders = [0, *polled[1:].tolist(), np.iinfo(np.int32).max]
    slots, columns = readonly(batch.streams), [readonly(each) for each in (batch.times, *batch.values)]

    def run(start: int, stop: int) -> None:
        rows, own = np.empty((2, min(ROWS, len(batch))), np.int32)
        for first in range(0, len(batch), ROWS):
            count = _select(slots[first : first + ROWS], borders[start], borders[stop], rows, own)
            picked = np.empty((len(columns), count))
            for column, out in zip(columns, picked, strict=True):
                _pick(column[first:], rows, out)
            work(own[:count], picked[0], picked[1:])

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
