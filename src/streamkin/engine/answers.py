"""Read the engine's state out for users: snapshots, neighbours and explanations. Nothing here changes it."""

import math
import numbers
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamkin.compiled import Array
from streamkin.engine import wording
from streamkin.engine.coordinator import FEWEST_STREAMS, Coordinator
from streamkin.engine.settings import Form
from streamkin.errors import InputError
from streamkin.grouping.clarity import structure_of
from streamkin.keys import keys_of
from streamkin.profiles import Profiles
from streamkin.readings import StreamId
from streamkin.results import MEMBER, OUTLIER, STATES, Explanation, Group, Neighbour, Snapshot, Structure
from streamkin.shards import Shards, joined_rows
from streamkin.times import Time, public_time, public_times

TYPICAL = 5  # members shown for a group


@dataclass(frozen=True)
class Answers:
    shards: Shards
    coordinator: Coordinator | None
    form: Form | None

    def history(self) -> pa.Table:
        """The latest regroup's rows under its time, without the streams that had not reported by then."""
        rows, time = self._rows(), self.coordinator.time if self.coordinator else math.nan
        table = self._table({name: column[~np.isnan(rows["seen"])] for name, column in rows.items()})
        return table.add_column(
            0, "time", public_times(np.full(len(table), time), not self.form or self.form.dated)
        )

    def snapshot(self, notes: tuple[str, ...] = ()) -> Snapshot:
        coordinator, rows = self.coordinator, self._rows()
        groups, (structure, clarity) = self._groups(rows), self._structure()
        states = np.bincount(rows["state"], minlength=len(STATES))
        return Snapshot(
            time=self._time(coordinator.time) if coordinator else None,
            groups=groups,
            structure=structure,
            clarity=clarity,
            summary=wording.summary(
                structure, len(groups), states, self.shards.model.needs if coordinator else None
            ),
            counts=self.shards.counts(coordinator.clock.ahead_from if coordinator else math.inf),
            notes=notes + (self.shards.model.notes if coordinator else ()),
            _table=self._table(rows),
            _witness=self,
        )

    def neighbours(self, stream: StreamId, count: int = 5) -> list[Neighbour]:
        _, profile = self._look_up(stream)
        if profile is None:
            return []
        rows = joined_rows([shard.nearest(profile.cells, count + 1) for shard in self.shards])
        found = [
            Neighbour(id_, float(distance), int(group) if state == MEMBER else None)
            for id_, distance, group, state in zip(
                rows["id"], rows["distance"], rows["group"], rows["state"], strict=True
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
        coordinator = self.coordinator
        if coordinator is None or profile is None or state not in (MEMBER, OUTLIER):
            return wording.explained(facts, needs=self.shards.model.needs if coordinator else None)
        ids, sample = coordinator.standing()
        if not sample.groups:
            return wording.explained(facts)
        centres, model = coordinator.centres(sample, len(ids)), self.shards.model
        distances = centres.to_all(profile.cells)[0]
        own = np.flatnonzero(ids == home) if home in ids else distances.argmin(keepdims=True)
        distance = centres.to_own(profile.cells, own)[0] if state == MEMBER else distances[own[0]]
        group = next(group for group in self._groups(self._rows()) if group.id == ids[own[0]])
        ticks = [*coordinator.clock.recent, *coordinator.clock.previewed]
        facts = replace(
            facts,
            compared_with=group.id,
            peers=tuple(peer for peer in group.typical if peer != stream),
            distance=float(distance),
            line=float(centres.lines(own, profile.noise)[0]),
            score=float(row["score"][0]),
            difference=model.difference(profile.cells[0], centres.cells[own[0]], ticks),
        )
        lonely = state == OUTLIER and row["lonely"][0] * centres.sensitivity >= row["score"][0] * 0.999
        return wording.explained(
            facts, left=group.left if state == MEMBER else home if home in ids else None, lonely=lonely
        )

    def _rows(self) -> dict[str, Array]:
        return joined_rows([shard.rows() for shard in self.shards])

    def _table(self, rows: dict[str, Array]) -> pa.Table:
        numbered, dated = (self.form.numbered, self.form.dated) if self.form else (False, True)
        table = pa.table(
            {
                "stream": pa.array(rows["id"], pa.int64() if numbered else pa.string()),
                "group": pa.array(rows["group"], pa.int64(), mask=rows["state"] != MEMBER),
                "state": pa.array(STATES).take(rows["state"]),
                "score": pa.array(rows["score"].astype(np.float64).round(4), mask=np.isnan(rows["score"])),
                "since": public_times(rows["since"], dated),
            }
        )
        return table.take(pc.sort_indices(table["stream"]))

    def _groups(self, rows: dict[str, Array]) -> tuple[Group, ...]:
        members = np.flatnonzero(rows["state"] == MEMBER)
        members = members[
            np.lexsort((rows["key"][members], rows["score"][members].round(4), rows["group"][members]))
        ]
        ids, starts, sizes = np.unique(rows["group"][members], return_index=True, return_counts=True)
        left = self.coordinator.identity.left if self.coordinator else {}
        return tuple(
            Group(id_, size, tuple(rows["id"][members[start : start + min(size, TYPICAL)]]), left.get(id_))
            for id_, start, size in zip(ids.tolist(), starts.tolist(), sizes.tolist(), strict=True)
        )

    def _structure(self) -> tuple[Structure, float | None]:
        if self.coordinator is None or self.coordinator.ready < FEWEST_STREAMS:
            return "too few", None
        return structure_of(self.coordinator.standing()[1], self.shards.model.ruler)

    def _look_up(self, stream: StreamId) -> tuple[dict[str, Array], Profiles | None]:
        numbered = bool(self.form and self.form.numbered)
        if isinstance(stream, numbers.Integral if numbered else str) and (
            not numbered or abs(int(stream)) < 2**63
        ):
            key = keys_of(pa.array([stream], pa.int64() if numbered else pa.string()))
            if found := self.shards.owner(key).look_up(key):
                return found
        raise InputError(
            f"There is no stream {stream!r}. The ids here are {'integers' if numbered else 'text'}."
        )

    def _time(self, time: float) -> Time | None:
        return public_time(float(time), self.form.dated) if self.form and math.isfinite(time) else None
