"""Which streams can be placed, which have fallen silent, and which have been silent for good."""

from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array, kernel_in_place
from streamkin.results import MEMBER, OUTLIER, WARMING
from streamkin.shards.registry import Registry
from streamkin.store import Store


class Ages(NamedTuple):
    """The times that a stream's last reading is held against."""

    now: float
    silent_since: float
    gone_since: float
    once: bool
    """For a single answer, in which no stream that has a profile is too old to count."""


class Census(NamedTuple):
    """By group id, with the streams that are in no group last."""

    members: Array
    ready: Array

    @property
    def ids(self) -> Array:
        """Of the standing groups."""
        return self.members[:-1].nonzero()[0]


def sort_out(
    members: Store, registry: Registry, has_profile: Array, ages: Ages
) -> tuple[Array, Array, Array]:
    """The slots that are ready, those that have just gone stale, and those to retire."""
    ready, stale, gone = (np.empty(members.size, np.int64) for _ in range(3))
    streams = members["state"], members["seen"], registry.store["last"], registry.table.used, has_profile
    counts = _sort_out(*streams, *ages, ready, stale, gone)
    return ready[: counts[0]], stale[: counts[1]], gone[: counts[2]]


def census_of(members: Store, ready: Array, next_id: int) -> Census:
    counts = np.zeros((2, next_id + 1), np.int64)
    _count(members["state"], members["group"], ready, counts)
    return Census(*counts)


@kernel_in_place
def _sort_out(
    state: Array, seen: Array, last: Array, used: Array, has_profile: Array,
    now: float, silent_since: float, gone_since: float, once: bool, ready: Array, stale: Array, gone: Array,
) -> tuple[int, int, int]:  # fmt: skip
    readies = stales = gones = 0
    for slot in range(len(state)):
        # A stream whose readings were all dropped starts to age once time has passed them.
        if np.isnan(seen[slot]) and last[slot] < now and used[slot]:
            seen[slot] = last[slot] if once and np.isfinite(last[slot]) else now
        if seen[slot] < silent_since and not (once and has_profile[slot]):
            if state[slot] == WARMING if once else state[slot] in (MEMBER, OUTLIER):
                stale[stales], stales = slot, stales + 1
        elif has_profile[slot]:
            ready[readies], readies = slot, readies + 1
        if seen[slot] < gone_since:
            gone[gones], gones = slot, gones + 1
    return readies, stales, gones


@kernel_in_place
def _count(state: Array, group: Array, ready: Array, counts: Array) -> None:
    """`ready` is in rising order."""
    none, at = counts.shape[1] - 1, 0
    for slot in range(len(state)):
        place = group[slot] if state[slot] == MEMBER else none
        counts[0, place] += 1
        if at < len(ready) and ready[at] == slot:
            counts[1, place] += 1
            at += 1
