"""A value as checksummed bytes. A checkpoint is one frame, and a journal is a run of them.

A frame is a mark, a CRC-32 of all that follows it, the format, two lengths, JSON, and the arrays' bytes.
"""

import io
import json
import mmap
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

import numpy as np

from streamkin.checkpoint.formats import FORMAT, converted
from streamkin.checkpoint.packing import Packer, Unpacker
from streamkin.errors import InputError

_MARK = b"\x89streamkin\n\x1a"
_START = struct.Struct(f"<{len(_MARK)}sI")
_SIZES = struct.Struct("<IQQ")


class DamagedError(InputError):
    """The bytes are not those that were written."""


def write(file: IO[bytes], value: object) -> None:
    packer = Packer()
    tree = packer.pack(value)
    arrays = [np.ascontiguousarray(array).reshape(-1).view(np.uint8).data for array in packer.arrays]
    ends = list(accumulate(map(len, arrays), initial=0))
    text = json.dumps([tree, ends], separators=(",", ":")).encode()
    parts: list[bytes | memoryview] = [_SIZES.pack(FORMAT, len(text), ends[-1]), text, *arrays]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    file.writelines([_START.pack(_MARK, checksum), *parts])


def read(path: Path, clusterer: object = None) -> Iterator[Any]:
    """The value of each whole frame, and a `DamagedError` in place of each stretch that is not one."""
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""
    start = 0
    while start < len(data):
        if (body := _checked(memoryview(data)[start:])) is not None:
            yield _value(body, clusterer)
            start += _START.size + len(body)
        else:
            following = data.find(_MARK, start + 1)
            end = len(data) if following < 0 else following
            yield DamagedError(f"{path} is damaged or cut short, in bytes {start:,} to {end:,}.")
            start = end


def dumps(value: object) -> bytes:
    write(file := io.BytesIO(), value)
    return file.getvalue()


def loads(frame: bytes | memoryview) -> Any:
    if (body := _checked(memoryview(frame))) is None:
        raise DamagedError("A stored shard is damaged.")
    return _value(body, None)


def _checked(data: memoryview) -> memoryview | None:
    if len(data) < _START.size + _SIZES.size:
        return None
    mark, checksum = _START.unpack_from(data)
    _, text, arrays = _SIZES.unpack_from(data, _START.size)
    body = data[_START.size :][: _SIZES.size + text + arrays]
    return body if mark == _MARK and zlib.crc32(body) == checksum else None


def _value(body: memoryview, clusterer: object) -> Any:
    version, length, _ = _SIZES.unpack_from(body)
    if version > FORMAT:
        raise InputError(
            f"It has format {version}, and this version reads up to {FORMAT}. Upgrade streamkin."
        )
    text, arrays = body[_SIZES.size :][:length], body[_SIZES.size + length :]
    tree, ends = json.loads(bytes(text))
    convert = partial(converted, format_=version)
    return Unpacker(lambda number: arrays[ends[number] : ends[number + 1]], convert, clusterer).unpack(tree)
