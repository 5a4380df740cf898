"""The one form in which data reaches the engine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

StreamId = str | int


def id_type(ids: pa.Array) -> pa.DataType:
    """Of the ids themselves, also where they are in a dictionary."""
    return getattr(ids.type, "value_type", ids.type)


@dataclass(frozen=True)
class Readings:
    """Rows of (stream, time, one value per channel), in any order.

    The arrays are contiguous, and may be read-only views of the user's own table.
    """

    streams: pa.Array
    """Each row's id: string, large_string or int64, or a dictionary of one of those. No nulls."""
    times: NDArray[np.float64]
    """Finite. Whole microseconds since 1970 UTC if `dated` (exact until 2255), else plain numbers."""
    values: tuple[NDArray[np.float64], ...]
    """One array per channel. NaN is a gap; the engine counts infinities and treats them as gaps."""
    channels: tuple[str, ...]
    dated: bool
    dropped: Mapping[str, int] = field(default_factory=dict)
    """Rows of the input that are not among these, counted by reason."""

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: slice | NDArray[Any]) -> "Readings":
        streams = self.streams[rows] if isinstance(rows, slice) else self.streams.take(rows)
        values = tuple(values[rows] for values in self.values)
        return replace(self, streams=streams, times=self.times[rows], values=values)

    @staticmethod
    def join(chunks: Sequence["Readings"]) -> "Readings":
        """The rows of one or more chunks of a dataset."""
        columns = [chunk.streams for chunk in chunks]
        if len({column.type for column in columns}) > 1:  # as from a wide file and a long one
            columns = [column.cast(id_type(columns[0])) for column in columns]
        times = np.concatenate([chunk.times for chunk in chunks])
        values = tuple(map(np.concatenate, zip(*(chunk.values for chunk in chunks), strict=True)))
        return replace(chunks[0], streams=pa.concat_arrays(columns), times=times, values=values, dropped={})


class Part(NamedTuple):
    """Readings that any process can read for itself, if it sees the same files."""

    rows: int
    read: Callable[[], Iterable[Readings]]


@dataclass(frozen=True)
class Batch:
    """Readings inside the engine: ids have become keys or slots, and every row has a finite value."""

    streams: NDArray[Any]
    times: NDArray[np.float64]
    values: tuple[NDArray[np.float64], ...]

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Batch":
        return Batch(self.streams[rows], self.times[rows], tuple(values[rows] for values in self.values))

    @cached_property
    def earliest(self) -> float:
        return float(self.times.min(initial=np.inf))

    def where(self, wanted: NDArray[np.bool_]) -> "Batch":
        return self if wanted.all() else self[np.flatnonzero(wanted)]

    def in_time_order(self) -> "Batch":
        steps_back = np.count_nonzero(self.times[1:] < self.times[:-1])
        if steps_back == 0:
            return self
        # NumPy's stable sort merges runs, which is quick only where they are long.
        shuffled = 8 * steps_back > len(self)
        return self[_stable_order(self.times) if shuffled else np.argsort(self.times, kind="stable")]

    @staticmethod
    def join(batches: Sequence["Batch"]) -> "Batch":
        """The rows of one or more batches, in new arrays."""
        return Batch(
            np.concatenate([batch.streams for batch in batches]),
            np.concatenate([batch.times for batch in batches]),
            tuple(map(np.concatenate, zip(*(batch.values for batch in batches), strict=True))),
        )


def _stable_order(times: NDArray[np.float64]) -> NDArray[np.intp]:
    """By NumPy's vectorised sort, up to five times as quick, and then again to settle ties by row."""
    order = np.argsort(times)
    ordered = times[order]
    if not (later := ordered[1:] != ordered[:-1]).all():
        order[1:] |= np.cumsum(later) << 32
        order.sort()
        order &= 0xFFFFFFFF
    return order
