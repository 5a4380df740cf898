"""Shards own all that is kept per stream. `Shards` is the engine's only way to them.

A call is a method of `Shard`, or a module's function that takes one first. It may run on another machine, so
it takes and returns plain data, of bounded size but for readings, changes and the rows that a user asks for.
No floating-point sum crosses shards, and samples are chosen by key, so their number changes no result.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar, TypeVarTuple

import numpy as np

from streamkin.clock.poll import Poll
from streamkin.compiled import Array
from streamkin.keys import keys_of
from streamkin.methods import Model
from streamkin.readings import Readings
from streamkin.results import Counts
from streamkin.shards import arrivals, questions
from streamkin.shards.ageing import Ages, Census
from streamkin.shards.arrivals import Totals
from streamkin.shards.hosts import Host, Local, owners_of, rows_by_owner
from streamkin.shards.intake import NAMED
from streamkin.shards.membership import NO_MOVES, Moves
from streamkin.shards.questions import Rows
from streamkin.shards.registry import joined_ids
from streamkin.shards.sampling import lowest_keys
from streamkin.shards.shard import Detail, Shard

T = TypeVar("T")
Args = TypeVarTuple("Args")

LUCK = 4  # deviations: a shard hardly ever has more of a sample than this beyond its usual share


class Shards:
    model: Model
    """Set by `start`."""

    def __init__(self, host: Host | None = None) -> None:
        self.host = host or Local()

    def ask(self, call: Callable[[Shard, *Args], T], *args: *Args) -> list[T]:
        """Each shard's answer. The call must change nothing that a later answer depends on."""
        return self.host.run(call, dict.fromkeys(range(len(self.host)), args), False)

    def tell(self, call: Callable[[Shard, *Args], T], *args: *Args) -> list[T]:
        """Change each shard. The call may be replayed, so only the shard and `args` may bear on it."""
        return self.host.run(call, dict.fromkeys(range(len(self.host)), args), True)

    def ask_owner(self, call: Callable[[Shard, Array, *Args], T], key: Array, *args: *Args) -> T:
        """The answer of the shard that holds the one stream in `key`."""
        return self.host.run(call, {int(self._owners(key)[0]): (key, *args)}, False)[0]

    def route(
        self, call: Callable[[Shard, Array, Readings, *Args], T], chunks: Sequence[Readings], *args: *Args
    ) -> list[T]:
        """Tell each shard of the readings that fall to it, and of their keys."""
        return self.host.route(call, chunks, args)

    def check_room(self, chunks: Sequence[Readings]) -> None:
        """Refuse readings of more new streams than fit, before any shard has taken any of them."""
        if len(chunks) * len(self.host) > 1 and not all(self.ask(arrivals.has_room, sum(map(len, chunks)))):
            keys = np.concatenate([keys_of(readings.streams) for readings in chunks])
            shares = enumerate(rows_by_owner(keys, len(self.host)))
            self.host.run(arrivals.check_room, {number: (keys[rows],) for number, rows in shares}, False)

    def check_fit(self, model: Model) -> None:
        """Refuse a model whose state the shards could not hold."""
        self.ask(arrivals.check_fit, model)

    def start(self, model: Model) -> None:
        self.tell(Shard.start, model)
        self.model = model

    def adopt(self, model: Model) -> None:
        self.tell(Shard.adopt, model)
        self.model = model

    def poll(self, since: float, least: float) -> Poll:
        """As `Clock.vote` wants it."""
        return Poll(lambda low, high: self.ask(arrivals.tally, since, low, high), least)

    def age(self, ages: Ages, next_id: int) -> tuple[Moves, Moves, Census]:
        stale, retired, censuses = zip(*self.tell(Shard.age, ages, next_id), strict=True)
        return joined_moves(stale), joined_moves(retired), _summed(censuses)

    def census(self, next_id: int) -> Census:
        return _summed(self.ask(Shard.census, next_id))

    def sample(self, ids: Array, quota: int, detail: Detail) -> Sequence[Array]:
        """As `Shard.sample`."""
        if len(self.host) == 1:
            return self.ask(Shard.sample, ids, quota, detail)[0]
        # The keys come first, so that only the streams that make the sample send their details.
        usual = quota / len(self.host)
        keys, labels = self._lowest(ids, quota, min(quota, int(usual + LUCK * usual**0.5 + LUCK)))
        owners = self._owners(keys)
        wanted = {number: (keys[owners == number], detail) for number in range(len(self.host))}
        order = np.argsort(keys)
        return [
            column[order] for column in (keys, labels, *_joined(self.host.run(Shard.details, wanted, False)))
        ]

    def rows(self) -> Rows:
        """Of all streams."""
        return joined_rows(self.ask(questions.rows))

    def totals(self) -> Totals:
        return Totals(*map(sum, zip(*self.ask(arrivals.totals), strict=True)))

    def counts(self, ahead_from: float) -> Counts:
        parts = self.ask(arrivals.counts, ahead_from)
        reasons = {reason for part in parts for reason in part.named}
        return Counts(
            received=sum(part.received for part in parts),
            absorbed=sum(part.absorbed for part in parts),
            pending=sum(part.pending for part in parts),
            dropped=dict(sum((Counter(part.dropped) for part in parts), Counter())),
            named={
                reason: tuple(sorted(id_ for part in parts for id_ in part.named.get(reason, ()))[:NAMED])
                for reason in sorted(reasons)
            },
        )

    def _lowest(self, ids: Array, quota: int, share: int) -> tuple[Array, Array]:
        """A sample's keys and labels, shard by shard. Each offers its `share`, unless that is too few."""
        keys, labels = _joined(self.ask(Shard.sample, ids, share, "nothing"))
        rows = np.sort(lowest_keys(keys, labels, len(ids) + 1, quota))
        keys, labels = keys[rows], labels[rows]
        taken = np.bincount(labels * len(self.host) + self._owners(keys).astype(np.int64))
        return self._lowest(ids, quota, quota) if share < quota and share in taken else (keys, labels)

    def _owners(self, keys: Array) -> Array:
        return owners_of(keys, len(self.host))


def _joined(parts: Sequence[Sequence[Array]]) -> list[Array]:
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _summed(parts: Sequence[Census]) -> Census:
    return parts[0] if len(parts) == 1 else Census(*np.sum(parts, axis=0))


def joined_moves(parts: Sequence[Moves]) -> Moves:
    """In the order of the ids."""
    if not any(len(part.streams) for part in parts):
        return NO_MOVES
    moves = Moves(*_joined(parts))
    order = np.argsort(moves.streams, kind="stable")
    return Moves(*(column[order] for column in moves))


def joined_rows(parts: Sequence[Rows]) -> Rows:
    joins = {name: joined_ids if name == "id" else np.concatenate for name in parts[0]}
    return (
        parts[0]
        if len(parts) == 1
        else {name: join([part[name] for part in parts]) for name, join in joins.items()}
    )
