"""Score each stream against its own centre, and where there is doubt, find the group that suits it best."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from streamkin.clock.pace import Waits
from streamkin.compiled import Array, in_parallel, kernel, kernel_in_place
from streamkin.compiled.lanes import WIDTH
from streamkin.grouping.centres import FARTHEST_LINE, Centres
from streamkin.profiles import Profiles, distances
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
    judgement = wish, score, fits = Judgement(own.copy(), np.empty(len(slots)), np.empty(len(slots), bool))
    distance, (safe, margins, entries) = np.empty(len(slots)), _terms(centres, verdict)
    curious, terms = members["restless"] != CONTENT, (margins, entries, centres.doors)
    curious |= verdict.thorough

    def measure(block: slice) -> None:
        (cells, noise), mine = profiles_of(slots[block]), own[block]
        distance[block], lines = centres.to_own(cells, mine), centres.lines(mine, noise)
        found = distance[block], score[block]
        rows, places = _doubts(slots[block], mine, lines, curious, safe, *found, fits[block])
        if len(rows):
            apart = distances(cells, centres.cells, rows, places, centres.ruler.centred)
            _choose(
                rows, places, apart, centres.lines(places, noise[rows]), mine, *terms, *found, wish[block]
            )

    in_blocks(measure, len(slots), centres.cells[0].size)
    if members["lonely"].any():
        tight = np.append(centres.plain_lines * centres.sensitivity < TIGHT, False)
        formed = np.array([id_ in verdict.formed for id_ in verdict.ids.tolist()] + [False])
        distance /= centres.ruler.nearest_line
        kin = members["lonely"], members["placed"] <= verdict.tick - verdict.waits.few
        _heed_kin(slots, own, *kin, tight, formed, distance, centres.sensitivity, *judgement)
    return judgement


def in_blocks(work: Callable[[slice], None], count: int, cells: int) -> None:
    """Go over `count` profiles of so many cells on all cores, without ever holding many."""
    size = max(1, CELLS_AT_A_TIME // cells // WIDTH) * WIDTH
    firsts = iter(range(0, count, size))  # shared, so that a core which starts late takes fewer

    def run(*_: int) -> None:
        for first in firsts:
            work(slice(first, min(first + size, count)))

    in_parallel(run, -(-count // size), count * cells // 2)


class _Terms(NamedTuple):
    """What it takes to move from one centre to another."""

    safe: Array
    """(from, to): a member no farther than this from its own cannot gain, by the triangle inequality."""
    margins: Array
    """(from, to): what a move must gain, in squared distance."""
    entries: Array
    """The highest score at which each group takes a stream in."""


def _terms(centres: Centres, verdict: Verdict) -> _Terms:
    favoured = np.full(len(centres), verdict.waits == Waits())
    for change in verdict.changes:
        if change.founds:
            favoured |= verdict.ids == change.target
    # The whole way between two centres adds twice their squared distance to a difference of squares.
    margins = np.minimum(centres.apart, FARTHEST_LINE) ** 2 * (2 * MOVE_MARGIN * ~favoured)
    safe = (centres.apart + margins / (centres.apart + 1e-9)) / 2
    return _Terms(safe, margins, np.where(favoured, 1, REENTRY))


@kernel
def _doubts(
    slots: Array, own: Array, lines: Array, curious: Array, safe: Array,
    distance: Array, score: Array, fits: Array,
) -> tuple[Array, Array]:  # fmt: skip
    """Score the streams, and list the pairs of a row and a centre that are worth measuring."""
    count, safest = len(safe), np.full(len(safe), np.inf)
    for home in range(count):
        for other in range(count):
            safest[home] = min(safest[home], safe[home, other])
    rows, places, pairs = np.empty(len(own) * count, np.int64), np.empty(len(own) * count, np.int64), 0
    for row in range(len(own)):  # in a loop of its own, which vectorises
        score[row] = distance[row] / lines[row]
        fits[row] = score[row] <= 1
    for row, home in enumerate(own):
        if not fits[row] or (distance[row] > safest[home] and curious[slots[row]]):
            for other in range(count):
                rows[pairs], places[pairs] = row, other
                pairs += (not fits[row]) | (other == home) | (distance[row] > safe[home, other])
    return rows[:pairs], places[:pairs]


@kernel_in_place
def _choose(
    rows: Array, places: Array, apart: Array, lines: Array, own: Array,
    margins: Array, entries: Array, doors: Array, distance: Array, score: Array, wish: Array,
) -> None:  # fmt: skip
    """The nearest group that each stream fits, or -1; and its distance and score there, or at best."""
    least = to_own = np.inf
    for pair, place in enumerate(places):
        row, home = rows[pair], own[rows[pair]]
        if pair == 0 or row != rows[pair - 1]:
            least, to_own, score[row], wish[row] = np.inf, distance[row], np.inf, -1
        # A stream that shares no channel with a centre is as far as can be, yet needs a finite score.
        far = min(to_own if place == home else apart[pair], 2 * FARTHEST_LINE)
        there, cost = far / lines[pair], far * far
        if place != home:
            there, cost = max(there, far / doors[place]), cost + (margins[home, place] if home >= 0 else 0)
        if there <= (1 if place == home else entries[place]) and cost < least:
            least, wish[row], score[row], distance[row] = cost, place, there, far
        elif wish[row] < 0 and there < score[row]:
            score[row], distance[row] = there, far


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
