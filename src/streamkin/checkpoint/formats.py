"""What each format stores otherwise than the one before, so that every earlier one still opens.

Classes are known by their stored names, "module:Class". An object is converted once its parts have been,
by steps that rework the dict of its attributes.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamkin.checkpoint.packing import instance
from streamkin.store import Column

Attributes = dict[str, Any]
Step = Callable[[Attributes], object]


class Changes(NamedTuple):
    steps: Mapping[str, Sequence[Step]]
    """By the name that the class had before."""
    moved: Mapping[str, str]
    """The new name of each class that has one."""


def renamed(old: str, new: str) -> Step:
    return lambda stored: stored.update({new: stored.pop(old)})


def added(name: str, value: Callable[[Attributes], object]) -> Step:
    """A new attribute, whose value is made from the others."""
    return lambda stored: stored.update({name: value(stored)})


def dropped(name: str) -> Step:
    return lambda stored: stored.pop(name)


def _host_shards(stored: Attributes) -> None:
    shards = stored.pop("_shards")
    stored["host"] = instance("streamkin.shards.hosts:Local", {"shards": shards})
    if hasattr(shards[0], "view"):
        stored["model"] = shards[0].view.model


def _review_grouping(stored: Attributes) -> None:
    if not hasattr(stored["grouping"], "strategy"):
        parts = {name: stored[name] for name in ("grouping", "shards", "sensitivity")}
        stored["grouping"] = instance("streamkin.engine.reviewer:Reviewer", parts)


def _name_streams(stored: Attributes) -> None:
    store, slots = stored["store"], np.flatnonzero(stored["table"].used)
    ids = store["id"][slots].tolist()
    stored["_names"] = pa.array(ids, pa.large_string() if ids and isinstance(ids[0], str) else None)
    store.columns = {name: column for name, column in store.columns.items() if name != "id"}
    del store._arrays["id"]
    store.declare("name", Column(np.int32))
    store["name"][slots] = np.arange(len(slots))


def _halve_kin(stored: Attributes) -> None:
    members = stored["members"]
    members.convert("kin", members.columns["kin"]._replace(dtype=np.uint32), np.uint32)


CHANGES = {
    2: Changes(
        steps={
            "streamkin.engine.coordinator:Coordinator": [_review_grouping],
            "streamkin.shards:Shards": [_host_shards],
            "streamkin.shards.shard:Shard": [
                renamed("_ready", "ready"),
                renamed("_views", "views"),
                added("scratch", lambda _: None),
                _halve_kin,
            ],
            "streamkin.shards.registry:Registry": [_name_streams],
            "streamkin.engine.chronicle:Chronicle": [dropped("_listed")],
        },
        moved={f"streamkin.pace:{name}": f"streamkin.clock.pace:{name}" for name in ("Pace", "Waits")},
    ),
}

FORMAT = max(CHANGES)
"""Rises with the first change to a stored class or column after a release."""


def converted(name: str, stored: Attributes, *, format_: int) -> tuple[str, Attributes]:
    """The class and the attributes that an object of that format has today."""
    for later in range(format_ + 1, FORMAT + 1):
        for step in CHANGES[later].steps.get(name, ()):
            step(stored)
        name = CHANGES[later].moved.get(name, name)
    return name, stored
