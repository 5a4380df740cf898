"""What a runner follows: one fleet, or one for each value of a label."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import NamedTuple

from streamkin.engine.settings import Form
from streamkin.errors import InputError
from streamkin.fleet import Fleet
from streamkin.grouping.standard import Clusterer
from streamkin.inputs import Dataset
from streamkin.labels import Labels, divided, shared
from streamkin.readings import Readings, StreamId
from streamkin.results import Event
from streamkin.sources import Delivery


class Regrid(NamedTuple):
    """What load skimming did. It follows the wall clock, so a replay needs it on record."""

    part: str
    granularity: int


class Fleets:
    def __init__(self, fleet: Fleet, within: str | None = None) -> None:
        self.within = within
        self.parts: dict[str, Fleet] = {} if within else {"": fleet}
        """By the value of the label that streams are compared within. With no such label, one under ""."""
        self.labels: dict[StreamId, Labels] = {}
        self.form: Form | None = None
        """Fixed by the first readings, for all of the parts."""
        self.settings = dict(_spelled(within, "within")) | dict(_spelled(fleet.settings, "settings"))
        """By name, those that a restart must not change."""
        self._first = fleet  # with `within`, it stays empty and each part starts as a copy of it
        self._next_group = 0

    @property
    def clusterer(self) -> object:
        """The one from another library, if any. It is not stored."""
        grouping = self._first.settings.grouping
        return grouping.estimator if isinstance(grouping, Clusterer) else None

    def settle_like(self, other: "Fleets") -> None:
        """Once restored, run where the others would have: on as many shards, here or on Dask."""
        for fleet in {self._first, *self.parts.values()}:
            fleet._settle_like(other._first)

    def of(self, stream: StreamId) -> Fleet:
        """The fleet that has this stream, if any has."""
        return self.parts.get(self._part(stream), self._first)

    def shared_labels(self, streams: Iterable[StreamId]) -> dict[str, str]:
        """The labels that all of these streams have, which describe them as a group."""
        return shared(self.labels, streams)

    def take(self, delivery: Delivery) -> tuple[list[Event], list[str]]:
        """The events, and a reason for each reading that was refused. If all are, this raises instead."""
        form, chunks, refused = self._conformed(delivery.chunks)
        for stream, labels in delivery.labels.items():
            self.labels.setdefault(stream, labels)  # a stream stays in the part that it came to
        events = []
        for part, own in (divided(chunks, self._part) if self.within else {"": chunks}).items():
            if part not in self.parts:
                self.parts[part] = copy.deepcopy(self._first)
            dataset = Dataset(own, delivery.notes, sum(map(len, own)))
            events += self.told(part, self._ready(part).update(dataset))
        self.form = form
        for part in self.parts if delivery.last else ():
            events += self.told(part, self._ready(part).finish())
        return sorted(events, key=lambda event: event.time) if self.within else events, refused

    def regrid(self, regrid: Regrid) -> list[Event]:
        return self.told(regrid.part, self.parts[regrid.part].regrid(regrid.granularity))

    def told(self, part: str, events: list[Event]) -> list[Event]:
        """A part's events as users get them, with the labels that describe each new group."""
        self._next_group = max(self._next_group, self.parts[part].next_group)
        if not (self.within or self.labels):
            return events
        described = [
            replace(event, details={**event.details, **self._about(part, event)}) for event in events
        ]
        for event in events:
            if event.kind == "retired" and event.stream is not None:
                self.labels.pop(event.stream, None)
        return described

    def _about(self, part: str, event: Event) -> dict[str, object]:
        labels = self.shared_labels(event.details.get("streams", ()))
        return {**({"within": part} if self.within else {}), **({"labels": labels} if labels else {})}

    def _ready(self, part: str) -> Fleet:
        """No two parts may give out the same group id."""
        self.parts[part].next_group = self._next_group
        return self.parts[part]

    def _part(self, stream: StreamId) -> str:
        return self.labels.get(stream, {}).get(self.within, "") if self.within else ""

    def _conformed(self, chunks: Sequence[Readings]) -> tuple[Form | None, list[Readings], list[str]]:
        form, kept, refused = self.form, [], list[str]()
        for readings in chunks:
            try:
                if form is None and len(readings):
                    self._first.settings.check(Form.of(readings))
                    form = Form.of(readings)
                kept.append(form.conformed(readings) if form else readings)
            except InputError as error:
                refused += [str(error)] * len(readings)
        if refused and not any(map(len, kept)):
            raise InputError(refused[0])
        return form, kept, refused


def _spelled(setting: object, name: str) -> Iterator[tuple[str, str]]:
    if not is_dataclass(setting):
        yield name, "unset" if setting is None else str(setting)
        return
    yield name, type(setting).__name__
    for field in fields(setting):
        yield from _spelled(getattr(setting, field.name), field.name)
