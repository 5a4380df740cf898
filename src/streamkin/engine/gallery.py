"""Gather what there is to draw, and hand it to `report`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from streamkin.compiled import Array
from streamkin.engine.peers import Peers, quantiles
from streamkin.errors import InputError
from streamkin.grouping.space import means_of, principal, renumbered, rows_of
from streamkin.readings import StreamId
from streamkin.report import curves, notebook, page, sparklines
from streamkin.report.picture import Axis, Band, Contrast, FleetMap, Picture, Timeline
from streamkin.results import MEMBER, NO_GROUP, Snapshot

ON_A_PAGE = 60  # groups, and as many outliers; the table has the rest
AT_A_GLANCE = 6  # of each, in a notebook
BAND = (0.1, 0.9)  # quantiles of the members; the extremes of a large group say nothing of its shape
HUDDLE = 0.25  # the weight of the spread within groups, beside that between them, in choosing a map's plane


@dataclass(frozen=True)
class Gallery:
    snapshot: Snapshot
    channels: tuple[str, ...]
    peers: Peers | None
    timeline: Timeline | None
    portrait: Callable[[StreamId], Array]

    def page(self, title: str) -> str:
        return page.render(self.picture(ON_A_PAGE), title)

    def notebook(self) -> str:
        return notebook.render(self.picture(AT_A_GLANCE, mapped=False))

    def figure(self, stream: StreamId | None) -> dict[str, Any]:
        if stream is None:
            return curves.gallery_figure(self.picture(AT_A_GLANCE, mapped=False))
        if contrast := self.contrast(stream):
            return curves.stream_figure(contrast)
        raise InputError(f"There is nothing to draw: {self.snapshot.explain(stream)}")

    def sparkline(self, stream: StreamId | None, group: int | None, width: int) -> str:
        if stream is not None:
            contrast = self.contrast(stream)
            return sparklines.of_stream(contrast, width) if contrast else ""
        band = None if group is None else self.band(group)
        return sparklines.of_group(band, width) if band else ""

    def picture(self, most: int, *, mapped: bool = True) -> Picture:
        largest = sorted(self.snapshot.groups, key=lambda group: -group.size)[:most]
        bands = tuple(filter(None, (self.band(group.id) for group in largest)))
        outliers = tuple(filter(None, map(self.contrast, self.snapshot.outliers[:most])))
        fleet_map = _fleet_map(self.peers) if mapped and self.peers and bands else None
        return Picture(self.snapshot, bands, outliers, fleet_map, self.timeline)

    def band(self, group: int) -> Band | None:
        peers = self.peers
        if peers is None or group not in peers.portraits:
            return None
        model = peers.coordinator.shards.model
        points, heights, over_time = model.curves(peers.portraits[group], peers.ticks)
        axis = Axis(self.channels, points, over_time, model.timing.tick.dated, peers.telling)
        low, high = quantiles(heights, *BAND)
        return Band(peers.groups[group], axis, low, _curve(peers, peers.typical[group]), high)

    def contrast(self, stream: StreamId) -> Contrast | None:
        why = self.snapshot.explain(stream)
        if self.peers is None or why.compared_with is None or not (band := self.band(why.compared_with)):
            return None
        return Contrast(why, _curve(self.peers, self.portrait(stream)), band)


def gallery_of(snapshot: Snapshot) -> Gallery:
    return cast(Gallery, snapshot._witness.drawings(snapshot))


def _curve(peers: Peers, portrait: Array) -> Array:
    heights: Array = peers.coordinator.shards.model.curves(portrait[None], peers.ticks).heights[0]
    return heights


def _fleet_map(peers: Peers) -> FleetMap:
    shards, rows = peers.coordinator.shards, peers.rows
    keys, _, cells, _ = shards.sample(peers.ids, peers.quota, "profiles")
    order = np.argsort(rows["key"])
    found = order[np.searchsorted(rows["key"], keys, sorter=order)]
    groups = np.where(rows["state"][found] == MEMBER, rows["group"][found], NO_GROUP)
    places = _flattened(principal(rows_of(cells, shards.model.ruler)), renumbered(groups))
    return FleetMap(tuple(rows["id"].take(found).to_pylist()), groups, places)


def _flattened(points: Array, labels: Array) -> Array:
    """The points on the plane that best keeps the groups apart. Outliers have no say in which that is."""
    members, labels = points[labels >= 0], labels[labels >= 0]
    centres = means_of(members, labels)[labels]
    huddled = centres + HUDDLE * (members - centres)
    directions = np.linalg.svd(huddled - huddled.mean(axis=0), full_matrices=False)[2]
    places: Array = points @ directions[[0, min(1, len(directions) - 1)]].T
    return places
