"""SYNTH, from section 4 of the trend paper.

The paper names the generator's parameters (streams, window, and the number of groups at each of several
times) and its purpose (to try the split and merge criteria). The shapes and the noise are ours.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array
from streamkin.errors import InputError
from streamkin.times import is_whole

PAPER_GROUPS = (6, 7, 5, 6, 5, 4, 6, 7, 8, 7, 6)  # Table 3
LEGS = (0.1, 0.4)  # of the window: the shortest and the longest run up or down
SLOPES = (0.5, 1.5)  # the gentlest and the steepest, so that a typical tick moves by 1
LEVELS = (100.0, 1000.0)  # where streams start, which says nothing of their group


class Synth(NamedTuple):
    values: Array
    """(ticks, streams)."""
    checkpoints: Array
    """The last tick of each stage. The window that ends there holds that stage and no other."""
    labels: Array
    """(stages, streams): the true groups."""

    def table(self, start: int = 0, stop: int | None = None) -> dict[str, Array]:
        """The readings of these ticks in long form. Streams and times are numbered from 0."""
        times, streams = np.arange(len(self.values))[start:stop], np.arange(self.values.shape[1])
        return {
            "stream": np.tile(streams, len(times)),
            "time": np.repeat(times, len(streams)),
            "value": self.values[start:stop].ravel(),
        }


def synth(
    streams: int = 500,
    window: int = 30,
    groups: Sequence[int] = PAPER_GROUPS,
    *,
    noise: float = 0.1,
    seed: int = 0,
) -> Synth:
    """Streams that follow their group's random zigzag, for one window for each number in `groups`.

    Between these stages the largest group splits, or two at random merge, until the number is right.
    `noise` is the deviation of each reading, as a share of a typical tick's move.

    >>> synth(streams=20, window=30, groups=[2, 3]).labels.max(axis=1).tolist()
    [1, 2]
    """
    counts = (streams, window, *groups)
    if not (len(groups) and all(is_whole(n) and n > 0 for n in counts) and max(groups) <= streams):
        raise InputError("streams, window and groups are whole numbers from 1, with a stream for each group.")
    if not noise >= 0:
        raise InputError(f"noise is a deviation, 0 or more, not {noise!r}.")
    rng = np.random.default_rng(seed)
    labels, stages, changes = rng.permutation(streams) % groups[0], [], []
    for count in groups:
        stages.append(labels := _regrouped(labels, count, rng))
        changes.append(np.column_stack([_zigzag(window, rng) for _ in range(count)])[:, labels])
    values = rng.uniform(*LEVELS, streams) + np.concatenate(changes).cumsum(axis=0)
    values += rng.normal(0, noise, values.shape)
    return Synth(values, window * np.arange(1, len(groups) + 1) - 1, np.array(stages))


def _regrouped(labels: Array, count: int, rng: np.random.Generator) -> Array:
    labels = labels.copy()
    while (last := labels.max()) + 1 < count:
        members = rng.permutation(np.flatnonzero(labels == np.bincount(labels).argmax()))
        labels[members[: len(members) // 2]] = last + 1
    while (last := labels.max()) + 1 > count:
        kept, gone = rng.choice(last + 1, 2, replace=False)
        labels = np.unique(np.where(labels == gone, kept, labels), return_inverse=True)[1]
    return labels


def _zigzag(ticks: int, rng: np.random.Generator) -> Array:
    """The change at each tick."""
    legs = np.ceil(ticks * rng.uniform(*LEGS, round(1 / LEGS[0]))).astype(int)
    signs = (-1) ** (np.arange(len(legs)) + rng.integers(2))
    return np.repeat(signs * rng.uniform(*SLOPES, len(legs)), legs)[:ticks]
