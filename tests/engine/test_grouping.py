"""What the groups, the outliers and their changes should be."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fleets import (
    BELLS,
    TIDES,
    WINDOW,
    by_stream,
    chance,
    first_groups,
    kinds,
    names_of,
    news,
    partition,
    story,
    table,
)

import streamkin as sk

FORMS = {
    "pandas": lambda streams: pd.DataFrame(table(streams)),
    "categories": lambda streams: pd.DataFrame(table(streams)).astype({"stream": "category"}),
    "polars": lambda streams: pl.DataFrame(table(streams)),
    "arrow": lambda streams: pa.table(table(streams)),
    "lists": lambda streams: {name: column.tolist() for name, column in table(streams).items()},
    "wide": lambda streams: {"time": np.arange(80), **streams},
    "wide by index": lambda streams: pd.DataFrame(streams).rename_axis("time"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_table_gives_the_same_answer(world, form):
    streams = world.fleet(80)
    snapshot = sk.cluster(FORMS[form](streams), world.method())
    assert snapshot.to_arrow() == world.cluster(streams).to_arrow()
    assert (partition(snapshot), snapshot.structure) == (kinds(streams), "clear")


def test_columns_can_be_named(world):
    streams = world.fleet(80)
    data = dict(zip(["box", "at", "load"], table(streams).values(), strict=True))
    data["other"] = chance("other").normal(size=len(data["at"]))
    snapshot = sk.cluster(data, world.method(), stream="box", time="at", values="load")
    assert snapshot.to_arrow() == world.cluster(streams).to_arrow()


def test_integer_ids_come_back_as_given(world):
    ids = [0, -1, 7, 2**53 + 1, 2**63 - 1, -(2**63)]
    fleet, (formed,) = world.follow(dict(zip(ids, world.fleet(80, a=6).values(), strict=True)))
    assert list(formed.details["streams"]) == fleet.snapshot().members(0) == sorted(ids)
    assert {type(id_) for id_ in (*formed.details["streams"], *fleet.snapshot().groups[0].typical)} == {int}
    assert {neighbour.stream for neighbour in fleet.neighbours(np.int64(0))} == set(ids[1:])


def test_a_snapshot_has_the_stated_columns(world):
    snapshot = world.cluster(world.fleet(100, a=9, b=6, e=1))
    for frame in (snapshot.to_pandas(), snapshot.to_polars()):
        assert list(frame.columns) == ["stream", "group", "state", "score", "since"]
    for row in snapshot.to_arrow().to_pylist():
        assert (row["state"] == "outlier") == (row["group"] is None) == (row["score"] > 1)
    assert snapshot.outliers == ["e0"]
    assert [(group.id, group.size) for group in snapshot.groups] == [(0, 9), (1, 6)]
    assert all(set(group.typical) <= set(snapshot.members(group.id)) for group in snapshot.groups)


@pytest.mark.parametrize("channels", [2, 3, 16])
def test_groups_that_differ_in_one_channel_are_found(world, channels):
    streams = world.fleet(200, a=10, b=10)
    others = {
        f"other{n}": {name: world.stream(name, "a", 200, seed=n) for name in streams}
        for n in range(1, channels)
    }
    assert partition(sk.cluster(table(streams, **others), world.method())) == kinds(streams)


def test_density_sees_how_channels_go_together():
    rng, x = chance("together"), {name: chance(name).normal(size=600) for name in names_of(a=8, b=8)}
    y = {name: (1 if name[0] == "a" else -1) * x[name] + rng.normal(0, 0.3, 600) for name in x}
    assert partition(sk.cluster(table(x, y=y), sk.Density())) == kinds(x)


def test_density_sees_shape_whatever_the_rate():
    rng = chance("shape")
    draws = {
        "a": lambda: rng.normal(size=2000),
        "b": lambda: rng.choice([-0.95, 0.95], 2000) + rng.normal(0, 0.3, 2000),
        "c": lambda: rng.exponential(size=2000) - 1,
    }
    streams = {name: draws[name[0]]() for name in names_of(a=8, b=8, c=8)}
    for name, values in streams.items():
        values[rng.random(2000) > 1 / (1 + int(name[1:]))] = np.nan
    assert partition(sk.cluster(table(streams), sk.Density())) == kinds(streams)


def test_trend_tells_a_course_from_its_mirror_image():
    streams = TIDES.fleet(100, a=8)
    streams |= {f"m{n}": -TIDES.stream(f"m{n}", "a", 100) for n in range(8)}
    assert partition(TIDES.cluster(streams)) == kinds(streams)


@pytest.mark.parametrize("seed", range(3))
def test_trend_groups_prices_and_leaves_unrelated_walks_alone(seed):
    own = {name: chance(name, seed).normal(size=256) for name in names_of(a=12, b=10, c=8)}
    prices = {name: np.cumsum(steps + chance(name[0], seed).normal(size=256)) for name, steps in own.items()}
    assert partition(sk.cluster(table(prices), sk.Trend())) == kinds(prices)
    walks = sk.cluster(table({name: steps.cumsum() for name, steps in own.items()}), sk.Trend())
    assert (walks.structure, [group.size for group in walks.groups]) == ("unrelated", [30])


def test_smoothing_sets_the_time_scale():
    slow, fast = (
        {kind: np.sin(np.arange(300) * pace * (1 + n / 2)) for n, kind in enumerate("ab")}
        for pace in (0.08, 1.9)
    )
    streams = {
        f"{one}{other}{n}": slow[one] + fast[other] + chance(one, other, n).normal(0, 0.1, 300)
        for one in "ab"
        for other in "ab"
        for n in range(5)
    }
    rough, smooth = (sk.cluster(table(streams), sk.Trend(200, smoothing=s), groups=2) for s in (1, 20))
    assert partition(smooth) == kinds(streams)
    assert [len({name[1] for name in group}) for group in partition(rough)] == [1, 1]


@pytest.mark.parametrize("seed", range(4))
def test_of_nine_streams_the_far_one_is_an_outlier(world, seed):
    streams = world.fleet(130, seed, a=8, c=1)
    for snapshot in (world.cluster(streams), world.follow(streams)[0].snapshot()):
        assert (partition(snapshot), snapshot.outliers) == (kinds(streams, without=["c0"]), ["c0"])


def test_a_small_group_and_the_outliers_are_found_in_a_large_fleet(world):
    streams = world.fleet(80, a=2500, b=2000, c=5, e=1, g=1)
    snapshot = world.cluster(streams)
    assert {"e0", "g0"} <= set(snapshot.outliers)
    assert len(snapshot.outliers) <= 10
    assert partition(snapshot) == kinds(streams, without=snapshot.outliers) >= kinds(names_of(c=5))


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_groups_sets_their_number(world, count):
    streams = world.fleet(130)
    for snapshot in (world.cluster(streams, groups=count), world.follow(streams, groups=count)[0].snapshot()):
        assert len(snapshot.groups) == count
        for found in partition(snapshot):
            assert all(found >= kind or found <= kind or not found & kind for kind in kinds(streams))


def test_an_outlier_does_not_use_up_one_of_the_groups(world):
    streams = world.fleet(100, a=10, b=10, e=1)
    snapshot = world.cluster(streams, groups=2)
    assert (partition(snapshot), snapshot.outliers) == (kinds(streams, without=["e0"]), ["e0"])


def test_sensitivity_moves_the_outlier_line(world):
    streams = world.fleet(100, a=20, c=1)
    dull, usual, keen = (world.cluster(streams, sensitivity=level) for level in (0.1, 1, 1.5))
    assert (dull.outliers, usual.outliers, keen.outliers[0]) == ([], ["c0"], "c0")
    assert keen.explain("c0").line == pytest.approx(usual.explain("c0").line / 1.5, rel=0.05)


def test_an_outlier_that_returns_has_recovered(world):
    streams = world.fleet(6 * WINDOW)
    world.turn(streams, ["a0"], "e", 80, 140)
    fleet, events = world.follow(streams)
    assert story(events) == [("outlier", "a0"), ("recovered", "a0")]
    assert by_stream(fleet.snapshot(), "group") == first_groups(events)
    assert by_stream(fleet.snapshot(), "since")["a0"] == news(events)[1].time


def test_one_wild_reading_is_no_event(world):
    streams = world.fleet(200)
    streams["a0"][100] = 1e4
    assert story(world.follow(streams)[1]) == []


def test_the_larger_part_of_a_split_keeps_the_id(world):
    streams, leavers = world.fleet(5 * WINDOW, a=20, b=8), names_of(a=7)
    world.turn(streams, leavers, "d", 100)
    fleet, events = world.follow(streams)
    (split,), before = news(events), first_groups(events)
    assert (split.kind, split.details["from"], list(split.details["streams"])) == (
        "split",
        before["a0"],
        leavers,
    )
    assert by_stream(fleet.snapshot(), "group") == before | dict.fromkeys(leavers, split.group)


def test_the_larger_part_of_a_merge_keeps_the_id(world):
    streams = world.fleet(7 * WINDOW)
    world.turn(streams, names_of(a=10), "b", 80)
    fleet, events = world.follow(streams)
    (merge,), before = news(events), first_groups(events)
    assert (merge.kind, merge.details["from"], merge.group) == ("merged", before["b0"], before["a0"])
    assert list(merge.details["streams"]) == names_of(b=8)
    assert by_stream(fleet.snapshot(), "group") == before | dict.fromkeys(names_of(b=8), before["a0"])


def test_the_grid_follows_values_that_leave_its_range():
    streams = BELLS.fleet(600, a=10, b=8)
    for values in streams.values():
        values[100:] += 1000
    fleet, events = BELLS.follow(streams)
    assert 1 <= sum(event.kind == "regridded" for event in events) <= 5
    assert partition(fleet.snapshot()) == kinds(streams)
    assert story(events) == []


def test_a_fleet_that_starts_idle_finds_its_groups_once_it_works(world):
    streams = world.fleet(6 * WINDOW)
    for values in streams.values():
        values[:80] = 0
    assert partition(world.follow(streams)[0].snapshot()) == kinds(streams)


def drifts(streams, **channels):
    events = sk.Fleet(sk.Density(half_life=200, drift=True)).update(table(streams, **channels))
    return [event for event in events if "drifted" in event.kind]


@pytest.mark.parametrize(
    "change", [lambda x: x + 1.5, lambda x: 30 + 2.5 * (x - 30)], ids=["level", "spread"]
)
def test_a_stream_that_leaves_its_own_past_has_drifted(change):
    streams, load = BELLS.fleet(1200, a=12), BELLS.fleet(1200, seed=1, a=12)
    load["a3"][700:] = change(load["a3"][700:])
    (event,) = drifts(streams, load=load)
    assert (event.kind, event.stream, event.details["channels"]) == ("drifted", "a3", ("load",))
    assert 700 < event.time < 1000
    assert event.details["before"] != event.details["after"]


def test_a_drift_that_a_group_shares_is_one_event():
    streams = BELLS.fleet(1200, a=10, c=8)
    for name in names_of(c=8):
        streams[name][700:] += 2
    (event,) = drifts(streams)
    assert (event.kind, list(event.details["streams"])) == ("group_drifted", names_of(c=8))


def test_autocorrelation_is_no_drift():
    values = chance("memory").normal(size=(3000, 12))
    for step in range(1, 3000):
        values[step] += 0.9 * values[step - 1]
    assert drifts(dict(zip(names_of(a=12), values.T, strict=True))) == []


def test_drift_is_reported_only_when_asked_for():
    streams = BELLS.fleet(1200, a=12)
    streams["a3"][700:] += 3
    assert story(sk.Fleet(sk.Density(half_life=200)).update(table(streams))) == [("outlier", "a3")]


def test_with_a_set_number_of_groups_the_survivors_keep_their_ids(world):
    streams = world.fleet(250)
    for name in names_of(c=6):
        streams[name][100:] = np.nan
    fleet, events = world.follow(streams, groups=3)
    before = first_groups(events)
    assert len(fleet.snapshot().groups) == 3
    assert {before["a0"], before["b0"]} <= {group.id for group in fleet.snapshot().groups}


def test_tight_groups_are_found_among_many_strangers():
    random = np.random.default_rng(0)
    walks = np.cumsum(random.normal(size=(302, 200)), axis=1)
    values = walks[[0] * 10 + [1] * 10 + list(range(2, 302))] + random.normal(0, 0.3, (320, 200))
    snapshot = sk.cluster(
        {"time": np.arange(200)} | {f"s{i:03}": row for i, row in enumerate(values)}, sk.Trend()
    )
    assert [(group.size, group.alike) for group in snapshot.groups] == [(300, False), (10, True), (10, True)]
    assert "Those in group 0 have little in common" in snapshot.summary


def test_a_stream_that_stopped_before_the_window_has_gone_silent():
    random = np.random.default_rng(0)
    values = np.sin(np.arange(200) / 5) + random.normal(0, 0.1, (5, 200))
    values[0, 50:] = np.nan
    snapshot = sk.cluster({"time": np.arange(200)} | dict(zip("abcde", values, strict=True)), sk.Trend(60))
    assert snapshot.to_arrow()["state"].to_pylist() == ["stale", *["member"] * 4]
