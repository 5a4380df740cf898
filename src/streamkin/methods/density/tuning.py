"""Keep the grid, the bandwidth and the noise level suited to the streams, from a sample of them."""

import numpy as np

from streamkin.compiled import Array
from streamkin.methods.density.grid import Grid
from streamkin.methods.density.probes import TAIL, place_probes, weight_of_far

ESCAPED = 0.05  # a stream with this share of its mass in a tail has left the range; less is a wild value
FINER = 2.5  # a new grid must tell this many times more of the latest values apart to be worth a regrid
BANDWIDTHS = (0.6, 2.0)  # in probes: any less shows the binning, and any more blurs a second peak away


def refit(grid: Grid, marginals: Array, latest: Array) -> Grid:
    """The same grid, unless values have left its range or shrunk into a corner of it.

    `marginals` is (streams, channels, probes), each summing to 1; `latest` is (streams, channels).
    """
    for channel, probes in enumerate(grid.probes):
        known = ~np.isnan(latest[:, channel])
        shares, values = marginals[known, channel], latest[known, channel]
        if len(values) == 0:
            continue
        below = (values < probes[TAIL]) & (shares[:, :TAIL].sum(axis=1) > ESCAPED)
        above = (values > probes[-TAIL - 1]) & (shares[:, -TAIL:].sum(axis=1) > ESCAPED)
        # The tails' probes are too far apart to say where their mass lies, so the latest values stand in.
        weights = 0.25 / len(values) + weight_of_far(int(np.sum(below | above))) * (below | above)
        better = place_probes(
            np.concatenate([probes[TAIL:-TAIL], values]),
            np.concatenate([shares[:, TAIL:-TAIL].mean(axis=0), weights]),
            np.array([values.min(), values.max()]),
            len(probes),
        )
        if (below | above).any() or _told_apart(better, values) > FINER * _told_apart(probes, values) + 3:
            grid = grid.with_probes(channel, better)
    return grid


def bandwidth(marginals: Array, readings: Array) -> float:
    """Silverman's rule for a typical stream, with its spread read from the entropy, which suits any shape."""
    entropy = -np.sum(marginals * np.log(marginals + 1e-12), axis=2)
    spread = np.exp(np.median(entropy[marginals.any(axis=2)])) / np.sqrt(2 * np.pi * np.e)
    return float(np.clip(0.9 * spread * np.median(readings) ** -0.2, *BANDWIDTHS))


def noisiness(one: Array, other: Array, totals: Array, readings: Array) -> float | None:
    """A stream's noise times its number of readings, from the profiles of its two halves and their masses.

    What all the differences share is a change that the streams went through together, and is not noise.
    """
    apart = one - other
    known = ~np.isnan(apart).all(axis=1)
    if known.sum() < 3:
        return None
    apart, share = apart[known], totals[known, :1] / totals[known].sum(axis=1, keepdims=True)
    apart[np.isnan(apart)] = 0
    apart *= np.sqrt(share * (1 - share)).astype(np.float32)
    apart -= apart.mean(axis=0)
    return float(np.median(np.einsum("ij,ij->i", apart, apart) * readings[known]))


def _told_apart(probes: Array, values: Array) -> int:
    return len(np.unique(np.searchsorted(probes, values)))
