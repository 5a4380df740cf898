"""Find the files that the user means."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import pyarrow as pa

from streamkin.errors import InputError
from streamkin.inputs.layout import flag

_COMPRESSED = (".gz", ".bz2", ".zst")
_TABLES = (
    ".csv",
    ".tsv",
    ".dat",
    ".jsonl",
    ".ndjson",
    ".parquet",
    ".arrow",
    ".feather",
    ".xlsx",
    ".xls",
    ".ods",
)
_MAYBE_TABLES = (".txt", ".json")  # Beside real tables, these are notes and metadata.


class File(NamedTuple):
    name: str
    """What messages call it."""
    path: Path
    spool: tempfile.TemporaryDirectory[str] | None = None
    """Keeps the copy of a pipe for as long as the file is in use."""


def find_files(paths: Sequence[object]) -> list[File]:
    if not paths:
        raise InputError("No file was given.")
    files: list[File] = []
    for path in paths:
        if not isinstance(path, (str, os.PathLike)):
            raise InputError(
                f"A list must hold paths, not a {type(path).__name__}. Pass rows as a table or a dict."
            )
        with blaming(os.fspath(path)):
            files += _expand(os.fspath(path))
    return list({file.path.resolve(): file for file in files}.values())


def stream_names(files: Sequence[File]) -> list[str]:
    """An id for each file: its name, with as much of its path as tells it from the others."""
    paths = [Path(os.path.abspath(file.name)) for file in files]
    root = os.path.commonpath([path.parent for path in paths])
    stems = [_uncompressed(path).stem for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    return [path.relative_to(root).as_posix() for path in paths]


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Make whatever goes wrong with a file an `InputError` that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except UnicodeError as error:
        raise InputError(
            f"{name}: The text is not valid {getattr(error, 'encoding', 'Unicode')}. Name its encoding with "
            f"{flag('encoding')}: Windows programs mostly write cp1252 or utf-16."
        ) from None
    except (OSError, pa.ArrowException, RecursionError) as error:
        raise InputError(f"{name}: Cannot read it: {getattr(error, 'strerror', None) or error}.") from None


def _expand(name: str) -> list[File]:
    if name == "-":
        return [_spooled("standard input", sys.stdin.buffer)]
    if not name or "\0" in name:
        raise InputError("That is not the name of a file.")
    path = Path(os.path.expanduser(name))
    if path.is_dir():
        return [File(str(found), found) for found in _tables_in(path)]
    if path.is_file():
        return [File(name, path)]
    with path.open("rb") as pipe:
        return [_spooled(name, pipe)]


def _spooled(name: str, pipe: IO[bytes]) -> File:
    """A pipe can be read only once, and may be larger than memory."""
    spool = tempfile.TemporaryDirectory(prefix="streamkin-")
    path = Path(spool.name, "input")
    with path.open("wb") as copy:
        shutil.copyfileobj(pipe, copy)
    return File(name, path, spool)


def _tables_in(folder: Path) -> list[Path]:
    def is_hidden(path: Path) -> bool:
        return any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)

    visible = [path for path in sorted(folder.rglob("*")) if path.is_file() and not is_hidden(path)]
    for suffixes in (_TABLES, _MAYBE_TABLES):
        if tables := [path for path in visible if _uncompressed(path).suffix.lower() in suffixes]:
            return tables
    raise InputError(f"The folder holds no file that ends in {', '.join(_TABLES)}.")


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path
