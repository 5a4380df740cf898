"""What every file format offers, and the bytes that it starts from."""

import codecs
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamkin.errors import InputError
from streamkin.inputs.kinds import kind_of_text, spread
from streamkin.inputs.layout import Layout
from streamkin.inputs.plan import Plan
from streamkin.inputs.table import Header, Kind, Table

SAMPLE_BYTES = 1 << 20  # Thousands of rows to infer from, read in milliseconds.
_SAMPLE_LINES = 30  # However wide the table, the sample reaches past its header.
BLOCK_BYTES = 16 << 20  # Enough for Arrow to use many cores; about half a million rows.
_SAMPLE_CELLS = 2_000  # Looked at in Python, shared among the columns...
_CELLS_PER_COLUMN = range(7, 41)  # ...but enough for a majority, and no more than one needs.
_QUOTED_LINES = 1_000  # A quote that stays open for longer is a stray, as in 5" disk.
_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh9": "bz2"}
_COMPRESSION_RATIO = 4  # Typical of readings as text. Only the progress bar rests on it.


class Source(NamedTuple):
    header: Header
    sample: Table
    """The first rows."""
    whole: bool
    """Whether the sample is all the rows."""
    rows: int
    """An estimate."""
    read: Callable[[Plan, Layout], Iterator[Table]]
    """All the rows, a part at a time. Columns that the plan does not use may be left empty."""
    separator: str | None = None
    notes: tuple[str, ...] = ()


def open_bytes(path: Path) -> pa.NativeFile:
    # As bytes, any name that the system allows will do, in any locale.
    return pa.input_stream(pa.OSFile(os.fsencode(path)), compression=_codec(path))


def _codec(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(4)
    return next((codec for magic, codec in _CODECS.items() if start.startswith(magic)), None)


def _estimate_bytes(path: Path) -> int:
    return path.stat().st_size * (_COMPRESSION_RATIO if _codec(path) else 1)


def estimate_rows(path: Path, sample_bytes: int, sample_rows: int) -> int:
    return max(sample_rows, _estimate_bytes(path) * sample_rows // max(1, sample_bytes))


def blocks(path: Path, encoding: str, size: int, skip: int = 0) -> Iterator[memoryview]:
    """A text file as UTF-8, in blocks of whole rows, after `skip` bytes.

    Each block overwrites the last: fresh memory for each would cost half as much as parsing it.
    """
    with pa.transcoding_input_stream(open_bytes(path), encoding, "utf-8") as stream:
        start = stream.read(skip + len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)[skip:]
        buffer, held = bytearray(start), len(start)
        buffer += bytes(min(size, _estimate_bytes(path) + 1))
        while got := stream.readinto(memoryview(buffer)[held:]):
            held += got
            if held < len(buffer):
                continue
            if end := _last_row_end(buffer):
                yield memoryview(buffer)[:end]
                held -= end
                buffer[:held] = buffer[end:]
            else:
                buffer = buffer + bytes(size)
        if held:
            yield memoryview(buffer)[:held]


def count_quotes(block: memoryview) -> int:
    assert isinstance(block.obj, (bytes, bytearray))
    # Looking for one is far quicker than counting, and most large files have none.
    return int(np.count_nonzero(np.asarray(block) == ord('"'))) if b'"' in block.obj else 0


def first_lines(path: Path, encoding: str) -> tuple[bytes, bool]:
    """The start of a text file, and whether that is all of it."""
    start = b""
    for block in blocks(path, encoding, SAMPLE_BYTES):
        if max(start.count(b"\n"), start.count(b"\r")) >= _SAMPLE_LINES:
            return start, False
        start += block
    if not start.strip():
        raise InputError("The file is empty.")
    return start, True


def _last_row_end(block: bytearray) -> int:
    """Where the last line ends that is not inside quotes, or 0."""
    newline = b"\n" if b"\n" in block else b"\r"
    last = end = block.rfind(newline, 0, -1) + 1
    quotes = count_quotes(memoryview(block)[:end])
    for _ in range(_QUOTED_LINES):
        if quotes % 2 == 0 or not end:
            return end or last
        earlier = block.rfind(newline, 0, end - 1) + 1
        quotes -= block.count(b'"', earlier, end)
        end = earlier
    return last


def text_columns(rows: Sequence[Sequence[str]], width: int) -> list[pa.Array]:
    """Rows of any length as `width` columns, with null for each empty cell."""
    columns = list(zip_longest(*rows))[:width]
    columns += [(None,) * len(rows)] * (width - len(columns))
    return [pa.array([cell or None for cell in column], pa.string()) for column in columns]


def text_kinds(sample: Table, layout: Layout) -> tuple[Kind, ...]:
    most = cells_per_column(len(sample.columns))
    return tuple(kind_of_text(spread(column, most), layout) for column in sample.columns)


def cells_per_column(columns: int) -> int:
    return min(max(_SAMPLE_CELLS // max(1, columns), _CELLS_PER_COLUMN[0]), _CELLS_PER_COLUMN[-1])
