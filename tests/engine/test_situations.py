"""Situations that users of other tools have met, each with its right outcome."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from fleets import (
    BELLS,
    HALF_LIFE,
    WINDOW,
    by_stream,
    chance,
    clock,
    feed,
    first_groups,
    is_balanced,
    joined,
    kinds,
    names_of,
    news,
    partition,
    rows,
    story,
    table,
)

import streamkin as sk


def test_a_host_that_stays_far_does_not_become_normal():
    streams = BELLS.fleet(100 + 6 * HALF_LIFE, a=21)
    streams["a0"][100:] += 10
    fleet, events = BELLS.follow(streams)
    assert story(events) == [("outlier", "a0")]
    assert news(events)[0].time <= 100 + HALF_LIFE
    assert fleet.snapshot().outliers == ["a0"]


@pytest.mark.parametrize("drift", [False, True])
def test_a_fall_that_all_share_is_no_outlier_by_density(drift):
    streams = {name: values + 70 for name, values in BELLS.fleet(800, a=20).items()}
    for values in streams.values():
        values[400:] -= 20
    events = sk.Fleet(BELLS.method(drift=drift)).update(table(streams))
    assert story(events) == [("group_drifted", None)] * drift


def test_a_fall_that_all_share_moves_no_stream(world):
    streams = world.fleet(260, a=20)
    for values in streams.values():
        values += 100 - values.mean() - 20 * (np.arange(260) >= 120)
    fleet, events = world.follow(streams)
    assert story(events) == []
    assert partition(fleet.snapshot()) == kinds(streams)


@pytest.mark.parametrize("seed", range(5))
def test_noisy_copies_of_one_signal_are_one_group(world, seed):
    streams = world.fleet(200, seed, a=40)
    snapshot = world.cluster(streams)
    assert (partition(snapshot), snapshot.structure) == (kinds(streams), "alike")


def test_three_unrelated_streams_are_one_group_marked_as_unrelated(world):
    snapshot = world.cluster(world.fleet(200, a=1, b=1, c=1))
    assert (partition(snapshot), snapshot.structure) == ({frozenset(["a0", "b0", "c0"])}, "unrelated")
    assert "unrelated" in snapshot.summary


@pytest.mark.parametrize(("count", "steps"), [(3, 0), (1, 200), (2, 200), (10, 1), (10, 2)])
def test_too_little_data_says_so(world, count, steps):
    streams, fleet = world.fleet(steps, a=count), sk.Fleet(world.method())
    assert fleet.update(table(streams)) + fleet.regroup() == []
    for snapshot in (world.cluster(streams), fleet.snapshot()):
        assert (snapshot.structure, snapshot.groups, snapshot.outliers) == ("too few", (), [])
        assert "not enough to compare" in snapshot.summary.lower()
        assert list(by_stream(snapshot, "state").values()) == ["warming"] * count * (steps > 0)


def test_gaps_and_outages_leave_the_same_groups(world):
    streams, rng = world.fleet(4 * WINDOW), chance("gaps")
    for values in streams.values():
        start = rng.integers(2 * WINDOW, 4 * WINDOW - WINDOW // 4)
        values[rng.random(len(values)) < 0.1] = values[start : start + WINDOW // 4] = np.nan
    fleet, events = world.follow(streams)
    assert partition(world.cluster(streams)) == partition(fleet.snapshot()) == kinds(streams)
    assert {kind for kind, _ in story(events)} <= {"joined"}


def test_a_stream_that_starts_late_warms_up_and_joins(world):
    streams = world.fleet(220)
    streams["b0"][:100] = np.nan
    _, events = world.follow(streams)
    assert story(events) == [("joined", "b0")]
    assert news(events)[0].group == first_groups(events)["b1"]
    early, _ = world.follow({name: values[:104] for name, values in streams.items()})
    assert by_stream(early.snapshot(), "state") == dict.fromkeys(streams, "member") | {"b0": "warming"}


def test_a_stream_that_stops_goes_stale_and_leaves_a_clean_slot(world):
    streams, fleet = world.fleet(7 * WINDOW), sk.Fleet(world.method())
    streams["a0"][60:] = streams["c0"][: 11 * WINDOW // 2] = np.nan
    events = feed(fleet, table(streams), 200)
    assert story(events) == [("stale", "a0"), ("retired", "a0"), ("joined", "c0")]
    assert partition(fleet.snapshot()) == kinds(streams, without=["a0"])
    assert "a0" not in by_stream(fleet.snapshot(), "state")
    assert news(events)[-1].time >= 11 * WINDOW // 2 + 8  # it had to warm up on readings of its own


def test_a_group_that_forms_after_one_ended_has_a_new_id(world):
    streams = world.fleet(5 * WINDOW, a=10, b=8, c=6, d=6)
    for old, new in zip(names_of(c=6), names_of(d=6), strict=True):
        streams[old][80:] = streams[new][:200] = np.nan
    fleet, events = world.follow(streams)
    ended, formed = (event for event in news(events) if event.stream is None)
    assert (ended.kind, ended.group) == ("ended", first_groups(events)["c0"])
    assert formed.kind == "formed"
    assert formed.group not in first_groups(events).values()
    assert fleet.snapshot().members(formed.group) == names_of(d=6)


def test_a_stream_that_changes_group_is_one_move(world):
    streams = world.fleet(5 * WINDOW)
    world.turn(streams, ["a0"], "b", 100)
    fleet, events = world.follow(streams)
    before = first_groups(events)
    assert by_stream(fleet.snapshot(), "group") == before | {"a0": before["b0"]}
    # On the way it is like neither group, and is reported as soon as it has left its own.
    assert story(events) == [("outlier", "a0"), ("moved", "a0")]
    assert (news(events)[-1].details["from"], news(events)[-1].group) == (before["a0"], before["b0"])


def test_ids_keep_their_spelling(world, tmp_path):
    ids = ["007", "7", "1.1", "1.10", "NA", "Köln"]
    data, path = table(dict(zip(ids, world.fleet(80, a=6).values(), strict=True))), tmp_path / "fleet.csv"
    pd.DataFrame(data).to_csv(path, index=False)
    for source in (data, path):
        snapshot = sk.cluster(source, world.method())
        for frame in (snapshot.to_pandas(), snapshot.to_polars()):
            assert list(frame["stream"]) == sorted(ids)
        assert {neighbour.stream for neighbour in snapshot.neighbours("007")} == set(ids[1:])
        assert str(snapshot.explain("1.10")).startswith("1.10 ")
        (formed,) = sk.Fleet(world.method()).update(source)
        assert json.loads(json.dumps(formed.details))["streams"] == sorted(ids)


def test_stuck_sensors_are_not_members_of_a_moving_group(world):
    live = world.fleet(150)
    streams = live | {
        "s0": np.full(150, 30.0),
        "s1": np.full(150, 21.7),
        "z0": np.zeros(150),
        "z1": np.zeros(150),
    }
    for snapshot in (world.cluster(streams), world.follow(streams)[0].snapshot()):
        assert partition(snapshot) >= kinds(live)
        assert np.isfinite(list(by_stream(snapshot, "score").values())).all()
        assert set(by_stream(snapshot, "state").values()) <= {"member", "outlier"}


def test_hosts_that_fail_alike_are_reported_as_having_left(world):
    streams, failed = world.fleet(5 * WINDOW, a=30), names_of(a=5)
    world.turn(streams, failed, "d", 100)
    fleet, events = world.follow(streams)
    (founding,) = (event for event in news(events) if event.stream is None)
    assert (founding.details["from"], list(founding.details["streams"])) == (0, failed)
    assert not {"recovered", "joined"} & {event.kind for event in events}
    assert [(group.id, group.left) for group in fleet.snapshot().groups] == [(0, None), (founding.group, 0)]
    assert "left group 0" in str(fleet.explain("a0"))


def test_a_stream_that_lacks_a_channel_is_still_placed(world):
    temperature, humidity = world.fleet(150), world.fleet(150, seed=1)
    humidity["a0"][:] = humidity["c0"][:] = np.nan
    data, fleet = table(temperature, humidity=humidity), sk.Fleet(world.method())
    fleet.update(data)
    assert partition(sk.cluster(data, world.method())) == partition(fleet.snapshot()) == kinds(temperature)


def test_large_values_that_vary_little_keep_their_groups(world):
    streams = {name: 8e9 + values for name, values in world.fleet(150).items()}
    assert (
        partition(world.cluster(streams)) == partition(world.follow(streams)[0].snapshot()) == kinds(streams)
    )


@pytest.mark.parametrize("when", [slice(None, None, 9), slice(100, None), slice(None)], ids=str)
@pytest.mark.parametrize("wild", [-9999, 8e9])
def test_sentinels_leave_the_other_streams_groups_unchanged(world, when, wild):
    streams, spoilt = world.fleet(150), ["a0", "a1", "b0"]
    for name in spoilt:
        streams[name][when] = wild
    for snapshot in (world.cluster(streams), world.follow(streams)[0].snapshot()):
        assert partition(snapshot, without=spoilt) == kinds(streams, without=spoilt)


@pytest.mark.parametrize("order", ["by stream", "newest first"])
def test_row_order_and_duplicate_times_give_the_sorted_files_answer(world, order):
    data = table(world.fleet(120))
    data = joined(data, rows(table(world.fleet(120)), slice(None, None, 7)))
    data = rows(data, np.argsort(data["time"], kind="stable"))
    other = rows(
        data, np.argsort(data["stream"], kind="stable") if order == "by stream" else slice(None, None, -1)
    )
    expected = sk.cluster(data, world.method())
    assert partition(expected) == kinds(data["stream"])
    assert sk.cluster(other, world.method()).to_arrow() == expected.to_arrow()
    assert sk.replay(other, world.method(), every=8) == sk.replay(data, world.method(), every=8)


@pytest.mark.parametrize("start", ["2024-03-31", "2024-10-27"], ids=["spring", "autumn"])
def test_a_clock_change_gives_the_same_answer_as_utc(world, start):
    frame, method = pd.DataFrame(table(world.fleet(100), clock(100, start))), world.dated()
    local = frame.assign(time=frame["time"].dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin"))
    expected = sk.cluster(frame, method)
    assert partition(expected) == kinds(frame["stream"])
    for data in (local, local.assign(time=[time.isoformat() for time in local["time"]])):
        assert sk.cluster(data, method).to_arrow() == expected.to_arrow()


@pytest.mark.parametrize("days", [3653, -19786], ids=["ten years ahead", "in 1970"])
@pytest.mark.parametrize("live", [True, False], ids=["live", "once"])
def test_a_wrong_clock_is_counted_and_named_and_the_others_go_on(world, days, live):
    streams, fleet = world.fleet(150), sk.Fleet(world.dated())
    data = table(streams, clock(150))
    data["time"][data["stream"] == "b0"] += np.timedelta64(days, "D")
    if live:
        feed(fleet, data, 48)
    snapshot = fleet.snapshot() if live else sk.cluster(data, world.dated())
    assert partition(snapshot) == kinds(streams, without=["b0"])
    assert snapshot.time.date().isoformat() == "2024-03-04"
    assert is_balanced(snapshot.counts)
    assert list(snapshot.counts.named.values()) == [("b0",)]


def test_memory_is_in_proportion_to_the_streams(world):
    courses = np.array([world.stream("a0", kind, 40) for kind in "ab"])

    def peak(count):
        values = courses[np.arange(count) % 2] + chance("many").normal(0, 0.3, (count, 40))
        data = {"stream": np.repeat(np.arange(count), 40), "time": np.tile(np.arange(40), count)}
        tracemalloc.start()
        try:
            snapshot = sk.cluster(data | {"value": values.ravel()}, world.method())
            assert sum(group.size for group in snapshot.groups) > 0.99 * count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    few, many = peak(10_000), peak(50_000)
    assert many < 5.5 * few
    assert many < 50_000 * 6000
