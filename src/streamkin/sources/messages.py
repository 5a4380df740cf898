"""A broker's messages as readings. A payload is a plain number, a JSON object, or an array of objects."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamkin.errors import InputError
from streamkin.inputs import Dataset, Layout, load
from streamkin.inputs import names as usual
from streamkin.inputs.layout import listed
from streamkin.inputs.times import epoch_unit, guess_unit
from streamkin.labels import Labels
from streamkin.readings import Readings, StreamId
from streamkin.sources import Delivery
from streamkin.sources.sifting import complaint, sift


class Message(NamedTuple):
    payload: bytes
    stream: str | None
    """The topic or the key: the id, unless the payload has one."""
    time: float
    """In seconds since 1970: the time, unless the payload has one."""


class _Number(str):
    """As it was written, so that the ids 1.10 and 1.1 stay apart."""


_DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_Number)
_Row = tuple[str, str | float, bytes, *tuple[str, ...]]
"""The id, the time, the payload that they came in, and the values."""
_Names = tuple[str, ...]
_Shape = tuple[_Names, str | None]
"""The channels and the unit of time. Rows of one shape are converted together."""


@dataclass(frozen=True, eq=False)
class Decoder:
    layout: Layout
    within: str | None = None
    guesses_id: bool = True
    """Whether a field such as "sensor" names the stream. "stream" always does."""

    def decode(self, messages: Iterable[Message]) -> Delivery:
        shapes: dict[_Shape, list[_Row]] = {}
        labels: dict[StreamId, Labels] = {}
        bad: list[str] = []
        for message in messages:
            for fields in _records(message.payload, bad):
                try:
                    shape, row = self._row(fields, message)
                except InputError as error:
                    bad.append(complaint(message.payload, error))
                    continue
                shapes.setdefault(shape, []).append(row)
                if self.within in fields:
                    labels[row[0]] = {self.within: str(fields[self.within])}
        chunks: list[Readings] = []
        # The first readings fix a fleet's channels, so the commonest shape leads.
        for shape, rows in sorted(shapes.items(), key=lambda item: -len(item[1])):
            good, wrong = sift(rows, partial(self._table, shape), lambda row: row[2])
            chunks, bad = chunks + good, bad + wrong
        return Delivery(chunks, labels=labels, bad=bad)

    def _row(self, fields: dict[str, str], message: Message) -> tuple[_Shape, _Row]:
        ids, times, channels = _roles(tuple(fields), tuple(map(type, fields.values())), self)
        if not (stream := "/".join([str(fields[name]) for name in ids]) or message.stream):
            raise InputError('It names no stream. Add a field "stream", or name another with --stream.')
        if not channels:
            raise InputError("It holds no value that is wanted.")
        time, unit = self._time([fields[name] for name in times]) if times else (message.time, "s")
        return (channels, unit), (stream, time, message.payload, *[fields.get(name, "") for name in channels])

    def _time(self, parts: list[str]) -> tuple[str | float, str | None]:
        if len(parts) > 1 or type(parts[0]) is not _Number:
            return " ".join(parts), self.layout.time_unit
        time = float(parts[0])
        return time, self.layout.time_unit or epoch_unit(time) or _other_unit(time)

    def _table(self, shape: _Shape, rows: Sequence[_Row]) -> Dataset:
        channels, unit = shape
        streams, times, _, *values = zip(*rows, strict=True)
        columns = {"\0stream": pa.array(streams), "\0time": pa.array(times)}  # names that no channel has
        columns |= {name: pa.array(own, pa.string()) for name, own in zip(channels, values, strict=True)}
        layout = replace(self.layout, stream="\0stream", time="\0time", values=channels, ignore=None)
        return load(columns, replace(layout, time_unit=unit))


def _records(payload: bytes, bad: list[str]) -> list[dict[str, str]]:
    try:
        parsed = _DECODER.decode(payload.decode())
        return list(map(_fields, parsed)) if isinstance(parsed, list) else [_fields(parsed)]
    except (ValueError, RecursionError):
        bad.append(complaint(payload, "It is neither a number nor JSON."))
        return []


def _fields(item: Any, prefix: str = "") -> dict[str, str]:
    """Text and numbers. The keys of nested objects are joined with dots, and null is a gap."""
    fields = {}
    for name, value in item.items() if isinstance(item, dict) else [("value", item)]:
        if isinstance(value, str):
            fields[prefix + name] = value
        elif isinstance(value, dict):
            fields.update(_fields(value, f"{prefix}{name}."))
    return fields


@lru_cache(maxsize=256)
def _roles(names: _Names, types: tuple[type, ...], decoder: Decoder) -> tuple[_Names, _Names, _Names]:
    """The fields that hold the id, the time and the values. No values, if all that are wanted are missing."""
    layout, wanted = decoder.layout, listed(decoder.layout.values)
    free = [name for name in names if name not in (*listed(layout.ignore), *wanted, decoder.within)]
    ranked = sorted((rank, name) for name in free if (rank := usual.stream_rank(name)) is not None)
    likely_ids = tuple(name for _, name in ranked if decoder.guesses_id or name == "stream")
    likely_times = tuple(name for time in usual.TIMES for name in free if usual.key(name) == time)
    ids, times = listed(layout.stream) or likely_ids[:1], listed(layout.time) or likely_times[:1]
    if lacking := [name for name in (*ids, *times) if name not in names]:
        raise InputError(f'It has no field "{lacking[0]}".')
    numbers = {name for name, kind in zip(names, types, strict=True) if kind is _Number and name in free}
    channels = wanted or tuple(sorted(numbers - {*ids, *times, *(name for _, name in ranked)}))
    return ids, times, channels if set(channels) & set(names) else ()


@lru_cache(maxsize=256)
def _other_unit(time: float) -> str:
    return guess_unit(np.array([time]), "")
