"""The synthetic data of section 5 of the density paper.

The paper gives the sizes and a few words on the shapes. The rest is ours: a square of side 10, in which the
sums of squares come out at about those of its Table 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamkin.compiled import Array
from streamkin.errors import InputError
from streamkin.times import is_whole

SPACE = (0.0, 10.0)  # the paper's [alpha, beta], on both channels
MIDDLES = (1.5, 8.5)  # where a cluster's middle or a stripe's end may lie, so that little of it is cut off
DEVIATIONS = (0.3, 0.9)  # of a Gaussian, along each of its own axes
STRIPED = {7: 1, 8: 2, 10: 3}  # the sets in which the paper has long stripes, and how many we give each
STRIPE = (6.0, 0.15)  # its least length, and its deviation across
PAPER_SIZES = (2, 3, 8, 2, 7, 11, 14, 3, 43, 7)  # Fig. 3


class Cloud(NamedTuple):
    values: Array
    """(readings, streams, 2)."""
    labels: Array
    """The true cluster of each reading where there is one stream, and else the true group of each stream."""

    def table(self, start: int = 0, stop: int | None = None) -> dict[str, Array]:
        """These readings of each stream in long form. Streams and times are numbered from 0."""
        times, streams = np.arange(len(self.values))[start:stop], np.arange(self.values.shape[1])
        x, y = (self.values[start:stop, :, axis].ravel() for axis in range(2))
        return {"stream": np.tile(streams, len(times)), "time": times.repeat(len(streams)), "x": x, "y": y}


def five_clusters(number: int, readings: int = 50_000, *, seed: int = 0) -> Cloud:
    """Set 1 to 10 of section 5.1: one stream, whose readings come from five clusters of unequal size.

    >>> five_clusters(7).values.shape
    (50000, 1, 2)
    """
    if not (is_whole(number) and 1 <= number <= 10):
        raise InputError(f"The sets are numbered from 1 to 10, and there is no {number!r}.")
    _check_counts(readings)
    shapes, chance = (np.random.default_rng([seed, number, part]) for part in range(2))
    labels = chance.choice(5, readings, p=shapes.dirichlet(np.full(5, 10)))
    values = np.empty((readings, 2))
    for label in range(5):
        count = int(np.sum(labels == label))
        if label < STRIPED.get(number, 0):
            start, end = _stripe(shapes)
            along = start + chance.uniform(size=(count, 1)) * (end - start)
            values[labels == label] = along + chance.normal(0, STRIPE[1], (count, 2))
        else:
            middle, stretch = _gaussian(shapes)
            values[labels == label] = middle + chance.normal(size=(count, 2)) @ stretch
    return Cloud(values.clip(*SPACE)[:, None], labels)


def gaussian_streams(
    sizes: Sequence[int] = PAPER_SIZES, readings: int = 10_000, *, jitter: float = 0.05, seed: int = 0
) -> Cloud:
    """Section 5.2: groups of these sizes, each with a Gaussian of its own. Groups may overlap.

    A group's streams are similar and not the same: each is off its group's mean by about `jitter` deviations.

    >>> gaussian_streams(readings=10).values.shape
    (10, 100, 2)
    """
    _check_counts(readings, len(sizes), *sizes)
    shapes, chance = (np.random.default_rng([seed, part]) for part in range(2))
    labels = np.repeat(np.arange(len(sizes)), sizes)
    middles, stretches = map(np.array, zip(*(_gaussian(shapes) for _ in sizes), strict=True))
    offsets = jitter * shapes.normal(size=(len(labels), 1, 2))
    draws = (offsets + chance.normal(size=(len(labels), readings, 2))) @ stretches[labels]
    return Cloud((middles[labels] + draws.swapaxes(0, 1)).clip(*SPACE), labels)


def _gaussian(chance: np.random.Generator) -> tuple[Array, Array]:
    """Its mean, and the matrix that stretches and turns standard normal rows."""
    angle = chance.uniform(0, np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return chance.uniform(*MIDDLES, 2), chance.uniform(*DEVIATIONS, (2, 1)) * turn


def _stripe(chance: np.random.Generator) -> Array:
    while True:
        ends = chance.uniform(*MIDDLES, (2, 2))
        if np.linalg.norm(ends[1] - ends[0]) >= STRIPE[0]:
            return ends


def _check_counts(*counts: object) -> None:
    if not all(is_whole(count) and count > 0 for count in counts):
        raise InputError("The readings and the sizes of the groups must be whole numbers above zero.")
