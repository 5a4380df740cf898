"""Where a channel's probes lie: close together where the readings are, and reaching out to the wildest."""

import numpy as np

from streamkin.compiled import Array

TAIL = 3  # probes on each side of the bulk, reaching out to the wildest value
BULK = 0.0005  # the share of readings left to each tail
RANK_SHARE = 0.7  # probes go this much by rank, where readings are dense, and the rest by distance
WIDEST_GAP = 1 / 16  # of the probes, the most that an empty stretch or one repeated value may take
LARGEST = 1e300  # leaves float64 room for the tails


def first_probes(sample: Array, ranges: Array, count: int) -> Array:
    ranges = ranges[np.isfinite(ranges[:, 0])]
    weights = np.full(len(sample), 1 / max(1, int(np.sum(~np.isnan(sample)))))
    extremes = np.array([ranges[:, 0].min(initial=np.inf), ranges[:, 1].max(initial=-np.inf)])
    probes = place_probes(sample, weights, extremes, count)
    # In a large fleet a few far streams hold too few of the readings to draw probes, and would look alike.
    far = ranges[(ranges[:, 0] > probes[-TAIL - 1]) | (ranges[:, 1] < probes[TAIL])].ravel()
    if len(far) == 0:
        return probes
    weights = np.append(weights, np.full(len(far), weight_of_far(len(far))))
    return place_probes(np.append(sample, far), weights, extremes, count)


def weight_of_far(count: int) -> float:
    """For each of so many values that lie outside the bulk and are owed a probe, all others weighing 1."""
    return min(0.02, 0.3 / max(1, count))


def place_probes(values: Array, weights: Array, extremes: Array, count: int) -> Array:
    """Probes for one channel. Shifting or scaling the values does the same to the probes."""
    values, extremes = (np.clip(each, -LARGEST, LARGEST) for each in (values, extremes))
    known = ~np.isnan(values) & (weights > 0)
    order = np.argsort(values[known])
    values, shares = values[known][order], np.cumsum(weights[known][order])
    if len(values) == 0:
        return np.linspace(-1, 1, count)
    quantiles = values[np.searchsorted(shares, np.linspace(BULK, 1 - BULK, 257) * shares[-1] * (1 - 1e-9))]
    if quantiles[0] == quantiles[-1]:
        reach = np.abs(extremes - quantiles[0]).max() or max(abs(quantiles[0]) * 1e-6, 1e-6)
        quantiles = quantiles[0] + np.linspace(-reach, reach, 257)
    bulk = _bulk_probes(quantiles, count - 2 * TAIL)
    width = bulk[-1] - bulk[0]
    below, above = (_tail(width, reach) for reach in (bulk[0] - extremes[0], extremes[1] - bulk[-1]))
    return rising(np.concatenate([bulk[0] - below[::-1], bulk, bulk[-1] + above]))


def rising(probes: Array) -> Array:
    for index in range(1, len(probes)):  # values that differ in their last digits leave no room between them
        probes[index] = max(probes[index], np.nextafter(probes[index - 1], np.inf))
    return probes


def _bulk_probes(quantiles: Array, count: int) -> Array:
    knots, first, repeats = np.unique(quantiles, return_index=True, return_counts=True)
    spread = (quantiles[192] - quantiles[64]) or np.median(np.abs(knots - quantiles[128]))
    distance = np.diff(np.arcsinh((knots - quantiles[128]) / spread))
    rank = np.diff(first + repeats / 2)
    gaps = RANK_SHARE * rank / rank.sum() + (1 - RANK_SHARE) * distance / distance.sum()
    places = np.concatenate([[0], np.cumsum(np.minimum(gaps, WIDEST_GAP))])
    probes: Array = np.interp(np.linspace(0, places[-1], count), places, knots)
    return probes


def _tail(width: float, reach: float) -> Array:
    offsets: Array = np.geomspace(width / 4, max(4 * width, reach), TAIL)
    return offsets
