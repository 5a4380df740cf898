"""Density: streams are alike when their readings have one distribution, whatever their timing and rate."""

import numbers
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from streamkin.errors import InputError
from streamkin.methods.density.grid import Grid
from streamkin.methods.density.model import DensityModel
from streamkin.survey import Survey
from streamkin.times import Duration, Step, length_of

MOST_CHANNELS = 16  # 120 pairs of channels take 160 KB a stream
REGROUPS_PER_HALF_LIFE = 8  # a density moves by 8% of a change from one regroup to the next
STEPS_PER_REGROUP = 100  # without a half-life
BLOCKS = 16  # the two halves of a density take turns this often over a stream's span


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
    drift: bool = False
    """Whether a fleet also compares each stream with its own past, and reports `drifted`."""
    memory: float = 4e9
    """Bytes for all the densities. Where the first streams would need more, the grid is coarser."""

    first_readings = 200  # enough to place the bulk of the grid

    def __post_init__(self) -> None:
        self.check((), None)

    def check(self, channels: Sequence[str], dated: bool | None) -> None:
        for name in ("half_life", "step"):
            if getattr(self, name) is not None:
                length_of(getattr(self, name), name, dated)
        if not isinstance(self.memory, int | float | numbers.Real) or not self.memory > 0:
            raise InputError(f"memory is a number of bytes, such as 4e9, not {self.memory!r}.")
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
        return DensityModel(
            channels=survey.channels,
            grid=Grid.fit(survey.values, survey.ranges, self.memory / survey.streams),
            step=Step(step, dated),
            tick=Step(every or pace, dated),
            half_life=half_life,
            block=max(block, step),
            watches_drift=self.drift and live,
        )
