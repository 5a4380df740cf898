"""What a fleet remembers of its past, for the timeline. However long it runs, this takes bounded room."""

from collections import Counter, deque
from collections.abc import Sequence

import numpy as np

from streamkin.engine.coordinator import Coordinator
from streamkin.report.picture import Timeline
from streamkin.results import NO_GROUP, Event, without_streams

MOST_MOMENTS = 1000  # about one for each pixel of a chart
MOST_EVENTS = 2000  # more than anyone reads; programs get them all as they happen


class Chronicle:
    def __init__(self) -> None:
        self.regroups = 0
        self._moments: list[tuple[float, dict[int, int]]] = []
        self._events: deque[Event] = deque()
        self._counts: Counter[str] = Counter()

    def note(self, events: Sequence[Event], coordinator: Coordinator) -> None:
        """Record a regroup. Sizes change only with events, so a quiet one costs nothing."""
        self.regroups += 1
        if events:
            if np.isfinite(coordinator.time):  # a regrid can come before the first regroup
                self._note_sizes(coordinator)
            self._note_events(events)

    def timeline(self, now: float, dated: bool) -> Timeline | None:
        if not self._moments or self._moments[0][0] >= now:
            return None
        times, sizes = zip(*self._moments, (now, self._moments[-1][1]), strict=True)
        by_group = {
            group: np.array([moment.get(group, 0) for moment in sizes])
            for group in sorted(set().union(*sizes))
        }
        return Timeline(np.array(times), dated, by_group, tuple(self._events), dict(self._counts))

    def _note_sizes(self, coordinator: Coordinator) -> None:
        members, ready = coordinator.shards.census(coordinator.identity.next_id)
        sizes = {group: int(members[group]) for group in np.flatnonzero(members[:-1]).tolist()}
        if len(self._moments) == MOST_MOMENTS:
            self._thin()
        self._moments.append((coordinator.time, sizes | {NO_GROUP: int(ready[-1])}))

    def _thin(self) -> None:
        """Keep the first moment, and the last of each of half as many equal spans of time."""
        (start, _), *later = self._moments
        span = (later[-1][0] - start) / (MOST_MOMENTS // 2) or 1.0
        self._moments[1:] = {(moment[0] - start) // span: moment for moment in later}.values()

    def _note_events(self, events: Sequence[Event]) -> None:
        self._counts.update(event.kind for event in events)
        self._events.extend(map(without_streams, events[-MOST_EVENTS:]))
        while len(self._events) > MOST_EVENTS:
            self._events.popleft()
