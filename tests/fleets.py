"""Small simulated fleets, and ways to read the answers about them.

A fleet is a dict from id to readings, one a step, with NaN where the stream is silent. A stream's kind is the
first letter of its id, so `a0` and `a1` belong together and `b0` does not.
"""

import zlib
from collections import defaultdict
from itertools import pairwise

import numpy as np

import streamkin as sk

WINDOW = 64  # steps that a profile rests on, under either method
HALF_LIFE = WINDOW // 2
MINUTE = np.timedelta64(1, "m")


def chance(*seed):
    return np.random.default_rng(zlib.crc32(repr(seed).encode()))


class World:
    """Makes streams of several kinds, which one method can tell apart."""

    def fleet(self, steps, seed=0, **sizes):
        names = names_of(**(sizes or {"a": 10, "b": 8, "c": 6}))
        return {name: self.stream(name, name[0], steps, seed) for name in names}

    def turn(self, streams, names, kind, start, stop=None):
        """Make these streams behave as another kind, for a while or for good."""
        for name in names:
            streams[name][start:stop] = self.stream(name, kind, len(streams[name]))[start:stop]

    def follow(self, streams, **settings):
        """A live fleet that has seen the streams to their end, and its events."""
        fleet = sk.Fleet(self.method(), **settings)
        return fleet, [event for events in fleet.play(table(streams)) for event in events]

    def cluster(self, streams, **settings):
        return sk.cluster(table(streams), self.method(), **settings)


class Tides(World):
    """Each kind has its own two waves. Each stream has its own level, scale and jitter."""

    def method(self, **settings):
        return sk.Trend(**{"window": WINDOW} | settings)

    def dated(self):
        """The method for timestamps a minute apart."""
        return self.method(window=f"{WINDOW}m")

    def stream(self, name, kind, steps, seed=0):
        number, own = ord(kind) - ord("a"), chance(name, seed)
        turns = 2 * np.pi * np.arange(steps) / WINDOW
        course = np.sin((2 + number) * turns + number) + 0.5 * np.sin((13 + number) * turns)
        return own.uniform(20, 80) + own.uniform(1, 5) * (course + own.normal(0, 0.15, steps))


class Bells(World):
    """Each kind has its own mean, six deviations from the next."""

    def method(self, **settings):
        return sk.Density(**{"half_life": HALF_LIFE} | settings)

    def dated(self):
        return self.method(half_life=f"{HALF_LIFE}m")

    def stream(self, name, kind, steps, seed=0):
        return chance(name, seed).normal(30 + 6 * (ord(kind) - ord("a")), 1, steps)


TIDES, BELLS = Tides(), Bells()


def names_of(**sizes):
    return [f"{kind}{number}" for kind, size in sizes.items() for number in range(size)]


def table(streams, times=None, **channels):
    """Long form, in time order. Other fleets given by name become further channels."""
    channels = {"value": streams} | channels
    values = {name: np.column_stack([fleet[id_] for id_ in streams]) for name, fleet in channels.items()}
    steps = len(values["value"])
    data = {
        "stream": np.tile(list(streams), steps),
        "time": np.repeat(np.arange(steps) if times is None else times, len(streams)),
    } | {name: cells.ravel() for name, cells in values.items()}
    return rows(data, ~np.all([np.isnan(data[name]) for name in channels], axis=0))


def rows(data, which):
    return {name: column[which] for name, column in data.items()}


def between(data, start, stop):
    return rows(data, (start <= data["time"]) & (data["time"] < stop))


def joined(*parts):
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def feed(fleet, data, size):
    """The events from handing over so many rows at a time, or from cutting at the listed rows."""
    count = len(data["time"])
    cuts = [0, *(range(size, count, size) if np.isscalar(size) else size), count]
    return [event for start, stop in pairwise(cuts) for event in fleet.update(rows(data, slice(start, stop)))]


def clock(steps, start="2024-03-04", step=MINUTE):
    return np.datetime64(start, "us") + np.arange(steps) * step


def by_stream(snapshot, column):
    found = snapshot.to_arrow()
    return dict(zip(found["stream"].to_pylist(), found[column].to_pylist(), strict=True))


def partition(snapshot, without=()):
    """The groups as sets of ids, whatever their numbers."""
    groups = (frozenset(snapshot.members(group.id)) - set(without) for group in snapshot.groups)
    return set(filter(None, groups))


def kinds(names, without=()):
    """The partition that the ids spell."""
    groups = defaultdict(set)
    for name in set(names) - set(without):
        groups[name[0]].add(name)
    return set(map(frozenset, groups.values()))


def news(events):
    """What happened after the groups first formed, apart from refits of the grid."""
    formed = next(event.time for event in events if event.kind == "formed")
    return [event for event in events if event.time > formed and event.kind != "regridded"]


def story(events):
    return [(event.kind, event.stream) for event in news(events)]


def first_groups(events):
    """Each stream's group when the groups first formed."""
    formed = [event for event in events if event.kind == "formed"]
    return {
        stream: event.group
        for event in formed
        if event.time == formed[0].time
        for stream in event.details["streams"]
    }


def is_balanced(counts):
    return counts.received == counts.absorbed + counts.pending + sum(counts.dropped.values())


def eventful(world):
    """A fleet in which streams arrive, move, fail, recover, stop and split off."""
    streams = world.fleet(7 * WINDOW, a=13, b=7, c=6)
    streams["b0"][:100] = np.nan
    streams["c0"][90:] = np.nan
    world.turn(streams, ["b1"], "c", 80)
    world.turn(streams, ["b2"], "e", 100, 190)
    world.turn(streams, names_of(a=5), "d", 250)
    return streams
