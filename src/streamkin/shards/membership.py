"""Where each stream belongs. A stream moves once its wish to has held."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array
from streamkin.results import MEMBER, NO_GROUP, OUTLIER, STALE, WARMING
from streamkin.shards import kin
from streamkin.shards.judging import Judgement, Standing, Verdict
from streamkin.store import Column, Store

_CONTENT = -1

COLUMNS = kin.COLUMNS | {
    "state": Column(np.int8, WARMING),
    "group": Column(np.int32, NO_GROUP),  # an outlier keeps the group that it left
    "score": Column(np.float32, np.nan),
    "since": Column(np.float64, np.nan),
    "placed": Column(np.int64),  # the same as a tick
    "restless": Column(np.int64, _CONTENT),  # the tick since which it would rather be elsewhere
    "misfit": Column(np.int64, _CONTENT),  # and since which it has also been beyond its group's line
    "seen": Column(np.float64, np.nan),  # the time of the last reading taken in
}


class Moves(NamedTuple):
    """The streams whose place changed. A group of NO_GROUP means that the stream is now an outlier."""

    streams: Array
    was_state: Array
    was_group: Array
    group: Array
    score: Array


def assign(
    members: Store,
    slots: Array,
    judge: Callable[[Standing], Judgement],
    verdict: Verdict,
    tick: int,
    time: float,
) -> Moves:
    """Place the streams in `slots`, which are those that are ready."""
    state, group = members["state"], members["group"]
    was_state, was_group = state.copy(), group.copy()
    for change in verdict.changes:
        if change.kind == "merged":
            group[was_group == change.source] = change.target
    own = np.where(state == MEMBER, index_of(group, verdict.ids), -1)[slots]
    restless, settled = members["restless"] != _CONTENT, members["placed"] <= tick - verdict.waits.few
    standing = Standing(slots, own, restless[slots], settled[slots], members["lonely"][slots])
    wish, members["score"][slots], fits = judge(standing)
    rows = np.flatnonzero((wish != own) | ((own < 0) & (state[slots] != OUTLIER)))
    slots, own, wish, fits = slots[rows], own[rows], np.append(verdict.ids, NO_GROUP)[wish[rows]], fits[rows]
    due = _waited(members["restless"], slots, tick) >= verdict.waits.unhurried
    due[~fits] |= _has_misfitted(members, slots[~fits], wish[~fits], verdict, tick)
    due &= members["seen"][slots] >= verdict.lately
    due |= _cannot_wait(members, slots, own, wish, verdict)
    _move(members, slots[due], wish[due])
    kin.forget(members, slots[due & np.isin(wish, verdict.formed)])
    moved = np.flatnonzero((state != was_state) | ((group != was_group) & (state == MEMBER)))
    members["since"][moved], members["placed"][moved] = time, tick
    now_in = np.where(state[moved] == MEMBER, group[moved], NO_GROUP)
    return Moves(moved, was_state[moved], was_group[moved], now_in, members["score"][moved])


def index_of(groups: Array, ids: Array) -> Array:
    """Each group's place among `ids`, or -1."""
    places = np.full(max(groups.max(initial=0), ids.max(initial=0)) + 2, -1)
    places[ids] = np.arange(len(ids))
    return places.take(groups)


def _waited(since: Array, slots: Array, tick: int) -> Array:
    """Keep the clocks of these streams running, stop all others, and say how long they have run."""
    started = np.where(since[slots] == _CONTENT, tick, since[slots])
    since[:] = _CONTENT
    since[slots] = started
    return tick - started


def _has_misfitted(members: Store, slots: Array, wish: Array, verdict: Verdict, tick: int) -> Array:
    """Whether streams that do not fit where they are have waited long enough."""
    held = (wish == NO_GROUP) & np.isin(members["group"][slots], verdict.dividing)
    waits = np.where(held, 2, 1) * verdict.waits.urgent
    # A newcomer's first readings may all fall in a quiet spell, where noise hides its shape.
    waits[np.isin(members["state"][slots], [WARMING, STALE])] = verdict.waits.unhurried
    return np.asarray(_waited(members["misfit"], slots, tick) >= waits)


def _cannot_wait(members: Store, slots: Array, own: Array, wish: Array, verdict: Verdict) -> Array:
    """Newcomers that have found a group, members whose group is gone, and the founders of a new one."""
    state = members["state"][slots]
    due = (own < 0) & (state != OUTLIER) & ((wish != NO_GROUP) | (state == MEMBER))
    for change in verdict.changes:
        if change.founds:
            due |= (wish == change.target) & ((own < 0) | (members["group"][slots] == change.source))
    return np.asarray(due)


def _move(members: Store, slots: Array, groups: Array) -> None:
    members["state"][slots] = np.where(groups == NO_GROUP, OUTLIER, MEMBER)
    members["group"][slots] = np.where(groups == NO_GROUP, members["group"][slots], groups)
    members["restless"][slots] = members["misfit"][slots] = _CONTENT
