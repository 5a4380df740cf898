"""Turn the engine's objects into JSON and plain arrays, and back.

Only data is stored. Unpacking makes containers, arrays and instances of this package's classes, and calls
no code that the stored form names.
"""

import importlib
from collections import Counter, deque
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import cache, cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from streamkin.compiled import Array
from streamkin.errors import InputError

_PLAIN = {type(None), bool, int, float, str}
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MAPPINGS: dict[str, Any] = {"dict": dict, "Counter": Counter}
_CACHE = "streamkin.engine.peers:Memo"  # holds only what can be worked out again
_TICK = timedelta(microseconds=1)

Convert = Callable[[str, dict[str, Any]], tuple[str, dict[str, Any]]]
"""Brings a stored class name and attributes up to date."""


class Packer:
    """Each value that JSON lacks becomes a list: a tag, then its parts."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._seen: dict[int, tuple[int, object]] = {}  # holding each value keeps its id from being reused

    def pack(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        if id(value) in self._seen:  # what is shared must stay shared
            return ["same", self._seen[id(value)][0]]
        packed = self._parts(value)
        self._seen[id(value)] = len(self._seen), value
        return packed

    def _all(self, values: Iterable[Any]) -> list[Any]:
        values = list(values)
        return values if set(map(type, values)) <= _PLAIN else list(map(self.pack, values))

    def _array(self, array: Array) -> list[Any]:
        self.arrays.append(array)
        return [len(self.arrays) - 1, array.dtype.str, array.shape]

    def _parts(self, value: Any) -> list[Any]:
        kind: Any = type(value)
        if kind in _COLLECTIONS.values():
            return [kind.__name__, self._all(value)]
        if kind in _MAPPINGS.values():
            return [kind.__name__, self._all(chain.from_iterable(value.items()))]
        if kind.__module__.startswith("streamkin."):
            if hasattr(value, "as_stored"):  # it lives elsewhere, and something else stands for it
                return self._parts(value.as_stored())
            return ["object", f"{kind.__module__}:{kind.__qualname__}", self.pack(_attributes(value))]
        match value:
            case np.ndarray() if value.dtype == object:
                return ["objects", self._all(value.ravel().tolist()), value.shape]
            case np.ndarray():
                return ["array", *self._array(value)]
            case np.generic():
                return ["scalar", *self._array(np.array(value))]
            case pa.Array():
                return ["arrow", *self._array(_from_arrow(value))]
            case memoryview():
                return ["bytes", self._array(np.frombuffer(value, np.uint8))[0]]
            case deque():
                return ["deque", self._all(value), value.maxlen]
            case datetime():
                return ["datetime", value.isoformat()]
            case timedelta():
                return ["timedelta", value // _TICK]
            case type() if value in (*_PLAIN, object) or issubclass(value, np.generic):
                return ["dtype", np.dtype(value).str]
            case _ if hasattr(value, "fit_predict"):
                return ["clusterer", kind.__name__]
        raise InputError(f"Cannot save a {kind.__name__}: stored state holds only plain data.")


class Unpacker:
    def __init__(self, array: Callable[[int], memoryview], convert: Convert, clusterer: object) -> None:
        self._bytes, self._convert, self._clusterer = array, convert, clusterer
        self._seen: list[Any] = []

    def unpack(self, packed: Any) -> Any:
        if type(packed) is not list:
            return packed
        if packed[0] == "same":
            return self._seen[packed[1]]
        self._seen.append(value := self._value(*packed))
        return value

    def _all(self, parts: list[Any]) -> list[Any]:
        return list(map(self.unpack, parts)) if list in set(map(type, parts)) else parts

    def _array(self, number: int, dtype: str, shape: list[int]) -> Array:
        return np.frombuffer(self._bytes(number), dtype).reshape(shape).copy()

    def _value(self, tag: str, first: Any, *rest: Any) -> Any:
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](self._all(first))
        if tag in _MAPPINGS:
            parts = self._all(first)
            return _MAPPINGS[tag](dict(zip(parts[::2], parts[1::2], strict=True)))
        match tag:
            case "object":
                return instance(*self._convert(first, self.unpack(*rest)))
            case "objects":
                return np.fromiter(self._all(first), object).reshape(*rest)
            case "array":
                return self._array(first, *rest)
            case "scalar":
                return self._array(first, *rest)[()]
            case "arrow":
                return _to_arrow(self._array(first, *rest))
            case "bytes":  # they stay in the file until they are read
                return self._bytes(first)
            case "deque":
                return deque(self._all(first), *rest)
            case "datetime":
                return datetime.fromisoformat(first)
            case "timedelta":
                return first * _TICK
            case "dtype":
                return np.dtype(first).type
            case "clusterer" if self._clusterer is None:
                raise InputError(f"It groups with a {first}, which is not stored. Pass one as grouping=.")
            case "clusterer":
                return self._clusterer
        raise ValueError(f"unknown tag {tag!r}")


def _attributes(value: Any) -> dict[str, Any]:
    kind: Any = type(value)
    if f"{kind.__module__}:{kind.__qualname__}" == _CACHE:
        return {}
    state = value._asdict() if hasattr(value, "_asdict") else value.__getstate__() or {}
    return {name: part for name, part in state.items() if not _is_derived(kind, name)}


@cache
def _is_derived(kind: type, name: str) -> bool:
    return isinstance(getattr(kind, name, None), cached_property)


def instance(name: str, attributes: dict[str, Any]) -> Any:
    kind = _class(name)
    if issubclass(kind, tuple) or name == _CACHE:
        return kind(**attributes)
    made = object.__new__(kind)
    vars(made).update(attributes)
    return made


@cache
def _class(name: str) -> Any:
    module, _, inner = name.partition(":")
    if module.startswith("streamkin.") and "__" not in module:  # importing __main__ would run the command
        kind = getattr(importlib.import_module(module), inner)
        if isinstance(kind, type) and kind.__module__ == module:
            return kind
    raise ValueError(f"{name} is no class of ours")


def _from_arrow(column: pa.Array) -> Array:
    batch, sink = pa.record_batch([column], ["column"]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _to_arrow(data: Array) -> pa.Array:
    return pa.ipc.open_stream(pa.py_buffer(data)).read_next_batch().column(0)
