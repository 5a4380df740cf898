"""A sample's profiles as points: gaps filled, noise trimmed off, and cut into pieces by plain geometry."""

from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array
from streamkin.profiles import Ruler

DONORS = 8  # the nearest streams that lend a stream the cells that it lacks
DIRECTIONS = 12  # principal components kept; the rest are mostly noise, and blur the pieces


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
    known = ~np.isnan(cells)
    points = np.where(known, cells, np.float32(0))
    known |= ~known.any(axis=0)
    gappy = np.flatnonzero(~known.all(axis=(1, 2)))
    if len(gappy):
        guesses = _guesses(points.reshape(count, -1), known.reshape(count, -1), gappy)
        points[gappy] = _spliced(points[gappy], known[gappy], guesses.reshape(len(gappy), parts, -1), centred)
    return np.asarray(points.reshape(count, -1) / np.float32(np.sqrt(parts)))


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
    """The points' coordinates along their main directions, by subspace iteration."""
    centred = points - points.mean(axis=0)
    if min(centred.shape) <= DIRECTIONS + 1:
        return np.asarray(centred, np.float64)
    basis = np.random.default_rng(0).standard_normal((len(points), 2 * DIRECTIONS), np.float32)
    for _ in range(3):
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


def ward_cut(points: Array, count: int) -> Array:
    """Labels for up to `count` compact pieces."""
    from scipy.cluster.hierarchy import linkage  # a quarter of a second to import

    merges = linkage(points, "ward")[: max(0, len(points) - count), :2].astype(np.int64)
    parents = np.arange(2 * len(points))
    parents[merges] = len(points) + np.arange(len(merges))[:, None]
    for _ in range(len(points).bit_length()):  # each turn doubles the steps towards the root
        parents = parents[parents]
    return renumbered(parents[: len(points)])


def polished(points: Array, labels: Array, rounds: int = 3) -> Array:
    """A few steps of k-means. Rows labelled -1 stay out."""
    rows, labels = np.flatnonzero(labels >= 0), labels.copy()
    for _ in range(rounds if len(rows) else 0):
        means = means_of(points[rows], renumbered(labels[rows]))
        labels[rows] = np.argmin(np.sum(means * means, axis=1) - 2 * points[rows] @ means.T, axis=1)
    return renumbered(labels)


def means_of(points: Array, labels: Array) -> Array:
    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(points.dtype)
    means: Array = members @ points / members.sum(axis=1, keepdims=True)
    return means


def renumbered(labels: Array, least: int = 1) -> Array:
    """Labels from 0 with none skipped. Those with fewer than `least` rows become -1."""
    kept = np.bincount(labels + 1, minlength=1) >= least
    kept[0] = False
    return np.asarray(np.where(kept, np.cumsum(kept) - 1, -1)[labels + 1])
