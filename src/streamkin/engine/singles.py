"""Readings that come one at a time. They gather in lists until they could make something happen."""

import math
import numbers
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa

from streamkin.engine.live import HURRY, Live
from streamkin.engine.settings import Form
from streamkin.errors import InputError
from streamkin.readings import Readings, StreamId
from streamkin.times import engine_time

Values = float | None | Iterable[float | None] | Mapping[str, float | None]

MOST = 1 << 16  # readings in the lists


class Singles:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._form: Form | None = None
        self._streams: list[StreamId] = []
        self._times: list[float] = []
        self._values: list[float] = []
        self._votes = 0

    def add(self, stream: StreamId, time: object, values: Values) -> bool:
        """Check and keep a reading, and say whether it is time to `flush`."""
        live = self._live
        numbered = type(stream) is not str and _is_numbered(stream)
        moment, dated = _time(time)
        form = live.form or self._form or self._first_form(values, dated, numbered)
        if dated is not form.dated or numbered is not form.numbered:
            form.check_kinds(dated, numbered)
        if type(values) is float and len(form.channels) == 1:
            self._values.append(values)
        else:
            self._values += _row(values, form)
        self._form = form
        self._streams.append(stream)
        self._times.append(moment)
        if moment >= live.due:
            self._votes += HURRY if moment > live.overdue else 1
        return self._votes >= live.needed or len(self._times) >= MOST

    def flush(self) -> None:
        if self._form is None or not self._times:
            return
        channels, dated, numbered = self._form
        streams = pa.array(self._streams, pa.int64() if numbered else pa.string())
        values = np.array(self._values).reshape(-1, len(channels)).T.copy()
        self._live.receive([Readings(streams, np.array(self._times), tuple(values), channels, dated)])
        self._streams, self._times, self._values, self._votes = [], [], [], 0

    def _first_form(self, values: Values, dated: bool, numbered: bool) -> Form:
        channels: tuple[str, ...] = ("value",)
        if isinstance(values, Mapping):
            channels = tuple(map(str, values))
        elif isinstance(values, list | tuple | np.ndarray) and len(values) != 1:
            channels = tuple(f"value{number}" for number in range(len(values)))
        if not channels:
            raise InputError("A fleet's first reading must have a value, to show its channels.")
        self._live.settings.check(form := Form(channels, dated, numbered))
        return form


def _is_numbered(stream: object) -> bool:
    if isinstance(stream, str):
        return False
    if isinstance(stream, int | np.integer) and not isinstance(stream, bool) and -(2**63) <= stream < 2**63:
        return True
    raise InputError(f"A stream's id is text or a 64-bit integer, not {stream!r}.")


def _time(time: Any) -> tuple[float, bool]:
    """The engine's time, and whether it is dated."""
    try:
        if isinstance(time, int | float | numbers.Real):
            moment, dated = float(time), False
        elif isinstance(time, datetime):
            moment, dated = engine_time(time), True
        elif isinstance(time, np.datetime64):
            moment, dated = engine_time(time.astype("M8[us]").item()), True
        else:
            moment, dated = (
                engine_time(datetime.fromisoformat(str(time) if isinstance(time, date) else time)),
                True,
            )
    except (TypeError, ValueError, AttributeError, OverflowError):
        moment, dated = math.nan, False
    if not math.isfinite(moment):
        raise InputError(f"A reading's time is a datetime, ISO 8601 text or a number, not {time!r}.")
    return moment, dated


def _row(values: Any, form: Form) -> list[float]:
    if isinstance(values, Mapping):
        form.check_channels(tuple(values))
        values = [values.get(channel) for channel in form.channels]
    elif not isinstance(values, list | tuple | np.ndarray):
        values = [values]
    if len(values) != len(form.channels):
        raise InputError(
            f"This fleet's channels are {list(form.channels)}, and this reading has {len(values)} values."
        )
    try:
        return [math.nan if value is None else float(value) for value in values]
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"A reading's values are numbers, not {values!r}.") from None
