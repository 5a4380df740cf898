"""One shard: everything that is kept per stream, for the streams whose keys fall to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from streamkin.compiled import Array
from streamkin.keys import newcomers
from streamkin.methods import Model, Moment
from streamkin.profiles import Profiles
from streamkin.readings import Batch, Readings, StreamId
from streamkin.results import MEMBER, NO_GROUP, STALE
from streamkin.shards import kin, membership
from streamkin.shards.ageing import Ages, Census, census_of, sort_out
from streamkin.shards.intake import Intake
from streamkin.shards.judging import Judgement, in_blocks, judge
from streamkin.shards.membership import NO_MOVES, Moves, index_of, places_of
from streamkin.shards.obeying import obey
from streamkin.shards.registry import Registry, raise_to_latest
from streamkin.shards.sampling import lowest_keys
from streamkin.shards.verdict import Ruling, Verdict
from streamkin.store import Store

Detail = Literal["nothing", "profiles", "wiggles", "evidence", "portraits"]


@dataclass
class View:
    """A method's state as of one moment."""

    model: Model
    state: Store
    now: Moment


class Shard:
    view: View
    """Set by `start`."""
    last_ids: list[tuple[Array, Any]]
    """On a Dask worker, the keys and ids of each chunk of the last readings, which need not be sent again."""

    def __init__(self) -> None:
        self.registry = Registry()
        self.intake = Intake(self.registry)
        self.members = Store(membership.COLUMNS)
        self.views: list[View] = []  # the lasting one, and perhaps a preview
        self.scratch: Any = None
        """What a run of calls keeps from one to the next, until the shard is started."""
        self.ready = np.empty(0, np.int64)
        """The slots that had a profile at the last regroup."""

    # Readings in

    def start(self, model: Model) -> None:
        self.view = View(model, Store(model.columns, self.members.size), Moment(0, -np.inf))
        self.views = [self.view]

    def enrol(self, keys: Array, readings: Readings) -> Batch:
        """The usable readings, by slot. Streams that are new get one."""
        slots = self.registry.table.find(keys)
        if len(new := newcomers(keys, slots)):
            self.check_room(len(new))
            self.clean(self.registry.enrol(keys[new], readings.streams.take(new)))
            slots = self.registry.table.find(keys)
        return self.intake.usable(slots, readings)

    def check_room(self, more: int) -> None:
        """Refuse so many more streams if they would not fit."""
        for view in self.views:
            view.state.check_room(int(self.registry.table.used.sum()) + more)

    def clean(self, slots: Array) -> None:
        """Start these slots afresh, but for the registry."""
        for store in (self.members, *(view.state for view in self.views)):
            store.reset(slots)

    def absorb(self, batches: Sequence[Batch], edges: Array, then: Moment, last: Batch | None = None) -> None:
        """Take in the readings of the ticks that start at `edges`, for good.

        `last` has each of their streams' last time, if that is known: it spares a pass over them.
        """
        self.view, self.views = self.views[0], self.views[:1]
        self._feed(batches, edges, then, last)
        self.intake.absorbed += sum(map(len, batches))

    def preview(self, batches: Sequence[Batch], edges: Array, then: Moment) -> None:
        """Take them into a copy of the state, which answers until the next `absorb`."""
        lasting = self.views[0]
        self.view = View(lasting.model, lasting.state.copy(), lasting.now)
        self.views = [lasting, self.view]
        self._feed(batches, edges, then)

    def adopt(self, model: Model) -> None:
        model.adopt(self.view.state, self.view.model, self.view.now)
        self.view.model = model

    # Regrouping

    def age(self, ages: Ages, next_id: int) -> tuple[Moves, Moves, Census]:
        """Note which streams are ready. Return the newly stale, the retired, and a census."""
        has_profile = self.view.model.ready(self.view.state, self.view.now)
        self.ready, silent, gone = sort_out(self.members, self.registry, has_profile, ages)
        stale = retired = NO_MOVES
        if len(silent):
            stale = self._leaving(silent)
            for name, value in {"state": STALE, "score": np.nan, "since": ages.now, "lonely": 0}.items():
                self.members[name][silent] = value
        if len(gone):
            retired = self._leaving(gone)
            self.clean(gone)
            lasts = self.registry.store["last"][gone]
            self.registry.release(gone[lasts < ages.now])  # the others will be back
        return stale, retired, self.census(next_id)

    def census(self, next_id: int) -> Census:
        return census_of(self.members, self.ready, next_id)

    def reporting(self) -> int:
        """How many streams have had a reading taken in."""
        return int(np.count_nonzero(~np.isnan(self.members["seen"])))

    def sample(self, ids: Array, quota: int, detail: Detail) -> tuple[Array, ...]:
        """Keys, labels and details of up to `quota` ready streams from each group, and of as many from none.

        They are in the order of the keys. A label is a place among `ids`, and `len(ids)` for none.
        """
        keys, labels = self.registry.table.keys, places_of(self.members, self.ready, ids, len(ids))
        rows = lowest_keys(keys.take(self.ready), labels, len(ids) + 1, quota)
        rows = rows[keys[self.ready[rows]].argsort()]
        slots = self.ready[rows]
        return keys[slots], labels[rows], *self._details(slots, detail)

    def details(self, keys: Array, detail: Detail) -> tuple[Array, ...]:
        """Of these streams, which are ready."""
        return self._details(self.registry.table.find(keys).astype(np.int64), detail)

    def profiles(self, slots: Array) -> Profiles:
        return self.view.model.profiles(self.view.state, slots, self.view.now)

    def check_kin(self, landmarks: kin.Landmarks, tick: int) -> None:
        keys, window = self.registry.table.keys, self.view.model.timing.window

        def check(block: slice) -> None:
            slots = self.ready[block]
            kin.check(self.members, slots, keys[slots], self._wiggles(slots), landmarks, tick, window)

        in_blocks(check, len(self.ready), landmarks.wiggles.shape[1])

    def assign(self, verdict: Verdict, time: float) -> Moves:
        moves = self._assign(verdict, time)
        return moves._replace(streams=self._ids(moves.streams)) if len(moves.streams) else NO_MOVES

    def settle(self, verdict: Verdict, time: float) -> int:
        """As `assign`, for moves that are no news: say only how many there were."""
        return len(self._assign(verdict, time).streams)

    def rename(self, old: Array, new: Array) -> None:
        """Give the groups other ids."""
        renamed = np.append(new, NO_GROUP)[index_of(self.members["group"], old)]
        self.members["group"][:] = np.where(self.members["state"] == MEMBER, renamed, NO_GROUP)

    def places(self) -> Moves:
        """Of every ready stream."""
        return self._leaving(self.ready)._replace(group=self.members["group"][self.ready])

    # Drift

    def alarms(self) -> list[tuple[StreamId, int, dict[str, Any]]]:
        """Each stream that has drifted, with its group and how. Its past starts afresh."""
        drift, state = self.view.model.drift, self.view.state
        if drift is None:
            return []
        slots = np.flatnonzero(drift.pressure(state) >= 1)
        hows = [drift.describe(state, slot) for slot in slots.tolist()]
        return list(zip(self.registry.ids(slots), self._groups()[slots].tolist(), hows, strict=True))

    def stirring(self, next_id: int, pressure: float) -> Array:
        """How many members of each group are at least so near an alarm."""
        drift, groups = self.view.model.drift, self._groups()
        near = drift.pressure(self.view.state) >= pressure if drift else False
        return np.bincount(groups[near & (groups != NO_GROUP)], minlength=next_id)

    def restart_drift(self, groups: Sequence[int]) -> list[tuple[StreamId, int]]:
        """Forget the past of the streams that alarmed, and of these groups' members, which it returns."""
        drift, state, own = self.view.model.drift, self.view.state, self._groups()
        slots = np.flatnonzero(np.isin(own, groups))
        if drift:
            drift.restart(state, np.union1d(slots, np.flatnonzero(drift.pressure(state) >= 1)))
        return list(zip(self.registry.ids(slots), own[slots].tolist(), strict=True))

    def _assign(self, verdict: Verdict, time: float) -> Moves:
        def judged(own: Array) -> Judgement:
            if isinstance(verdict.guide, Ruling):
                return obey(self.registry.table.keys, self.ready, own, self.profiles, verdict.guide)
            return judge(self.members, self.ready, own, self.profiles, verdict)

        return membership.assign(self.members, self.ready, judged, verdict, time)

    def _feed(self, batches: Sequence[Batch], edges: Array, then: Moment, last: Batch | None = None) -> None:
        self.view.model.absorb(self.view.state, batches, edges, self.view.now)
        self.view.now = then
        for batch in [last] if last else batches:
            raise_to_latest(self.members["seen"], batch)

    def _details(self, slots: Array, detail: Detail) -> tuple[Array, ...]:
        view = self.view
        match detail:
            case "nothing":
                return ()
            case "profiles":
                return self.profiles(slots)
            case "portraits":
                return (view.model.portraits(view.state, slots, view.now),)
            case "wiggles":
                return self._wiggles(slots), *(
                    self.members[each][slots] for each in ("kin", "bond", "lonely")
                )
            case "evidence":
                return (view.model.evidence(view.state, slots, view.now),)

    def _wiggles(self, slots: Array) -> Array:
        return self.view.model.wiggles(self.view.state, slots, self.view.now)

    def _groups(self) -> Array:
        return np.where(self.members["state"] == MEMBER, self.members["group"], NO_GROUP)

    def _ids(self, slots: Array) -> Array:
        return np.fromiter(self.registry.ids(slots), object)

    def _leaving(self, slots: Array) -> Moves:
        state, group, score = (self.members[name][slots] for name in ("state", "group", "score"))
        return Moves(self._ids(slots), state, group, np.full(len(slots), NO_GROUP), score)
