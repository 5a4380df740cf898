"""Bounded samples, chosen by key: the same streams each time, on any number of shards."""

import numpy as np

from streamkin.compiled import Array, kernel


@kernel
def lowest_keys(keys: Array, labels: Array, count: int, quota: int) -> Array:
    """The rows with the `quota` lowest keys of each label below `count`. Negative labels are left out."""
    heaps, sizes = np.empty((count, quota), np.int64), np.zeros(count, np.int64)
    tops, highest = np.empty((count, quota), np.uint64), np.full(count, ~np.uint64(0))
    for row, label in enumerate(labels):
        key, at = keys[row], 0
        if label < 0 or key > highest[label]:
            continue
        if sizes[label] < quota:  # add a leaf, and sift up
            at = sizes[label]
            sizes[label] += 1
            while at > 0 and tops[label, (at - 1) // 2] < key:
                parent = (at - 1) // 2
                heaps[label, at], tops[label, at], at = heaps[label, parent], tops[label, parent], parent
        else:  # replace the root, and sift down
            while 2 * at + 1 < quota:
                child = 2 * at + 1
                child += tops[label, min(child + 1, quota - 1)] > tops[label, child]
                if tops[label, child] < key:
                    break
                heaps[label, at], tops[label, at], at = heaps[label, child], tops[label, child], child
        heaps[label, at], tops[label, at] = row, key
        if sizes[label] == quota:
            highest[label] = tops[label, 0]
    rows, taken = np.empty(sizes.sum(), np.int64), 0
    for label in range(count):
        for at in range(sizes[label]):
            rows[taken] = heaps[label, at]
            taken += 1
    return rows
