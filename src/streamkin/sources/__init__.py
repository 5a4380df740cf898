"""Where readings come from. A source only reads: the runner waits, retries, stores and counts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from streamkin.labels import Labels
from streamkin.readings import Readings, StreamId

Position = Any
"""How far a source has been read, in lists, dicts, text and numbers. None is its start."""

WAIT = 0.2  # seconds that a source may wait for input before it hands over what it has


@dataclass(frozen=True)
class Delivery:
    """What a source hands over at once. With nothing in it, it says that the source is still there."""

    chunks: Sequence[Readings] = ()
    position: Position = None
    """Where to go on from, once these readings are safe. None leaves that as it was."""
    labels: Mapping[StreamId, Labels] = field(default_factory=dict)
    bad: Sequence[str] = ()
    """What was wrong with each message that could not be read."""
    notes: tuple[str, ...] = ()
    """What was inferred about the data."""
    behind: float = 0.0
    """For how many seconds input has been piling up at the source."""
    recorded: bool = False
    """Whether these readings waited for us, as in a file or a backfill. Then a hurry is no overload."""
    last: bool = False
    """Whether the source ends here, so that the open ticks can end too."""

    def __len__(self) -> int:
        return sum(map(len, self.chunks))


class UnreachableError(Exception):
    """The source cannot be read now, but may be later."""


class Source(Protocol):
    @property
    def name(self) -> str:
        """For logs, pages and stored state, so it holds no secret."""

    @property
    def live(self) -> bool:
        """Whether more may come. If not, a failure ends the run, where a live source is tried again."""

    def read(self, position: Position) -> Iterator[Delivery]:
        """Yield what follows `position`, and an empty delivery whenever `WAIT` passes without input.

        The next delivery is asked for only once the last is safe, so that is the place to acknowledge it.
        After an `UnreachableError`, this is called again with the last safe position.
        """
