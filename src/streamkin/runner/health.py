"""How the service itself is doing. Times here are the wall clock's, in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Health:
    source: str | None
    """Its name, or None where readings are only posted."""
    started: float
    """Since 1970."""
    readings: int
    """Taken in since the start."""
    bad_messages: int
    reconnects: int
    queued: int
    """Readings that wait to be taken in."""
    lag: float
    """For how long input has been piling up, here or at the source."""
    skimming: bool
    silence: float
    """Since the last reading arrived, or since the start."""
    checkpoints: int
    checkpoint_age: float | None
    """None before the first, and where no state is kept."""
    problems: Mapping[str, str]
    """A sentence for each thing that is wrong now, under "source", "silence", "disk" or an output's key."""

    @property
    def ok(self) -> bool:
        return not self.problems
