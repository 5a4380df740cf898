"""Ranks over shards are exact, and take few rounds of small answers."""

import numpy as np
import pytest

from streamkin.clock.poll import SPANS, Poll, Tally


@pytest.mark.parametrize("distinct", [1, 3, 200, 10**9])
@pytest.mark.parametrize("sizes", [[20_000], [0, 5, 1], [9000, 30, 7000, 0]], ids=str)
def test_a_poll_agrees_with_sorting_everything(distinct, sizes):
    chance, rounds = np.random.default_rng(distinct), []
    parts = [np.sort(chance.integers(distinct, size=size) / 7 + 2 * at) for at, size in enumerate(sizes)]
    parts[-1][:1] = -np.inf
    whole = np.sort(np.concatenate(parts))

    def ask(low, high):
        rounds.append([Tally.of(part, low, high) for part in parts])
        return rounds[-1]

    poll = Poll(ask)
    assert (poll.count, poll.at(len(whole))) == (len(whole), np.inf)
    for rank in [0, len(whole) - 1, *chance.integers(len(whole), size=40)]:
        rounds.clear()
        assert poll.at(rank) == whole[rank]
        assert len(rounds) <= 3
        assert all(len(tally.marks) < SPANS + 8 for tallies in rounds for tally in tallies)
        for time in whole[rank], whole[rank] + 0.01:
            assert poll.before(time) == np.sum(whole < time)
