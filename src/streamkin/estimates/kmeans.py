"""K-means of weighted points. SciPy's takes no weights, and scikit-learn is optional."""

import numpy as np

from streamkin.compiled import Array, kernel

STARTS = 40  # with five clusters, some of them stripes, the best optimum may draw only one start in five
DRAWN = 1000  # points, drawn by weight, on which the starts are tried
FINALISTS = 3  # the best starts, which go on to all of the points; the draw can misjudge close ones
ROUNDS = 100  # at most; it mostly settles within twenty
SETTLED = 1e-5  # the share of the scatter that a round must save to be worth another


def weighted_means(points: Array, weights: Array, count: int) -> Array:
    """The centres of `count` clusters of (points, axes). The same points always give the same centres."""
    chance = np.random.default_rng(0)
    rows, counts = np.unique(chance.choice(len(points), DRAWN, p=weights / weights.sum()), return_counts=True)
    few, shares = (points[rows], counts / DRAWN) if len(rows) > count else (points, weights)
    starts = [_spread_out(few, shares, count, chance) for _ in range(STARTS)]
    _, best = np.unique([_settle(few, shares, centres) for centres in starts], return_index=True)
    finalists = [starts[at] for at in best[:FINALISTS].tolist()]
    return np.asarray(finalists[np.argmin([_settle(points, weights, centres) for centres in finalists])])


def _spread_out(points: Array, weights: Array, count: int, chance: np.random.Generator) -> Array:
    """The k-means++ start."""
    centres, nearest, odds = np.empty((count, points.shape[1])), np.full(len(points), np.inf), weights
    for centre in centres:
        centre[:] = points[chance.choice(len(points), p=odds / odds.sum())]
        nearest = np.minimum(nearest, np.sum((points - centre) ** 2, axis=1))
        odds = weights * nearest if nearest.any() else weights
    return centres


@kernel
def _settle(points: Array, weights: Array, centres: Array) -> float:
    """Lloyd's rounds, which move `centres` in place. Returns the weighted sum of squared distances."""
    count, axes = centres.shape
    scatter = np.inf
    for _ in range(ROUNDS):
        sums, totals, before, scatter = np.zeros((count, axes)), np.zeros(count), scatter, 0.0
        for row in range(len(points)):
            best, least = 0, np.inf
            for centre in range(count):
                squared = 0.0
                for axis in range(axes):
                    squared += (points[row, axis] - centres[centre, axis]) ** 2
                if squared < least:
                    best, least = centre, squared
            scatter += weights[row] * least
            totals[best] += weights[row]
            for axis in range(axes):
                sums[best, axis] += weights[row] * points[row, axis]
        for centre in range(count):
            for axis in range(axes if totals[centre] else 0):
                centres[centre, axis] = sums[centre, axis] / totals[centre]
        if scatter >= before * (1 - SETTLED):
            break
    return scatter
