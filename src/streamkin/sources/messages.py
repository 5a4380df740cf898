"""A broker's messages as readings. A payload is a plain number, a JSON object, or an array of objects."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamkin.errors import InputError
from streamkin.inputs import Dataset, Layout, load
from streamkin.inputs import names as usual
from streamkin.inputs.layout import listed
from streamkin.inputs.times import guess_unit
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


class _Row(NamedTuple):
    stream: str
    time: str | float
    values: list[str]
    payload: bytes


_DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_Number)
_Shape = tuple[tuple[str, ...], str | None]
"""The channels and the unit of time. Rows of one shape are converted together."""


@dataclass(frozen=True)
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
                    labels[row.stream] = {self.within: str(fields[self.within])}
        chunks: list[Readings] = []
        # The first readings fix a fleet's channels, so the commonest shape leads.
        for shape, rows in sorted(shapes.items(), key=lambda item: -len(item[1])):
            good, wrong = sift(rows, partial(self._table, shape), lambda row: row.payload)
            chunks, bad = chunks + good, bad + wrong
        return Delivery(chunks, labels=labels, bad=bad)

    def _row(self, fields: dict[str, str], message: Message) -> tuple[_Shape, _Row]:
        ids, times, others = _roles(tuple(fields), self)
        if lacking := [name for name in (*ids, *times) if name not in fields]:
            raise InputError(f'It has no field "{lacking[0]}".')
        if not (stream := "/".join(str(fields[name]) for name in ids) or message.stream):
            raise InputError('It names no stream. Add a field "stream", or name another with --stream.')
        channels = listed(self.layout.values) or tuple(n for n in others if type(fields[n]) is _Number)
        if not any(name in fields for name in channels):
            raise InputError("It holds no value that is wanted.")
        time, unit = self._time([fields[name] for name in times]) if times else (message.time, "s")
        return (channels, unit), _Row(
            stream, time, [fields.get(name, "") for name in channels], message.payload
        )

    def _time(self, parts: list[str]) -> tuple[str | float, str | None]:
        if len(parts) > 1 or type(parts[0]) is not _Number:
            return " ".join(parts), self.layout.time_unit
        return float(parts[0]), self.layout.time_unit or _unit(parts[0])

    def _table(self, shape: _Shape, rows: Sequence[_Row]) -> Dataset:
        channels, unit = shape
        streams, times, values, _ = zip(*rows, strict=True)
        columns = {"\0stream": pa.array(streams), "\0time": pa.array(times)}  # names that no channel has
        columns |= {
            name: pa.array(own) for name, own in zip(channels, zip(*values, strict=True), strict=True)
        }
        layout = replace(self.layout, stream="\0stream", time="\0time", values=channels, ignore=None)
        return load(columns, replace(layout, time_unit=unit))


def _records(payload: bytes, bad: list[str]) -> list[dict[str, str]]:
    try:
        parsed = _DECODER.decode(payload.decode())
        items = parsed if isinstance(parsed, list) else [parsed]
        return [dict(_fields(item if isinstance(item, dict) else {"value": item})) for item in items]
    except (ValueError, RecursionError):
        bad.append(complaint(payload, "It is neither a number nor JSON."))
        return []


def _fields(item: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Text and numbers. The keys of nested objects are joined with dots, and null is a gap."""
    for name, value in item.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        elif isinstance(value, str):
            yield prefix + name, value


@lru_cache(maxsize=256)
def _roles(names: tuple[str, ...], decoder: Decoder) -> tuple[Sequence[str], Sequence[str], Sequence[str]]:
    """The fields that hold the id, those that hold the time, and the rest."""
    layout = decoder.layout
    free = [
        name for name in names if name not in (*listed(layout.ignore), *listed(layout.values), decoder.within)
    ]
    ranked = sorted((rank, name) for name in free if (rank := usual.stream_rank(name)) is not None)
    ids = listed(layout.stream) or [name for _, name in ranked if decoder.guesses_id or name == "stream"][:1]
    times = (
        listed(layout.time) or [name for time in usual.TIMES for name in free if usual.key(name) == time][:1]
    )
    taken = {*ids, *times, *(name for _, name in ranked)}
    return ids, times, sorted(name for name in free if name not in taken)


@lru_cache(maxsize=256)
def _unit(time: str) -> str:
    return guess_unit(np.array([float(time)]), "")
