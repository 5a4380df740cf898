"""What there is to draw. Apart from the snapshot's table, its size does not grow with the fleet."""

from collections.abc import Mapping
from dataclasses import dataclass

from streamkin.compiled import Array
from streamkin.readings import StreamId
from streamkin.results import Event, Explanation, Group, Snapshot


@dataclass(frozen=True)
class Axis:
    """What all curves run along."""

    channels: tuple[str, ...]
    points: Array
    """(channels, points): the engine's times for Trend, and values for Density."""
    over_time: bool
    dated: bool
    telling: int = 0
    """The channel in which the groups differ most, for where there is room for only one."""


@dataclass(frozen=True)
class Band:
    """A group's curve, and the range of most of its members'. Each is (channels, points), NaN for gaps."""

    group: Group
    axis: Axis
    low: Array
    middle: Array
    high: Array


@dataclass(frozen=True)
class Contrast:
    """One stream's curve, and the band of the group that it is compared with."""

    explanation: Explanation
    curve: Array
    peers: Band

    @property
    def channel(self) -> int:
        """The one in which it differs most."""
        difference = self.explanation.difference
        return self.peers.axis.channels.index(difference.channel) if difference else 0


@dataclass(frozen=True)
class FleetMap:
    """A sample of the streams, laid out so that like ones lie close."""

    streams: tuple[StreamId, ...]
    groups: Array
    """Each one's group, or NO_GROUP for an outlier."""
    places: Array
    """(streams, 2)."""


@dataclass(frozen=True)
class Timeline:
    times: Array
    """The engine's times, from each of which the sizes hold until the next."""
    dated: bool
    sizes: Mapping[int, Array]
    """By group. NO_GROUP counts the streams that could be compared, and were in none."""
    events: tuple[Event, ...]
    """The latest, oldest first."""
    counts: Mapping[str, int]
    """Of all events, by kind."""


@dataclass(frozen=True)
class Picture:
    snapshot: Snapshot
    bands: tuple[Band, ...] = ()
    """Of the largest groups."""
    outliers: tuple[Contrast, ...] = ()
    """The farthest."""
    map: FleetMap | None = None
    timeline: Timeline | None = None
