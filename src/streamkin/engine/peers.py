"""The groups as a stream is compared with them, worked out once for any number of questions."""

from collections.abc import Container, Hashable
from functools import cached_property
from itertools import islice
from weakref import WeakSet

import numpy as np

from streamkin.compiled import Array
from streamkin.engine.coordinator import Coordinator
from streamkin.grouping.centres import Centres
from streamkin.grouping.hubs import Hubs
from streamkin.grouping.space import renumbered
from streamkin.profiles import Profiles, mean_profiles
from streamkin.results import MEMBER, Group, Snapshot
from streamkin.shards.questions import Rows
from streamkin.shards.sampling import lowest_keys

TYPICAL = 5  # members shown for a group
PORTRAITS = 4096  # in all; enough for steady bands, and for a map that shows the groups' shapes
LEAST_PORTRAITS = 24  # of each group, however many there are
MOST_PORTRAITS = 1024  # more change no band
FOLLOWS = 0.5  # of its misfit with the nearest group: with less than this, a stream follows another


class Peers:
    def __init__(self, coordinator: Coordinator) -> None:
        self.coordinator = coordinator
        self.ids, self.sample = coordinator.standing()
        self.ticks = [*coordinator.clock.recent, *coordinator.clock.previewed]
        self.quota = int(np.clip(PORTRAITS // (len(self.ids) + 1), LEAST_PORTRAITS, MOST_PORTRAITS))
        self.snapshots: WeakSet[Snapshot] = WeakSet()
        """Those that were taken at this same moment."""

    def match(self, profile: Profiles, home: int, *, member: bool) -> tuple[Group, float, float] | None:
        """The group to compare a stream with, its distance from that centre, and the line around it."""
        places = np.flatnonzero(np.isin(self.ids, list(self.portraits)))
        if len(places) == 0:
            return None
        distances = self.centres.to_all(profile.cells)[0]
        at_home = places[self.ids[places] == home]
        own = at_home if len(at_home) else places[[self._likest(profile, places, distances[places])]]
        distance = self.centres.to_own(profile.cells, own) if member and len(at_home) else distances[own]
        line = self.centres.lines(own, profile.noise)
        return self.groups[int(self.ids[own[0]])], float(distance[0]), float(line[0])

    def _likest(self, profile: Profiles, places: Array, distances: Array) -> int:
        """The nearest of these groups, unless it follows another much better for half of the window.

        A fault can take a trend nearer to strangers than to the group that it followed until then.
        """
        nearest = int(distances.argmin())
        if not self.coordinator.shards.model.timing.by_tick:
            return nearest
        misfits = _least_misfit_by_halves(profile.cells[0], self.centres.cells[places])
        return int(misfits.argmin()) if misfits.min() < FOLLOWS * misfits[nearest] else nearest

    @cached_property
    def centres(self) -> Centres | Hubs:
        return self.coordinator.grouping.centres(self.sample, len(self.ids))

    @cached_property
    def rows(self) -> Rows:
        return self.coordinator.shards.rows()

    @cached_property
    def groups(self) -> dict[int, Group]:
        return {group.id: group for group in groups_of(self.rows, self.coordinator.identity.left)}

    @cached_property
    def portraits(self) -> dict[int, Array]:
        """Of a sample of each group's members. A group whose members have all just lapsed has none."""
        _, labels, cells = self.coordinator.shards.sample(self.ids, self.quota, "portraits")
        return {id_: cells[labels == at] for at, id_ in enumerate(self.ids.tolist()) if at in labels}

    @cached_property
    def typical(self) -> dict[int, Array]:
        """Each group's mean portrait."""
        return {id_: _tempered_mean(cells) for id_, cells in self.portraits.items()}

    @cached_property
    def telling(self) -> int:
        """The channel in which the groups' curves differ most."""
        heights = self.coordinator.shards.model.curves(np.array([*self.typical.values()]), self.ticks).heights
        return int(np.nan_to_num(heights).std(axis=0).sum(axis=1).argmax())


class Memo:
    """Keeps a fleet's `Peers` until it takes in more readings or regroups."""

    def __init__(self) -> None:
        self._kept: tuple[Hashable, Peers] | None = None

    def __reduce__(self) -> tuple[type["Memo"], tuple[()]]:
        """A copy starts empty: what is kept holds weak references, and can be worked out again."""
        return Memo, ()

    def peers(self, coordinator: Coordinator, regroups: int) -> Peers:
        stamp = regroups, coordinator.clock.now, coordinator.shards.totals().absorbed
        if self._kept is None or self._kept[0] != stamp:
            self._kept = stamp, Peers(coordinator)
        return self._kept[1]


def groups_of(rows: Rows, left: dict[int, int], unrelated: Container[int] = ()) -> tuple[Group, ...]:
    labels = np.where(rows["state"] == MEMBER, rows["group"], -1).astype(np.int64)
    sizes, places = np.bincount(labels + 1)[1:], renumbered(labels)
    ids = np.flatnonzero(sizes).tolist()
    # The typical members have the lowest scores as a snapshot rounds them, and then the lowest keys.
    ranks = np.rint(np.fmin(rows["score"], 1000) * 1e4).astype(np.uint64) << 40 | rows["key"] >> 24
    best = lowest_keys(ranks, places, len(ids), TYPICAL)
    best = best[np.lexsort((ranks[best], places[best]))]
    names = iter(rows["id"].take(best).to_pylist())
    return tuple(
        Group(id_, size, tuple(islice(names, min(size, TYPICAL))), left.get(id_), id_ not in unrelated)
        for id_, size in zip(ids, sizes[ids].tolist(), strict=True)
    )


def quantiles(rows: Array, *shares: float) -> Array:
    """Down the first axis, leaving out NaN. NumPy's nanquantile loops in Python, and warns of empty cells."""
    ordered, last = np.sort(rows, axis=0), np.maximum(np.sum(~np.isnan(rows), axis=0) - 1, 0)
    return np.take_along_axis(ordered, np.rint(np.multiply.outer(shares, last)).astype(np.int64), axis=0)


def _least_misfit_by_halves(cells: Array, centres: Array) -> Array:
    """One less the correlation with each centre, over the early, middle or late half: whichever fits best."""
    length, misfits = cells.shape[1] // 2, []
    for start in (0, length // 2, length):
        rows = np.nan_to_num(
            np.concatenate([cells[None], centres], dtype=np.float64)[:, :, start : start + length]
        )
        rows = (rows - rows.mean(axis=2, keepdims=True)).reshape(len(rows), -1)
        rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
        misfits.append(1 - rows[1:] @ rows[0])
    return np.asarray(np.min(misfits, axis=0))


def _tempered_mean(cells: Array) -> Array:
    """Each cell is first held within the range of most members', so that one wild member bends nothing."""
    held = np.clip(cells, *quantiles(cells, 0.1, 0.9))
    mean: Array = mean_profiles(held, np.zeros(len(cells), np.int64), 1)[0]
    return mean
