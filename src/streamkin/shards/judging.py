"""Score each stream against its own centre, and where there is doubt, find the group that suits it best."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from streamkin.compiled import Array, in_parallel, kernel_in_place
from streamkin.grouping.centres import FARTHEST_LINE, Centres
from streamkin.pace import Waits
from streamkin.profiles import Profiles
from streamkin.shards.verdict import CONTENT, Verdict
from streamkin.store import Store

MOVE_MARGIN = 0.2  # a member would move once it is this share of the way between two centres past the middle
REENTRY = 0.85  # the score below which a stream from outside joins a group
TIGHT = 1.0  # a line well inside the 1.4 at which a stranger lies
CELLS_AT_A_TIME = 1 << 18  # a block of profiles that stays in the second-level cache


class Judgement(NamedTuple):
    wish: Array
    """Each stream's best place among the centres, or -1."""
    score: Array
    fits: Array
    """Whether it is within the line of its own group."""


def judge(
    members: Store, slots: Array, own: Array, profiles_of: Callable[[Array], Profiles], verdict: Verdict
) -> Judgement:
    """`own` is each stream's place among the centres, or -1."""
    centres = cast(Centres, verdict.guide)
    wish, fits = own.copy(), np.empty(len(slots), bool)
    score, distance = np.empty((2, len(slots)))
    safe, restless = _safe_within(centres, verdict), members["restless"]

    def measure(block: slice) -> None:
        cells, noise = profiles_of(slots[block])
        distance[block] = centres.to_own(cells, own[block])
        score[block] = distance[block] / centres.lines(own[block], noise)
        fits[block] = score[block] <= 1
        doubt = (~fits[block] | (distance[block] > safe.take(own[block]))).nonzero()[0]
        if len(doubt) and not verdict.thorough:
            doubt = doubt[~fits[block][doubt] | (restless[slots[block][doubt]] != CONTENT)]
        if len(doubt):
            rows, profiles = block.start + doubt, Profiles(cells[doubt], noise[doubt])
            wish[rows], score[rows], distance[rows] = _look_around(
                profiles, own[rows], distance[rows], centres, verdict
            )

    in_blocks(measure, len(slots), centres.cells[0].size)
    judgement = Judgement(wish, score, fits)
    if members["lonely"].any():
        tight = np.append(centres.plain_lines * centres.sensitivity < TIGHT, False)
        formed = np.array([id_ in verdict.formed for id_ in verdict.ids.tolist()] + [False])
        distance /= centres.ruler.nearest_line
        settled = members["placed"] <= verdict.tick - verdict.waits.few
        _heed_kin(
            slots, own, members["lonely"], settled, tight, formed, distance, centres.sensitivity, *judgement
        )
    return judgement


def in_blocks(work: Callable[[slice], None], count: int, cells: int) -> None:
    """Go over `count` profiles of so many cells on all cores, without ever holding many."""
    size = max(1, CELLS_AT_A_TIME // cells // 16) * 16

    def run(start: int, stop: int) -> None:
        for first in range(start, stop, size):
            work(slice(first, min(first + size, stop)))

    in_parallel(run, count, count * cells // 2)


def _safe_within(centres: Centres, verdict: Verdict) -> Array:
    """How near its own centre a member must be for the triangle inequality to rule out a move."""
    apart = np.maximum(centres.to_nearest, 1e-9)
    eager = verdict.waits == Waits() or any(change.founds for change in verdict.changes)
    return np.asarray(apart / 2 + (0 if eager else _margins(apart) / (2 * apart)))


def _margins(apart: Array) -> Array:
    """The whole way between two centres adds twice their squared distance to a difference of squares."""
    return np.asarray(2 * MOVE_MARGIN * np.minimum(apart, FARTHEST_LINE) ** 2)


def _look_around(
    profiles: Profiles, own: Array, to_own: Array, centres: Centres, verdict: Verdict
) -> tuple[Array, Array, Array]:
    """The nearest group that each stream fits, or -1; and its score and distance there, or at best."""
    is_own = own[:, None] == np.arange(len(centres))
    distances = np.where(is_own, to_own[:, None], centres.to_all(profiles.cells))
    # A stream that shares no channel with a centre is as far as can be, yet needs a finite score.
    distances = np.minimum(distances, 2 * FARTHEST_LINE)
    scores = distances / centres.all_lines(profiles.noise)
    scores = np.where(is_own, scores, np.maximum(scores, distances / centres.doors))
    favoured = is_own | (verdict.waits == Waits())
    for change in verdict.changes:
        favoured |= (verdict.ids == change.target) & change.founds
    costs = distances**2 + np.where(favoured | (own[:, None] < 0), 0, _margins(centres.apart)[own])
    costs[scores > np.where(favoured, 1, REENTRY)] = np.inf
    fits = np.isfinite(costs).any(axis=1)
    rows, best = np.arange(len(own)), np.where(fits, costs.argmin(axis=1), scores.argmin(axis=1))
    return np.where(fits, best, -1), scores[rows, best], distances[rows, best]


@kernel_in_place
def _heed_kin(
    slots: Array, own: Array, lonely: Array, settled: Array, tight: Array, formed: Array, farness: Array,
    sensitivity: float, wish: Array, score: Array, fits: Array,
) -> None:  # fmt: skip
    """Raise the scores of the streams that have lost their kin. `farness` is in units of the nearest line."""
    for row, slot in enumerate(slots):
        # A tight group's line would show a stranger. Its long-standing members need no kin.
        if (tight[own[row]] and settled[slot]) or formed[wish[row]]:
            continue
        # Within the nearest line of a centre, a stream has peers whatever became of its kin.
        alone = sensitivity * min(lonely[slot], farness[row])
        score[row] = max(score[row], alone)
        if alone > (REENTRY if own[row] < 0 else 1):
            wish[row], fits[row] = -1, False
