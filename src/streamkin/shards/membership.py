"""Where each stream belongs: score it, see where it would rather be, and move it once that has held."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array, in_parallel
from streamkin.grouping.centres import FARTHEST_LINE, Centres
from streamkin.identity import Change
from streamkin.profiles import Profiles
from streamkin.results import MEMBER, NO_GROUP, OUTLIER, WARMING
from streamkin.store import Column, Store

MOVE_MARGIN = 0.2  # a member moves when it is this share of the way between two centres past the middle
REENTRY = 0.85  # the score below which a stream from outside joins a group
CELLS_AT_A_TIME = 1 << 18  # a block of profiles that stays in the second-level cache
_CONTENT = -2

COLUMNS = {
    "state": Column(np.int8, WARMING),
    "group": Column(np.int32, NO_GROUP),  # an outlier keeps the group that it left
    "score": Column(np.float32, np.nan),
    "since": Column(np.float64, np.nan),
    "wish": Column(np.int32, _CONTENT),  # the group that it would rather be in, or NO_GROUP
    "wished": Column(np.int64),  # the tick since which it would
    "seen": Column(np.float64, np.nan),  # the time of the last reading taken in
    "kin": Column(np.float32, np.nan),  # see `kin`
    "lonely": Column(np.float32),
}


class Verdict(NamedTuple):
    """What the coordinator tells the shards at a regroup."""

    ids: Array
    """The standing groups, in rising order."""
    centres: Centres
    changes: Sequence[Change] = ()
    dividing: Sequence[int] = ()
    """Groups that may be about to split. Their members are not called outliers one by one meanwhile."""
    debounce: int = 0
    """Ticks for which a wish must hold. At 0 there is no hysteresis either."""
    thorough: bool = True
    """Whether every stream looks at the other centres, and not only those in doubt."""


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
    profiles_of: Callable[[Array], Profiles],
    verdict: Verdict,
    tick: int,
    time: float,
) -> Moves:
    """Place the streams in `slots`, which are those that are ready."""
    state, group = members["state"], members["group"]
    was_group = group.copy()
    for change in verdict.changes:
        if change.kind == "merged":
            group[was_group == change.source] = change.target
    own = np.where(state[slots] == MEMBER, index_of(group[slots], verdict.ids), -1)
    wish, score = _wishes(members, slots, own, profiles_of, verdict)
    members["score"][slots] = score
    restless = (wish != own) | ((own < 0) & (state[slots] != OUTLIER))
    members["wish"][slots[~restless]] = _CONTENT
    slots, own, wish = slots[restless], own[restless], np.append(verdict.ids, NO_GROUP)[wish[restless]]
    due = _is_due(members, slots, own, wish, verdict, tick)
    slots, wish = slots[due], wish[due]
    was_state = state.copy()
    state[slots], members["wish"][slots] = np.where(wish == NO_GROUP, OUTLIER, MEMBER), _CONTENT
    group[slots] = np.where(wish == NO_GROUP, group[slots], wish)
    moved = np.flatnonzero((state != was_state) | ((group != was_group) & (state == MEMBER)))
    members["since"][moved] = time
    now_in = np.where(state[moved] == MEMBER, group[moved], NO_GROUP)
    return Moves(moved, was_state[moved], was_group[moved], now_in, members["score"][moved])


def index_of(groups: Array, ids: Array) -> Array:
    """Each group's place among `ids`, or -1."""
    places = np.full(max(groups.max(initial=0), ids.max(initial=0)) + 2, -1)
    places[ids] = np.arange(len(ids))
    return places.take(groups)


def in_blocks(work: Callable[[slice], None], count: int, cells: int) -> None:
    """Go over `count` profiles of so many cells on all cores, without ever holding many."""
    size = max(16, CELLS_AT_A_TIME // cells)

    def run(start: int, stop: int) -> None:
        for first in range(start, stop, size):
            work(slice(first, min(first + size, stop)))

    in_parallel(run, count, count * cells // 2)


def _wishes(
    members: Store, slots: Array, own: Array, profiles_of: Callable[[Array], Profiles], verdict: Verdict
) -> tuple[Array, Array]:
    """Each stream's best group, as a place among the centres or -1, and its score."""
    centres = verdict.centres
    wish, score = own.copy(), np.empty(len(slots))
    curious = (members["wish"][slots] != _CONTENT) | verdict.thorough
    # Nearer than half the way to the next centre, the triangle inequality rules all others out.
    safe = np.append(centres.to_nearest / 2, 0)

    def judge(block: slice) -> None:
        cells, noise = profiles_of(slots[block])
        distance = centres.to_own(cells, own[block])
        score[block] = distance / centres.lines(own[block], noise)
        doubt = np.flatnonzero((score[block] > 1) | (curious[block] & (distance > safe[own[block]])))
        if len(doubt):
            rows = block.start + doubt
            profiles = Profiles(cells[doubt], noise[doubt])
            wish[rows], score[rows] = _look_around(profiles, own[rows], distance[doubt], verdict)

    in_blocks(judge, len(slots), centres.cells[0].size)
    lonely = members["lonely"][slots] * centres.sensitivity
    wish[lonely > np.where(own < 0, REENTRY, 1)] = -1
    return wish, np.maximum(score, lonely)


def _look_around(
    profiles: Profiles, own: Array, own_distance: Array, verdict: Verdict
) -> tuple[Array, Array]:
    centres, rows, belongs = verdict.centres, np.arange(len(own)), own >= 0
    distances = centres.to_all(profiles.cells)
    distances[rows[belongs], own[belongs]] = own_distance[belongs]
    # A stream that shares no channel with any centre is as far as can be, yet needs a finite score.
    scores = np.minimum(distances, 2 * FARTHEST_LINE) / centres.lines(
        np.arange(len(centres)), profiles.noise[:, None]
    )
    newborn = np.isin(verdict.ids, [change.target for change in verdict.changes if change.kind != "merged"])
    eager = newborn | (verdict.debounce == 0)
    fits = (scores <= np.where(eager, 1, REENTRY)) | (
        (scores <= 1) & (own[:, None] == np.arange(len(centres)))
    )
    # The squared distances differ by twice the centres' squared distance for each whole way between them.
    handicap = np.where(
        eager | ~belongs[:, None], 0, 2 * MOVE_MARGIN * np.nan_to_num(centres.apart[own], posinf=0) ** 2
    )
    costs = np.where(fits, distances**2 + handicap, np.inf)
    wish = np.where(fits.any(axis=1), costs.argmin(axis=1), -1)
    return wish, np.where(wish >= 0, scores[rows, wish], scores.min(axis=1))


def _is_due(members: Store, slots: Array, own: Array, wish: Array, verdict: Verdict, tick: int) -> Array:
    """Note these streams' wishes, and say which come true now."""
    state, group = members["state"][slots], members["group"][slots]
    # The wish to leave is what has to hold. Where to may change meanwhile.
    members["wished"][slots[members["wish"][slots] == _CONTENT]] = tick
    members["wish"][slots] = wish
    waited = tick - members["wished"][slots]
    held = (wish == NO_GROUP) & np.isin(group, verdict.dividing) & (waited < 2 * verdict.debounce)
    due = (waited >= verdict.debounce) & ~held
    due |= (
        (own < 0) & (state != OUTLIER) & ((wish != NO_GROUP) | (state == MEMBER))
    )  # new, or its group is gone
    for change in verdict.changes:
        if change.kind in ("formed", "split"):
            due |= (wish == change.target) & ((own < 0) | (group == change.source))
    return np.asarray(due)
