"""Checks of Density's settings, and those that may differ by channel as arrays."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamkin.compiled import Array
from streamkin.errors import InputError
from streamkin.methods.density.probes import LARGEST
from streamkin.times import is_whole

Bounds = tuple[float, float] | Mapping[str, tuple[float, float]]
Bandwidth = float | Mapping[str, float]


def bounds_of(given: Bounds | None, channels: Sequence[str]) -> Array:
    """(channels, 2), with NaN where none are given."""
    for pair in _each(given, "bounds", channels):
        whole = isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2 and all(map(_is_number, pair))
        if not (whole and -LARGEST < pair[0] < pair[1] - 1e-9 * abs(pair[0]) < LARGEST):
            raise InputError(f"bounds are a low and a higher number, such as (0, 100), not {pair!r}.")
    return _by_channel(given, channels, (math.nan, math.nan))


def bandwidths_of(given: Bandwidth | None, channels: Sequence[str]) -> Array:
    """NaN where none is given."""
    for bandwidth in _each(given, "bandwidth", channels):
        check_positive("bandwidth", bandwidth, LARGEST)
    return _by_channel(given, channels, math.nan)


def check_positive(name: str, value: Any, most: float) -> None:
    if not (_is_number(value) and 0 < value <= most):
        raise InputError(f"{name} must be a number above zero, not {value!r}.")


def check_whole(name: str, value: object, least: int, most: int) -> None:
    if value is not None and not (is_whole(value) and least <= value <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def _each(given: object, name: str, channels: Sequence[str]) -> list[Any]:
    """The values of a setting that is one for all channels, or a dict by channel."""
    if not isinstance(given, Mapping):
        return [] if given is None else [given]
    if channels and (unknown := [channel for channel in given if channel not in channels]):
        raise InputError(f"{name} names {unknown}, and the data's channels are {list(channels)}.")
    return list(given.values())


def _by_channel(given: object, channels: Sequence[str], missing: object) -> Array:
    named = given if isinstance(given, Mapping) else {} if given is None else dict.fromkeys(channels, given)
    return np.array([named.get(channel, missing) for channel in channels], np.float64)


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
