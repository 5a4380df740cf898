"""Curves as a line of block characters, for a terminal."""

import numpy as np

from streamkin.compiled import Array
from streamkin.report.picture import Axis, Band, Contrast

BLOCKS = "▁▂▃▄▅▆▇█"


def of_group(band: Band, width: int) -> str:
    return _sparkline(band.middle, band.axis, band.axis.telling, width)


def of_stream(contrast: Contrast, width: int) -> str:
    return _sparkline(contrast.curve, contrast.peers.axis, contrast.channel, width)


def _sparkline(curve: Array, axis: Axis, channel: int, width: int) -> str:
    """Of one channel, with its name if there are several."""
    name = f" {axis.channels[channel]}" if len(axis.channels) > 1 else ""
    return _blocks(curve[channel], axis, width) + name


def _blocks(heights: Array, axis: Axis, width: int) -> str:
    means = np.array([_mean(part) for part in np.array_split(heights, max(1, min(width, len(heights))))])
    known = means[~np.isnan(means)]
    low = known.min(initial=np.inf) if axis.over_time else 0
    span = known.max(initial=-np.inf) - low
    levels = (means - low) / (span if span > 0 else 1) * (len(BLOCKS) - 1)
    return "".join(" " if np.isnan(level) else BLOCKS[round(level)] for level in levels)


def _mean(heights: Array) -> float:
    known = heights[~np.isnan(heights)]
    return float(known.mean()) if len(known) else np.nan
