"""The one test of structure: are these two sets of streams different groups?

Put each stream on the line from one set's mean to the other's, leaving the stream itself out of its mean.
The gap is the distance between the sets on that line, in deviations: about 0 for sets drawn at random, 2.7
for the halves of a bell curve, 3.5 for those of an even spread, and more than 4 across a valley.
A difference must be large as well as real, so the nearer the sets, the wider the gap that they need.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array, kernel
from streamkin.grouping.space import renumbered

GAP = 2.4  # what sets need when they are as far apart as the fleet is wide
NEARNESS = 0.75  # the gap needed goes as their distance to the power of minus this
FEW_STREAMS = 4.0  # over the sets' degrees of freedom, added to GAP: a few streams may line up by chance
SMALL_SET = 1.0  # over the smaller set's size, likewise
NOISE = 3.0  # times the means' sampling noise is taken off their squared distance


class Bar(NamedTuple):
    """What a pair of sets must clear to be two groups."""

    far: float
    negligible: float
    height: float
    """Scales the gap needed."""


def merged(points: Array, noise: Array, labels: Array, bar: Bar) -> Array:
    """Merge the least distinct pair of sets, again and again, until every pair clears the bar."""
    labels = renumbered(labels)
    if labels.max(initial=-1) > 0:
        _merge(*_dots(points, labels), noise, labels, *bar)
    return renumbered(labels)


def gaps_to_nearest(points: Array, labels: Array) -> Array:
    """Each set's narrowest gap to another."""
    dots, squares = _dots(points, labels)
    sets = [np.flatnonzero(labels == label) for label in range(dots.shape[1])]
    gaps = np.full((len(sets), len(sets)), np.inf)
    for a, b in combinations(range(len(sets)), 2):
        squared, deviation = _separation(dots, squares, a, sets[a], b, sets[b])
        gaps[a, b] = gaps[b, a] = squared / deviation
    return np.asarray(gaps.min(axis=1))


def _dots(points: Array, labels: Array) -> tuple[Array, Array]:
    """Each point's dot product with the sum of each set, and with itself."""
    points = points - points.mean(axis=0)
    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(points.dtype)
    dots = points @ (members @ points).T
    return dots.astype(np.float64), np.einsum("ij,ij->i", points, points).astype(np.float64)


@kernel
def _side(dots: Array, squares: Array, own: int, rows: Array, other: int, others: int) -> tuple[float, float]:
    """How far the rows lean to their own set from the other: the mean, and the sum of squares about it."""
    total = square_total = 0.0
    for row in rows:
        kin = (dots[row, own] - squares[row]) / (len(rows) - 1) if len(rows) > 1 else squares[row]
        lean = kin - dots[row, other] / others
        total, square_total = total + lean, square_total + lean * lean
    return total / len(rows), max(0.0, square_total - total * total / len(rows))


@kernel
def _separation(dots: Array, squares: Array, a: int, in_a: Array, b: int, in_b: Array) -> tuple[float, float]:
    """The squared distance between the sets' true means, and a stream's deviation on the same scale."""
    lean_a, scatter_a = _side(dots, squares, a, in_a, b, len(in_b))
    lean_b, scatter_b = _side(dots, squares, b, in_b, a, len(in_a))
    return lean_a + lean_b, np.sqrt((scatter_a + scatter_b) / max(1, len(in_a) + len(in_b) - 2)) + 1e-7


@kernel
def _merge(
    dots: Array, squares: Array, noise: Array, labels: Array, far: float, negligible: float, height: float
) -> None:
    count = dots.shape[1]
    members, sizes, noises = (
        np.empty((count, len(labels)), np.int64),
        np.zeros(count, np.int64),
        np.zeros(count),
    )
    for row, label in enumerate(labels):
        if label >= 0:
            members[label, sizes[label]] = row
            sizes[label] += 1
            noises[label] += noise[row]
    strengths, changed = np.empty((count, count)), -1
    while True:
        weakest, keep, drop = 1.0, -1, -1
        for b in range(count):
            for a in range(b if sizes[b] else 0):
                if sizes[a] and changed in (-1, a, b):
                    size_a, size_b = sizes[a], sizes[b]
                    squared, deviation = _separation(
                        dots, squares, a, members[a, :size_a], b, members[b, :size_b]
                    )
                    chance = NOISE * (noises[a] / size_a**2 + noises[b] / size_b**2)
                    distance = np.sqrt(max(squared - chance, 1e-12))
                    needed = GAP + FEW_STREAMS / max(1, size_a + size_b - 2) + SMALL_SET / min(size_a, size_b)
                    needed /= min(distance / far, 1.5) ** NEARNESS
                    strengths[b, a] = min(squared / deviation / needed, distance / negligible) / height
                if sizes[a] and strengths[b, a] < weakest:
                    weakest, keep, drop = strengths[b, a], a, b
        if keep < 0:
            return
        for index in range(sizes[drop]):
            labels[members[drop, index]], members[keep, sizes[keep] + index] = keep, members[drop, index]
        for row in range(len(dots)):
            dots[row, keep] += dots[row, drop]
        sizes[keep], noises[keep] = sizes[keep] + sizes[drop], noises[keep] + noises[drop]
        sizes[drop], changed = 0, keep
