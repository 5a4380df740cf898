"""Trend: streams are alike when they rise and fall together, whatever their level and scale."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Literal, get_args

from streamkin.errors import InputError
from streamkin.methods.trend.model import TrendModel
from streamkin.methods.trend.scale import Scale
from streamkin.methods.trend.segments import PlaModel, pla_period
from streamkin.methods.trend.window import check_period
from streamkin.survey import Survey
from streamkin.times import Duration, Step, is_whole, length_of

DEFAULT_WINDOW = 256  # a year of trading days, or four hours of minutes
SHORTEST_WINDOW = 4  # fewer ticks have no shape
LONGEST_WINDOW = 100_000  # a day of seconds, with room to spare

Distance = Literal["shape", "dpla", "unit-dpla"]


@dataclass(frozen=True)
class Trend:
    """Group streams by how they moved over a sliding window.

    >>> Trend(window=256)  # ticks, with the step found from the data
    Trend(window=256, step=None, smoothing=None, distance=None, log=False)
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
    distance: Distance | None = None
    """By default "shape", which is free of scale; but "dpla", the trend paper's, under `CTCS`."""
    log: bool = False
    """Whether to follow the logarithms of the values, as the paper's TRIX does."""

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
        if self.smoothing is not None:
            check_period(self.smoothing)
        if self.distance not in (None, *get_args(Distance)):
            raise InputError(f"distance is one of {', '.join(get_args(Distance))}, not {self.distance!r}.")

    @property
    def segmented(self) -> bool:
        return self.distance in ("dpla", "unit-dpla")

    def model(self, survey: Survey, every: float | None, *, live: bool) -> TrendModel:
        dated = survey.dated
        step = survey.step() if self.step is None else Step(length_of(self.step, "step", dated), dated)
        window = self._ticks(step)
        model = partial(PlaModel, unit=self.distance == "unit-dpla") if self.segmented else TrendModel
        return model(
            settings_left=frozenset(name for name, value in vars(self).items() if value is None),
            channels=survey.channels,
            step=step,
            window=window,
            every=1 if every is None else max(1, round(every / step.length)),
            scale=Scale(float(self.smoothing or (pla_period(window) if self.segmented else 1)), summed=False),
            log=bool(self.log),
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
