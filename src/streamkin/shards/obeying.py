"""Place streams as a strategy says: the sampled ones by its labels, and the rest by its centres."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array
from streamkin.grouping.hubs import Hubs
from streamkin.profiles import Profiles
from streamkin.shards.judging import Judgement, Standing, in_blocks

JUST_OUT = 1.001  # the score of an outlier that is nearer a centre than some member is


class Ruling(NamedTuple):
    hubs: Hubs
    keys: Array
    """Of the sampled streams, in rising order."""
    labels: Array
    """Each one's place among the hubs, or -1."""


def obey(
    streams: Standing, keys: Array, profiles_of: Callable[[Array], Profiles], ruling: Ruling
) -> Judgement:
    hubs, slots, keys = ruling.hubs, streams.slots, keys[streams.slots]
    wish, score = np.empty_like(streams.own), np.empty(len(slots))

    def place(block: slice) -> None:
        cells = profiles_of(slots[block]).cells
        wish[block], score[block] = hubs.place(cells, streams.own[block])
        found = np.searchsorted(ruling.keys[:-1], keys[block])
        rows = np.flatnonzero((ruling.keys[found] == keys[block]) & (ruling.labels[found] != wish[block]))
        told, at = ruling.labels[found[rows]], block.start + rows
        inside = hubs.scores(hubs.to_own(cells[rows], told), told)
        wish[at], score[at] = told, np.where(told < 0, np.maximum(score[at], JUST_OUT), inside)

    in_blocks(place, len(slots), hubs.cells[0].size)
    return Judgement(wish, score, wish == streams.own)
