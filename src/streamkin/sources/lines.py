"""CSV or JSON Lines that keep coming: a growing file, or standard input."""

import logging
import os
import queue
import re
import sys
import tempfile
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO

from streamkin.errors import InputError
from streamkin.inputs import Layout
from streamkin.inputs.formats.source import SAMPLE_BYTES
from streamkin.inputs.paths import blaming
from streamkin.sources import WAIT, Delivery, Position, UnreachableError
from streamkin.sources.blocks import Parser
from streamkin.sources.files import Recording

BLOCK = 16 << 20  # bytes that are read at once, and so the longest line
HEAD = 1 << 12  # bytes at its start by which a file is known again
PIPE_READ = 1 << 16  # what a pipe holds

log = logging.getLogger("streamkin")


class Growing:
    """Follows the name, as `tail -F` does: a file that is replaced or cut is read from its start."""

    live = True

    def __init__(self, path: str, layout: Layout, within: str | None) -> None:
        self.name, self._path, self._layout, self._within = path, Path(path).expanduser(), layout, within
        if not self._path.is_file():
            raise InputError(f"--follow takes one text file, and {path} is none.")

    def read(self, position: Position) -> Iterator[Delivery]:
        """The position is an offset, and a checksum of the file's start."""
        while True:
            with _unreachable(), self._path.open("rb", buffering=0) as file:
                yield from self._follow(file, *(position or (0, 0)))
            log.info(f"{self.name} was replaced or cut. Reading it from its start.")
            position = None

    def _follow(self, file: IO[bytes], offset: int, checksum: int) -> Iterator[Delivery]:
        if not _is_text(_bytes(file, 0, HEAD)):
            raise InputError(
                f"--follow takes CSV or JSON Lines, not compressed or UTF-16; {self.name} is not."
            )
        parser = Parser(self.name, self._layout, self._within)
        while checksum == _checksum(file, offset) and offset <= os.fstat(file.fileno()).st_size:
            replaced = self._is_replaced(file)  # asked first, so that its last lines are still read
            if offset and not parser.ready:
                parser.parse(_whole_lines(_bytes(file, 0, min(offset, SAMPLE_BYTES))))
            block = _whole_lines(_bytes(file, offset, BLOCK))
            if (delivery := parser.parse(block)) is not None:
                offset += len(block)
                checksum = _checksum(file, offset)
                yield replace(delivery, position=(offset, checksum))
            elif replaced:
                return
            else:
                time.sleep(WAIT)
                yield Delivery()

    def _is_replaced(self, file: IO[bytes]) -> bool:
        try:
            return not os.path.samestat(os.fstat(file.fileno()), self._path.stat())
        except FileNotFoundError:  # moved away, and its writer may not have noticed yet
            return False


class Piped:
    """Text is read as it comes. Anything else, such as Parquet, is played as a file once it is all there."""

    name, live = "standard input", True

    def __init__(self, layout: Layout, within: str | None) -> None:
        self._layout, self._within = layout, within
        self._bursts = _bursts(sys.stdin.fileno())
        self._parser = Parser(self.name, layout, within)
        self._held, self._ended = b"", False  # what has left the pipe must outlast a failed `read`

    def read(self, position: Position) -> Iterator[Delivery]:
        with _unreachable():
            while not self._ended or self._held:
                if len(self._held) < BLOCK:
                    burst, self._ended = next(self._bursts, (b"", True))
                    self._held += burst
                if not (self._parser.ready or _is_text(self._held)):
                    yield from self._whole(position)
                    return
                lines = self._held if self._ended else _whole_lines(self._held)
                delivery = self._parser.parse(lines)
                if delivery is not None or self._ended or len(self._held) >= BLOCK:
                    self._held = self._held[len(lines) :]
                yield Delivery() if delivery is None else delivery
        yield Delivery(last=True)

    def _whole(self, position: Position) -> Iterator[Delivery]:
        with tempfile.TemporaryDirectory(prefix="streamkin-") as folder:
            path = Path(folder, self.name)
            try:
                with blaming(str(path)), path.open("wb") as copy:
                    copy.writelines(chain([self._held], (burst for burst, _ in self._bursts)))
                yield from Recording([str(path)], self._layout, self._within).read(position)
            except InputError as error:
                raise InputError(str(error).replace(str(path), self.name)) from None


@contextmanager
def _unreachable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnreachableError(f"{error.strerror or error}.") from error


def _checksum(file: IO[bytes], offset: int) -> int:
    return zlib.crc32(_bytes(file, 0, min(offset, HEAD)))


def _bursts(pipe: int) -> Iterator[tuple[bytes, bool]]:
    """What comes within `WAIT` of each call, up to a block, and whether the pipe has ended."""
    pieces: queue.Queue[bytes] = queue.Queue(BLOCK // PIPE_READ)

    def pump() -> None:
        with suppress(OSError):
            while piece := os.read(pipe, PIPE_READ):
                pieces.put(piece)
        pieces.put(b"")

    threading.Thread(target=pump, daemon=True).start()
    ended = False
    while not ended:
        burst, deadline = bytearray(), time.monotonic() + WAIT
        with suppress(queue.Empty):
            while not ended and len(burst) < BLOCK and (left := deadline - time.monotonic()) > 0:
                burst += (piece := pieces.get(timeout=left))
                ended = not piece
        yield bytes(burst), ended


def _bytes(file: IO[bytes], start: int, count: int) -> bytes:
    file.seek(start)
    return file.read(max(0, min(count, os.fstat(file.fileno()).st_size - start)))


def _whole_lines(block: bytes) -> bytes:
    """A line that fills a whole block is cut there, and becomes bad lines."""
    return block[: block.rfind(b"\n") + 1] or (block if len(block) >= BLOCK else b"")


def _is_text(start: bytes) -> bool:
    """Binary formats and UTF-16 have such bytes near their start. A JSON array has no lines."""
    return not re.search(rb"[\x00-\x08]|\A\s*\[", start[:HEAD])
