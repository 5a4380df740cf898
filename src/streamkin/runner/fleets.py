"""What a runner follows: one fleet, or one for each value of a label."""

from collections.abc import Iterable

from streamkin.fleet import Fleet
from streamkin.inputs import Dataset
from streamkin.readings import StreamId
from streamkin.results import Event
from streamkin.sources import Delivery, Labels


class Fleets:
    def __init__(self, fleet: Fleet) -> None:
        self.parts: dict[str, Fleet] = {"": fleet}
        """By the value of the label that streams are compared within. With no such label, one under ""."""
        self.labels: dict[StreamId, Labels] = {}

    def of(self, stream: StreamId) -> Fleet:
        """The fleet that has this stream, if any has."""
        return self.parts[""]

    def shared_labels(self, streams: Iterable[StreamId]) -> dict[str, str]:
        """The labels that all of these streams have, which describe them as a group."""
        pairs = [set(self.labels.get(stream, {}).items()) for stream in streams]
        return dict(sorted(set.intersection(*pairs))) if pairs else {}

    def take(self, delivery: Delivery) -> list[Event]:
        fleet = self.parts[""]
        events = fleet.update(Dataset(list(delivery.chunks), delivery.notes, len(delivery)))
        self.labels.update(delivery.labels)
        return events + fleet.finish() if delivery.last else events
