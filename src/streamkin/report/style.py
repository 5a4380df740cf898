"""The look that all figures share, and how they are put together."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamkin.compiled import Array

Json = dict[str, Any]
Figure = Json
"""Plotly's JSON: `data` and `layout`."""

INK, MUTED, RULE = "#1f2933", "#616e7c", "#e9edf1"
ALARM = "#d1343c"
# No group is red, which is kept for outliers.
PALETTE = (
    "#2f6fb7", "#1f9a83", "#d9941a", "#8460c4", "#5f9c3a", "#2ba3c7",
    "#a2714b", "#a878a8", "#4c5a9e", "#9a9a24", "#1d6b6b", "#7b8794",
)  # fmt: skip
FONT = "Inter, system-ui, -apple-system, 'Segoe UI', Roboto, 'Helvetica Neue', Arial, sans-serif"
PANEL_HEIGHT = 150  # pixels, without its labels
LABELS_HEIGHT = 32  # pixels under a panel for its ticks, and as many above it for a title
GUTTER = 0.05  # of the width, between columns


@dataclass(frozen=True)
class Panel:
    """One pair of axes, and what is drawn on them."""

    traces: Sequence[Json]
    x: Json
    y: Json
    title: str = ""
    marked: tuple[float, float] | None = None
    """A stretch of x to shade."""


def figure(panels: Sequence[Panel], columns: int = 1, height: int = PANEL_HEIGHT) -> Figure:
    """The panels in a grid, row by row."""
    rows = max(1, math.ceil(len(panels) / columns))
    above = LABELS_HEIGHT if any(panel.title for panel in panels) else 6
    pitch = above + height + LABELS_HEIGHT
    inner = rows * pitch - above - LABELS_HEIGHT
    data: list[Json] = []
    layout = _layout(rows * pitch, above)
    for index, panel in enumerate(panels):
        row, column = divmod(index, columns)
        left, top = column * (1 + GUTTER) / columns, 1 - row * pitch / inner
        across = [left, min(1, left + (1 + GUTTER) / columns - GUTTER)]
        data += _place(
            panel, layout, str(index + 1) if index else "", across, [max(0, top - height / inner), top]
        )
    return {"data": data, "layout": layout}


def colour(group: int) -> str:
    return PALETTE[group % len(PALETTE)]


def tint(hex_colour: str, opacity: float) -> str:
    return "rgba({},{},{},{})".format(*bytes.fromhex(hex_colour[1:]), opacity)


def label(text: object) -> str:
    """Users' text for a figure. Plotly reads some HTML in its labels, and %{...} in its templates."""
    return html.escape(str(text), quote=False).replace("%{", "&#37;{")


def numbers(values: Array) -> list[float | None]:
    """For JSON: to four digits, which is finer than a pixel, with None for gaps."""
    return [float(f"{value:.4g}") if math.isfinite(value) else None for value in values.tolist()]


def on_time_axis(times: Array | float, dated: bool) -> Any:
    """Plotly counts dates in milliseconds."""
    return (np.asarray(times, float) / (1000 if dated else 1)).tolist()


def time_axis(dated: bool) -> Json:
    return {"type": "date" if dated else "linear", "tickangle": 0}


def _layout(height: int, above: int) -> Json:
    return {
        "height": height,
        "margin": {"l": 6, "r": 6, "t": above, "b": LABELS_HEIGHT},
        "font": {"family": FONT, "size": 11, "color": MUTED},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "hoverlabel": {"bgcolor": "white", "bordercolor": RULE, "font": {"family": FONT, "color": INK}},
        "showlegend": False,
        "dragmode": False,
        "annotations": [],
        "shapes": [],
    }


def _place(panel: Panel, layout: Json, suffix: str, across: list[float], up: list[float]) -> list[Json]:
    """Add the panel's axes, title and mark to the layout, and return its traces."""
    x, y = f"x{suffix}", f"y{suffix}"
    # Fixed ranges leave a finger free to scroll the page.
    plain = {"fixedrange": True, "zeroline": False, "gridcolor": RULE, "automargin": True}
    layout[f"xaxis{suffix}"] = plain | {"domain": across, "anchor": y} | panel.x
    layout[f"yaxis{suffix}"] = plain | {"domain": up, "anchor": x} | panel.y
    if panel.title:
        corner = {"xref": f"{x} domain", "yref": f"{y} domain", "x": 0, "y": 1}
        anchors = {"xanchor": "left", "yanchor": "bottom", "showarrow": False}
        layout["annotations"].append(
            {"text": panel.title, "font": {"size": 12, "color": INK}} | corner | anchors
        )
    if panel.marked:
        box = {
            "xref": x,
            "yref": f"{y} domain",
            "x0": panel.marked[0],
            "x1": panel.marked[1],
            "y0": 0,
            "y1": 1,
        }
        shade = {"fillcolor": tint(ALARM, 0.08), "line": {"width": 0}, "layer": "below"}
        layout["shapes"].append({"type": "rect"} | box | shade)
    return [{"type": "scatter", **trace, "xaxis": x, "yaxis": y} for trace in panel.traces]
