"""Turn what happened at a regroup into events. A change that a group shares is one event."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from streamkin.compiled import Array
from streamkin.identity import Change
from streamkin.results import MEMBER, NO_GROUP, OUTLIER, WARMING, Event, EventKind
from streamkin.shards import Shards
from streamkin.shards.membership import Moves
from streamkin.shards.shard import Shard
from streamkin.times import Time

STIRRING = 0.4  # of the way to an alarm, from which a stream counts as drifting along with one that alarms


def of_moves(moves: Moves, changes: Sequence[Change], standing: Array, time: Time) -> Iterator[Event]:
    """The events of the groups that changed, then those of the other streams that did."""
    merges = {change.source: change.target for change in changes if change.kind == "merged"}
    told = np.zeros(len(moves.streams), bool)
    for change in changes:
        rows = (moves.group == change.target) & (change.kind != "ended")
        if change.kind == "merged":
            rows &= (moves.was_group == change.source) & (moves.was_state == MEMBER)
        if rows.any() or change.kind == "merged":
            source = _home(moves, rows) if change.kind == "formed" else change.source
            details = {"from": _or_none(source), "streams": tuple(moves.streams[rows])}
            yield Event(change.kind, time, group=change.target, details=details)
            told |= rows
    for stream, state, was, group, score in zip(*(column[~told].tolist() for column in moves), strict=True):
        home = merges.get(was, was)
        kind = _kind(state, group, returned=home == group or home not in standing)
        details = {"from": _or_none(was) if kind != "joined" else None, "score": round(score, 3)}
        yield Event(kind, time, stream, _or_none(group), details)


def of_first_groups(places: Moves, ids: Array, time: Time) -> Iterator[Event]:
    """The events that put streams in these places, when there were no groups before."""
    count = len(places.streams)
    moves = places._replace(was_state=np.full(count, WARMING), was_group=np.full(count, NO_GROUP))
    return of_moves(moves, [Change("formed", NO_GROUP, id_) for id_ in ids.tolist()], ids, time)


def leavers(events: Sequence[Event]) -> dict[int, int]:
    """For each group that these events founded, the one that its founders left."""
    founded = [event for event in events if event.kind in ("formed", "split")]
    return {
        e.group: e.details["from"] for e in founded if e.group is not None and e.details["from"] is not None
    }


def of_leaving(kind: EventKind, moves: Moves, time: Time) -> Iterator[Event]:
    for stream, state, was in zip(moves.streams, moves.was_state, moves.was_group.tolist(), strict=True):
        yield Event(kind, time, stream, details={"from": was if state == MEMBER else None})


def of_drift(shards: Shards, next_id: int, time: Time) -> Iterator[Event]:
    """Collect the alarms. Where most of a group is drifting, it is reported in place of its members."""
    alarms = sorted(
        (alarm for part in shards.ask(Shard.alarms) for alarm in part), key=lambda alarm: alarm[0]
    )
    if not alarms:
        return
    sizes = shards.census(next_id).members
    stirring = sum(shards.ask(Shard.stirring, next_id, STIRRING))
    hows = {group: how for _, group, how in reversed(alarms) if group != NO_GROUP}
    shared = sorted(group for group in hows if np.asarray(stirring)[group] > max(2, sizes[group] / 2))
    members = sorted(member for part in shards.tell(Shard.restart_drift, shared) for member in part)
    for group in shared:
        streams = tuple(stream for stream, own in members if own == group)
        yield Event("group_drifted", time, group=group, details={**hows[group], "streams": streams})
    for stream, group, how in alarms:
        if group not in shared:
            yield Event("drifted", time, stream, _or_none(group), how)


def _kind(was_state: int, group: int, *, returned: bool) -> EventKind:
    if group == NO_GROUP:
        return "outlier"
    if was_state == OUTLIER:  # settling elsewhere is no recovery, and must clear no alert
        return "recovered" if returned else "moved"
    return "moved" if was_state == MEMBER else "joined"


def _home(moves: Moves, founders: Array) -> int:
    """The group that most of the founders came from, or NO_GROUP."""
    placed = np.isin(moves.was_state[founders], [MEMBER, OUTLIER])
    home, count = Counter(np.where(placed, moves.was_group[founders], NO_GROUP).tolist()).most_common(1)[0]
    return int(home) if 2 * count > founders.sum() else NO_GROUP


def _or_none(group: int) -> int | None:
    return None if group == NO_GROUP else group
