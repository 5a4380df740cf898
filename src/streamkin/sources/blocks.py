"""Read CSV or JSON Lines a block at a time.

The first lines settle how all are read. Each later block is put under the same heading in a scratch file,
for the readers of whole files.
"""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from streamkin.errors import InputError
from streamkin.inputs import Layout, load
from streamkin.inputs.formats.jsonlines import is_json
from streamkin.inputs.labelled import labels_in, without
from streamkin.inputs.notes import describe
from streamkin.inputs.paths import File
from streamkin.inputs.reshape import reshape
from streamkin.inputs.survey import Survey, survey
from streamkin.labels import Labels
from streamkin.readings import Readings, StreamId
from streamkin.sources import Delivery
from streamkin.sources.sifting import sift


class Parser:
    def __init__(self, name: str, layout: Layout, within: str | None) -> None:
        folder = tempfile.TemporaryDirectory(prefix="streamkin-")
        self._scratch = File(name, Path(folder.name, "lines"), folder)
        self._layout, self._within = without(layout, within), within
        self._found: Survey | None = None
        self._heading = b""

    @property
    def ready(self) -> bool:
        return self._found is not None

    def parse(self, block: bytes) -> Delivery | None:
        """None if there are no lines, or too few to show the layout."""
        if not block:
            return None
        if (found := self._found) is None:
            if (found := self._survey(lines := block.splitlines(keepends=True))) is None:
                return None
            self._heading = b"".join(lines[: next(found.read(found.plan, found.layout)).first_row - 1])
        body = block if self.ready else block[len(self._heading) :]
        labels: dict[StreamId, Labels] = {}
        read = partial(self._read, found, labels)
        try:
            chunks, bad = read([body]), list[str]()
        except (ValueError, RecursionError):  # only now is it worth cutting into lines
            chunks, bad = sift(body.splitlines(keepends=True), read, bytes)
        self._found = found
        notes = describe(found.plan, found.layout)
        return Delivery(chunks, labels=labels, bad=bad, notes=notes, recorded=True)

    def _survey(self, lines: list[bytes]) -> Survey | None:
        fewest = 1 if is_json(lines[0]) else 2
        if len(lines) < fewest:
            return None
        self._scratch.path.write_bytes(b"".join(lines))
        try:
            found = survey(self._scratch, self._layout)
        except InputError:  # perhaps for a bad line further down
            with suppress(InputError):
                if len(lines) > fewest and (found := self._survey(lines[: max(fewest, len(lines) // 2)])):
                    return found
            raise
        if found and found.year_last and found.layout.day_first is None:
            return replace(found, layout=replace(found.layout, day_first=found.shows_day_first()))
        return found

    def _read(self, found: Survey, labels: dict[StreamId, Labels], lines: Sequence[bytes]) -> list[Readings]:
        self._scratch.path.write_bytes(b"".join([self._heading, *lines]))
        # In wide JSON each key is a stream, and may be new.
        if not (self._heading or found.plan.stream) and is_json(lines[0]):
            return list(load(self._scratch.path, found.layout))
        tables = found.read(found.plan, found.layout)
        chunks = [chunk for table in tables for chunk in reshape(table, found.plan, found.layout)]
        labels |= labels_in(found, self._within)
        return chunks
