"""The thread that reads the source, hands each delivery to the loop, and reconnects."""

import random
import threading

from streamkin.errors import InputError
from streamkin.runner.health import Pulse
from streamkin.runner.inbox import BusyError, Inbox
from streamkin.sources import Delivery, Position, Source, UnreachableError

FIRST_PAUSE = 0.5  # seconds before the first new try; it doubles from there
LONGEST_PAUSE = 30.0  # so a source that is back is noticed within this
DISK_PAUSE = 1.0  # between tries to write a delivery to a full disk


class Feeder(threading.Thread):
    def __init__(
        self, source: Source, position: Position, inbox: Inbox, pulse: Pulse, stopping: threading.Event
    ) -> None:
        super().__init__(daemon=True)  # a source may be stuck in a call when the run ends
        self.ended = False
        self.error: Exception | None = None
        """What ended it, for the loop to raise."""
        self._source, self._position, self._inbox, self._pulse = source, position, inbox, pulse
        self._stopping, self._pause = stopping, FIRST_PAUSE

    def run(self) -> None:
        try:
            self._persist()
        except Exception as error:
            self.error = error
        self.ended = True
        self._inbox.nudge()

    def _persist(self) -> None:
        while not self._stopping.is_set():
            try:
                return self._read()
            except UnreachableError as error:
                if not self._source.live:
                    raise InputError(f"Cannot read {self._source.name}: {error}") from error
                self._pulse.report("source", f"Cannot read {self._source.name}: {error} Trying again.")
                self._stopping.wait(self._pause * random.uniform(0.5, 1))
                self._pause = min(2 * self._pause, LONGEST_PAUSE)
                self._pulse.reconnects += 1
        return None

    def _read(self) -> None:
        for delivery in self._source.read(self._position):
            self._pause, self._pulse.behind = FIRST_PAUSE, delivery.behind
            self._pulse.report("source", None)
            # Leaving here, the source has acknowledged all that was taken in, and nothing else.
            if self._stopping.is_set() or not self._hand_over(delivery):
                return
            self._pulse.count_bad(delivery.bad)
            self._position = self._position if delivery.position is None else delivery.position

    def _hand_over(self, delivery: Delivery) -> bool:
        """Wait until the delivery is safe, or refused for good. False if the run stops first."""
        while delivery.chunks or delivery.last or delivery.position is not None:
            try:
                self._inbox.put(delivery, from_source=True).result()
                break
            except InputError as error:
                if not self._source.live or (delivery.recorded and not self._pulse.readings):
                    raise  # the settings do not fit the data, and no later reading will mend that
                self._pulse.count_bad([str(error)] * len(delivery))
                break
            except BusyError as error:
                if not (self._source.live or self._stopping.is_set()):
                    raise InputError(f"{error} The same command goes on from here.") from error
                if self._stopping.wait(DISK_PAUSE):
                    return False
        return True
