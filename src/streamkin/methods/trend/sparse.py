"""Channels in which streams seldom move, and each at its own times, such as counts of errors.

Scaled to unit length, one stray error would be a stream's whole shape, and a window without any would look
stuck. In such a channel a shape is as large as the stream is busy, so a blip is little and a storm is much.
"""

import numpy as np

from streamkin.compiled import Array

SELDOM = (
    0.15  # a channel is sparse where a typical stream that moves does so on less than this share of ticks
)
BUSY = 0.25  # and stays so up to this share, at which a stream's shape has its full size
TOGETHER = (
    3.0  # the variance of the moves per tick over their mean: 1 by chance, and more where they coincide
)


def sparse_channels(changes: Array, so_far: tuple[int, ...]) -> tuple[int, ...]:
    """`changes` is (streams, channels, ticks)."""
    moves = np.abs(changes) > 0
    limits = [BUSY if channel in so_far else SELDOM for channel in range(changes.shape[1])]
    return tuple(channel for channel, limit in enumerate(limits) if _is_sparse(moves[:, channel], limit))


def shrink(cells: Array, changes: Array) -> None:
    """Scale one channel's shapes, as (streams, cells), by how often the streams' `changes` move."""
    busy = np.mean(np.abs(changes) > 0, axis=1, keepdims=True)
    cells *= np.minimum(1, busy / BUSY)


def _is_sparse(moves: Array, limit: float) -> bool:
    movers = moves[moves.any(axis=1)]
    if len(movers) == 0:
        return True
    per_tick = movers.sum(axis=0)
    return bool(np.median(movers.mean(axis=1)) < limit and per_tick.var() < TOGETHER * per_tick.mean())
