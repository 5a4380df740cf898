"""Trends, for people: the path of a profile, and the stretch over which it moved unlike its peers."""

from collections.abc import Sequence

import numpy as np

from streamkin.compiled import Array
from streamkin.methods import Curves
from streamkin.results import Difference
from streamkin.times import Step, public_time, spell_time

CLEAR_MOVE = 0.25  # a net move of this share of the peers' or its own range is a rise or a fall


def unclipped(cells: Array, slopes: Array) -> Array:
    """Profiles of slopes, with their wild cells back at full size. Without its jumps, a path is another."""
    ratios = np.divide(cells[:, :, :-1], slopes, out=np.zeros_like(slopes), where=np.abs(slopes) > 1e-30)
    scales = np.nan_to_num(ratios).max(axis=2, keepdims=True)  # clipping only ever lowers a ratio
    return np.concatenate(
        [np.where(np.isnan(cells[:, :, :-1]), np.nan, slopes * scales), cells[:, :, -1:]], 2
    )


def paths(cells: Array, summed: bool, step: Step, ticks: Sequence[int]) -> Curves:
    """The path that each profile traces, about its own mean."""
    count = min(len(ticks), cells.shape[2] - 1)
    heights = cells[:, :, -count - 1 : -1]
    if not summed:
        traced = np.nancumsum(heights, axis=2)
        heights = np.where(np.isnan(heights), np.nan, traced - traced.mean(axis=2, keepdims=True))
    times = [step.start(tick) for tick in ticks[-count:]]
    return Curves(np.tile(times, (cells.shape[1], 1)), heights, over_time=True)


def differing_stretch(
    mine: Array, theirs: Array, summed: bool, channels: Sequence[str], step: Step, ticks: Sequence[int]
) -> Difference:
    channel = int(np.argmax(np.nansum((mine - theirs) ** 2, axis=1)))
    count = min(len(ticks), mine.shape[1] - 1)
    own, peers = mine[channel, -count - 1 : -1], theirs[channel, -count - 1 : -1]
    stuck, peers_stuck = mine[channel, -1] > 0, theirs[channel, -1] > 1
    first, last = (0, count - 1) if stuck or peers_stuck else _worst_stretch(_misfit(own, peers, summed))
    start, end = (public_time(step.start(ticks[cell - count]), step.dated) for cell in (first, last))
    did = "did not move" if stuck else _movement(own, first, last, summed)
    they_did = "did not move" if peers_stuck else _movement(peers, first, last, summed)
    contrast = (
        f"{did} while its peers {they_did}" if did != they_did else f"{did} with its peers, but out of step"
    )
    subject = "it" if len(channels) == 1 else f"its {channels[channel]}"
    how = f"from {spell_time(start)} to {spell_time(end)} {subject} {contrast}"
    return Difference(channels[channel], start, end, how)


def _misfit(own: Array, peers: Array, summed: bool) -> Array:
    """Squared differences by tick, once the two are lined up where they agree best.

    A fault shifts and rescales the whole of a normalised path, which would spread the blame over all ticks.
    """
    best = np.nan_to_num(own - peers) ** 2
    length = max(3, len(own) // 3)
    for start in range(0, len(own) - length + 1 if summed else 0, max(1, length // 2)):
        x, y = own[start : start + length], peers[start : start + length]
        known = ~np.isnan(x + y)
        if known.sum() > 2 and x[known].std() > 0:
            x, y = x[known], y[known]
            misfit = np.nan_to_num((own - x.mean()) * y.std() / x.std() + y.mean() - peers) ** 2
            best = misfit if np.quantile(misfit, 0.4) < np.quantile(best, 0.4) else best
    return np.asarray(np.sqrt(best))


def _worst_stretch(misfit: Array) -> tuple[int, int]:
    """The run of cells whose misfit most exceeds the usual."""
    usual = min(misfit.mean(), 5 * np.quantile(misfit, 0.25))
    excess = np.concatenate([[0], np.cumsum(misfit - usual)])
    stop = max(1, int(np.argmax(excess - np.minimum.accumulate(excess))))
    return int(np.argmin(excess[:stop])), stop - 1


def _movement(shape: Array, first: int, last: int, summed: bool) -> str:
    path = shape if summed else np.nancumsum(shape)
    stretch = path[max(0, first - 1) : last + 1]
    stretch = stretch[~np.isnan(stretch)]
    if len(stretch) < 2 or np.ptp(stretch) < 0.05 * (whole := np.nanmax(path) - np.nanmin(path)):
        return "stayed flat"
    edge = max(1, len(stretch) // 8)
    start, end = stretch[:edge].mean(), stretch[-edge:].mean()
    peak, dip = stretch.max() - max(start, end), min(start, end) - stretch.min()
    moves = {"rose": end - start, "fell": start - end, "rose and fell": peak, "fell and rose": dip}
    move = max(moves, key=moves.__getitem__)
    return move if moves[move] > CLEAR_MOVE * whole else "moved little"
