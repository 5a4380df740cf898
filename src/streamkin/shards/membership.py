"""Where each stream belongs. A stream moves once its wish to has held."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array, kernel_in_place
from streamkin.results import MEMBER, NO_GROUP, OUTLIER, STALE, WARMING
from streamkin.shards import kin
from streamkin.shards.judging import Judgement
from streamkin.shards.verdict import CONTENT, Verdict
from streamkin.store import Column, Store

COLUMNS = kin.COLUMNS | {
    "state": Column(np.int8, WARMING),
    "group": Column(np.int32, NO_GROUP),  # an outlier keeps the group that it left
    "score": Column(np.float32, np.nan),
    "since": Column(np.float64, np.nan),
    "placed": Column(np.int64),  # the same as a tick
    "restless": Column(np.int64, CONTENT),  # the tick since which it would rather be elsewhere
    "misfit": Column(np.int64, CONTENT),  # and since which it has also been beyond its group's line
    "seen": Column(np.float64, np.nan),  # the time of the last reading taken in
}


class Moves(NamedTuple):
    """The streams whose place changed. A group of NO_GROUP means that the stream is now an outlier."""

    streams: Array
    was_state: Array
    was_group: Array
    group: Array
    score: Array


NO_MOVES = Moves(*(np.empty(0, kind) for kind in (object, np.int8, np.int32, np.int64, np.float32)))


def assign(
    members: Store, slots: Array, judge: Callable[[Array], Judgement], verdict: Verdict, time: float
) -> Moves:
    """Place the streams in `slots`, which are those that are ready. `judge` takes their places now."""
    state, group, tick = members["state"], members["group"], verdict.tick
    was_state, was_group = state.copy(), group.copy()
    for change in verdict.changes:
        if change.kind == "merged":
            group[was_group == change.source] = change.target
    own = places_of(members, slots, verdict.ids)
    wish, score, fits = judge(own)
    rows = np.empty(len(slots), np.int64)
    rows = rows[: _note_wishes(slots, own, wish, score, state, members["score"], rows)]
    if len(rows) == 0 and not verdict.changes:
        members["restless"][:] = members["misfit"][:] = CONTENT
        return NO_MOVES
    slots, own, wish, fits = slots[rows], own[rows], np.append(verdict.ids, NO_GROUP)[wish[rows]], fits[rows]
    due = _waited(members["restless"], slots, tick) >= verdict.waits.unhurried
    due[~fits] |= _has_misfitted(members, slots[~fits], wish[~fits], verdict, tick)
    due &= members["seen"][slots] >= verdict.lately
    due |= _cannot_wait(members, slots, own, wish, verdict)
    _move(members, slots[due], wish[due])
    kin.forget(members, slots[due & _among(wish, verdict.formed)])
    moved = np.flatnonzero((state != was_state) | ((group != was_group) & (state == MEMBER)))
    members["since"][moved], members["placed"][moved] = time, tick
    now_in = np.where(state[moved] == MEMBER, group[moved], NO_GROUP)
    return Moves(moved, was_state[moved], was_group[moved], now_in, members["score"][moved])


def index_of(groups: Array, ids: Array) -> Array:
    """Each group's place among `ids`, or -1."""
    return _places_by_id(ids).take(groups + 1, mode="clip")


def places_of(members: Store, slots: Array, ids: Array, otherwise: int = -1) -> Array:
    """The place among `ids` of each stream's group, if it is a member of one of them."""
    places = np.empty(len(slots), np.int64)
    _look_up(members["state"], members["group"], slots, _places_by_id(ids, otherwise), places)
    return places


def _places_by_id(ids: Array, otherwise: int = -1) -> Array:
    """At each id plus one. The first entry is for no group, and the last for all higher ids."""
    places = np.full(max(ids.tolist(), default=0) + 3, otherwise)
    places[ids + 1] = np.arange(len(ids))
    return places


@kernel_in_place
def _look_up(state: Array, group: Array, slots: Array, places: Array, out: Array) -> None:
    for row, slot in enumerate(slots):
        out[row] = places[min(group[slot] + 1, len(places) - 1) if state[slot] == MEMBER else 0]


@kernel_in_place
def _note_wishes(
    slots: Array, own: Array, wish: Array, score: Array, state: Array, scores: Array, rows: Array
) -> int:
    """Keep the scores, and list the rows of the streams that are not where they wish to be."""
    count = 0
    for row, slot in enumerate(slots):
        scores[slot] = score[row]
        if wish[row] != own[row] or (own[row] < 0 and state[slot] != OUTLIER):
            rows[count] = row
            count += 1
    return count


def _among(values: Array, few: Sequence[int]) -> Array:
    """NumPy's `isin` takes ten times as long to get started."""
    return np.asarray((values[:, None] == np.array(few, np.int64)).any(axis=1))


def _waited(since: Array, slots: Array, tick: int) -> Array:
    """Keep the clocks of these streams running, stop all others, and say how long they have run."""
    started = np.where(since[slots] == CONTENT, tick, since[slots])
    since[:] = CONTENT
    since[slots] = started
    return tick - started


def _has_misfitted(members: Store, slots: Array, wish: Array, verdict: Verdict, tick: int) -> Array:
    """Whether streams that do not fit where they are have waited long enough."""
    held = (wish == NO_GROUP) & _among(members["group"][slots], verdict.dividing)
    waits = np.where(held, 2, 1) * verdict.waits.urgent
    # A newcomer's first readings may all fall in a quiet spell, where noise hides its shape.
    waits[_among(members["state"][slots], [WARMING, STALE])] = verdict.waits.unhurried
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
    members["restless"][slots] = members["misfit"][slots] = CONTENT
