"""Trend: streams are alike when they rise and fall together, whatever their level and scale."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from streamkin.errors import InputError
from streamkin.methods.trend.model import TrendModel
from streamkin.methods.trend.scale import Scale
from streamkin.survey import Survey
from streamkin.times import Duration, Step, is_whole, length_of

DEFAULT_WINDOW = 256  # a year of trading days, or four hours of minutes
SHORTEST_WINDOW = 4  # fewer ticks have no shape
LONGEST_WINDOW = 100_000  # a day of seconds, with room to spare


@dataclass(frozen=True)
class Trend:
    """Group streams by how they moved over a sliding window.

    >>> Trend(window=256)  # ticks, with the step found from the data
    Trend(window=256, step=None, smoothing=None)
    >>> Trend(window="2h", step="1m").window
    '2h'
    """

    window: Duration | None = None
    """A whole number of ticks, or a duration. By default 256 ticks, or all that `cluster` finds."""
    _: KW_ONLY
    step: Duration | None = None
    """The length of a tick. By default a typical stream's spacing."""
    smoothing: float | None = None
    """Compare slopes after a triple EMA of this period, in ticks. By default the data sets the time scale."""

    first_readings = 0

    def __post_init__(self) -> None:
        self.check((), None)

    def check(self, channels: Sequence[str], dated: bool | None) -> None:
        if is_whole(self.window):
            _checked(int(self.window))
        elif self.window is not None:
            length_of(self.window, "window", dated)
        if self.step is not None:
            length_of(self.step, "step", dated)
        period = 1 if self.smoothing is None else self.smoothing
        if not isinstance(period, int | float | numbers.Real) or not 1 <= period < math.inf:
            raise InputError(f"smoothing is a period in ticks, 1 or more, not {self.smoothing!r}.")

    def model(self, survey: Survey, every: float | None, *, live: bool) -> TrendModel:
        dated = survey.dated
        step = survey.step() if self.step is None else Step(length_of(self.step, "step", dated), dated)
        return TrendModel(
            settings_left=frozenset(name for name, value in vars(self).items() if value is None),
            channels=survey.channels,
            step=step,
            window=self._ticks(step),
            every=1 if every is None else max(1, round(every / step.length)),
            scale=Scale(float(self.smoothing or 1), summed=False),
        )

    def _ticks(self, step: Step) -> int:
        if self.window is None:
            return DEFAULT_WINDOW
        if is_whole(self.window):
            return int(self.window)
        ticks = round(length_of(self.window, "window", step.dated) / step.length)
        return _checked(ticks, f" at a step of {step}. Change the window or the step")


def _checked(ticks: int, hint: str = "") -> int:
    if not SHORTEST_WINDOW <= ticks <= LONGEST_WINDOW:
        raise InputError(
            f"window must hold {SHORTEST_WINDOW} to {LONGEST_WINDOW:,} ticks, but holds {ticks:,}{hint}."
        )
    return ticks
