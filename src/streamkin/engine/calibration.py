"""When has a fleet held enough of its first readings to fix the step and the grid?

The answer is the shortest stretch of event time that is enough, so the size of the batches never enters.
"""

from collections.abc import Sequence

import numpy as np

from streamkin.readings import Batch

READINGS_EACH = 6  # that most streams must have: five gaps show a spacing
PLENTY_EACH = 64  # or so many a stream on average, when the fleet is tiny or most streams are slow,
PLENTY = 1000  # and so many in all
MOST = 20_000_000  # rows are enough in any case


def first_stretch(held: Sequence[Batch], fewest: int) -> Batch | None:
    """The earliest of the readings, if they are enough. Each batch is by key, and in time order."""
    limit = 1 << 14
    while held:  # a first batch may be huge, and its start is all that matters
        cut = min((batch.times[limit] for batch in held if len(batch) > limit), default=np.inf)
        start = Batch.join(
            [batch[: batch.times.searchsorted(cut, "right")] for batch in held]
        ).in_time_order()
        enough = _enough(start, fewest) & np.append(
            np.diff(start.times) > 0, cut < max(b.times[-1] for b in held)
        )
        if enough.any():
            return start[: np.argmax(enough) + 1]
        if cut == np.inf:
            break
        limit *= 4
    return None


def shows_spacing(held: Sequence[Batch]) -> bool:
    """Whether a user who will not wait can be given an answer. With less, no streams could be compared."""
    counts = np.unique(np.concatenate([batch.streams for batch in held]), return_counts=True)[1]
    return bool(np.count_nonzero(counts >= 4) >= 3)


def _enough(readings: Batch, fewest: int) -> np.ndarray[tuple[int, ...], np.dtype[np.bool_]]:
    """For each row, whether the rows up to it are enough."""
    order, rows = np.argsort(readings.streams, kind="stable"), np.arange(len(readings))
    keys, earlier = readings.streams[order], np.empty(len(readings), np.int64)
    earlier[order] = rows - keys.searchsorted(keys)
    seen, ripe = np.cumsum(earlier == 0), np.cumsum(earlier == READINGS_EACH - 1)
    most_are_ripe = (ripe >= 3) & (2 * ripe > seen) & (rows >= fewest)
    return np.asarray(most_are_ripe | (rows >= np.clip(PLENTY_EACH * seen, PLENTY, MOST)))
