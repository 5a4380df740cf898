"""A snapshot in a notebook's cell: static HTML, which is small and shows wherever a notebook does."""

from html import escape
from string import Template

import numpy as np

from streamkin.compiled import Array
from streamkin.report import curves
from streamkin.report.findings import capitalised, counted, names
from streamkin.report.page import asset
from streamkin.report.picture import Band, Contrast, Picture
from streamkin.report.style import ALARM, Json, Panel, tint


def render(picture: Picture) -> str:
    snapshot = picture.snapshot
    cards = [*map(_outlier, picture.outliers), *map(_group, picture.bands)]
    rest = len(snapshot.groups) + len(snapshot.outliers) - len(cards)
    more = f"{rest:,} more are not shown. " if rest else ""
    return Template(asset("notebook.html")).substitute(
        summary=escape(snapshot.summary), cards="".join(cards), more=more
    )


def _group(band: Band) -> str:
    group = band.group
    title = f"Group {group.id}, {counted(group.size, 'stream')}"
    return _card(title, curves.band_panel(band, band.axis.telling), names(group.typical, group.size))


def _outlier(contrast: Contrast) -> str:
    why = contrast.explanation
    how = capitalised(why.difference.how) if why.difference else ""
    return _card(f"{why.stream}, against group {why.compared_with}", curves.contrast_panel(contrast), how)


def _card(title: str, panel: Panel, caption: str) -> str:
    template = Template(asset("notebook-card.html"))
    return template.substitute(title=escape(title), shapes=_shapes(panel), caption=escape(caption))


def _shapes(panel: Panel) -> str:
    """A panel's lines and areas as SVG, in a box of 100 by 100."""
    points = [np.array([trace["x"], trace["y"]], float).T for trace in panel.traces]
    points = [each[~np.isnan(each[:, 1])] for each in points]
    if not any(map(len, points)):
        return ""
    low = np.concatenate(points).min(axis=0)
    scale = 100 / np.maximum(np.concatenate(points).max(axis=0) - low, 1e-12)
    shapes = [_path(trace, (each - low) * scale) for trace, each in zip(panel.traces, points, strict=True)]
    if panel.marked:
        start, end = (np.array(panel.marked) - low[0]) * scale[0]
        shapes.append(f'<path d="M{start:.1f},0H{end:.1f}V100H{start:.1f}" fill="{tint(ALARM, 0.08)}"/>')
    return "".join(shapes)


def _path(trace: Json, points: Array) -> str:
    steps = " ".join(f"{x:.1f},{100 - y:.1f}" for x, y in points)
    paint = f'fill="{trace.get("fillcolor", "none")}" stroke="{trace["line"].get("color", "none")}"'
    return f'<polyline points="{steps}" {paint} stroke-width="1.5" vector-effect="non-scaling-stroke"/>'
