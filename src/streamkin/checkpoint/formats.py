"""What each format stores otherwise than the one before, so that every earlier one still opens.

Classes are known by their stored names, "module:Class". An object is converted once its parts have been,
by steps that rework the dict of its attributes.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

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


def with_column(store: str, name: str, column: Column) -> Step:
    """A new column, at its fill, in the `Store` that is this attribute."""
    return lambda stored: stored[store].declare(name, column)


def _host_shards(stored: Attributes) -> None:
    shards = stored.pop("_shards")
    stored["host"] = instance("streamkin.shards.hosts:Local", {"shards": shards})
    if hasattr(shards[0], "view"):
        stored["model"] = shards[0].view.model


def _review_grouping(stored: Attributes) -> None:
    if not hasattr(stored["grouping"], "strategy"):
        parts = {name: stored[name] for name in ("grouping", "shards", "sensitivity")}
        stored["grouping"] = instance("streamkin.engine.reviewer:Reviewer", parts)


CHANGES = {
    2: Changes(
        steps={
            "streamkin.engine.coordinator:Coordinator": [_review_grouping],
            "streamkin.shards:Shards": [_host_shards],
            "streamkin.shards.shard:Shard": [
                renamed("_ready", "ready"),
                renamed("_views", "views"),
                added("scratch", lambda _: None),
            ],
        },
        moved={},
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
