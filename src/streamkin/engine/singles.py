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
from streamkin.times import engine_time, is_whole

Values = float | None | Iterable[float | None] | Mapping[str, float | None]

MOST = 1 << 16  # readings in the lists
_ID_LIMIT = 2**63
_SEQUENCES = (tuple, list, np.ndarray)


class Singles:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._form: Form | None = None
        self._streams: list[StreamId] = []
        self._times: list[float] = []
        self._values: list[float] = []
        self._votes = 0

    def add(self, stream: Any, time: Any, values: Values) -> bool:
        """Check and keep a reading, and say whether it is time to `flush`."""
        # This runs for every reading, so the usual types are tried first, and by `is`: it is the quickest.
        live, id_type, time_type = self._live, type(stream), type(time)
        numbered = id_type is not str and (
            (id_type is int and -_ID_LIMIT <= stream < _ID_LIMIT) or _is_numbered(stream)
        )
        if (time_type is float or time_type is int) and -1e308 < time < 1e308:
            moment, dated = float(time), False
        else:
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
        values = np.fromiter(self._values, float).reshape(-1, len(channels)).T.copy()
        times = np.fromiter(self._times, float)
        self._live.receive([Readings(streams, times, tuple(values), channels, dated)])
        self._streams, self._times, self._values, self._votes = [], [], [], 0

    def _first_form(self, values: Values, dated: bool, numbered: bool) -> Form:
        channels: tuple[str, ...] = ("value",)
        if isinstance(values, Mapping):
            channels = tuple(map(str, values))
        elif isinstance(values, _SEQUENCES) and len(values) != 1:
            channels = tuple(f"value{number}" for number in range(len(values)))
        if not channels:
            raise InputError("A fleet's first reading must have a value, to show its channels.")
        self._live.settings.check(form := Form(channels, dated, numbered))
        return form


def _is_numbered(stream: Any) -> bool:
    if isinstance(stream, str):
        return False
    if is_whole(stream) and -_ID_LIMIT <= stream < _ID_LIMIT:
        return True
    raise InputError(f"A stream's id is text or a 64-bit integer, not {stream!r}.")


def _time(time: Any) -> tuple[float, bool]:
    """The engine's time, and whether it is dated."""
    try:
        if isinstance(time, datetime):
            moment, dated = engine_time(time), True
        elif isinstance(time, (float, numbers.Real)):
            moment, dated = float(time), False
        elif isinstance(time, np.datetime64):
            moment, dated = engine_time(time.astype("M8[us]").item()), True
        else:
            text = str(time) if isinstance(time, date) else time
            moment, dated = engine_time(datetime.fromisoformat(text)), True
    except (TypeError, ValueError, AttributeError, OverflowError):
        moment, dated = math.nan, False
    if not math.isfinite(moment):
        raise InputError(f"A reading's time is a datetime, ISO 8601 text or a number, not {time!r}.")
    return moment, dated


def _row(values: Any, form: Form) -> list[float]:
    if not isinstance(values, _SEQUENCES):
        values = _by_channel(values, form) if isinstance(values, (dict, Mapping)) else [values]
    if len(values) != len(form.channels):
        raise InputError(
            f"This fleet's channels are {list(form.channels)}, and this reading has {len(values)} values."
        )
    try:
        row = []
        for value in values:  # quicker than a comprehension, for so few
            row.append(value if type(value) is float else math.nan if value is None else float(value))
        return row
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"A reading's values are numbers, not {values!r}.") from None


def _by_channel(values: Mapping[str, Any], form: Form) -> Iterable[Any]:
    if tuple(values) == form.channels:
        return values.values()
    form.check_channels(tuple(values))
    return [values.get(channel) for channel in form.channels]
