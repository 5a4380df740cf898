"""Trends, for people: the path of a profile, and the stretch over which it moved unlike its peers."""

from collections.abc import Sequence

import numpy as np

from streamkin.compiled import Array
from streamkin.methods import Curves
from streamkin.results import Difference
from streamkin.times import Step, public_time
from streamkin.words import legs, spell_span

STILL = 1e-4  # of a path's whole range: what is left of a smoothed move once it has faded
FLAT = 0.05  # a stretch within this stayed flat
CLEAR_MOVE = 0.15  # and one within this moved little
SWING = 0.6  # of a stretch's range: a move this large is a rise or a fall
STEP_SHARE = 0.9  # of the misfit; a step takes out three quarters even of a steady climb
SUDDEN = 0.03  # of the window, on each side of a step: what smoothing spreads it over
BLOCKS = 12  # a stretch is averaged down to so many points, so that jitter is not taken for a move


def unclipped(cells: Array, slopes: Array, summed: bool) -> Array:
    """The profiles with their wild cells back at full size. Without its jumps, a path is another."""
    shapes, gaps = cells[:, :, :-1], np.isnan(cells[:, :, :-1])
    if summed:
        whole = np.where(gaps, 0, np.nancumsum(slopes, axis=2, dtype=np.float64))
        whole -= ~gaps * whole.sum(axis=2, keepdims=True) / np.maximum((~gaps).sum(axis=2, keepdims=True), 1)
        whole /= np.maximum(np.linalg.norm(whole, axis=2, keepdims=True), 1e-300)
    else:  # clipping only ever lowers the ratio of a cell to its slope
        ratios = np.divide(shapes, slopes, out=np.zeros_like(slopes), where=np.abs(slopes) > 1e-30)
        whole = slopes * np.nan_to_num(ratios).max(axis=2, keepdims=True)
    stuck = cells[:, :, -1:]
    return np.concatenate([np.where(gaps | (stuck > 0), shapes, whole), stuck], axis=2, dtype=np.float32)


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
    frozen = _frozen_from(_path(own, summed))
    if frozen < max(first + last, count) / 2:  # the freeze fills most of the stretch or of the window
        first, last, stuck = frozen, count - 1, not peers_stuck
    contrast = "did not move at all" if stuck else _contrast(own, peers, first, last, summed, peers_stuck)
    if not (stuck or peers_stuck) and (
        jump := _lasting_step(*(_path(each, summed) for each in (own, peers)))
    ):
        first, last = jump[0], count - 1
        move, place = ("rose", "up") if jump[1] > 0 else ("fell", "down")
        contrast = f"{move} while its peers kept their course: in one step, after which it stayed {place}"
    start, end = (public_time(step.start(ticks[cell - count]), step.dated) for cell in (first, last))
    subject = "it" if len(channels) == 1 else f"its {channels[channel]}"
    how = f"{spell_span(start, end)} {subject} {contrast}"
    return Difference(channels[channel], start, end, how)


def _path(shape: Array, summed: bool) -> Array:
    return shape if summed else np.nancumsum(shape)


def _lasting_step(own: Array, peers: Array) -> tuple[int, float] | None:
    """The cell and the size of a sudden change of level, if that is nearly all that sets the path apart.

    Either side of such a step fits the peers, so the worst stretch would merely be the shorter one.
    """
    cells = np.flatnonzero(~np.isnan(own + peers))
    if len(cells) < BLOCKS:
        return None
    own, peers = (path[cells] - path[cells].mean(dtype=np.float64) for path in (own, peers))
    peers /= np.linalg.norm(peers) + 1e-12
    rest, before = own - peers * (own @ peers), np.arange(1, len(cells))
    # Least squares for a step after each cell at once. `spare` is the part of a step that no peer mimics.
    spare = before * (1 - before / len(cells)) - peers.cumsum()[:-1] ** 2 + 1e-9
    sizes = -rest.cumsum()[:-1] / spare
    at = int(np.argmax(sizes**2 * spare))
    explained = sizes[at] ** 2 * spare[at] > STEP_SHARE * (rest @ rest)
    rest, reach = rest - peers * sizes[at] * peers[: at + 1].sum(), 1 + int(SUDDEN * len(cells))
    across = rest[min(at + 1 + reach, len(cells) - 1)] - rest[max(at - reach, 0)]
    return (int(cells[at + 1]), float(sizes[at])) if explained and across / sizes[at] > SWING else None


def _frozen_from(path: Array) -> int:
    """The cell from which a path has not moved."""
    moving = np.flatnonzero(~(np.abs(path - path[-1]) <= STILL * np.ptp(np.nan_to_num(path))))
    return int(moving.max(initial=-1)) + 1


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


def _contrast(own: Array, peers: Array, first: int, last: int, summed: bool, peers_stuck: bool) -> str:
    did, they_did = (_movement(_path(shape, summed), first, last) for shape in (own, peers))
    if did != they_did or peers_stuck:
        return f"{did} while its peers {'did not move' if peers_stuck else they_did}"
    return f"{did}, as its peers did, but not in step with them"


def _movement(path: Array, first: int, last: int) -> str:
    stretch = path[max(0, first - 1) : last + 1]
    stretch = stretch[~np.isnan(stretch)]
    if len(stretch) < 2:
        return "had no readings"
    whole = np.nanmax(path) - np.nanmin(path)
    if np.ptp(stretch) <= FLAT * whole:
        return "stayed flat"
    if np.ptp(stretch) <= CLEAR_MOVE * whole:
        return "moved little"
    # The point before the stretch stands alone, or a jump at its start would be averaged away.
    blocks = np.array([stretch[0], *map(np.mean, np.array_split(stretch[1:], min(BLOCKS, len(stretch) - 1)))])
    moves = [move for move, _ in legs(blocks, SWING * np.ptp(blocks))]
    jitter = np.ptp(blocks) < np.ptp(stretch) / 3  # averaging has taken most of the range away
    return "went up and down" if jitter or len(moves) > 2 else " and ".join(moves)
