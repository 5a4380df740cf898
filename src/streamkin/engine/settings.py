"""What the user asked for, checked, and what their first readings fixed."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from streamkin.errors import InputError
from streamkin.grouping import Grouping, Strategy, check_groups
from streamkin.grouping.counted import Counted
from streamkin.grouping.ctcs import CTCS
from streamkin.grouping.natural import Natural
from streamkin.grouping.standard import Clusterer, KMedoids
from streamkin.methods import Method
from streamkin.methods.trend import Trend
from streamkin.readings import Readings, id_type
from streamkin.times import Duration, length_of


@dataclass(frozen=True)
class Settings:
    method: Method
    groups: int | None = None
    sensitivity: float = 1.0
    every: Duration | None = None
    lateness: Duration | None = None
    strategy: object = None
    """What the user gave as `grouping`."""

    def __post_init__(self) -> None:
        if isinstance(self.method, type) or not hasattr(self.method, "model"):
            raise InputError(f"The method must be Trend(...) or Density(...), not {self.method!r}.")
        if self.groups is not None:
            check_groups(self.groups)
        if not (isinstance(self.sensitivity, int | float | numbers.Real) and 0 < self.sensitivity < math.inf):
            raise InputError(f"sensitivity must be a number above zero, not {self.sensitivity!r}.")
        self.lengths(None)
        self._check_strategy()
        if (
            isinstance(self.strategy, CTCS)
            and isinstance(self.method, Trend)
            and self.method.distance is None
        ):
            object.__setattr__(self, "method", replace(self.method, distance="dpla"))

    def _check_strategy(self) -> None:
        grouping = self.grouping
        if self.groups is not None and self.strategy is not None:
            raise InputError("Give groups or grouping, not both: a grouping sets its own number of groups.")
        if isinstance(grouping, Strategy) and not grouping.draws_lines and self.sensitivity != 1:
            raise InputError("sensitivity moves the outlier line, and this grouping has none.")

    @property
    def grouping(self) -> Grouping | Strategy:
        if self.strategy is not None:
            return self.strategy if isinstance(self.strategy, Strategy) else Clusterer(self.strategy)
        if isinstance(self.method, Trend) and self.method.segmented:  # the defaults need Euclid's distance
            return CTCS() if self.groups is None else KMedoids(int(self.groups))
        return Natural() if self.groups is None else Counted(int(self.groups))

    def lengths(self, dated: bool | None) -> tuple[float | None, float | None]:
        """`every` and `lateness`, in the engine's unit of time."""
        every = None if self.every is None else length_of(self.every, "every", dated)
        return every, None if self.lateness is None else length_of(
            self.lateness, "lateness", dated, zero=True
        )

    def check(self, form: "Form") -> None:
        self.method.check(form.channels, form.dated)
        self.lengths(form.dated)


class Form(NamedTuple):
    """What all of a fleet's readings have in common."""

    channels: tuple[str, ...]
    dated: bool
    numbered: bool
    """Whether the ids are integers."""

    @classmethod
    def of(cls, readings: Readings) -> Self:
        return cls(readings.channels, readings.dated, pa.types.is_integer(id_type(readings.streams)))

    def conformed(self, readings: Readings) -> Readings:
        """The readings with these channels in this order. A channel that they lack is a gap."""
        other = Form.of(readings)
        if other == self or len(readings) == 0:
            return readings
        self.check_kinds(other.dated, other.numbered)
        # A wide table, like a single number, has no name for its one channel.
        if len(self.channels) == len(other.channels) == 1 and "value" in (*self.channels, *other.channels):
            return replace(readings, channels=self.channels)
        self.check_channels(other.channels)
        given = dict(zip(other.channels, readings.values, strict=True))
        values = tuple(given.get(name, np.full(len(readings), np.nan)) for name in self.channels)
        return replace(readings, channels=self.channels, values=values)

    def check_kinds(self, dated: bool, numbered: bool) -> None:
        if dated != self.dated:
            raise InputError(
                f"This fleet's times are {'timestamps' if self.dated else 'numbers'}, and these are not."
            )
        if numbered != self.numbered:
            raise InputError(
                f"This fleet's stream ids are {'integers' if self.numbered else 'text'}, and these are not."
            )

    def check_channels(self, channels: tuple[str, ...]) -> None:
        if unknown := [name for name in channels if name not in self.channels]:
            raise InputError(
                f"This fleet's channels are {list(self.channels)}, and these readings have {unknown}. "
                "Rename them, or leave them out with values=."
            )
