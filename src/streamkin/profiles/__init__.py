"""Profiles, and the distance between them: all that grouping knows of a method.

A profile is an array of (parts, cells). Each part has about unit length, and NaN marks a cell that the
stream has no readings for. Two profiles are compared on the cells that both have.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array, kernel_in_place
from streamkin.compiled.lanes import WIDTH, lanes_of, load, store, sum_of, where
from streamkin.profiles import taxicab


class Profiles(NamedTuple):
    cells: Array
    """float32, (streams, parts, cells)."""
    noise: Array
    """The squared distance that each stream lies from its true profile, for want of more readings."""


@dataclass(frozen=True)
class Ruler:
    """What distances mean under one method."""

    centred: bool
    """Each part has had its mean taken off, so a stretch of it is compared about its own mean."""
    negligible: float
    """Groups closer than this are one, however sharp the gap between them."""
    far: float
    """Groups this far apart need no gap between them."""
    nearest_line: float
    """A stream this close to its centre is no outlier, however tight its group."""
    least_reach: float
    """Nor is one within this many times its group's usual distance."""
    alike: float
    """The mean cosine between the members of a lone group above which they are alike, not unrelated."""
    caution: float = 1.0
    """Multiplies the evidence that a split needs, where streams are no closer than chance would put them."""
    beyond_chance: float = 0.0
    """Where most streams are strangers, a distance within which three neighbours are no accident."""
    taxicab: bool = False
    """Whether distances are L1 between parts of any length. Only a `Strategy` can group by those."""

    def to_own(self, cells: Array, centres: Array, own: Array) -> Array:
        if self.taxicab:
            return taxicab.to_own(cells, centres, own)
        return distances_to_own(cells, centres, own, self.centred)

    def to_all(self, cells: Array, centres: Array) -> Array:
        if self.taxicab:
            return taxicab.to_all(cells, centres)
        return distances_to_all(cells, centres, self.centred)

    def over(self, channels: int) -> "Ruler":
        """For distances that are a mean over channels, which shrinks a difference in only one of them."""
        shrink = min(1.0, math.sqrt(1.5 / channels))
        return replace(self, negligible=shrink * self.negligible, nearest_line=shrink * self.nearest_line)


@kernel_in_place
def _squared_over_shared(one: Array, other: Array, centred: bool) -> float:
    """The squared distance of two parts, had they made all along the angle that their shared cells make."""
    zero = np.float32(0)
    whole_a = whole_b = count = sum_a = sum_b = aa = bb = ab = zero
    for cell in range(len(one)):
        a, b = one[cell], other[cell]
        whole_a += a * a if a == a else zero
        whole_b += b * b if b == b else zero
        shared = (a == a) & (b == b)
        a, b = (a if shared else zero), (b if shared else zero)
        count += np.float32(shared)
        sum_a, sum_b, aa, bb, ab = sum_a + a, sum_b + b, aa + a * a, bb + b * b, ab + a * b
    if count == 0:
        return np.nan
    if centred:
        aa, bb, ab = aa - sum_a * sum_a / count, bb - sum_b * sum_b / count, ab - sum_a * sum_b / count
    cosine = ab / np.sqrt(aa * bb) if aa > 0 and bb > 0 else 0.0
    return float(max(0.0, whole_a + whole_b - 2 * np.sqrt(whole_a * whole_b) * cosine))


@kernel_in_place
def _distances(cells: Array, centres: Array, rows: Array, which: Array, centred: bool, out: Array) -> None:
    for pair, centre in enumerate(which):
        total, parts = 0.0, 0
        for part in range(cells.shape[1] if centre >= 0 else 0):
            one, other, squares = cells[rows[pair], part], centres[centre, part], lanes_of(0)
            for at in range(0, len(one), WIDTH):
                gap = load(one, at) - load(other, at)
                squares += gap * gap
            squared = float(sum_of(squares))
            if squared != squared:
                squared = _squared_over_shared(one, other, centred)
            if squared == squared:
                total, parts = total + squared, parts + 1
        out[pair] = total / parts if parts else np.inf
    for pair in range(len(out)):
        out[pair] = np.sqrt(out[pair])


def distances(cells: Array, centres: Array, rows: Array, which: Array, centred: bool) -> Array:
    """From the profile in each of `rows` to the centre beside it: the root mean square over the parts.

    The distance is infinite to centre -1, and to one with which the profile shares no cell.
    """
    out = np.empty(len(rows))
    _distances(_plain(cells), _plain(centres), rows, np.ascontiguousarray(which, np.int64), centred, out)
    return out


def distances_to_own(cells: Array, centres: Array, own: Array, centred: bool) -> Array:
    return distances(cells, centres, np.arange(len(own)), own, centred)


def distances_to_all(cells: Array, centres: Array, centred: bool) -> Array:
    shape = len(cells), len(centres)
    rows, which = np.arange(shape[0]).repeat(shape[1]), np.arange(shape[1])[None].repeat(shape[0], axis=0)
    return distances(cells, centres, rows, which.ravel(), centred).reshape(shape)


def mean_profiles(cells: Array, labels: Array, count: int) -> Array:
    """The mean of each label's profiles, cell by cell, over those that have the cell. Skips label -1."""
    means, counts = np.zeros((2, count, *cells.shape[1:]), np.float32)
    size = math.prod(cells.shape[1:])
    _average(_plain(cells).reshape(-1, size), labels, means.reshape(-1, size), counts.reshape(-1, size))
    return np.asarray(means)


@kernel_in_place
def _average(rows: Array, labels: Array, sums: Array, counts: Array) -> None:
    for row, label in enumerate(labels):
        for at in range(0, rows.shape[1] if label >= 0 else 0, WIDTH):
            value = load(rows[row], at)
            store(sums[label], at, load(sums[label], at) + where(value == value, value, lanes_of(0)))
            store(counts[label], at, load(counts[label], at) + (value == value))
    for label in range(len(sums)):
        for cell in range(sums.shape[1]):
            sums[label, cell] /= counts[label, cell]


def _plain(cells: Array) -> Array:
    return np.ascontiguousarray(cells, np.float32)
