"""Place streams as a strategy says: the sampled ones by its labels, and the rest by its centres."""

from collections.abc import Callable

import numpy as np

from streamkin.compiled import Array
from streamkin.profiles import Profiles
from streamkin.shards.judging import Judgement, in_blocks
from streamkin.shards.verdict import Ruling

JUST_OUT = 1.001  # the score of an outlier that is nearer a centre than some member is


def obey(
    keys: Array, slots: Array, own: Array, profiles_of: Callable[[Array], Profiles], ruling: Ruling
) -> Judgement:
    hubs, keys = ruling.hubs, keys[slots]
    wish, score = np.empty_like(own), np.empty(len(slots))

    def place(block: slice) -> None:
        cells = profiles_of(slots[block]).cells
        wish[block], score[block] = hubs.place(cells, own[block])
        found = np.searchsorted(ruling.keys[:-1], keys[block])
        rows = np.flatnonzero((ruling.keys[found] == keys[block]) & (ruling.labels[found] != wish[block]))
        told, at = ruling.labels[found[rows]], block.start + rows
        inside = hubs.scores(hubs.to_own(cells[rows], told), told)
        wish[at], score[at] = told, np.where(told < 0, np.maximum(score[at], JUST_OUT), inside)

    in_blocks(place, len(slots), hubs.cells[0].size)
    return Judgement(wish, score, wish == own)
