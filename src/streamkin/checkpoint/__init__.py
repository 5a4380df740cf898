"""Stored state: a file that is whole or absent, shows any damage, and holds nothing but data."""

import os
from pathlib import Path
from typing import TypeVar

from streamkin.checkpoint import frames
from streamkin.checkpoint.frames import DamagedError
from streamkin.errors import InputError

T = TypeVar("T")


def save(path: Path, value: object) -> None:
    """If this fails or is killed, the file that was there is left as it was."""
    if path.exists() and not path.is_file():  # a device, say, would be replaced
        raise InputError(f"Cannot save to {path}: it is not a plain file.")
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            frames.write(file, value)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def load(path: Path, kind: type[T], clusterer: object = None) -> T:
    try:
        value = next(frames.read(path, clusterer), DamagedError(f"{path} is damaged: it is empty."))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, TypeError, LookupError, AttributeError, ImportError) as error:
        raise InputError(f"Cannot load {path}: {error}") from error
    if isinstance(value, DamagedError):
        raise value
    if not isinstance(value, kind):
        raise InputError(f"{path} holds a {type(value).__name__}, not a {kind.__name__}.")
    return value


def sync_folder(folder: Path) -> None:
    """A new name outlasts a power cut only once its folder is written. Windows has no call for that."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
