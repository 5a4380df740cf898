"""Ranges of values, for people: where a stream's readings lie, and where they differ from its peers'."""

from collections.abc import Sequence

import numpy as np

from streamkin.compiled import Array
from streamkin.estimates.boxes import Region
from streamkin.methods import Curves
from streamkin.methods.density.grid import Grid
from streamkin.results import Difference
from streamkin.words import spell_value

PAIR_MARGIN = 4  # a pair of channels takes the blame only if it differs this much more than either alone
BLUR = 0.02  # of the axis, in drawing: whole-number readings would make a comb of the curve


def marginals(profiles: Array, grid: Grid, floor: float) -> Curves:
    """Each channel's share of the readings at each probe."""
    cells = profiles[:, : grid.probes.size].reshape(len(profiles), *grid.probes.shape) ** 2
    return Curves(grid.probes, _shares(cells, floor) @ _blur(cells.shape[-1]), over_time=False)


def densest_regions(
    values: Array, edges: Sequence[Array], channels: Sequence[str], count: int
) -> list[Region]:
    """Of the boxes that `edges` cut, those that hold most of these readings, fullest first."""
    values = values[:, ~np.isnan(values).any(axis=0)]
    counts = np.histogramdd(values.T, bins=edges)[0]
    fullest = np.argsort(-counts, axis=None, kind="stable")[:count]
    return [
        Region(
            {
                name: (float(e[at]), float(e[at + 1]))
                for name, e, at in zip(channels, edges, box, strict=True)
            },
            float(counts[box] / values.shape[1]),
        )
        for box in zip(*np.unravel_index(fullest, counts.shape), strict=True)
        if counts[box]
    ]


def differing_range(
    mine: Array, theirs: Array, grid: Grid, channels: Sequence[str], floor: float
) -> Difference:
    own, peers = (np.split(np.nan_to_num(p) ** 2, grid.offsets[1:-1]) for p in (mine, theirs))
    gaps = np.array([_hellinger(a, b) for a, b in zip(own, peers, strict=True)])
    channel = int(np.argmax(gaps[: len(channels)]))
    worst = int(np.argmax(gaps[: len(channels) * (len(channels) + 1) // 2]))
    name = "readings" if len(channels) == 1 else f"{channels[channel]} readings"
    if gaps[worst] > PAIR_MARGIN * gaps[channel]:
        channel, *others = grid.tables[worst].channels
        low, high = grid.probes[channel, [grid.tail, -grid.tail - 1]]
        names = " and ".join(channels[axis] for axis in (channel, *others))
        how = f"its {names} go together unlike its peers'"
        return Difference(channels[channel], float(low), float(high), how)
    a, b = (_shares(cells[channel], floor) for cells in (own, peers))
    first, last = _richest_run(np.sqrt(a) - np.sqrt(b), a - b)
    peak = first + int(a[first : last + 1].argmax())
    low, high, where = _bounds(grid.probes[channel], grid.tail, first, last, peak)
    shares = a[first : last + 1].sum(), b[first : last + 1].sum()
    how = f"about {shares[0]:.0%} of its {name} lie {where}, against {shares[1]:.0%} of its peers'"
    return Difference(channels[channel], low, high, how)


def _bounds(probes: Array, tail: int, first: int, last: int, peak: int) -> tuple[float, float, str]:
    """The values that a run of probes stands for, and the words for them."""
    count = len(probes)
    low, high = np.interp([first - 0.5, last + 0.5], np.arange(count), probes).tolist()
    # Each end is spelled finely enough to stay between its two probes, or the shares would not be its own.
    gaps = np.diff(probes)[np.clip([first - 1, last], 0, count - 2)]
    start, end = spell_value(low, 5 * gaps[0]), spell_value(high, 5 * gaps[1])
    open_below, open_above = first <= tail, last >= count - tail - 1  # the tails lie beyond any reading
    if open_below == open_above:
        return low, high, f"from {start} to {end}"
    # Smoothing spills into a tail, so the range reaches out only as far as the stream's peak is there.
    if open_above:
        return low, min(high, float(probes[max(peak, count - tail - 1)])), f"above {start}"
    return max(low, float(probes[min(peak, tail)])), high, f"below {end}"


def _hellinger(one: Array, other: Array) -> float:
    if not (one.any() and other.any()):
        return 0.0
    return float(np.sum((np.sqrt(one / one.sum()) - np.sqrt(other / other.sum())) ** 2))


def _shares(cells: Array, floor: float) -> Array:
    """Squared cells as shares of the readings, without the floor."""
    totals = np.maximum(cells.sum(axis=-1, keepdims=True), 1e-30)
    return np.asarray(np.maximum(cells / totals * (1 + floor) - floor / cells.shape[-1], 0))


def _blur(count: int) -> Array:
    weights = np.exp(-(((np.arange(count)[:, None] - np.arange(count)) / (BLUR * count)) ** 2) / 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _richest_run(contrast: Array, excess: Array) -> tuple[int, int]:
    """The run of probes in which the stream most exceeds its peers."""
    gain = np.maximum(contrast, 0) ** 2
    runs = np.cumsum(np.diff(excess > 0.02 * excess.max(), prepend=False))
    cells = np.flatnonzero(runs == np.argmax(np.bincount(runs, gain * (runs % 2))))
    return int(cells[0]), int(cells[-1])
