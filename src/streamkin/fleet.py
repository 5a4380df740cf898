"""The public calls: `Fleet` for live streams, `cluster` for one answer, `replay` for a file as if live."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa

from streamkin import checkpoint
from streamkin.engine.live import Live
from streamkin.engine.once import group_once
from streamkin.engine.settings import Settings
from streamkin.engine.singles import Singles, Values
from streamkin.errors import InputError
from streamkin.estimates import Estimate
from streamkin.grouping.standard import Clusterer
from streamkin.inputs import Layout, load
from streamkin.methods import Granularity, Method
from streamkin.readings import Readings, StreamId
from streamkin.results import Event, Explanation, Neighbour, Segment, Snapshot
from streamkin.shards import Shards
from streamkin.shards.hosts import Local, Stored
from streamkin.shards.hosts.placing import new_host, rehosted
from streamkin.times import Duration, is_whole

MOST_FIRST_GROUP = 1_000_000  # counts are kept in arrays by id

Progress = Callable[[float], None]
"""Told the share of the work that is done."""


def cluster(
    data: object,
    method: Method,
    *,
    groups: int | None = None,
    grouping: object = None,
    sensitivity: float = 1.0,
    first_group: int = 0,
    progress: Progress | None = None,
    client: object = None,
    **layout: Any,
) -> Snapshot:
    """Group the streams once, as of the last reading.

    `data` is a pandas, Polars or Arrow table, a dict of arrays, or a path. `stream=`, `time=` and `values=`
    name its columns where they are not the usual ones. Group ids count up from `first_group`.
    With a Dask `client` its workers hold the streams, and read a folder of Parquet files themselves.

    >>> import streamkin as sk
    >>> rising, falling = [1, 2, 4, 5, 7, 8], [9, 7, 6, 3, 2, 1]
    >>> wide = {"time": range(6), "a": rising, "b": rising, "c": rising, "d": rising, "e": falling}
    >>> sk.cluster(wide, sk.Trend(window=6)).outliers
    ['e']
    """
    if not is_whole(first_group) or not 0 <= first_group <= MOST_FIRST_GROUP:
        raise InputError(f"first_group must be a whole number from 0 to {MOST_FIRST_GROUP:,}.")
    settings, dataset = Settings(method, groups, sensitivity, strategy=grouping), load(data, _layout(layout))
    shards, meter = Shards(new_host(client, None, endless=False)), _meter(progress, 2 * dataset.rows)
    return group_once(dataset, settings, shards, meter, first_group).snapshot(dataset.notes)


class Fleet:
    """Follows live streams: keeps them in groups with lasting ids, and reports what changes.

    `groups` fixes the number of groups. `sensitivity` above 1 draws the outlier line in, and below 1 out.
    `grouping` is another algorithm: `CTCS()`, `KMeans(k)`, `KMedoids(k)` or any object with `fit_predict`.
    `every` is the event time between regroups, and `lateness` is how long a tick waits for its readings.
    With a Dask `client`, the streams are held on its workers, in `shards` parts (one a worker by default).
    A fleet is not safe to call from two threads at once.
    """

    def __init__(
        self,
        method: Method,
        *,
        groups: int | None = None,
        grouping: object = None,
        sensitivity: float = 1.0,
        every: Duration | None = None,
        lateness: Duration | None = None,
        shards: int | None = None,
        client: object = None,
    ) -> None:
        settings = Settings(method, groups, sensitivity, every, lateness, grouping)
        self._live = Live(settings, new_host(client, shards))
        self._singles = Singles(self._live)
        self._notes: tuple[str, ...] = ()

    def update(self, data: object, **layout: Any) -> list[Event]:
        """Take in a batch of any size and order, and return the events of the regroups that it made due."""
        dataset = load(data, _layout(layout))
        self._receive(list(dataset))
        self._notes = dataset.notes or self._notes
        return _all(self._live.advance())

    def add(self, stream: StreamId, time: object, values: Values) -> list[Event]:
        """Take in one reading: a number, a number for each channel, or a dict of them by channel."""
        if self._singles.add(stream, time, values):
            self._singles.flush()
            return _all(self._live.advance())
        return []

    def regroup(self) -> list[Event]:
        """Group now, with all that has arrived. Open ticks stay open, and no debounce is hurried."""
        self._singles.flush()
        return self._live.regroup_now()

    def play(self, data: object, *, progress: Progress | None = None, **layout: Any) -> Iterator[list[Event]]:
        """Go through recorded readings as if they were live, to their end. Yields each regroup's events."""
        dataset = load(data, _layout(layout)).for_playing()
        self._notes, meter = dataset.notes, _meter(progress, dataset.rows)
        for chunks in ([readings] for readings in dataset) if in_time_order(dataset) else [list(dataset)]:
            self._receive(chunks)
            done = self._live.taken
            for events in self._live.advance():
                meter(self._live.taken - done)
                done = self._live.taken
                yield events
        yield from self._live.finish()

    def finish(self) -> list[Event]:
        """End the open ticks, as at the end of a recording. Readings for them are late from now on."""
        self._singles.flush()
        return _all(self._live.finish())

    def snapshot(self) -> Snapshot:
        """The answer of the latest regroup. Looking changes nothing."""
        self._singles.flush()
        return self._live.answers.snapshot(self._notes)

    def neighbours(self, stream: StreamId, count: int = 5) -> list[Neighbour]:
        """The streams most like this one, nearest first. Empty while it has too few readings."""
        self._singles.flush()
        return self._live.answers.neighbours(stream, count)

    def explain(self, stream: StreamId) -> Explanation:
        """Where the stream stands, since when, and how it differs from its peers."""
        self._singles.flush()
        return self._live.answers.explain(stream)

    def density(self, stream: StreamId, channels: Sequence[str] | None = None) -> Estimate:
        """Under Density, the stream's joint density over these channels, or over all of them."""
        self._singles.flush()
        return self._live.answers.density(stream, channels)

    def regrid(self, granularity: int) -> list[Event]:
        """Move all densities to a coarser or finer grid, history included. A `Skimmer` does so as needed."""
        self._singles.flush()
        return self._live.regrid(granularity)

    @property
    def granularity(self) -> Granularity | None:
        """How fine the grid is and may be. None under Trend, and while the first readings are held."""
        return self._live.granularity

    @property
    def received(self) -> int:
        """The readings so far, as in a snapshot's counts."""
        self._singles.flush()
        return self._live.received

    def segments(self, stream: StreamId) -> list[Segment]:
        """Under Trend, the stream's runs up and down over the window (its PLA), channel by channel."""
        self._singles.flush()
        return self._live.answers.segments(stream)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all of the fleet to one file. If that fails, a file that was there is left as it was."""
        try:
            checkpoint.save(Path(path).expanduser().resolve(), self)
        except OSError as error:
            raise InputError(f"Cannot save to {path}: {error.strerror}.") from error

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        grouping: object = None,
        shards: int | None = None,
        client: object = None,
    ) -> Self:
        """A saved fleet, which goes on as if it had never stopped.

        A clusterer from another library is code, which is never stored: pass it again as `grouping`.
        `shards` and `client` need not be those that it was saved with.
        """
        clusterer = grouping.estimator if isinstance(grouping, Clusterer) else grouping
        fleet = checkpoint.load(Path(path).expanduser(), cls, clusterer)
        fleet._settle(client, shards)
        return fleet

    def close(self) -> None:
        """Free the Dask workers of this fleet now, and not only once it and its snapshots are dropped."""
        self._live.shards.host.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def settings(self) -> Settings:
        return self._live.settings

    @property
    def next_group(self) -> int:
        """The id that the next new group gets. Raising it keeps ids apart from those of another fleet."""
        return self._live.next_group

    @next_group.setter
    def next_group(self, least: int) -> None:
        self._live.next_group = max(self._live.next_group, least)

    def _settle(self, client: object, count: int | None) -> None:
        """Give the shards that a checkpoint held a place to run."""
        shards = self._live.shards
        shards.host = rehosted(cast(Local | Stored, shards.host), client, count)

    def _settle_like(self, other: "Fleet") -> None:
        host = other._live.shards.host
        self._settle(host.client, len(host))

    def _receive(self, chunks: list[Readings]) -> None:
        self._singles.flush()
        self._live.receive(chunks)


def replay(
    data: object,
    method: Method,
    *,
    groups: int | None = None,
    grouping: object = None,
    sensitivity: float = 1.0,
    every: Duration | None = None,
    **layout: Any,
) -> pa.Table:
    """Memberships through time, with no look-ahead: `time`, then a snapshot's columns, for each regroup."""
    fleet = Fleet(method, groups=groups, grouping=grouping, sensitivity=sensitivity, every=every)
    tables = [fleet._live.answers.history() for _ in fleet.play(data, **layout)]
    return pa.concat_tables(tables or [fleet._live.answers.history()])


def _layout(settings: dict[str, Any]) -> Layout:
    if unknown := settings.keys() - Layout.__dataclass_fields__.keys():
        known = ", ".join(Layout.__dataclass_fields__)
        raise InputError(f"There is no setting {min(unknown)}=. For data there are {known}.")
    return Layout(**settings)


def _all(regroups: Iterable[list[Event]]) -> list[Event]:
    return [event for events in regroups for event in events]


def in_time_order(chunks: Iterable[Readings]) -> bool:
    """Whether the chunks can be played one by one. If not, all must be held at once."""
    reached = -np.inf
    for readings in filter(len, chunks):
        if readings.times.min() < reached:
            return False
        reached = readings.times.max()
    return True


def _meter(progress: Progress | None, total: int) -> Callable[[int], None]:
    done = 0

    def count(rows: int) -> None:
        nonlocal done
        done += rows
        if progress:
            progress(min(1.0, done / max(1, total)))

    return count
