"""The stated maths, written slowly and plainly. Nothing here comes from streamkin."""

import itertools
import math
import statistics

import numpy as np

# Trend


def tick_means(times, values, ticks, step):
    """The mean of the readings in each half-open tick, or NaN."""
    means = []
    for tick in ticks:
        inside = [v for t, v in zip(times, values, strict=True) if t // step == tick and not math.isnan(v)]
        means.append(statistics.fmean(inside) if inside else math.nan)
    return np.array(means)


def bridged(means, longest):
    """Gaps of up to `longest` ticks filled by a straight line."""
    filled = means.copy()
    for left, right in itertools.pairwise(np.flatnonzero(~np.isnan(means))):
        if right - left - 1 <= longest:
            filled[left : right + 1] = np.linspace(means[left], means[right], right - left + 1)
    return filled


def ema(values, period):
    """Eq. 1 of the trend paper, started at the first value."""
    rate, averages = 2 / (1 + period), [values[0]]
    for value in values[1:]:
        averages.append(rate * value + (1 - rate) * averages[-1])
    return averages


def slopes(means, period):
    """The slopes of the triple EMA of the values. Ticks with no value are passed over."""
    known = ~np.isnan(means)
    smooth = ema(ema(ema(means[known], period), period), period)
    found = np.full(len(means), np.nan)
    found[known] = np.diff(smooth, prepend=smooth[0])
    return found


def shape(slopes, summed, clip):
    """The slopes or their path, with wild cells clipped about Huber's estimates, at unit length."""
    known = ~np.isnan(slopes)
    cells = np.cumsum(slopes[known]) if summed else slopes[known]
    middle = cells.mean() if summed else 0
    spread = np.abs(cells - middle).mean()
    for _ in range(8):
        offsets, before = np.clip(cells - middle, -2 * spread, 2 * spread), spread
        middle, spread = middle + summed * offsets.mean(), np.abs(offsets).mean()
        if spread > 0.8 * before:
            break
    cells = np.clip((cells - middle) / spread, -clip, clip)
    cells -= summed * cells.mean()
    found = np.full(len(slopes), np.nan)
    found[known] = cells / np.linalg.norm(cells)
    return found


# Density


def weights(times, now, half_life):
    return np.array([0.5 ** ((now - time) / half_life) for time in times])


def places(values, probes):
    """Where values lie among the probes: 2.5 is halfway from the third to the fourth."""
    return np.interp(values, probes, range(len(probes)))


def binned(places, weights, side):
    """Linear binning of (channels, readings): a probe takes more of a reading the nearer that is."""
    mass = np.zeros((side,) * len(places))
    for probe in np.ndindex(mass.shape):
        nearness = np.maximum(0, 1 - np.abs(places.T - probe)).prod(axis=1)
        mass[probe] = np.nansum(weights * nearness)
    return mass.ravel()


def kernel_estimate(places, side, bandwidth):
    """The exact Gaussian kernel estimate of (channels, readings) at each probe, summing to 1."""
    estimate = np.zeros((side,) * len(places))
    for probe in np.ndindex(estimate.shape):
        estimate[probe] = np.exp(-np.sum((places.T - probe) ** 2, axis=1) / (2 * bandwidth**2)).sum()
    return estimate.ravel() / estimate.sum()


def bell(apart):
    return np.exp(-(apart**2) / 2) / math.sqrt(2 * math.pi)


def parabola(apart):
    """Epanechnikov's kernel, stretched to a deviation of 1."""
    return np.where(np.abs(apart) < math.sqrt(5), 3 / (4 * math.sqrt(5)) * (1 - apart**2 / 5), 0)


def density(readings, axis, h, kernel=bell, radius=math.inf, weights=None):
    """Eq. 1 of the density paper, with its normaliser, at each probe of a grid with `axis` on every side."""
    found = np.zeros((len(axis),) * readings.shape[1])
    for probe in np.ndindex(found.shape):
        apart = (axis[list(probe)] - readings) / h
        near = np.linalg.norm(apart, axis=1) <= radius
        found[probe] = np.average(near * np.prod(kernel(apart) / h, axis=1), weights=weights)
    return found


def finest_granularity(share, rate, probe_time, axes):
    """Theorem 1, by trying each in turn."""
    return next(g for g in itertools.count() if rate * probe_time * (g + 2) ** axes > share)


# Grouping


def distance(one, other, centred):
    """The root mean square over the parts. A part with gaps keeps the angle of the cells that both have."""
    squares = []
    for a, b in zip(one.astype(float), other.astype(float), strict=True):
        shared = ~np.isnan(a + b)
        if shared.all():
            squares.append(np.sum((a - b) ** 2))
        elif shared.any():
            x, y = (cells[shared] - centred * cells[shared].mean() for cells in (a, b))
            cosine = x @ y / np.linalg.norm(x) / np.linalg.norm(y)
            long_a, long_b = math.sqrt(np.nansum(a**2)), math.sqrt(np.nansum(b**2))
            squares.append(max(0, long_a**2 + long_b**2 - 2 * long_a * long_b * cosine))
    return math.sqrt(statistics.fmean(squares)) if squares else math.inf


def gap(one, other):
    """How far two sets lean apart, in pooled deviations, with each row left out of its own set's mean."""
    leans = [
        np.array(
            [row @ (np.delete(own, at, 0).mean(axis=0) - far.mean(axis=0)) for at, row in enumerate(own)]
        )
        for own, far in ((one, other), (other, one))
    ]
    scatter = sum(np.sum((lean - lean.mean()) ** 2) for lean in leans)
    return (leans[0].mean() + leans[1].mean()) / math.sqrt(scatter / (len(one) + len(other) - 2))


def lowest_keys(keys, labels, quota):
    chosen = set()
    for label in set(labels) - {-1}:
        own = [row for row in range(len(keys)) if labels[row] == label]
        chosen.update(sorted(own, key=lambda row: keys[row])[:quota])
    return chosen
