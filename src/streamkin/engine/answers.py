"""Read the engine's state out for users: snapshots, neighbours and explanations. Nothing here changes it."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamkin.compiled import Array, serial_blas
from streamkin.engine import wording
from streamkin.engine.chronicle import Chronicle
from streamkin.engine.coordinator import FEWEST_STREAMS, Coordinator
from streamkin.engine.peers import Memo, Peers, groups_of
from streamkin.engine.settings import Form
from streamkin.errors import InputError
from streamkin.estimates import Estimate
from streamkin.grouping.clarity import Clarity, clarity_of
from streamkin.keys import keys_of
from streamkin.methods.density.model import DensityModel
from streamkin.profiles import Profiles
from streamkin.readings import StreamId
from streamkin.results import (
    MEMBER,
    OUTLIER,
    STATES,
    Drawings,
    Explanation,
    Neighbour,
    Segment,
    Snapshot,
)
from streamkin.shards import Shards, joined_rows, questions
from streamkin.shards.questions import Rows
from streamkin.times import Time, public_time, public_times


@dataclass(frozen=True)
class Answers:
    shards: Shards
    coordinator: Coordinator | None
    form: Form | None
    chronicle: Chronicle = field(default_factory=Chronicle)
    memo: Memo = field(default_factory=Memo)

    def history(self) -> pa.Table:
        """The latest regroup's rows under its time, without the streams that had not reported by then."""
        rows, time = self.shards.rows(), self.coordinator.time if self.coordinator else math.nan
        seen = np.flatnonzero(~np.isnan(rows["seen"]))
        table = self._table({name: column.take(seen) for name, column in rows.items()})
        return table.add_column(
            0, "time", public_times(np.full(len(table), time), not self.form or self.form.dated)
        )

    def snapshot(self, notes: tuple[str, ...] = ()) -> Snapshot:
        coordinator, rows = self.coordinator, self.shards.rows()
        structure, clarity, unrelated = self._clarity()
        groups = groups_of(rows, coordinator.identity.left if coordinator else {}, unrelated)
        states = np.bincount(rows["state"], minlength=len(STATES))
        needs = self.shards.model.needs if coordinator else None
        fewest = max(FEWEST_STREAMS, coordinator.grouping.fewest if coordinator else 0)
        snapshot = Snapshot(
            time=self._time(coordinator.time) if coordinator else None,
            groups=groups,
            structure=structure,
            clarity=clarity,
            summary=wording.summary(structure, groups, states, needs, fewest),
            counts=self.shards.counts(coordinator.clock.ahead_from if coordinator else math.inf),
            notes=notes + (wording.notes(self.shards.model, structure) if coordinator else ()),
            _table=self._table(rows),
            _witness=self,
        )
        if peers := self._peers():
            peers.snapshots.add(snapshot)
        return snapshot

    def neighbours(self, stream: StreamId, count: int = 5) -> list[Neighbour]:
        _, profile = self._look_up(stream)
        if profile is None:
            return []
        rows = joined_rows(self.shards.ask(questions.nearest, profile.cells, count + 1))
        found = [
            Neighbour(id_, float(distance), int(group) if state == MEMBER else None)
            for id_, distance, group, state in zip(
                rows["id"].to_pylist(), rows["distance"], rows["group"], rows["state"], strict=True
            )
            if id_ != stream and math.isfinite(distance)
        ]
        return sorted(found, key=lambda neighbour: neighbour.distance)[: max(0, count)]

    def explain(self, stream: StreamId) -> Explanation:
        row, profile = self._look_up(stream)
        state, home = int(row["state"][0]), int(row["group"][0])
        facts = Explanation(
            stream, STATES[state], home if state == MEMBER else None, self._time(row["since"][0]), ""
        )
        peers = self._peers()
        if peers is None or profile is None or state not in (MEMBER, OUTLIER):
            return wording.explained(facts, needs=self.shards.model.needs if peers else None)
        if (match := peers.match(profile, home, member=state == MEMBER)) is None:
            return wording.explained(facts)
        group, distance, line = match
        facts = replace(
            facts,
            compared_with=group.id,
            peers=tuple(peer for peer in group.typical if peer != stream),
            distance=distance,
            line=line,
            score=float(row["score"][0]),
            difference=self.shards.model.difference(
                self._portrait(stream), peers.typical[group.id], peers.ticks
            ),
        )
        lonely = (
            state == OUTLIER and row["lonely"][0] * peers.coordinator.sensitivity >= row["score"][0] * 0.999
        )
        left = group.left if state == MEMBER else home if home == group.id else None
        return wording.explained(facts, left=left, lonely=lonely)

    def density(self, stream: StreamId, channels: Sequence[str] | None = None) -> Estimate:
        self._look_up(stream)
        if not (self.coordinator and isinstance(self.shards.model, DensityModel)):
            raise InputError(
                "Only Density keeps densities, and a fleet only once it has placed its first readings."
            )
        return self.shards.ask_owner(questions.density, self._key(stream), channels)

    def segments(self, stream: StreamId) -> list[Segment]:
        self._look_up(stream)
        if self.coordinator is None:
            return []
        clock = self.coordinator.clock
        return self.shards.ask_owner(questions.segments, self._key(stream), [*clock.recent, *clock.previewed])

    def drawings(self, snapshot: Snapshot) -> Drawings:
        from streamkin.engine.gallery import Gallery  # most runs draw nothing

        peers, form = self._peers(), self.form
        if peers is None or form is None:
            return Gallery(self.snapshot(snapshot.notes), (), None, None, self._portrait)
        if snapshot not in peers.snapshots:  # the fleet has moved on, and the words must match the curves
            snapshot = replace(self.snapshot(), notes=snapshot.notes)
        timeline = self.chronicle.timeline(peers.coordinator.time, form.dated)
        return Gallery(snapshot, form.channels, peers, timeline, self._portrait)

    def _peers(self) -> Peers | None:
        return self.memo.peers(self.coordinator, self.chronicle.regroups) if self.coordinator else None

    def _portrait(self, stream: StreamId) -> Array:
        return self.shards.ask_owner(questions.portrait, self._key(stream))

    def _table(self, rows: Rows) -> pa.Table:
        numbered, dated = (self.form.numbered, self.form.dated) if self.form else (False, True)
        table = pa.table(
            {
                "stream": rows["id"].cast(pa.int64() if numbered else pa.string()),
                "group": pa.array(rows["group"], pa.int64(), mask=rows["state"] != MEMBER),
                "state": pa.array(STATES).take(rows["state"]),
                "score": pa.array(rows["score"].astype(np.float64).round(4), mask=np.isnan(rows["score"])),
                "since": public_times(rows["since"], dated),
            }
        )
        return table.take(pc.sort_indices(table["stream"]))

    def _clarity(self) -> Clarity:
        """With the ids of the unrelated groups in place of their labels."""
        peers = self._peers()
        if peers is None or peers.coordinator.ready < FEWEST_STREAMS:
            return Clarity()
        with serial_blas():
            clarity = clarity_of(peers.sample, self.shards.model.ruler)
        return clarity._replace(unrelated=tuple(peers.ids[list(clarity.unrelated)].tolist()))

    def _look_up(self, stream: StreamId) -> tuple[Rows, Profiles | None]:
        numbered = self._numbered
        if isinstance(stream, numbers.Integral if numbered else str) and (
            not numbered or abs(int(stream)) < 2**63
        ):
            key = self._key(stream)
            if found := self.shards.ask_owner(questions.look_up, key):
                return found
        raise InputError(
            f"There is no stream {stream!r}. The ids here are {'integers' if numbered else 'text'}."
        )

    def _key(self, stream: StreamId) -> Array:
        return keys_of(pa.array([stream], pa.int64() if self._numbered else pa.string()))

    @property
    def _numbered(self) -> bool:
        return bool(self.form and self.form.numbered)

    def _time(self, time: float) -> Time | None:
        return public_time(float(time), self.form.dated) if self.form and math.isfinite(time) else None
