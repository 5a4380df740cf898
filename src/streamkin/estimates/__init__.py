"""One stream's density, for users to read, compare and cluster."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from streamkin.compiled import Array
from streamkin.errors import InputError
from streamkin.estimates.boxes import Boxes, Region, regions_of
from streamkin.estimates.kmeans import weighted_means
from streamkin.times import is_whole

NEGLIGIBLE = 1e-9  # of the fullest probe's mass: a probe with less moves no centre, and only takes time


@dataclass(frozen=True, eq=False)
class Estimate:
    """A stream's kernel density estimate on the probes, as it was when it was asked for."""

    channels: tuple[str, ...]
    probes: Array = field(repr=False)
    """(channels, probes), rising, in the channels' own units."""
    masses: Array = field(repr=False)
    """The share of the readings at each probe, with an axis for each channel."""
    readings: float
    """How many it rests on, at their decayed weight."""
    bulk: Array = field(repr=False)
    """(channels, 2): where nearly all readings lie. The default grid has a few probes far beyond."""
    error_bound: float | None = None
    """Theorem 2: the most that localized estimation takes off the density at a probe. None if binned."""

    @property
    def densities(self) -> Array:
        """The density at each probe (Eq. 1), with an axis for each channel."""
        return np.asarray(self.masses / self._volumes)

    def at(self, points: ArrayLike, *, between: Literal["linear", "nearest"] = "linear") -> Array:
        """The density at a point, or at each row of them; zero outside the grid.

        `between="nearest"` reads the closest probe, as the paper does.
        """
        from scipy.interpolate import interpn  # a quarter of a second to import

        rows = self._rows(points)
        if between not in ("linear", "nearest"):
            raise InputError(f"between is 'linear' or 'nearest', not {between!r}.")
        found = interpn(self.probes, self.densities, rows, between, bounds_error=False, fill_value=0)
        return np.asarray(found.reshape(rows.shape[:-1]))

    def distance(self, other: "Estimate") -> float:
        """The L2 distance of Eq. 3, times the root of a cell's volume so that it approaches Eq. 2."""
        if other.channels != self.channels or not np.array_equal(other.probes, self.probes):
            raise InputError("These densities lie on different grids. Take both from one fleet at one time.")
        return float(np.sqrt(np.sum((self.masses - other.masses) ** 2 / self._volumes)))

    def regions(self, count: int = 3) -> list[Region]:
        """The densest boxes of values, densest first: the paper's top-k synopsis."""
        _check_count(count, self.masses.size)
        boxes = Boxes(self.probes)
        shares = boxes.shares(self.masses[None])[0]
        densest = boxes.densest(shares, count)
        return regions_of(self.channels, boxes.ends(densest), shares[densest])

    def centres(self, count: int) -> Array:
        """Cluster the readings by k-means of the weighted probes (section 5.1): (count, channels)."""
        points, weights = self.weighted_probes()
        _check_count(count, len(points))
        centres = weighted_means(points, weights, int(count))
        return np.asarray(centres[np.lexsort(centres.T[::-1])])

    def weighted_probes(self) -> tuple[Array, Array]:
        """The probes that hold mass, as rows, and their shares: for any clusterer that takes weights."""
        places = np.nonzero(self.masses > NEGLIGIBLE * self.masses.max())
        points = np.column_stack([axis[at] for axis, at in zip(self.probes, places, strict=True)])
        # Smoothing spills onto the far probes, and from out there a little mass would draw a centre.
        return points.clip(*self.bulk.T), self.masses[places]

    def _rows(self, points: ArrayLike) -> Array:
        """With the channels along the last axis, which the points of one channel may leave out."""
        with suppress(TypeError, ValueError):
            rows = np.asarray(points, np.float64)
            rows = rows[..., None] if len(self.channels) == 1 and rows.shape[1:] != (1,) else rows
            if rows.shape[-1:] == (len(self.channels),):
                return rows
        raise InputError(f"A point has one number for each of {list(self.channels)}.")

    @property
    def _volumes(self) -> Array:
        return np.asarray(reduce(np.multiply.outer, np.gradient(self.probes, axis=1)))


def _check_count(count: object, most: int) -> None:
    if not (is_whole(count) and 1 <= count <= most):
        raise InputError(f"count must be a whole number from 1 to {most:,} for this density, not {count!r}.")
