"""All that it takes to make a shard anew: its last checkpoint, and the calls that have changed it since."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from streamkin.checkpoint import frames

LEAST_LOG = 32 << 20  # bytes: a shorter log is replayed in a second or two, however small the shards
LOG_LENGTH = 4  # times the shards' size: their checkpoints then cost less than sending them their readings
CALL_BYTES = 64 << 10  # the least that a call counts for, since a small one may still be much work


class Spool:
    """It is kept in a file without a name, which no other user can open and no crash leaves behind."""

    def __init__(self, checkpoints: Iterable[bytes | memoryview]) -> None:
        self._file = tempfile.TemporaryFile(prefix="streamkin-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._checkpoints = [self._write(frame) for frame in checkpoints]
        self._calls: list[list[tuple[Callable[..., Any], slice]]] = [[] for _ in self._checkpoints]
        self.room = max(LEAST_LOG, LOG_LENGTH * self._checkpoints[-1].stop)
        """The bytes that the log may still grow by, before a new checkpoint is due."""

    def __len__(self) -> int:
        return len(self._checkpoints)

    def log(self, call: Callable[..., Any], args: Mapping[int, tuple[Any, ...]]) -> None:
        """The call itself stays in memory: nothing on disk names code."""
        distinct = {id(own): own for own in args.values()}
        spans = {key: self._write(frames.dumps(own)) for key, own in distinct.items()}
        for number, own in args.items():
            self._calls[number].append((call, spans[id(own)]))
        self.room -= max(CALL_BYTES, sum(span.stop - span.start for span in spans.values()))

    def checkpoint(self, number: int) -> memoryview:
        return self._mapped()[self._checkpoints[number]]

    def calls(self, number: int) -> Iterator[tuple[Callable[..., Any], tuple[Any, ...]]]:
        data = self._mapped()
        return ((call, frames.loads(data[span])) for call, span in self._calls[number])

    def _write(self, frame: bytes | memoryview) -> slice:
        start = self._file.seek(0, os.SEEK_END)
        return slice(start, start + self._file.write(frame))

    def _mapped(self) -> memoryview:
        self._file.flush()
        return memoryview(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))
