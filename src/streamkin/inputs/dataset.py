"""Loaded data, as chunks of readings."""

from collections.abc import Callable, Iterable, Iterator

from streamkin.readings import Readings

CHUNK_ROWS = 1 << 20  # Enough to hide the cost of a call, yet only tens of megabytes.
KEEP_BYTES = 400 << 20  # Up to this size a second pass is free; above it, memory stays flat.

_LEAST_ROW_BYTES = 20  # A time, a value and a dictionary index: tells early that a file will not fit.


class Dataset:
    """Chunks of readings that can be iterated several times.

    Every chunk has the same channels, kind of time and kind of id.
    """

    def __init__(
        self, chunks: list[Readings] | Callable[[], Iterable[Readings]], notes: tuple[str, ...], rows: int
    ) -> None:
        self._chunks = chunks
        self.notes = notes
        """What was inferred, in short phrases for a person."""
        self.rows = rows
        """An estimate of the number of readings."""

    def __iter__(self) -> Iterator[Readings]:
        return iter(self._chunks) if isinstance(self._chunks, list) else self._read(self._chunks())

    def _read(self, chunks: Iterable[Readings]) -> Iterator[Readings]:
        room = KEEP_BYTES if self.rows * _LEAST_ROW_BYTES <= KEEP_BYTES else 0
        kept, size, rows = [], 0, 0
        for chunk in chunks:
            rows += len(chunk)
            size += chunk.streams.nbytes + chunk.times.nbytes * (1 + len(chunk.values))
            kept.append(chunk)
            if size > room:
                kept.clear()
            yield chunk
        self.rows = rows
        if size <= room:
            self._chunks = kept
