"""Whole files, played in the order of their times."""

import logging
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamkin.fleet import Progress, in_time_order
from streamkin.inputs import Layout
from streamkin.inputs.labelled import load_labelled
from streamkin.labels import Labels
from streamkin.readings import Readings, StreamId
from streamkin.sources import Delivery, Position

LEAST_SLICE = 1 << 16  # readings: enough to hide the cost of a turn of the loop
SLICES = 256  # of a larger file; each is a step of the progress bar

log = logging.getLogger("streamkin")


class Played(NamedTuple):
    """How many readings, and their checksums. A file that has only grown still starts with them."""

    readings: int = 0
    checksums: tuple[int, ...] = ()
    dropped: dict[str, int] | None = None
    """The rows that were no readings. None until the end is reached."""

    def after(self, readings: Readings) -> "Played":
        columns = (readings.times, *readings.values)
        before = self.checksums or [0] * len(columns)
        checksums = tuple(
            zlib.crc32(column.data, start) for column, start in zip(columns, before, strict=False)
        )
        return self._replace(readings=self.readings + len(readings), checksums=checksums)


class Recording:
    live = False

    def __init__(
        self, paths: Sequence[str], layout: Layout, within: str | None, progress: Progress | None = None
    ) -> None:
        self.name = paths[0] if len(paths) == 1 else f"{len(paths):,} files"
        self._dataset, self._labels = load_labelled(paths, layout, within)
        self._progress = progress

    def read(self, position: Position) -> Iterator[Delivery]:
        self._dataset = self._dataset.for_playing()
        dropped: Counter[str] = Counter()
        chunks: Iterable[Readings] = self._dataset
        if not in_time_order(_counting(chunks, dropped)):
            dropped.clear()
            chunks = [Readings.join(list(filter(len, _counting(chunks, dropped))))]
        size = max(LEAST_SLICE, self._dataset.rows // SLICES)
        start = played = self._start(chunks, size, position or Played())
        notes = self._dataset.notes
        for readings in _slices(chunks, size, start.readings):
            played = played.after(readings)
            yield Delivery([readings], played, self._labels_of(readings), notes=notes, recorded=True)
            if self._progress:
                self._progress(played.readings / self._dataset.rows)
        if played.dropped is None or played.readings > start.readings:
            new = dict(dropped - Counter(played.dropped))
            rest = Readings(pa.array([], pa.string()), np.empty(0), (), (), False, new)
            yield Delivery([rest], played._replace(dropped=dict(dropped)), notes=notes, last=True)

    def _labels_of(self, readings: Readings) -> dict[StreamId, Labels]:
        streams = readings.streams.unique().to_pylist() if self._labels else ()
        return {stream: self._labels[stream] for stream in streams if stream in self._labels}

    def _start(self, chunks: Iterable[Readings], size: int, stored: Played) -> Played:
        found = Played()
        for readings in _slices(chunks, size, 0) if stored.readings else ():
            found = found.after(readings.take(slice(stored.readings - found.readings)))
            if found.readings == stored.readings:
                break
        if found[:2] == stored[:2]:
            return stored
        log.warning(
            f"{self.name} does not start with the readings that were taken in before. Reading all of it."
        )
        return Played()


def _counting(chunks: Iterable[Readings], dropped: Counter[str]) -> Iterator[Readings]:
    for chunk in chunks:
        dropped.update(chunk.dropped)
        yield chunk


def _slices(chunks: Iterable[Readings], size: int, skip: int) -> Iterator[Readings]:
    for chunk in chunks:
        if skip < len(chunk):
            in_order = (chunk.times[:-1] <= chunk.times[1:]).all()
            ordered = chunk if in_order else chunk.take(np.argsort(chunk.times, kind="stable"))
            for start in range(skip, len(chunk), size):
                yield replace(ordered.take(slice(start, start + size)), dropped={})
        skip = max(0, skip - len(chunk))
