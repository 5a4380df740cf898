"""Choose the time scale on which streams are compared, and test whether they are related at all.

The right scale is the one on which a stream's own noise is whitest. Prices wander like random walks, so
their paths agree by chance, and only their tick-to-tick slopes tell kin from strangers. Loads and
temperatures come back to a shared course, which their slopes hide under jitter and their paths show.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamkin.compiled import Array
from streamkin.methods.trend.shapes import shapes, unit_rows
from streamkin.methods.trend.window import resmooth

WANDER_LAG = 4  # ticks: long enough to see a return, short enough to measure in a window of 30
WANDERING = 0.75  # prices measure 0.9 or more, and hosts, weather and noisy shapes 0.65 or less
STICKINESS = 0.07  # a running fleet changes its scale only this far beyond the threshold
PERIODS = (1.0, 2.0, 3.0, 5.0, 8.0, 13.0, 24.0)
TICKS_PER_PERIOD = 50  # the triple EMA lags by 1.5 periods, which may hide 3% of the window
BEYOND_CHANCE = 0.7  # of the nearest that chance comes, to be safe among many more streams than the sample
JITTER = 0.03  # a path is smooth enough when this share of its variance is jitter


class Scale(NamedTuple):
    period: float
    """Of the triple EMA, in ticks. 1 leaves the changes as they are."""
    summed: bool
    """Whether to compare the path that the slopes trace, and not the slopes themselves."""

    def __str__(self) -> str:
        smoothed = f", smoothed over {self.period:g} ticks" if self.period > 1 else ""
        return ("paths" if self.summed else "slopes") + smoothed


def choose_scale(changes: Array, current: Scale | None) -> Scale:
    """`changes` is (streams, channels, ticks), oldest first."""
    threshold = WANDERING if current is None else WANDERING + (STICKINESS if current.summed else -STICKINESS)
    if _wander(_most_often_read(changes)) > threshold:
        return Scale(1.0, summed=False)
    if current is not None and current.summed:
        return current
    ticks = changes.shape[2]
    for period in PERIODS:
        scale = Scale(period, summed=True)
        if (period + 1) * TICKS_PER_PERIOD > ticks or _jitter(_rows(changes, scale)) < JITTER:
            break
    return scale


class Chance(NamedTuple):
    """What the streams would look like if each ran at a time of its own."""

    kinship: float
    """How much closer they are to their nearest than that: the mean log ratio of the squared distances."""
    beyond: float
    """A distance within which chance gives no stream three neighbours."""


def chance_of(changes: Array, scale: Scale) -> Chance:
    count, _, ticks = changes.shape
    shifts = np.random.default_rng(0).permutation(max(count, ticks))[:count] % ticks
    doubled = sliding_window_view(np.concatenate([changes, changes], axis=2), ticks, axis=2)
    kin = max(1, min(count // 4, 2), count // 40)
    real, null = (
        _highest(_cosines(_rows(each, scale)), max(3, kin))
        for each in (changes, doubled[np.arange(count), :, shifts])
    )
    beyond = np.sqrt(max(0.0, 2 - 2 * np.quantile(null[:, -3], 0.98))) * BEYOND_CHANCE
    return Chance(_log_nearest(null[:, -kin:]) - _log_nearest(real[:, -kin:]), float(beyond))


def _rows(changes: Array, scale: Scale) -> Array:
    """Profiles as plain unit rows."""
    slopes = np.empty(changes.shape, np.float32)
    resmooth(np.ascontiguousarray(changes), 0, scale.period, slopes, np.empty((*changes.shape[:2], 3)))
    covered = np.full(changes.shape[:2], changes.shape[2], np.int32)
    cells = shapes(slopes, np.arange(len(slopes)), 0, covered, 0 * covered, scale.summed)
    return unit_rows(np.ascontiguousarray(cells[:, :, :-1]))


def _cosines(rows: Array) -> Array:
    cosines: Array = rows @ rows.T.copy()  # told that it is symmetric, NumPy takes twice as long
    np.fill_diagonal(cosines, -1)
    return cosines


def _highest(cosines: Array, count: int) -> Array:
    """Of each row, in rising order. It reorders `cosines`."""
    cosines.partition(-count, axis=1)
    return np.sort(cosines[:, -count:], axis=1)


def _most_often_read(changes: Array) -> Array:
    """A slow stream's gaps are bridged by straight lines, which would pass for wandering."""
    bridged = np.mean((changes[:, :, 1:] == changes[:, :, :-1]) & (changes[:, :, 1:] != 0), axis=(1, 2))
    often: Array = changes[bridged <= np.quantile(bridged, 0.25) + 0.15]
    return often if len(often) >= 3 else changes


def _wander(changes: Array) -> float:
    """The variance ratio of what streams do not share with their nearest: 1 for a walk, less for jitter."""
    rows = _rows(changes, Scale(1.0, summed=False))
    count = min(3, (len(rows) - 1) // 2)
    own, cosines = rows.copy(), _cosines(rows)
    for _ in range(count):
        nearest = cosines.argmax(axis=1)
        own -= rows[nearest] / count
        cosines[np.arange(len(rows)), nearest] = -np.inf
    path = np.cumsum(own, axis=1)
    lag = min(WANDER_LAG, path.shape[1] // 2)
    far, near = np.mean((path[:, lag:] - path[:, :-lag]) ** 2, axis=1), np.mean(own**2, axis=1)
    return float(np.median(far / (lag * near + 1e-12)))


def _jitter(paths: Array) -> float:
    """White noise of variance v has second differences of variance 6v; a smooth course has next to none."""
    return float(np.median(np.sum(np.diff(paths, 2, axis=1) ** 2, axis=1))) / 6


def _log_nearest(cosines: Array) -> float:
    return float(np.mean(np.log(1.001 - cosines.mean(axis=1))))
