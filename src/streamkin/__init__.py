"""Find which live streams behave alike, and which one has left its peers."""

from streamkin.errors import InputError
from streamkin.fleet import Fleet, cluster, replay
from streamkin.methods.density import Density
from streamkin.methods.trend import Trend
from streamkin.results import Counts, Difference, Event, Explanation, Group, Neighbour, Snapshot

__all__ = [
    "Counts",
    "Density",
    "Difference",
    "Event",
    "Explanation",
    "Fleet",
    "Group",
    "InputError",
    "Neighbour",
    "Snapshot",
    "Trend",
    "cluster",
    "replay",
]
