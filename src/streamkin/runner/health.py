"""How the service itself is doing. Times here are the wall clock's, in seconds."""

import logging
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

LOGGED_A_MINUTE = 10  # bad messages; a device that sends nothing else must not fill the log

log = logging.getLogger("streamkin")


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
    """A sentence for each thing that is wrong now, under a key such as "source", "silence" or "disk"."""

    @property
    def ok(self) -> bool:
        return not self.problems


@dataclass
class Pulse:
    """The running counts behind `Health`, which any thread may add to."""

    started: float = field(default_factory=time.time)
    heard: float = field(default_factory=time.time)
    readings: int = 0
    bad_messages: int = 0
    reconnects: int = 0
    behind: float = 0.0
    problems: Mapping[str, str] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _logged: deque[float] = field(default_factory=lambda: deque([-math.inf], maxlen=LOGGED_A_MINUTE))

    def count_bad(self, reasons: Sequence[str]) -> None:
        with self._lock:
            for reason, count in Counter(reasons).items():
                self.bad_messages += count
                if time.monotonic() - self._logged[0] > 60:
                    self._logged.append(time.monotonic())
                    log.warning(f"Skipped {count:,} bad ({self.bad_messages:,} so far): {reason}")

    def report(self, key: str, problem: str | None) -> None:
        """Only changes are logged."""
        with self._lock:
            was = self.problems.get(key)
            others = {other: text for other, text in self.problems.items() if other != key}
            self.problems = others | {key: problem} if problem else others
        if problem and problem != was:
            log.warning(problem)
        elif was and not problem:
            log.info(f"No longer so: {was}")
