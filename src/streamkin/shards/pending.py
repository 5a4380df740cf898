"""Readings that wait for their tick to end."""

import numpy as np

from streamkin.readings import Batch

MOST_BATCHES = 64  # more are joined into one, so that many small updates do not slow each tick


class Pending:
    def __init__(self) -> None:
        self.batches: list[Batch] = []
        """Each in time order, and none empty."""

    def __len__(self) -> int:
        return sum(map(len, self.batches))

    def add(self, batch: Batch) -> None:
        """Keep a copy, since the user may fill the same arrays again."""
        if len(batch):
            ordered = batch.in_time_order()
            self.batches.append(Batch.join([batch]) if ordered is batch else ordered)
        if len(self.batches) > MOST_BATCHES:
            self._join_latest()

    def before(self, time: float) -> list[Batch]:
        return [batch[: batch.times.searchsorted(time)] for batch in self.batches if batch.times[0] < time]

    def after(self, time: float) -> list[Batch]:
        return [batch[batch.times.searchsorted(time) :] for batch in self.batches if batch.times[-1] >= time]

    def take_before(self, time: float) -> list[Batch]:
        taken, self.batches = self.before(time), self.after(time)
        return taken

    def take_beyond(self, time: float, room: int) -> list[Batch]:
        """Of the readings from `time` on, keep the earliest that fit in `room`, and give up the others."""
        ahead = self.after(time)
        if sum(map(len, ahead)) <= room:
            return []
        # Down to three quarters, so that this is not done again at once.
        cut = np.partition(np.concatenate([batch.times for batch in ahead]), 3 * room // 4)[3 * room // 4]
        taken, self.batches = self.after(cut), [Batch.join([batch]) for batch in self.before(cut)]
        return taken

    def _join_latest(self) -> None:
        """Join the newer batches, leaving older ones that are larger than all of those together."""
        sizes = np.array([len(batch) for batch in self.batches[: MOST_BATCHES // 2]])
        keep = int(np.argmax(np.append(sizes <= len(self) - np.cumsum(sizes), True)))
        self.batches[keep:] = [Batch.join(self.batches[keep:]).in_time_order()]
