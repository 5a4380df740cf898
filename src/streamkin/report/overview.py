"""Figures of the whole fleet: its map, and its timeline."""

from collections import defaultdict

import numpy as np

from streamkin.compiled import Array
from streamkin.report import style
from streamkin.report.picture import FleetMap, Timeline
from streamkin.report.style import ALARM, INK, MUTED, Figure, Json, Panel, colour, label, numbers, tint
from streamkin.results import NO_GROUP, Event
from streamkin.times import engine_time

MOST_LABELS = 30  # groups numbered on the map
FLAG_ROOM = (0.03, 0.06)  # of its width and height that a number takes
MOST_NAMED = 6  # outliers named on it; more would cover each other
MOST_LAYERS = 40  # groups with a layer of their own on the timeline
THINNEST = 0.05  # of its height or width: a layer that is smaller has no room for a label
MOST_TOLD = 6  # events in one tooltip
LANES = {
    "Groups": ("formed", "split", "merged", "ended", "group_drifted", "regridded"),
    "Moves": ("joined", "moved", "recovered"),
    "Silent": ("stale", "retired"),
    "Outliers": ("outlier", "drifted"),
}


def map_figure(fleet: FleetMap) -> Figure:
    ids, sizes = np.unique(fleet.groups[fleet.groups != NO_GROUP], return_counts=True)
    size = float(np.interp(len(fleet.streams), [20, 500, 3000], [12, 7, 4]))
    traces = [_dots(fleet, id_, {"color": tint(colour(id_), 0.7), "size": size}) for id_ in ids.tolist()]
    cross = {"symbol": "x-thin", "size": max(6, size), "line": {"color": ALARM, "width": 1.5}}
    hidden = {"visible": False}
    figure = style.figure([Panel([*traces, _dots(fleet, NO_GROUP, cross)], hidden, hidden)], height=400)
    largest = ids[np.argsort(-sizes, kind="stable")[:MOST_LABELS]].tolist()
    figure["layout"]["annotations"] = _flags(fleet, largest) if len(ids) > 1 else []
    return figure


def sizes_figure(timeline: Timeline) -> Figure:
    """The groups' sizes, stacked, with the streams that are in none on top."""
    sizes = dict(timeline.sizes)
    unplaced = sizes.pop(NO_GROUP)
    largest = sorted(sorted(sizes, key=lambda id_: -sizes[id_].sum())[:MOST_LAYERS])
    layers = [_layer(timeline, sizes.pop(id_), f"Group {id_}", colour(id_)) for id_ in largest]
    if sizes:
        layers.append(_layer(timeline, np.sum(list(sizes.values()), axis=0), "Other groups", MUTED))
    layers.append(_layer(timeline, unplaced, "In no group", ALARM))
    figure = _over_time(timeline, layers, {"title": {"text": "Streams"}, "rangemode": "tozero"}, 240)
    figure["layout"]["annotations"] = _layer_labels(timeline, largest)
    return figure


def events_figure(timeline: Timeline) -> Figure:
    """A mark for each time that something happened, in a lane for its kind."""
    lanes = [_lane(timeline, name) for name in LANES]
    lanes = [lane for lane in lanes if lane["x"]]
    return _over_time(timeline, lanes, {"type": "category"}, 28 * max(1, len(lanes)))


def _dots(fleet: FleetMap, group: int, marker: Json) -> Json:
    rows = np.flatnonzero(fleet.groups == group)
    where = "outlier" if group == NO_GROUP else f"group {group}"
    return {
        "x": numbers(fleet.places[rows, 0]),
        "y": numbers(fleet.places[rows, 1]),
        "hovertext": [f"<b>{label(fleet.streams[row])}</b>, {where}" for row in rows],
        "hoverinfo": "text",
        "mode": "markers",
        "marker": marker,
    } | (_named(fleet, rows) if len(rows) <= MOST_NAMED and group == NO_GROUP else {})


def _named(fleet: FleetMap, rows: Array) -> Json:
    text = [label(fleet.streams[row]) for row in rows]
    return {"mode": "markers+text", "text": text, "textposition": "bottom center", "cliponaxis": False}


def _flags(fleet: FleetMap, groups: list[int]) -> list[Json]:
    """The groups' numbers, but for those that an earlier one would cover."""
    room = np.ptp(fleet.places, axis=0) * FLAG_ROOM
    middles: dict[int, Array] = {}
    for group in groups:
        middle = np.median(fleet.places[fleet.groups == group], axis=0)
        if all((np.abs(middle - other) > room).any() for other in middles.values()):
            middles[group] = middle
    return [_flag(group, *middle.tolist()) for group, middle in middles.items()]


def _flag(group: int, x: float, y: float) -> Json:
    box = {"bgcolor": "rgba(255,255,255,0.9)", "bordercolor": colour(group), "borderpad": 2}
    stalk = {"ax": 0, "ay": -24, "arrowwidth": 1, "arrowhead": 0, "arrowcolor": colour(group)}
    return {"x": x, "y": y, "text": f"<b>{group}</b>", "font": {"color": INK}} | box | stalk


def _over_time(timeline: Timeline, traces: list[Json], y: Json, height: int) -> Figure:
    """With the same range and margins, so that such figures line up under each other."""
    start, end = timeline.times[[0, -1]]
    ends = np.array([start, end]) + np.array([-0.01, 0.01]) * (end - start)
    x = style.time_axis(timeline.dated) | {"range": style.on_time_axis(ends, timeline.dated)}
    figure = style.figure([Panel(traces, x, y | {"automargin": False})], height=height)
    figure["layout"]["margin"]["l"] = 56
    return figure


def _layer(timeline: Timeline, sizes: Array, name: str, shade: str) -> Json:
    return {
        "x": style.on_time_axis(timeline.times, timeline.dated),
        "y": sizes.tolist(),
        "stackgroup": "fleet",
        "fillcolor": tint(shade, 0.9 if shade == ALARM else 0.5),
        "line": {"shape": "hv", "width": 0},
        "name": name,
        "hoveron": "fills",
        "hoverinfo": "name",
    }


def _layer_labels(timeline: Timeline, groups: list[int]) -> list[Json]:
    """Each layer's number, halfway through the time in which it is thick enough to hold one."""
    sizes = np.array([timeline.sizes[id_][:-1] for id_ in groups], ndmin=2)
    tops, spans, labels = sizes.cumsum(axis=0), np.diff(timeline.times), []
    for id_, size, top in zip(groups, sizes, tops, strict=False):
        roomy = np.cumsum(spans * (size > THINNEST * tops.max()))
        if roomy[-1] > THINNEST * spans.sum():
            at = np.searchsorted(roomy, roomy[-1] / 2)
            x = style.on_time_axis(timeline.times[at + 1] - roomy[at] + roomy[-1] / 2, timeline.dated)
            text = {"text": f"<b>{id_}</b>", "font": {"color": INK}, "showarrow": False}
            labels.append({"x": x, "y": float(top[at] - size[at] / 2)} | text)
    return labels


def _lane(timeline: Timeline, name: str) -> Json:
    moments: defaultdict[float, list[Event]] = defaultdict(list)
    for event in timeline.events:
        if event.kind in LANES[name]:
            moments[engine_time(event.time)].append(event)
    shade = ALARM if name == "Outliers" else INK if name == "Groups" else MUTED
    return {
        "x": style.on_time_axis(np.array(list(moments)), timeline.dated),
        "y": [name] * len(moments),
        "hovertext": [_told(events) for events in moments.values()],
        "hoverinfo": "text",
        "mode": "markers",
        "marker": {"symbol": "line-ns", "size": 12, "line": {"color": shade, "width": 2}},
    }


def _told(events: list[Event]) -> str:
    more = [f"and {len(events) - MOST_TOLD:,} more"] if len(events) > MOST_TOLD else []
    return "<br>".join([*map(label, events[:MOST_TOLD]), *more])
