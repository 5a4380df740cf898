"""The bounded queue between the threads that receive readings and the one that takes them in."""

import threading
import time
from concurrent.futures import Future
from typing import NamedTuple

from streamkin.sources import Delivery

MOST_READINGS = 4_000_000  # about 100 MB, and a second or two of work
MOST_DELIVERIES = 1_000  # small ones cost by the call


class BusyError(Exception):
    """The readings were not taken. Send them again later."""


class Waiting(NamedTuple):
    delivery: Delivery
    receipt: Future[int]
    since: float
    from_source: bool


class Inbox:
    def __init__(self) -> None:
        self._waiting: list[Waiting] = []
        self._changed = threading.Condition()
        self._closed = self._nudged = False

    @property
    def readings(self) -> int:
        return sum(len(waiting.delivery) for waiting in self._waiting)

    @property
    def lag(self) -> float:
        return next((time.monotonic() - waiting.since for waiting in self._waiting), 0.0)

    def put(self, delivery: Delivery, *, from_source: bool = False) -> Future[int]:
        """An empty queue takes a delivery of any size. The source sends one at a time, and always may."""
        with self._changed:
            if self._closed:
                raise BusyError("The service is stopping.")
            full = len(self._waiting) >= MOST_DELIVERIES or self.readings + len(delivery) > MOST_READINGS
            if full and self._waiting and not from_source:
                raise BusyError("Readings arrive faster than they can be taken in, and the queue is full.")
            receipt: Future[int] = Future()
            receipt.set_running_or_notify_cancel()  # so that a sender who gives up cannot cancel it
            self._waiting.append(Waiting(delivery, receipt, time.monotonic(), from_source))
            self._changed.notify()
            return receipt

    def peek(self, wait: float) -> list[Waiting]:
        """All that waits. It keeps its room until it is `done`."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._nudged, wait)
            self._nudged = False
            return list(self._waiting)

    def nudge(self) -> None:
        """End the next wait early."""
        with self._changed:
            self._nudged = True
            self._changed.notify()

    def done(self, error: Exception | None = None) -> None:
        """Answer the sender of the first delivery."""
        with self._changed:
            delivery, receipt, *_ = self._waiting.pop(0)
        if error:
            receipt.set_exception(error)
        else:
            receipt.set_result(len(delivery))

    def close(self) -> None:
        with self._changed:
            self._closed = True
        while self._waiting:
            self.done(BusyError("The service is stopping."))
