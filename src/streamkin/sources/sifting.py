"""Read many messages or lines in one call, yet lose only the bad ones."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from streamkin.readings import Readings

T = TypeVar("T")
SHOWN = 100  # characters of a bad message, in the log

_ROW = re.compile(r"\b(row|line|record) \d+", re.IGNORECASE)  # counted within a batch, so of no use


def sift(
    items: Sequence[T], read: Callable[[Sequence[T]], Iterable[Readings]], raw: Callable[[T], bytes]
) -> tuple[list[Readings], list[str]]:
    """The readings, and what is wrong with each item that gave none. A batch that fails is halved."""
    try:
        return list(read(items)), []
    except (ValueError, RecursionError) as error:
        if len(items) == 1:
            return [], [complaint(raw(items[0]), _ROW.sub(r"this \1", str(error)))]
    first, second = (sift(half, read, raw) for half in (items[: len(items) // 2], items[len(items) // 2 :]))
    return first[0] + second[0], first[1] + second[1]


def complaint(message: bytes, problem: object) -> str:
    return f"{message[:SHOWN].decode(errors='replace').strip()!r}: {str(problem)[: 3 * SHOWN]}"
