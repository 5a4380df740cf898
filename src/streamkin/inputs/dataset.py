"""Loaded data, as chunks of readings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from streamkin.readings import Part, Readings

CHUNK_ROWS = 1 << 20  # Enough to hide the cost of a call, yet only tens of megabytes.
SMALL_CELLS = 50_000_000  # Ids, times and values: about 400 MB.


@dataclass
class Dataset:
    """Chunks of readings that can be iterated several times. Files are read anew each time.

    Every chunk has the same channels, kind of time and kind of id.
    """

    chunks: list[Readings] | Callable[[], Iterable[Readings]]
    notes: tuple[str, ...]
    """What was inferred, in short phrases for a person."""
    rows: int
    """The number of readings: an estimate, until they have been gone through."""
    files: Sequence[Part] = ()
    """The same chunks file by file, if they are those of a partitioned Parquet dataset."""

    def __iter__(self) -> Iterator[Readings]:
        rows = 0
        for chunk in self.chunks if isinstance(self.chunks, list) else self.chunks():
            rows += len(chunk)
            yield chunk
        self.rows = rows

    def for_playing(self) -> "Dataset":
        """The same, in memory if it is small: playing looks at the order of all rows before it starts."""
        chunks, rows = [], 0
        for chunk in self:
            chunks.append(chunk)
            rows += len(chunk)
            if max(rows, self.rows) * (2 + len(chunk.values)) > SMALL_CELLS:
                return self
        return Dataset(chunks, self.notes, rows)
