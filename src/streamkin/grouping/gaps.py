"""The one test of structure: are these two sets of streams different groups?

Put each stream on the line from one set's mean to the other's, leaving the stream itself out of its mean.
The gap is the distance between the sets on that line, in deviations: about 0 for sets drawn at random, 2.7
for the halves of a bell curve, 3.5 for those of an even spread, and more than 4 across a valley.
A difference must be large as well as real, so the nearer the sets, the wider the gap that they need.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array, kernel, kernel_in_place
from streamkin.grouping.pieces import halved
from streamkin.grouping.space import Points, about_mean, renumbered, sums_of

GAP = 2.3  # what sets need when they are as far apart as the fleet is wide
NEARNESS = 0.75  # the gap needed goes as their distance to the power of minus this
MOST_NEARNESS = 2.0  # but no more than so many times GAP, which is a plain valley
FEW_STREAMS = 8.0  # over the sets' degrees of freedom, added to GAP: a few streams may line up by chance
NOISE = 3.0  # times the means' sampling noise is taken off their squared distance
PICKED = 0.5  # and this much of their streams' own, unless a valley lies between them


class Bar(NamedTuple):
    """What a pair of sets must clear to be two groups."""

    far: float
    negligible: float
    worth: float
    """The streams whose scatter a split must remove. Without this, each pair of twins would be a group."""


def merged(points: Points, labels: Array, bar: Bar, heights: Array) -> Array:
    """Merge pairs of sets until every pair clears the bar, scaled by the greater of their `heights`.

    The pair that adds the least scatter goes first. Taking the least distinct would grow one wide set, from
    which nothing is distinct, until it had swallowed the rest.
    """
    labels = labels.copy()
    if labels.max(initial=-1) > 0:
        _merge(
            *_dots(points.rows, labels, len(heights)),
            points.noise,
            points.weights,
            labels,
            heights.copy(),
            *bar,
        )
    return renumbered(labels)


def strengths_of_halves(points: Points, labels: Array, bar: Bar) -> Array:
    """How far the two halves of each set clear the bar. 1 is just enough."""
    labels = halved(points.rows, labels)
    dots, squares = _dots(points.rows, labels, 2 * (labels.max() // 2 + 1))
    strengths = np.zeros(dots.shape[1] // 2)
    _weigh_halves(dots, squares, points.noise, points.weights, labels, strengths, *bar)
    return strengths


def gaps_to_nearest(rows: Array, labels: Array) -> Array:
    """Each set's narrowest gap to another."""
    dots, squares = _dots(rows, labels, labels.max() + 1)
    sets = [np.flatnonzero(labels == label) for label in range(dots.shape[1])]
    gaps = np.full((len(sets), len(sets)), np.inf)
    for a, b in combinations(range(len(sets)), 2):
        squared, deviation, _ = _separation(dots, squares, a, sets[a], b, sets[b])
        gaps[a, b] = gaps[b, a] = squared / deviation
    return np.asarray(gaps.min(axis=1))


def _dots(rows: Array, labels: Array, count: int) -> tuple[Array, Array]:
    """Each row's dot product with the sum of each set, and with itself."""
    rows = about_mean(rows)
    dots = rows @ sums_of(rows, labels, count).T
    return dots.astype(np.float64), np.einsum("ij,ij->i", rows, rows).astype(np.float64)


@kernel_in_place
def _side(
    dots: Array, squares: Array, own: int, rows: Array, other: int, others: int
) -> tuple[float, float, float]:
    """How far the rows lean to their own set from the other, with the sums of squares of lean and place."""
    total = square_total = scatter = 0.0
    for row in rows:
        kin = (dots[row, own] - squares[row]) / (len(rows) - 1) if len(rows) > 1 else squares[row]
        lean = kin - dots[row, other] / others
        total, square_total = total + lean, square_total + lean * lean
        scatter += squares[row] - dots[row, own] / len(rows)
    return total / len(rows), max(0.0, square_total - total * total / len(rows)), max(0.0, scatter)


@kernel_in_place
def _separation(
    dots: Array, squares: Array, a: int, in_a: Array, b: int, in_b: Array
) -> tuple[float, float, float]:
    """The squared distance between the sets' true means, a stream's deviation in lean, and its scatter."""
    lean_a, varied_a, scatter_a = _side(dots, squares, a, in_a, b, len(in_b))
    lean_b, varied_b, scatter_b = _side(dots, squares, b, in_b, a, len(in_a))
    freedom = max(1, len(in_a) + len(in_b) - 2)
    deviation = np.sqrt((varied_a + varied_b) / freedom)
    return lean_a + lean_b, deviation + 1e-7, (scatter_a + scatter_b) / freedom + 1e-12


@kernel_in_place
def _added_scatter(squared: float, a: Array, b: Array) -> float:
    """Ward's cost of merging two sets."""
    return float(max(squared, 0.0) * a[2] * b[2] / (a[2] + b[2]))


@kernel_in_place
def _strength(
    separation: tuple[float, float, float], a: Array, b: Array, far: float, negligible: float, worth: float
) -> float:
    """The weakest of three kinds of evidence, for each of which 1 is just enough.

    `a` and `b` hold each set's number of rows, its sum of noise, and the streams that it stands for.
    """
    squared, deviation, scatter = separation
    distance = np.sqrt(max(squared - NOISE * (a[1] / a[0] ** 2 + b[1] / b[0] ** 2), 1e-12))
    # Sets may have been picked for their noise, which then does not average out.
    beyond_noise = np.sqrt(max(distance**2 - PICKED * (a[1] / a[0] + b[1] / b[0]), 1e-12))
    gap_needed = GAP + FEW_STREAMS / max(1, a[0] + b[0] - 2)
    gap_needed /= max(min(beyond_noise / far, 1.5) ** NEARNESS, 1 / MOST_NEARNESS)
    removed = np.sqrt(_added_scatter(squared, a, b) / scatter / worth)
    return float(min(squared / deviation / gap_needed, distance / negligible, removed))


@kernel
def _sets(labels: Array, count: int, noise: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Each set's rows, how many they are, and its totals as `_strength` takes them."""
    members, sizes = np.empty((count, len(labels)), np.int64), np.zeros(count, np.int64)
    totals = np.zeros((count, 3))
    for row, label in enumerate(labels):
        if label >= 0:
            members[label, sizes[label]] = row
            sizes[label] += 1
            for at, amount in enumerate((1.0, noise[row], weights[row])):
                totals[label, at] += amount
    return members, sizes, totals


@kernel
def _weigh_halves(
    dots: Array, squares: Array, noise: Array, weights: Array, labels: Array, out: Array,
    far: float, negligible: float, worth: float,
) -> None:  # fmt: skip
    members, sizes, totals = _sets(labels, dots.shape[1], noise, weights)
    for pair in range(len(out)):
        a, b = 2 * pair, 2 * pair + 1
        if sizes[a] and sizes[b]:
            apart = _separation(dots, squares, a, members[a, : sizes[a]], b, members[b, : sizes[b]])
            out[pair] = _strength(apart, totals[a], totals[b], far, negligible, worth)


@kernel
def _merge(
    dots: Array, squares: Array, noise: Array, weights: Array, labels: Array, heights: Array,
    far: float, negligible: float, worth: float,
) -> None:  # fmt: skip
    count = dots.shape[1]
    members, sizes, totals = _sets(labels, count, noise, weights)
    costs, changed = np.empty((count, count)), -1
    while True:
        least, keep, drop = np.inf, -1, -1
        for b in range(count):
            for a in range(b if sizes[b] else 0):
                if sizes[a] and changed in (-1, a, b):
                    apart = _separation(dots, squares, a, members[a, : sizes[a]], b, members[b, : sizes[b]])
                    strength = _strength(apart, totals[a], totals[b], far, negligible, worth)
                    distinct = strength >= max(heights[a], heights[b])
                    costs[b, a] = np.inf if distinct else _added_scatter(apart[0], totals[a], totals[b])
                if sizes[a] and costs[b, a] < least:
                    least, keep, drop = costs[b, a], a, b
        if keep < 0:
            return
        for index in range(sizes[drop]):
            labels[members[drop, index]], members[keep, sizes[keep] + index] = keep, members[drop, index]
        for row in range(len(dots)):
            dots[row, keep] += dots[row, drop]
        for at in range(3):
            totals[keep, at] += totals[drop, at]
        heights[keep] = min(heights[keep], heights[drop])
        sizes[keep], sizes[drop], changed = sizes[keep] + sizes[drop], 0, keep
