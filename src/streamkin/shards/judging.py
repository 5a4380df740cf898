"""Score each stream against its own centre, and where there is doubt, find the group that suits it best."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array, in_parallel
from streamkin.grouping.centres import FARTHEST_LINE, Centres
from streamkin.grouping.hubs import Hubs
from streamkin.identity import Change
from streamkin.pace import Waits
from streamkin.profiles import Profiles

MOVE_MARGIN = 0.2  # a member would move once it is this share of the way between two centres past the middle
REENTRY = 0.85  # the score below which a stream from outside joins a group
TIGHT = 1.0  # a line well inside the 1.4 at which a stranger lies
CELLS_AT_A_TIME = 1 << 18  # a block of profiles that stays in the second-level cache


class Verdict(NamedTuple):
    """What the coordinator tells the shards at a regroup."""

    ids: Array
    """The standing groups, in rising order."""
    centres: Centres | Hubs
    changes: Sequence[Change]
    dividing: Sequence[int]
    """Groups that may be about to split. Their members are not called outliers one by one meanwhile."""
    waits: Waits
    thorough: bool
    """Whether every stream looks at the other centres, and not only those in doubt."""
    lately: float = -np.inf
    """A stream that has not reported since this time is falling silent, and is not called an outlier."""

    @property
    def formed(self) -> list[int]:
        """The new groups of streams that had none."""
        return [change.target for change in self.changes if change.kind == "formed"]


class Standing(NamedTuple):
    """What is known of some streams before a regroup."""

    slots: Array
    own: Array
    """Each one's place among the centres, or -1."""
    restless: Array
    settled: Array
    """Whether it has stood where it does for a window."""
    lonely: Array


class Judgement(NamedTuple):
    wish: Array
    """Each stream's best place among the centres, or -1."""
    score: Array
    fits: Array
    """Whether it is within the line of its own group."""


def judge(streams: Standing, profiles_of: Callable[[Array], Profiles], verdict: Verdict) -> Judgement:
    centres, (slots, own, restless, settled, lonely) = verdict.centres, streams
    wish, fits = own.copy(), np.empty(len(slots), bool)
    score, distance = np.empty(len(slots)), np.empty(len(slots))
    # Nearer than half the way to the next centre, the triangle inequality rules all others out.
    safe = np.append(centres.to_nearest / 2, 0)

    def measure(block: slice) -> None:
        cells, noise = profiles_of(slots[block])
        distance[block] = centres.to_own(cells, own[block])
        score[block] = distance[block] / centres.lines(own[block], noise)
        fits[block] = score[block] <= 1
        curious = (restless[block] | verdict.thorough) & (distance[block] > safe[own[block]])
        if len(doubt := np.flatnonzero(curious | ~fits[block])):
            rows, profiles = block.start + doubt, Profiles(cells[doubt], noise[doubt])
            wish[rows], score[rows], distance[rows] = _look_around(
                profiles, own[rows], distance[rows], verdict
            )

    in_blocks(measure, len(slots), centres.cells[0].size)
    # A tight group's line would show a stranger. Its long-standing members need no kin.
    tight = np.append(
        centres.lines(np.arange(len(centres)), np.zeros(1)) * centres.sensitivity < TIGHT, False
    )
    rows = np.flatnonzero(lonely)
    rows = rows[~(tight[own[rows]] & settled[rows])]
    rows = rows[~np.append(np.isin(verdict.ids, verdict.formed), False)[wish[rows]]]
    # Within the nearest line of a centre, a stream has peers whatever became of its kin.
    alone = centres.sensitivity * np.minimum(lonely[rows], distance[rows] / centres.ruler.nearest_line)
    score[rows] = np.maximum(score[rows], alone)
    rows = rows[alone > np.where(own[rows] < 0, REENTRY, 1)]
    wish[rows], fits[rows] = -1, False
    return Judgement(wish, score, fits)


def in_blocks(work: Callable[[slice], None], count: int, cells: int) -> None:
    """Go over `count` profiles of so many cells on all cores, without ever holding many."""
    size = max(16, CELLS_AT_A_TIME // cells)

    def run(start: int, stop: int) -> None:
        for first in range(start, stop, size):
            work(slice(first, min(first + size, stop)))

    in_parallel(run, count, count * cells // 2)


def _look_around(
    profiles: Profiles, own: Array, to_own: Array, verdict: Verdict
) -> tuple[Array, Array, Array]:
    """The nearest group that each stream fits, or -1; and its score and distance there, or at best."""
    centres, places = verdict.centres, np.arange(len(verdict.centres))
    is_own = own[:, None] == places
    distances = np.where(is_own, to_own[:, None], centres.to_all(profiles.cells))
    # A stream that shares no channel with a centre is as far as can be, yet needs a finite score.
    distances = np.minimum(distances, 2 * FARTHEST_LINE)
    scores = distances / centres.lines(places, profiles.noise[:, None])
    scores = np.where(is_own, scores, np.maximum(scores, distances / centres.doors))
    newborn = np.isin(verdict.ids, [change.target for change in verdict.changes if change.founds])
    favoured = is_own | newborn | (verdict.waits == Waits())
    # Each whole way from one centre to another adds twice their squared distance to a difference of squares.
    margins = 2 * MOVE_MARGIN * np.minimum(centres.apart[own], FARTHEST_LINE) ** 2
    costs = distances**2 + np.where(favoured | (own[:, None] < 0), 0, margins)
    costs[scores > np.where(favoured, 1, REENTRY)] = np.inf
    fits = np.isfinite(costs).any(axis=1)
    rows, best = np.arange(len(own)), np.where(fits, costs.argmin(axis=1), scores.argmin(axis=1))
    return np.where(fits, best, -1), scores[rows, best], distances[rows, best]
