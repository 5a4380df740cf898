"""What the user asked for, checked, and what their first readings fixed."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from streamkin.errors import InputError
from streamkin.grouping import Grouping
from streamkin.grouping.counted import Counted
from streamkin.grouping.natural import Natural
from streamkin.methods import Method
from streamkin.readings import Readings
from streamkin.times import Duration, length_of

MOST_GROUPS = 500  # a sample of the fleet must hold a few streams of each


@dataclass(frozen=True)
class Settings:
    method: Method
    groups: int | None = None
    sensitivity: float = 1.0
    every: Duration | None = None
    lateness: Duration | None = None

    def __post_init__(self) -> None:
        if isinstance(self.method, type) or not hasattr(self.method, "model"):
            raise InputError(f"The method must be Trend(...) or Density(...), not {self.method!r}.")
        if self.groups is not None and not (
            isinstance(self.groups, numbers.Integral) and 1 <= self.groups <= MOST_GROUPS
        ):
            raise InputError(f"groups must be a whole number from 1 to {MOST_GROUPS}, not {self.groups!r}.")
        if not (isinstance(self.sensitivity, int | float | numbers.Real) and 0 < self.sensitivity < math.inf):
            raise InputError(f"sensitivity must be a number above zero, not {self.sensitivity!r}.")
        self.lengths(None)

    @property
    def grouping(self) -> Grouping:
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
        ids = readings.streams.type
        return cls(readings.channels, readings.dated, pa.types.is_integer(getattr(ids, "value_type", ids)))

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
