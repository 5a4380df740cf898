"""Bounded samples, chosen by key: the same streams each time, on any number of shards."""

import numpy as np

from streamkin.compiled import Array, kernel


@kernel
def lowest_keys(keys: Array, labels: Array, count: int, quota: int) -> Array:
    """The rows with the `quota` lowest keys of each label below `count`. Negative labels are left out."""
    heaps, sizes = np.empty((count, quota), np.int64), np.zeros(count, np.int64)
    highest = np.zeros(count, np.uint64)
    for row, label in enumerate(labels):
        if label < 0 or (sizes[label] == quota and keys[row] >= highest[label]):
            continue
        heap, at = heaps[label], 0
        if sizes[label] < quota:  # add a leaf, and sift up
            at = sizes[label]
            sizes[label] += 1
            while at > 0 and keys[heap[(at - 1) // 2]] < keys[row]:
                heap[at], at = heap[(at - 1) // 2], (at - 1) // 2
        else:  # replace the root, and sift down
            while 2 * at + 1 < quota:
                child = 2 * at + 1
                child += child + 1 < quota and keys[heap[child + 1]] > keys[heap[child]]
                if keys[heap[child]] < keys[row]:
                    break
                heap[at], at = heap[child], child
        heap[at] = row
        highest[label] = keys[heap[0]]
    rows, taken = np.empty(sizes.sum(), np.int64), 0
    for label in range(count):
        for at in range(sizes[label]):
            rows[taken] = heaps[label, at]
            taken += 1
    return rows
