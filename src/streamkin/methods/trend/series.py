"""The trend paper's TRIX, PLA and DPLA for series at hand, by the same kernels that a fleet runs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from streamkin.compiled import Array
from streamkin.errors import InputError
from streamkin.methods import Model, Moment
from streamkin.methods.trend import window as windows
from streamkin.methods.trend.model import TrendModel
from streamkin.readings import Batch
from streamkin.results import Segment
from streamkin.store import Store
from streamkin.times import is_whole, public_time


def trix(values: ArrayLike, smoothing: float, *, log: bool = False) -> Array:
    """Eq. 1 and 2: the change of the triple EMA in percent. NaN at the first value, at a gap and after 0.

    >>> trix([8, 16, 24], smoothing=3).round(2).tolist()
    [nan, 12.5, 27.78]
    """
    series, found = _series(values, smoothing, log), np.full(np.shape(values), np.nan)
    known = np.flatnonzero(~np.isnan(series))
    changes, slopes = np.diff(series[known]).reshape(1, 1, -1), np.empty((1, 1, len(known) - 1))
    windows.resmooth(changes, 0, float(smoothing), slopes, np.empty((1, 1, 3)))
    before = series[known[0]] + np.append(0, slopes.cumsum()[:-1])
    found[known[1:]] = 100 * slopes.ravel() / np.where(before == 0, np.nan, before)
    return found


def pla(
    values: ArrayLike,
    smoothing: float,
    *,
    window: int | None = None,
    log: bool = False,
    ends: Literal["smoothed", "raw"] = "smoothed",
) -> list[Segment]:
    """Definitions 1 and 2: the segments of the last `window` values, which are a tick apart.

    Trends are those of the triple EMA. `ends` says whether slopes are too, or come from the values.

    >>> [(each.start, each.trend) for each in pla([8, 16, 24, 32, 24, 16, 8, 8, 24, 40], smoothing=3)]
    [(0, 'up'), (5, 'down'), (8, 'up')]
    """
    series = _series(values, smoothing, log)
    if not (window is None or (is_whole(window) and window >= 2)):
        raise InputError(f"window is a whole number of ticks, 2 or more, not {window!r}.")
    if ends not in ("smoothed", "raw"):
        raise InputError(f'ends is "smoothed" or "raw", not {ends!r}.')
    width = min(window or len(series), len(series))
    segments = _segments(_pieces(series, smoothing, width), "value")
    if ends == "smoothed":
        return segments
    known = np.flatnonzero(~np.isnan(series))
    raw = np.interp(np.arange(len(series))[-width:], known, series[known]).tolist()
    return [replace(s, slope=(raw[s.end] - raw[s.start]) / (s.end - s.start)) for s in segments]


def dpla(one: Sequence[Segment], other: Sequence[Segment], *, unit: bool = False) -> float:
    """Eq. 4 and 5: over the common segments, the sum of the difference in slope times the length.

    With `unit`, each PLA is first scaled to rise and fall by 1 in all.

    >>> dpla(pla([0, 2, 4, 2], smoothing=1), pla([0, 1, 2, 3], smoothing=1))
    5.0
    """
    if not all(isinstance(segment, Segment) for segment in (*one, *other)):
        raise InputError("dpla compares two lists of segments, from pla(values, smoothing) or segments().")
    ticks = max((segment.end for segment in (*one, *other)), default=0)
    return float(
        sum(
            np.nansum(np.abs(_by_tick(one, channel, ticks, unit) - _by_tick(other, channel, ticks, unit)))
            for channel in sorted({segment.channel for segment in one})
        )
    )


def segments_of(model: Model, state: Store, slot: int, now: Moment, ticks: Sequence[int]) -> list[Segment]:
    """A stream's segments in each channel. `ticks` are the latest occupied ones."""
    if not isinstance(model, TrendModel):
        raise InputError("Only Trend has segments.")
    times = [public_time(model.step.start(tick), model.step.dated) for tick in ticks]
    kept = "pieces" in state.columns
    rings = np.roll(state["pieces" if kept else "slopes"][slot], -now.tick, axis=1)
    return [
        replace(s, since=times[s.start - model.window], until=times[s.end - model.window])
        for channel, ring in zip(model.channels, rings, strict=True)
        for s in _segments(ring if kept else _pieces_of_slopes(ring), channel)
    ]


def _series(values: ArrayLike, smoothing: float, log: bool) -> Array:
    windows.check_period(smoothing)
    try:
        series = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"values must be numbers: {error}.") from None
    series = windows.logarithms(series) if log else series
    if series.ndim != 1 or np.isfinite(series).sum() < 2:
        raise InputError(f"values must be one series with at least 2 numbers{' above zero' * log}.")
    return np.where(np.isfinite(series), series, np.nan)


def _pieces(series: Array, period: float, width: int) -> Array:
    """The window of pieces after these values, oldest first."""
    state = Store(windows.columns(1, width) | windows.pla_columns(1, width), 1)
    times = np.arange(len(series), dtype=np.float64)
    windows.advance(state, [Batch(np.zeros(len(series), np.int64), times, (series,))], times, 0, period)
    return np.asarray(np.roll(state["pieces"][0, 0], -len(series)))


def _pieces_of_slopes(slopes: Array) -> Array:
    """For a fleet that keeps no PLA: cut the path that its slopes trace."""
    return _pieces(np.where(np.isnan(slopes), np.nan, np.nancumsum(slopes, dtype=np.float64)), 1, len(slopes))


def _segments(pieces: Array, channel: str) -> list[Segment]:
    """A segment runs to its finite piece, from the last before it that is a gap or another's end."""
    ends = (np.flatnonzero(pieces[1:] != np.inf) + 1).tolist()
    return [
        Segment(start, end, "up" if slope > 0 else "down" if slope < 0 else "flat", slope, channel)
        for start, end, slope in zip([0, *ends], ends, pieces[ends].tolist(), strict=False)
        if not np.isnan(slope)
    ]


def _by_tick(segments: Sequence[Segment], channel: str, ticks: int, unit: bool) -> Array:
    slopes = np.full(ticks, np.nan)
    for segment in segments:
        if segment.channel == channel:
            slopes[segment.start : segment.end] = segment.slope
    return slopes / (np.nansum(np.abs(slopes)) or 1) if unit else slopes
