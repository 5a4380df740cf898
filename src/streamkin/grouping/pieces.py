"""Cut points into compact pieces, by plain geometry. Whether the pieces are groups is for `gaps` to say."""

import numpy as np

from streamkin.compiled import Array, kernel_in_place
from streamkin.grouping.space import means_of, renumbered

TURNS = 4  # of power iteration, and of 2-means: a direction that holds a split stands out at once


def ward_cut(points: Array, count: int) -> Array:
    """Labels for up to `count` pieces of Ward's tree."""
    size = len(points)
    merges, costs, chain = np.empty((size - 1, 2), np.int64), np.empty(size - 1), np.empty(size, np.int64)
    _ward(
        np.array(points.T, np.float64, order="C"),
        np.ones(size),
        np.arange(size),
        np.empty(size),
        chain,
        merges,
        costs,
    )
    merges = merges[np.argsort(costs, kind="stable")[: max(0, size - count)]]
    heads, names = np.arange(size), np.arange(size)
    heads[merges[:, 1]] = merges[:, 0]
    names[merges[:, 0]] = size + np.arange(len(merges))  # pieces are numbered as they come about
    for _ in range(size.bit_length()):  # each turn doubles the steps towards the root
        heads = heads[heads]
    return renumbered(names[heads])


def polished(points: Array, labels: Array, rounds: int = 3) -> Array:
    """A few steps of k-means. Rows labelled -1 stay out."""
    labels = renumbered(labels)
    scratch = np.empty((points.shape[1] + 2, labels.max(initial=-1) + 1))
    _polish(np.ascontiguousarray(points, np.float64), labels, rounds, scratch[2:], scratch[0], scratch[1])
    return renumbered(labels)


def halved(points: Array, labels: Array) -> Array:
    """Cut each set in two, across its main direction. Set n gives 2n and 2n + 1. No label may be skipped."""
    order, starts = labels.argsort(kind="stable"), np.append(0, np.bincount(labels).cumsum())
    offsets = (points - means_of(points, labels).take(labels, axis=0)).take(order, axis=0)
    halves, along = np.empty(len(labels), np.int64), np.einsum("ij,ij->i", offsets, offsets)
    _halve(offsets, order, starts, np.empty(offsets.shape[1], np.float32), along, halves)
    return halves


@kernel_in_place
def _squared_to(columns: Array, count: int, point: Array, out: Array) -> None:
    """The squared distances from a point to the first `count` columns."""
    for column in range(count):
        out[column] = 0
    for axis in range(len(columns)):
        place = point[axis]
        for column in range(count):
            out[column] += (columns[axis, column] - place) ** 2


@kernel_in_place
def _least(values: Array, count: int) -> int:
    best, least = 0, np.inf
    for at in range(count):
        if values[at] < least:
            best, least = at, values[at]
    return best


@kernel_in_place
def _ward(
    means: Array, sizes: Array, heads: Array, apart: Array, chain: Array, merges: Array, costs: Array
) -> None:
    """Follow a chain of nearest neighbours until two are each other's nearest, and merge those.

    SciPy's takes three times as long on a group's sample, and a sixth of a second to import.
    """
    length = 0
    for count in range(len(sizes), 1, -1):
        if length == 0:
            chain[0], length = 0, 1
        while True:
            tip = chain[length - 1]
            _squared_to(means, count, means[:, tip], apart)
            size = sizes[tip]
            for other in range(count):
                apart[other] *= size * sizes[other] / (size + sizes[other])
            apart[tip] = np.inf
            nearest = _least(apart, count)
            if length > 1 and not apart[nearest] < apart[chain[length - 2]] * (1 - 1e-12):
                break
            chain[length], length = nearest, length + 1
        before, length, last = chain[length - 2], length - 2, count - 1
        keep, drop, at = min(tip, before), max(tip, before), len(sizes) - count
        merges[at, 0], merges[at, 1], costs[at] = heads[keep], heads[drop], apart[before]
        for axis in range(len(means)):
            means[axis, keep] += (
                (means[axis, drop] - means[axis, keep]) * sizes[drop] / (sizes[keep] + sizes[drop])
            )
            means[axis, drop] = means[axis, last]  # the last piece fills the hole
        sizes[keep] += sizes[drop]
        sizes[drop], heads[drop] = sizes[last], heads[last]
        for link in range(length):
            chain[link] = drop if chain[link] == last else chain[link]


@kernel_in_place
def _polish(points: Array, labels: Array, rounds: int, means: Array, sizes: Array, apart: Array) -> None:
    for _ in range(rounds):
        means[:], sizes[:], moved = 0, 0, False
        for row, label in enumerate(labels):
            if label >= 0:
                sizes[label] += 1
                for axis in range(len(means)):
                    means[axis, label] += points[row, axis]
        for axis in range(len(means)):
            for label in range(len(sizes)):
                means[axis, label] /= sizes[label]  # NaN for a piece that has emptied, which none is near
        for row, label in enumerate(labels):
            if label >= 0:
                _squared_to(means, len(sizes), points[row], apart)
                labels[row] = _least(apart, len(sizes))
                moved |= labels[row] != label
        if not moved:
            return


@kernel_in_place
def _halve(
    offsets: Array, order: Array, starts: Array, direction: Array, along: Array, labels: Array
) -> None:
    for run in range(len(starts) - 1):
        rows, farthest = range(starts[run], starts[run + 1]), starts[run]
        for row in rows:
            farthest = row if along[row] > along[farthest] else farthest
        for row in rows:
            along[row] = row == farthest
        for _ in range(TURNS):
            _lean(offsets[rows.start : rows.stop], direction, along[rows.start : rows.stop])
        middle = 0.0
        for _ in range(TURNS):
            above = count = 0.0
            for row in rows:
                labels[order[row]] = 2 * run + (along[row] > middle)
                above, count = above + along[row] * (along[row] > middle), count + (along[row] > middle)
            middle = (above / count - above / (len(rows) - count)) / 2


@kernel_in_place
def _lean(offsets: Array, direction: Array, along: Array) -> None:
    """One step of power iteration: turn the direction to where the rows lean, and measure them along it."""
    direction[:], length = 0, np.float32(1e-30)
    for row in range(len(offsets)):
        weight = along[row]
        for cell in range(len(direction)):
            direction[cell] += weight * offsets[row, cell]
    for cell in range(len(direction)):
        length += direction[cell] * direction[cell]
    for row in range(len(offsets)):
        dot = np.float32(0)
        for cell in range(len(direction)):
            dot += direction[cell] * offsets[row, cell]
        along[row] = dot / np.sqrt(length)
