"""Durations, steps and ticks.

Inside the engine a time is a float: microseconds since 1970 where times are dated, else the user's number.
"""

import math
import numbers
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TypeGuard

import numpy as np
import pyarrow as pa

from streamkin.compiled import Array
from streamkin.errors import InputError

Duration = str | timedelta | int | float
Time = datetime | int | float

SECOND = 1e6
DAY = 86_400 * SECOND
MONTH = 30.436875 * DAY  # the Gregorian mean
UNITS = {
    "y": 12 * MONTH,
    "mo": MONTH,
    "w": 7 * DAY,
    "d": DAY,
    "h": 3600 * SECOND,
    "m": 60 * SECOND,
    "s": SECOND,
    "ms": 1e3,
    "us": 1.0,
}
_SPELLINGS = UNITS | {"min": UNITS["m"], "sec": SECOND, "D": DAY, "W": UNITS["w"], "H": UNITS["h"]}
_TERM = r"(\d+\.?\d*|\.\d+)\s*([a-zA-Z]+)\s*"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH, _MICROSECOND = _EPOCH.replace(tzinfo=None), timedelta(microseconds=1)
_LAST_TICK = 2.0**62


def is_whole(number: object) -> TypeGuard[int]:
    """NumPy counts its durations among the integers."""
    return isinstance(number, numbers.Integral) and not isinstance(number, bool | np.timedelta64)


def length_of(duration: Duration, name: str, dated: bool | None = None, *, zero: bool = False) -> float:
    """A duration in the engine's unit of time. Before the data is known, `dated=None` allows either kind."""
    length, has_unit = _parse(duration, name)
    if not math.isfinite(length) or length < 0 or (length == 0 and not zero):
        raise InputError(f"{name} must be more than zero, not {duration!r}.")
    if dated and length and not has_unit:
        raise InputError(f'The times are timestamps, so {name} needs a unit, as in "{length:g}s" or "2h".')
    if dated is False and has_unit:
        raise InputError(f"The times are plain numbers, so {name} must be one too, not {duration!r}.")
    return length


def _parse(duration: Duration, name: str) -> tuple[float, bool]:
    if isinstance(duration, np.timedelta64):
        return float(duration / np.timedelta64(1, "us")), True
    if isinstance(duration, timedelta):
        return duration / timedelta(microseconds=1), True
    if isinstance(duration, numbers.Real) and not isinstance(duration, bool):
        return float(duration), False
    if isinstance(duration, str) and re.fullmatch(f"(?:{_TERM})+", duration.strip()):
        terms = re.findall(_TERM, duration)
        if all(unit in _SPELLINGS for _, unit in terms):
            return sum(float(count) * _SPELLINGS[unit] for count, unit in terms), True
    raise InputError(
        f'{name} is not a duration: {duration!r}. Write it like "90s", "30m", "2h", "7d", "1mo" or "1y".'
    )


@dataclass(frozen=True)
class Step:
    """The length of a tick. Ticks are half-open and aligned to the epoch; months follow the calendar."""

    length: float
    dated: bool

    @cached_property
    def months(self) -> int:
        months = self.length / MONTH
        return round(months) if self.dated and abs(months - round(months)) < 1e-12 else 0

    def ticks(self, times: Array) -> Array:
        """The number of the tick in which each time falls."""
        if self.months:
            ticks: Array = times.astype(np.int64).astype("M8[us]").astype("M8[M]").astype(np.int64)
            return ticks // self.months
        ticks = np.floor(times / self.length + self._slack)
        return np.clip(ticks, -_LAST_TICK, _LAST_TICK).astype(np.int64)

    def tick(self, time: float) -> int:
        if self.months:
            return int(self.ticks(np.array([time]))[0])
        return math.floor(min(max(time / self.length + self._slack, -_LAST_TICK), _LAST_TICK))

    def occupied(self, times: Array) -> list[int]:
        """The ticks in which these times fall, in order."""
        if len(times) == 0:
            return []
        first, last = self.tick(float(times.min())), self.tick(float(times.max()))
        if last - first < 2:
            return list(range(first, last + 1))
        ticks = self.ticks(times)
        return list(np.unique(ticks[np.append(True, ticks[1:] != ticks[:-1])]).tolist())

    def start(self, tick: int) -> float:
        if self.months:
            return float(np.datetime64(tick * self.months, "M").astype("M8[us]").astype(np.int64))
        return tick * self.length

    def edge(self, tick: int) -> float:
        """The earliest time that falls in `tick`."""
        return self.start(tick) - self._slack * self.length

    @cached_property
    def _slack(self) -> float:
        # 0.3 / 0.1 is just under 3, yet the time 0.3 belongs to tick 3.
        return 0.0 if self.dated or self.length == int(self.length) else 1e-4

    def __str__(self) -> str:
        return spell_duration(self.length, self.dated)


def spell_duration(length: float, dated: bool) -> str:
    if not dated:
        return f"{length:.10g}"
    unit = next((unit for unit, size in UNITS.items() if round(length / size, 9) % 1 == 0), "us")
    return f"{length / UNITS[unit]:.10g}{unit}"


def public_time(time: float, dated: bool) -> Time:
    """A time as users see it: a UTC datetime, or their own kind of number."""
    if dated:
        return _EPOCH + timedelta(microseconds=time)
    return int(time) if time == int(time) else float(time)


def public_times(times: Array, dated: bool) -> pa.Array:
    """A column of times as users see them. NaN becomes null."""
    unknown = np.isnan(times)
    if dated:
        return pa.array(np.nan_to_num(times).astype(np.int64), pa.timestamp("us", "UTC"), mask=unknown)
    return pa.array(times, mask=unknown)


def distinct_times(column: pa.ChunkedArray) -> tuple[list[Time], list[int | None]]:
    """The few times in a column of `public_times`, and each row's place among them."""
    dated = pa.types.is_timestamp(column.type)
    coded = column.combine_chunks().cast(pa.int64() if dated else pa.float64()).dictionary_encode()
    return [public_time(time, dated) for time in coded.dictionary.to_pylist()], coded.indices.to_pylist()


def engine_time(time: Time) -> float:
    """The reverse of `public_time`. A naive datetime means UTC."""
    if not isinstance(time, datetime):
        return float(time)
    return (time - (_EPOCH if time.tzinfo else _NAIVE_EPOCH)) / _MICROSECOND


def spell_time(time: Time) -> str:
    if not isinstance(time, datetime):
        return f"{time:.15g}"
    return time.strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00").removesuffix(" 00:00")
