"""Promises 2 to 6, for every method, through the public interface."""

import gc
import os
import pickle
import subprocess
import sys
import tracemalloc
from functools import cache

import numpy as np
import pytest
from fleets import (
    TIDES,
    WINDOW,
    between,
    by_stream,
    chance,
    eventful,
    feed,
    is_balanced,
    joined,
    kinds,
    names_of,
    news,
    partition,
    rows,
    table,
)

import streamkin as sk


@cache
def in_one_batch(world):
    data, fleet = table(eventful(world)), sk.Fleet(world.method())
    events = fleet.update(data)
    assert {"formed", "joined", "moved", "outlier", "stale", "retired"} <= {event.kind for event in events}
    return data, events, fleet.snapshot()


# 2. The same readings give the same events


def test_random_cuts_give_the_same_events(world):
    data, events, snapshot = in_one_batch(world)
    fleet, cuts = sk.Fleet(world.method()), np.sort(chance("cuts").integers(len(data["time"]), size=150))
    assert feed(fleet, data, [1, 2, 40, *cuts[cuts > 40]]) == events
    assert fleet.snapshot().to_arrow() == snapshot.to_arrow()


def test_single_readings_give_the_same_events(world):
    data, events, snapshot = in_one_batch(world)
    fleet, readings = sk.Fleet(world.method()), zip(*(each.tolist() for each in data.values()), strict=True)
    assert [event for reading in readings for event in fleet.add(*reading)] == events
    assert fleet.snapshot().to_arrow() == snapshot.to_arrow()


def test_shards_give_the_same_events(world):
    data, events, snapshot = in_one_batch(world)
    fleet = sk.Fleet(world.method(), shards=3)
    assert fleet.update(data) == events
    assert fleet.snapshot().to_arrow() == snapshot.to_arrow()
    assert (fleet.snapshot().groups, fleet.snapshot().counts) == (snapshot.groups, snapshot.counts)
    assert fleet.neighbours("a0") == snapshot.neighbours("a0")
    assert fleet.explain("b2") == snapshot.explain("b2")


def test_shards_give_the_same_events_where_one_has_most_of_a_sample(world, monkeypatch):
    monkeypatch.setattr("streamkin.shards.LUCK", 0)
    streams = world.fleet(80, a=900, b=800)
    world.turn(streams, ["a0"], "b", 40)
    whole, cut = (sk.Fleet(world.method(), every=16, shards=shards) for shards in (1, 3))
    assert cut.update(table(streams)) == whole.update(table(streams)) != []
    assert cut.snapshot().to_arrow() == whole.snapshot().to_arrow()


def test_shards_fix_the_same_grid_for_more_streams_than_they_report_on():
    draw, count = chance("many"), 12_000
    levels = np.where(np.arange(count) < 9, 100.0 * np.arange(count), 0)
    data = {"stream": np.tile(np.arange(count), 14), "time": np.repeat(np.arange(14.0), count)}
    data["time"] += draw.uniform(0, 1, 14 * count)
    data["value"] = levels[data["stream"]] + draw.normal(size=14 * count).round()
    whole, cut = (sk.Fleet(sk.Density(), shards=shards) for shards in (1, 2))
    assert whole.update(data) == cut.update(data)
    assert whole.density(8).probes.tolist() == cut.density(8).probes.tolist()
    assert whole.density(8).probes.max() > 790


def test_order_within_a_batch_does_not_matter(world):
    data, events, _ = in_one_batch(world)
    assert (
        sk.Fleet(world.method()).update(rows(data, chance("order").permutation(len(data["time"])))) == events
    )


def test_unsynchronised_streams_give_the_same_events_however_they_are_cut(world):
    data = table(world.fleet(150))
    data["time"] = data["time"] + chance("jitter").uniform(0, 1, len(data["time"]))
    data = rows(data, np.argsort(data["time"]))
    events = sk.Fleet(world.method()).update(data)
    assert events
    assert feed(sk.Fleet(world.method(), shards=2), data, 17) == events


def test_one_thread_gives_the_same_events_as_several(world):
    streams = world.fleet(100, a=900, b=600)  # enough work to be shared out
    world.turn(streams, ["a0"], "b", 40)
    script = (
        "import pickle, sys, streamkin as sk\n"
        "method, data = pickle.load(sys.stdin.buffer)\n"
        "fleet = sk.Fleet(method, every=8)\n"
        "pickle.dump((fleet.update(data), fleet.snapshot().to_arrow()), sys.stdout.buffer)"
    )
    data, threads = table(streams), "1" if os.cpu_count() > 1 else "2"
    other = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps((world.method(), data)),
        env=os.environ | {"NUMBA_NUM_THREADS": threads},
        stdout=subprocess.PIPE,
        check=True,
    )
    fleet = sk.Fleet(world.method(), every=8)
    assert pickle.loads(other.stdout) == (fleet.update(data), fleet.snapshot().to_arrow())
    assert len(fleet.snapshot().groups) >= 2


# 3. Units do not matter


@pytest.mark.parametrize(("scale", "shift"), [(1.8, 32), (1e-12, 0), (1e15, 0), (1, -1e6), (1e-3, 273.15)])
def test_units_change_no_group(world, scale, shift):
    streams, other = world.fleet(150, a=9, b=7, c=6, e=1), world.fleet(150, seed=1, a=9, b=7, c=6, e=1)
    converted = {name: scale * values + shift for name, values in streams.items()}
    before, after = (sk.cluster(table(each, other=other), world.method()) for each in (streams, converted))
    assert partition(before) == kinds(streams, without=["e0"])
    assert by_stream(after, "group") == by_stream(before, "group")
    assert by_stream(after, "score") == pytest.approx(by_stream(before, "score"), abs=0.01)


def test_units_change_no_event(world):
    data, events, _ = in_one_batch(world)
    converted = sk.Fleet(world.method()).update(data | {"value": data["value"] * 1e6 - 5e8})
    assert list(map(str, converted)) == list(map(str, events))


# 4. No reading vanishes silently


def messy(world):
    data = table(world.fleet(100))
    data["value"][[500, 900]], data["value"][[600, 601, 1500]] = np.nan, [np.inf, -np.inf, np.inf]
    data["time"][[1200, 2000]] = 10**7, -(10**7)
    return data


@pytest.mark.parametrize("shards", [1, 3])
def test_every_reading_is_accounted_for_at_all_times(world, shards):
    data, fleet = messy(world), sk.Fleet(world.method(), shards=shards)
    for start in range(0, 2400, 100):
        fleet.update(rows(data, slice(start, start + 100)))
        if start % 700 == 0:
            fleet.regroup()
        counts = fleet.snapshot().counts
        assert counts.received == start + 100
        assert is_balanced(counts)
    assert counts.dropped == {"no value": 2, "infinite": 3, "late": 1}
    assert counts.named["late"] == (data["stream"][2000],)
    assert set(counts.named["infinite"]) == set(data["stream"][[600, 601, 1500]])


def test_one_answer_accounts_for_every_reading(world):
    counts = sk.cluster(messy(world), world.method()).counts
    assert (counts.received, counts.pending) == (2400, 0)
    assert is_balanced(counts)
    assert counts.dropped.items() >= {"no value": 2, "infinite": 3, "ahead of the other streams": 1}.items()


def test_one_wrong_reading_time_makes_nothing_late(world):
    data, wrong = table(world.fleet(120)), {"stream": ["a0"], "time": [10**9], "value": [30.0]}
    fleet = sk.Fleet(world.method())
    events = feed(fleet, joined(between(data, 0, 50), wrong, between(data, 50, 120)), 24)
    assert events == sk.Fleet(world.method()).update(data)
    assert fleet.snapshot().counts.dropped == {}


REFUSED = {
    "text among numbers": {"stream": ["new", "a0"], "time": [50, 51], "value": ["1", "oops"]},
    "another kind of id": {"stream": [1], "time": [50], "value": [1.0]},
    "another kind of time": {"stream": ["new"], "time": np.array(["2024-01-01"], "M8[s]"), "value": [1.0]},
    "another channel": {"stream": ["new"], "time": [50], "value": [1.0], "extra": [2.0]},
    "ragged columns": {"stream": ["new", "a0"], "time": [50], "value": [1.0]},
}


@pytest.mark.parametrize("at", [2, 50], ids=["while calibrating", "while running"])
def test_a_refused_batch_leaves_the_state_untouched(world, at):
    data, fleet, untouched = table(world.fleet(70)), sk.Fleet(world.method()), sk.Fleet(world.method())
    assert fleet.update(between(data, 0, at)) == untouched.update(between(data, 0, at))
    for batch in REFUSED.values():
        with pytest.raises(sk.InputError):
            fleet.update(batch)
    assert fleet.update(between(data, at, 70)) == untouched.update(between(data, at, 70))
    assert fleet.snapshot().counts == untouched.snapshot().counts
    assert fleet.snapshot().to_arrow() == untouched.snapshot().to_arrow()


@pytest.mark.parametrize("shards", [1, 3])
def test_first_readings_whose_step_does_not_suit_the_window_are_refused_whole(shards):
    data = table(TIDES.fleet(70))
    hours = table(TIDES.fleet(20, z=90), times=60.0 * np.arange(20))  # the window would be one tick
    fleet, untouched = (sk.Fleet(sk.Trend(64.0), shards=shards) for _ in "12")
    assert fleet.update(between(data, 0, 2)) == untouched.update(between(data, 0, 2))
    with pytest.raises(sk.InputError, match="window must hold"):
        fleet.update(hours)
    assert fleet.update(between(data, 2, 70)) == untouched.update(between(data, 2, 70)) != []
    assert fleet.snapshot().counts == untouched.snapshot().counts
    assert fleet.snapshot().to_arrow() == untouched.snapshot().to_arrow()


# 5. Ids last, and events tell the whole story


@pytest.mark.parametrize("seed", range(3))
def test_steady_data_gives_no_events(world, seed):
    streams = world.fleet(5 * WINDOW, seed)
    fleet, events = world.follow(streams)
    assert [event.kind for event in events] == ["formed"] * 3
    assert partition(fleet.snapshot()) == kinds(streams)


def test_group_ids_are_never_reused(world):
    _, events, _ = in_one_batch(world)
    born = [event.group for event in events if event.kind in ("formed", "split")]
    assert len(born) == len(set(born)) > 3


def rebuild(places, event):
    if event.kind in ("formed", "split", "merged"):
        places |= dict.fromkeys(event.details["streams"], ("member", event.group))
    elif event.kind in ("joined", "moved", "recovered"):
        places[event.stream] = ("member", event.group)
    elif event.kind in ("outlier", "stale"):
        places[event.stream] = (event.kind, None)
    elif event.kind == "retired":
        places.pop(event.stream, None)


def restless(world):
    """Streams turn to other kinds and fall silent at random."""
    rng, streams = chance("restless"), world.fleet(5 * WINDOW, a=8, b=7, c=6)
    for start in range(40, 5 * WINDOW, 20):
        world.turn(
            streams, rng.choice(list(streams), rng.integers(1, 8)).tolist(), rng.choice([*"abde"]), start
        )
        streams[rng.choice(list(streams))][start : start + rng.integers(120)] = np.nan
    return streams


@pytest.mark.parametrize(("scene", "groups"), [(eventful, None), (restless, None), (restless, 3)])
def test_events_rebuild_each_streams_group_and_state(world, scene, groups):
    fleet, places = sk.Fleet(world.method(), groups=groups), {}
    for number, events in enumerate(fleet.play(table(scene(world)))):
        for event in events:
            rebuild(places, event)
        if events or number % 16 == 0:
            found = fleet.snapshot().to_arrow().to_pylist()
            assert places == {r["stream"]: (r["state"], r["group"]) for r in found if r["state"] != "warming"}
    assert places


def test_a_running_fleet_agrees_with_a_fresh_answer(world):
    data, _, snapshot = in_one_batch(world)
    assert partition(snapshot) == partition(sk.cluster(data, world.method()))


# 6. Memory stays flat


def test_memory_stays_flat_while_streams_come_and_go(world):
    # Enough streams that the fleet's bounded record of events is full by the first measurement.
    streams, steps = world.fleet(2 * WINDOW, a=150, b=150), 2 * WINDOW
    data, fleet = table(dict(enumerate(streams.values()))), sk.Fleet(world.method(), every=32)
    held, known, retired = [], [], 0
    world.follow(streams, every=32)  # loads the kernels
    tracemalloc.start()
    try:
        for turn in range(13):
            batch = data | {"stream": data["stream"] + 1000 * turn, "time": data["time"] + steps * turn}
            retired += sum(event.kind == "retired" for event in fleet.update(batch))
            known.append(len(fleet.snapshot().to_arrow()))
            if turn % 6 == 0:
                gc.collect()
                held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert retired >= 9 * len(streams)
    assert max(known[6:]) <= max(known[:6])
    assert held[2] < 1.05 * held[1]


def test_steady_streams_that_are_replaced_one_by_one_keep_their_groups(world):
    streams = world.fleet(6 * WINDOW, a=24, b=24)
    for name in names_of(a=24, b=24):
        start = 16 * int(name[1:]) - 128
        streams[name][: max(0, start)] = streams[name][start + 200 :] = np.nan
    _, events = world.follow(streams)
    assert {event.kind for event in news(events)} == {"joined", "stale", "retired"}
