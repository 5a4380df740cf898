"""Figures of curves: a group's band, and a stream against its peers."""

from dataclasses import replace

import numpy as np

from streamkin.compiled import Array
from streamkin.report import style
from streamkin.report.findings import counted
from streamkin.report.picture import Axis, Band, Contrast, Picture
from streamkin.report.style import ALARM, Figure, Json, Panel, colour, label, numbers, tint
from streamkin.report.ticks import value_ticks
from streamkin.times import engine_time

MOST_POINTS = 400  # about one for each pixel of a panel
MOST_CHANNELS = 4  # panels for one group
AGREEMENT = 0.6  # the correlation outside its marked stretch from which a stream takes its peers' scale


def group_figure(band: Band, home: Band | None = None) -> Figure:
    """A panel for each channel, the most telling first. `home` is the group that this one left."""
    channels = band.axis.channels
    if len(channels) == 1:
        return style.figure([band_panel(band, 0, home)])
    shown = sorted(range(len(channels)), key=lambda at: at != band.axis.telling)[:MOST_CHANNELS]
    panels = [replace(band_panel(band, at, home), title=label(channels[at])) for at in shown]
    return style.figure(panels, height=style.PANEL_HEIGHT // 2)


def contrast_figure(contrast: Contrast, home: Band | None = None, height: int = style.PANEL_HEIGHT) -> Figure:
    """The channel in which the stream differs most."""
    channels = contrast.peers.axis.channels
    title = label(channels[contrast.channel]) if len(channels) > 1 else ""
    return style.figure([replace(contrast_panel(contrast, home), title=title)], height=height)


def stream_figure(contrast: Contrast) -> Figure:
    """As `contrast_figure`, to stand alone."""
    return style.figure([_titled_contrast(contrast)], height=2 * style.PANEL_HEIGHT)


def gallery_figure(picture: Picture) -> Figure:
    """The groups, and then the outliers."""
    panels = [*map(_titled_band, picture.bands), *map(_titled_contrast, picture.outliers)]
    if not panels:
        panels = [Panel([], {"visible": False}, {"visible": False}, label(picture.snapshot.summary))]
    return style.figure(panels, columns=min(3, len(panels)))


def band_panel(band: Band, channel: int, home: Band | None = None) -> Panel:
    axis, shade = band.axis, colour(band.group.id)
    traces = [
        _ribbon(axis, channel, band.low[channel], band.high[channel], shade),
        _line(axis, channel, band.middle[channel], shade),
    ]
    if home:
        dotted = {"line": {"color": colour(home.group.id), "width": 1.2, "dash": "dot"}}
        traces.insert(0, _line(axis, channel, home.middle[channel], shade) | dotted)
    if axis.over_time:  # level and scale are left out of a trend, so its heights have no unit
        return Panel(traces, style.time_axis(axis.dated) | {"nticks": 5}, {"visible": False})
    return Panel(traces, value_ticks(axis.points[channel]), {"visible": False, "rangemode": "tozero"})


def contrast_panel(contrast: Contrast, home: Band | None = None) -> Panel:
    axis, channel, why = contrast.peers.axis, contrast.channel, contrast.explanation
    panel, curve = band_panel(contrast.peers, channel, home), contrast.curve[channel]
    start, end = _ends(contrast)
    if axis.over_time:
        outside = (axis.points[channel] < start) | (axis.points[channel] > end)
        curve = _lined_up(curve, contrast.peers.middle[channel], outside)
    if why.state != "outlier":  # where a member differs most is only noise
        return replace(panel, traces=[*panel.traces, _line(axis, channel, curve, style.INK)])
    own = _line(axis, channel, curve, ALARM)
    marked = _places(axis, channel, np.array([start, end]))
    return replace(panel, traces=[*panel.traces, own], marked=(marked[0], marked[1]))


def _titled_band(band: Band) -> Panel:
    channel = band.axis.telling
    title = _title(f"Group {band.group.id}", counted(band.group.size, "stream"), band, channel)
    return replace(band_panel(band, channel), title=title)


def _titled_contrast(contrast: Contrast) -> Panel:
    against = f"against group {contrast.peers.group.id}"
    title = _title(contrast.explanation.stream, against, contrast.peers, contrast.channel)
    return replace(contrast_panel(contrast), title=title)


def _title(name: object, detail: str, band: Band, channel: int) -> str:
    channels = band.axis.channels
    return f"<b>{label(name)}</b>  {detail}" + (f", {label(channels[channel])}" if len(channels) > 1 else "")


def _ends(contrast: Contrast) -> tuple[float, float]:
    """Of the part that differs, in the axis's own units."""
    difference = contrast.explanation.difference
    return (engine_time(difference.start), engine_time(difference.end)) if difference else (0, 0)


def _lined_up(curve: Array, peers: Array, outside: Array) -> Array:
    """A fault shifts and rescales the whole of a normalised path. Lay it on its peers' where they agree."""
    known = outside & ~np.isnan(curve + peers)
    own, theirs = curve[known], peers[known]
    if known.mean() < 0.2 or np.ptp(own) == 0 or np.ptp(theirs) == 0:
        return curve
    scale = theirs.std() / own.std() if np.corrcoef(own, theirs)[0, 1] > AGREEMENT else 1
    return np.asarray((curve - own.mean()) * scale + theirs.mean())


def _places(axis: Axis, channel: int, points: Array) -> list[float]:
    """Where times or values lie on the x axis. A density's probes are evenly spaced on it."""
    if axis.over_time:
        return list(style.on_time_axis(points, axis.dated))
    probes = axis.points[channel]
    return list(np.interp(points, probes, np.arange(len(probes))).tolist())


def _line(axis: Axis, channel: int, heights: Array, shade: str) -> Json:
    kept = _telling(heights)
    return _trace(axis, channel, kept, heights[kept]) | {"line": {"color": shade, "width": 1.6}}


def _ribbon(axis: Axis, channel: int, low: Array, high: Array, shade: str) -> Json:
    """The area between two curves, as one closed shape, bridging gaps."""
    known = np.flatnonzero(~np.isnan(low))
    lower, upper = known[_telling(low[known])], known[_telling(high[known])][::-1]
    outline = _trace(axis, channel, np.append(lower, upper), np.append(low[lower], high[upper]))
    return outline | {"fill": "toself", "fillcolor": tint(shade, 0.2), "line": {"width": 0}}


def _trace(axis: Axis, channel: int, points: Array, heights: Array) -> Json:
    x = _places(axis, channel, axis.points[channel, points])
    return {"x": x, "y": numbers(heights), "mode": "lines", "hoverinfo": "skip"}


def _telling(heights: Array) -> Array:
    """The points to draw of a long curve: the lowest and the highest of each stretch, so that spikes stay."""
    if len(heights) <= MOST_POINTS:
        return np.arange(len(heights))
    stretches = np.array_split(np.arange(len(heights)), MOST_POINTS // 2)
    filled = np.nan_to_num(heights)
    return np.unique([at[pick(filled[at])] for at in stretches for pick in (np.argmin, np.argmax)])
