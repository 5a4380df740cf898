"""A sample's profiles as points, with their gaps filled and their noise trimmed off."""

from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array, kernel
from streamkin.profiles import Ruler

DONORS = 8  # the nearest streams that lend a stream the cells that it lacks
DIRECTIONS = 12  # principal components kept; the rest are mostly noise, and blur the pieces
FEW_CELLS = 48  # up to here, finding all directions is quicker than searching for the main ones


class Points(NamedTuple):
    rows: Array
    noise: Array
    weights: Array

    def among(self, chosen: Array) -> "Points":
        return Points(*(column[chosen] for column in self))


def rows_of(cells: Array, ruler: Ruler) -> Array:
    """As `points_of`, under any ruler. A PLA may be of any size, and is flat where it has no readings."""
    if ruler.taxicab:
        return np.nan_to_num(cells).reshape(len(cells), -1).astype(np.float64)
    return points_of(cells, ruler.centred)


def points_of(cells: Array, centred: bool) -> Array:
    """Profiles as rows without NaN, whose plain distances are close to the profiles' own."""
    count, parts, _ = cells.shape
    points = _filled(cells, centred) if np.isnan(cells.sum()) else cells
    return np.asarray(points.reshape(count, -1) / np.float32(np.sqrt(parts)))


def _filled(cells: Array, centred: bool) -> Array:
    (count, parts, _), known = cells.shape, ~np.isnan(cells)
    points = np.where(known, cells, np.float32(0))
    known |= ~known.any(axis=0)
    gappy = np.flatnonzero(~known.all(axis=(1, 2)))
    if len(gappy):
        guesses = _guesses(points.reshape(count, -1), known.reshape(count, -1), gappy)
        points[gappy] = _spliced(points[gappy], known[gappy], guesses.reshape(len(gappy), parts, -1), centred)
    return points


def _guesses(points: Array, known: Array, gappy: Array) -> Array:
    """The mean of each gappy row's nearest, preferring those that have what it lacks."""
    has = known.astype(np.float32)
    cosines = points[gappy] @ points.T / np.sqrt(has[gappy] @ (points * points).T + 1e-9)
    cosines /= np.linalg.norm(points[gappy], axis=1, keepdims=True) + 1e-9
    lacks = 1 - has[gappy]
    cosines += 0.25 * (lacks @ has.T) / lacks.sum(axis=1, keepdims=True)
    cosines[np.arange(len(gappy)), gappy] = -np.inf
    count = max(1, min(DONORS, len(points) // 6))
    donors = np.argpartition(cosines, -count, axis=1)[:, -count:]
    sums, counts = np.zeros((2, len(gappy), points.shape[1]), np.float32)
    for donor in donors.T:
        sums, counts = sums + points[donor], counts + has[donor]
    return np.asarray(sums / np.maximum(counts, 1))


def _spliced(points: Array, known: Array, guesses: Array, centred: bool) -> Array:
    """A gappy profile was scaled, and perhaps centred, over fewer cells. Make room in it for the guesses."""
    lent = np.where(known, 0, guesses)
    count = np.maximum(known.sum(axis=2, keepdims=True), 1)
    shift = -lent.sum(axis=2, keepdims=True) / count if centred else np.zeros(count.shape)
    room = np.clip(1 - np.sum(lent**2, axis=2, keepdims=True) - count * shift**2, 0.05, 1)
    return np.asarray(np.where(known, points * np.sqrt(room) + shift, guesses))


def principal(points: Array) -> Array:
    """The points' coordinates along their main directions."""
    centred = about_mean(points)
    if min(centred.shape) <= DIRECTIONS + 1:
        return np.asarray(centred, np.float64)
    if centred.shape[1] <= FEW_CELLS:
        return np.asarray(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -DIRECTIONS:], np.float64)
    basis = np.random.default_rng(0).standard_normal((len(points), 2 * DIRECTIONS), np.float32)
    for _ in range(3):  # subspace iteration
        basis = np.linalg.qr(centred @ (centred.T @ basis))[0]
    along = (basis.T @ centred).astype(np.float64)
    variances, turns = np.linalg.eigh(along @ along.T)
    main: Array = basis @ turns[:, -DIRECTIONS:] * np.sqrt(np.maximum(variances[-DIRECTIONS:], 0))
    return main


def squared_to_neighbour(points: Array, rank: int) -> Array:
    """Each point's squared distance to its nearest other, or its second nearest, and so on."""
    dots = points @ points.T
    return np.asarray(
        np.partition(dots.diagonal()[:, None] + dots.diagonal() - 2 * dots, rank, axis=1)[:, rank]
    )


def about_mean(points: Array) -> Array:
    """As a product, which takes a fifth of the time of `mean` down narrow columns."""
    offsets: Array = points - np.ones(len(points), points.dtype) @ points / max(1, len(points))
    return offsets


def sums_of(points: Array, labels: Array, count: int) -> Array:
    """Of each label's points. Skips label -1."""
    sums: Array = np.eye(count + 1, count, dtype=points.dtype).take(labels, axis=0).T @ points
    return sums


def means_of(points: Array, labels: Array) -> Array:
    sizes = np.bincount(labels + 1)[1:, None].astype(points.dtype)
    means: Array = sums_of(points, labels, len(sizes)) / sizes
    return means


def renumbered(labels: Array, least: int = 1) -> Array:
    """Labels from 0 with none skipped. Those with fewer than `least` rows become -1."""
    return _renumbered(np.asarray(labels, np.int64), least)


@kernel
def _renumbered(labels: Array, least: int) -> Array:
    highest = -1
    for label in labels:
        highest = max(highest, label)
    sizes, out, kept = np.zeros(highest + 2, np.int64), np.empty(len(labels), np.int64), 0
    for label in labels:
        sizes[label] += label >= 0  # -1 has the last place, and stays too small
    for label, size in enumerate(sizes):
        sizes[label], kept = (kept, kept + 1) if size >= least else (-1, kept)
    for row, label in enumerate(labels):
        out[row] = sizes[label]
    return out
