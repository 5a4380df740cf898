"""Density: streams are alike when their readings have one distribution, whatever their timing and rate."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from streamkin.errors import InputError
from streamkin.methods.density import checks
from streamkin.methods.density.even import COARSEST, even_grid
from streamkin.methods.density.grid import Grid, too_large
from streamkin.methods.density.localized import KERNELS
from streamkin.methods.density.model import DensityModel
from streamkin.survey import Survey
from streamkin.times import Duration, Step, length_of

MOST_CHANNELS = 16  # 120 pairs of channels take 160 KB a stream
REGROUPS_PER_HALF_LIFE = 8  # a density moves by 8% of a change from one regroup to the next
STEPS_PER_REGROUP = 100  # without a half-life
BLOCKS = 16  # the two halves of a density take turns this often over a stream's span
RADIUS = 4.0  # bandwidths; Theorem 2 then bounds the error at 0.03% of a kernel's peak
FINEST = 4096  # smoothing takes a matrix of this size squared
MOST_REGIONS = 64  # all the boxes of two channels
FEWEST_IN_WINDOW = 20  # a window must make a profile, and be more than chance


@dataclass(frozen=True)
class Density:
    """Group streams by the distribution of their readings.

    >>> Density(half_life="1h", drift=True).half_life
    '1h'
    """

    half_life: Duration | None = None
    """A reading this old counts half. By default nothing is forgotten."""
    _: KW_ONLY
    step: Duration | None = None
    """A typical stream's spacing, which sets how long a fleet waits. By default from the data."""
    drift: bool | Literal["window", "regions"] = False
    """Whether a fleet also compares each stream with its own past, and reports `drifted`.

    "window" reports each window that replaces its history. With "regions", the densest regions decide that.
    """
    memory: float = 4e9
    """Bytes for all the densities. Where the first streams would need more, the grid is coarser."""
    window_readings: int | None = None
    """Tau. In place of decay, each window of so many readings joins the stream's history or replaces it."""
    regions: int = 3
    """The k of the top-k densest regions, which `drifted` names."""

    # Any of these asks for the paper's grid: evenly spaced probes, with up to four channels joint.
    granularity: int | None = None
    """The paper's l, for l + 1 probes along each channel."""
    bounds: checks.Bounds | None = None
    """(low, high), or a dict of them by channel. A reading outside counts at the bound."""
    bandwidth: checks.Bandwidth | None = None
    """The paper's h: the kernel's deviation in the channels' units, or a dict of them by channel."""
    kernel: Literal["gaussian", "epanechnikov"] | None = None
    estimator: Literal["binned", "localized"] | None = None
    """Bin each reading and smooth when asked, or add its kernel to the probes near it (section 3.4)."""
    radius: float | None = None
    """Delta: localized estimation reaches so many bandwidths. With infinity it is Eq. 1 in full."""
    distance: Literal["hellinger", "l2"] = "hellinger"
    """The paper's is "l2" (Eq. 3)."""

    first_readings = 200  # enough to place the bulk of the grid

    def __post_init__(self) -> None:
        self.check((), None)

    def check(self, channels: Sequence[str], dated: bool | None) -> None:
        for name in ("half_life", "step"):
            if getattr(self, name) is not None:
                length_of(getattr(self, name), name, dated)
        if not isinstance(self.memory, int | float | numbers.Real) or not self.memory > 0:
            raise InputError(f"memory is a number of bytes, such as 4e9, not {self.memory!r}.")
        self._check_drift()
        self._check_grid(channels)
        if len(channels) > MOST_CHANNELS:
            raise InputError(
                f"Density takes up to {MOST_CHANNELS} channels, and the data has {len(channels)}. "
                "Name the ones to use with --values (values= in Python)."
            )

    def model(self, survey: Survey, every: float | None, *, live: bool) -> DensityModel:
        dated = survey.dated
        step = survey.step().length if self.step is None else length_of(self.step, "step", dated)
        half_life = None if self.half_life is None else length_of(self.half_life, "half_life", dated)
        if half_life is None:
            pace, block = STEPS_PER_REGROUP * step, 32 * step if live else survey.span() / BLOCKS
        else:
            pace, block = max(step, half_life / REGROUPS_PER_HALF_LIFE), half_life / 2
        model = DensityModel(
            channels=survey.channels,
            grid=self._grid(survey),
            step=Step(step, dated),
            tick=Step(every or pace, dated),
            half_life=half_life,
            block=max(block, step),
            detector=self.drift if live or self.drift == "regions" else False,
            regions=int(self.regions),
            window_readings=self.window_readings and int(self.window_readings),
            memory=float(self.memory),
            l2=self.distance == "l2",
        )
        now, choices, _ = model.granularity(survey.streams)
        if (size := model.bytes_at(choices[-1])) > self.memory / survey.streams:
            raise too_large(size, self.memory / survey.streams)
        return model if now in choices else model.at(choices[-1])

    def _grid(self, survey: Survey) -> Grid:
        asked = (self.granularity, self.bounds, self.bandwidth, self.kernel, self.estimator)
        if all(setting is None for setting in asked) and self.distance != "l2":
            return Grid.fit(survey.values, survey.ranges, self.memory / survey.streams)
        return even_grid(
            survey.values,
            self.granularity,
            checks.bounds_of(self.bounds, survey.channels),
            checks.bandwidths_of(self.bandwidth, survey.channels),
            KERNELS.index(self.kernel or KERNELS[0]),
            float(self.radius or RADIUS) if self.estimator == "localized" else None,
        )

    def _check_drift(self) -> None:
        checks.check_choice("drift", self.drift, (False, True, "window", "regions"))
        checks.check_whole("regions", self.regions or 0, 1, MOST_REGIONS)
        checks.check_whole("window_readings", self.window_readings, FEWEST_IN_WINDOW, 10**9)
        if self.window_readings and self.half_life is not None:
            raise InputError("half_life and window_readings are two ways to forget. Give only one of them.")
        if isinstance(self.drift, str) and not self.window_readings:
            raise InputError(f"drift={self.drift!r} compares windows. Give window_readings too, such as 200.")

    def _check_grid(self, channels: Sequence[str]) -> None:
        checks.check_whole("granularity", self.granularity, COARSEST, FINEST)
        checks.bounds_of(self.bounds, channels)
        checks.bandwidths_of(self.bandwidth, channels)
        checks.check_choice("kernel", self.kernel, (*KERNELS, None))
        checks.check_choice("estimator", self.estimator, ("binned", "localized", None))
        checks.check_choice("distance", self.distance, ("hellinger", "l2"))
        if self.radius is not None:
            checks.check_positive("radius", self.radius, math.inf)
            if self.estimator != "localized":
                raise InputError("radius belongs to localized estimation. Give estimator='localized' too.")
