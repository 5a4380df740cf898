"""The folder of `--state`: numbered checkpoints, and after each a journal of what has come since.

The checkpoint before the latest is kept with its journal, so damage to either one of them loses nothing.
"""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from streamkin import checkpoint
from streamkin.checkpoint import frames
from streamkin.checkpoint.frames import DamagedError
from streamkin.errors import InputError

T = TypeVar("T")
log = logging.getLogger("streamkin")


class State:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = FileLock(folder / "lock", thread_local=False)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another streamkin is using {folder}. Stop it, or use another --state."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot keep state in {folder}: {error.strerror}.") from error
        for draft in folder.glob(".checkpoint-*.draft"):  # left by a crash
            draft.unlink()
        self._latest = max([*self._numbers("checkpoint"), *self._numbers("journal")], default=0)
        self._sound = 0  # the latest checkpoint that is known to be whole; 0 is the empty beginning

    def close(self) -> None:
        self._lock.release()

    def restore(self, kind: type[T], clusterer: object) -> T | None:
        """The latest checkpoint that is whole, or None where the journals go back to the beginning."""
        for number in reversed(self._numbers("checkpoint")):
            try:
                value = checkpoint.load(self._path("checkpoint", number), kind, clusterer)
            except DamagedError as error:
                log.warning(f"{error} Trying the state before it, with the journals since.")
            else:
                self._sound = number
                return value
        if self._latest and not self._path("journal", 0).exists():
            raise InputError(
                f"Every checkpoint in {self.folder} is damaged or missing. Restore the folder from a backup, "
                "or move it away to start afresh."
            )
        return None

    def entries(self) -> Iterator[object]:
        """What was journalled after the restored checkpoint, in order."""
        for number in self._numbers("journal"):
            for entry in frames.read(self._path("journal", number)) if number >= self._sound else ():
                if isinstance(entry, DamagedError):
                    log.warning(f"{entry} Unless a crash cut that write short, its readings are lost.")
                else:
                    yield entry

    @property
    def journal_bytes(self) -> int:
        journal = self._path("journal", self._latest)
        return journal.stat().st_size if journal.exists() else 0

    def append(self, entries: Sequence[object]) -> None:
        """On return, all of the entries are on disk. After an OSError, none is."""
        journal, size = self._path("journal", self._latest), self.journal_bytes
        try:
            with journal.open("ab") as file:
                for entry in entries:
                    frames.write(file, entry)
                file.flush()
                os.fsync(file.fileno())
            if size == 0:
                checkpoint.sync_folder(self.folder)
        except OSError:
            os.truncate(journal, size)
            raise

    def save(self, value: object) -> None:
        """Write a checkpoint, and start a new journal."""
        path = self._path("checkpoint", self._latest + 1)
        self._path("journal", self._latest).touch()
        try:
            checkpoint.save(path, value)
        except OSError:
            path.unlink(missing_ok=True)  # the old journal goes on, and this would hide it
            raise
        spare, self._latest = self._sound, self._latest + 1
        self._sound = self._latest
        with suppress(OSError):  # what stays is removed the next time
            self._remove_before(spare)

    def _remove_before(self, spare: int) -> None:
        for kind in ("checkpoint", "journal"):
            for number in self._numbers(kind):
                if number < spare:
                    self._path(kind, number).unlink()

    def _numbers(self, kind: str) -> list[int]:
        ends = (path.name.removeprefix(f"{kind}-") for path in self.folder.glob(f"{kind}-*"))
        return sorted(int(end) for end in ends if end.isdecimal())

    def _path(self, kind: str, number: int) -> Path:
        return self.folder / f"{kind}-{number:08}"
