"""Steps, ticks, lateness and regroups."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow.compute as pc
import pytest
from fleets import (
    BELLS,
    TIDES,
    WINDOW,
    between,
    by_stream,
    chance,
    clock,
    feed,
    is_balanced,
    kinds,
    names_of,
    news,
    partition,
    rows,
    story,
    table,
)

import streamkin as sk

MONTHS = np.arange("2010-01", "2016-09", dtype="M8[M]")
STEPS = {
    "15s": clock(80, step=np.timedelta64(15, "s")),
    "250ms": clock(80, step=np.timedelta64(250, "ms")),
    "1d": clock(80, step=np.timedelta64(1, "D")),
    "1w": clock(80, step=np.timedelta64(7, "D")),
    "1mo": MONTHS.astype("M8[D]"),
    "1mo at its end": (MONTHS + 1).astype("M8[D]") - 1,
    "3mo": (MONTHS[0] + 3 * np.arange(80)).astype("M8[D]"),
    "1y": np.arange("1930", "2010", dtype="M8[Y]").astype("M8[D]"),
    "5": 1602 + 5 * np.arange(80),
    "1 below zero": np.arange(80) - 50,
    "0.1": np.arange(80) / 10,
    "0.1 added up": np.cumsum(np.full(80, 0.1)),
    "0.1 far from zero": 1.7e9 + np.arange(80) / 10,
    "0.25": np.arange(80) / 4,
}


@pytest.mark.parametrize("step", STEPS)
def test_the_step_is_inferred_and_reported(step):
    streams = TIDES.fleet(80)
    snapshot = sk.cluster(table(streams, STEPS[step]), TIDES.method())
    assert any(note.startswith(f"step {step.split()[0]} ") for note in snapshot.notes)
    assert by_stream(snapshot, "score") == by_stream(TIDES.cluster(streams), "score")


def test_the_step_is_each_streams_own_spacing():
    streams = TIDES.fleet(80)
    data = table(streams, clock(80))
    data["time"] += np.tile(np.arange(24) * np.timedelta64(2, "s"), 80)
    snapshot = sk.cluster(data, sk.Trend(window="64m"))
    assert by_stream(snapshot, "score") == by_stream(TIDES.cluster(streams), "score")


@pytest.mark.parametrize("window", ["64m", "1h4m", "3840s", timedelta(minutes=64), np.timedelta64(64, "m")])
def test_a_window_may_be_a_duration(window):
    data = table(TIDES.fleet(80), clock(80))
    assert sk.cluster(data, sk.Trend(window)).to_arrow() == sk.cluster(data, sk.Trend(64)).to_arrow()


def test_one_answer_places_the_streams_that_cover_half_the_window():
    streams = TIDES.fleet(WINDOW)
    streams["a0"][: WINDOW // 2] = streams["a1"][: WINDOW // 2 + 1] = streams["a2"][WINDOW // 2 :] = np.nan
    states = by_stream(TIDES.cluster(streams), "state")
    assert [states[name] for name in names_of(a=3)] == ["member", "warming", "member"]


def test_without_a_half_life_no_stream_is_too_old():
    streams = BELLS.fleet(3000)
    streams["a0"][200:] = np.nan
    assert partition(sk.cluster(table(streams), sk.Density())) == kinds(streams)


def test_trend_skips_weekends():
    streams = TIDES.fleet(100)
    data = table(streams, np.busday_offset("2024-01-01", np.arange(100)))
    fleet = sk.Fleet(TIDES.method())
    list(fleet.play(data))
    assert by_stream(sk.cluster(data, TIDES.method()), "score") == by_stream(TIDES.cluster(streams), "score")
    assert by_stream(fleet.snapshot(), "score") == by_stream(TIDES.follow(streams)[0].snapshot(), "score")


@pytest.mark.parametrize("pause", [40, 5000])
def test_an_outage_of_the_whole_fleet_is_no_event(world, pause):
    streams, fleet = world.fleet(200), sk.Fleet(world.method())
    events = feed(fleet, table(streams, np.arange(200) + pause * (np.arange(200) >= 100)), 10)
    assert story(events) == []
    assert partition(fleet.snapshot()) == kinds(streams)
    assert fleet.snapshot().counts.dropped == {}
    assert fleet.snapshot().time > pause + 190


def test_times_come_back_as_utc_datetimes_or_numbers(world):
    streams = world.fleet(80)
    dated, plain = sk.Fleet(world.dated()).update(table(streams, clock(80))), world.follow(streams)[1]
    assert dated[0].time == datetime(2024, 3, 4, tzinfo=UTC) + timedelta(minutes=plain[0].time)
    with pytest.raises(AttributeError):
        dated[0].kind = "moved"


def test_every_sets_the_time_between_regroups(world):
    times = sk.replay(table(world.fleet(120)), world.method(), every=10)["time"]
    assert times.unique().to_pylist() == list(range(10, 121, 10))


def delayed(data, most):
    return rows(data, np.argsort(data["time"] + chance("delay").uniform(0, most, len(data["time"]))))


@pytest.mark.parametrize(("delay", "lateness"), [(1.5, None), (6, 6)])
def test_readings_within_the_lateness_are_not_lost(world, delay, lateness):
    streams, fleet = world.fleet(120), sk.Fleet(world.method(), lateness=lateness)
    assert story(feed(fleet, delayed(table(streams), delay), 12)) == []
    assert fleet.snapshot().counts.dropped == {}
    assert partition(fleet.snapshot()) == kinds(streams)


@pytest.mark.parametrize(("world", "dropped"), [(TIDES, {"late": 1}), (BELLS, {})], ids=["trend", "density"])
def test_a_late_reading_is_dropped_by_trend_and_taken_by_density(world, dropped):
    fleet = sk.Fleet(world.method())
    fleet.update(table(world.fleet(80)))
    fleet.add("a0", 60, 30.0)
    assert fleet.snapshot().counts.dropped == dropped
    assert fleet.snapshot().counts.received == 80 * 24 + 1


def test_a_fleet_goes_on_when_most_of_it_dies(world):
    streams, fleet = world.fleet(260, a=30, b=5, c=5), sk.Fleet(world.method())
    for name in names_of(a=30):
        streams[name][100:] = np.nan
    events = feed(fleet, table(streams), 30)
    assert set(story(events)) == {("ended", None), *(("stale", name) for name in names_of(a=30))}
    assert partition(fleet.snapshot()) == kinds(names_of(b=5, c=5))
    assert fleet.snapshot().time > 250
    assert fleet.snapshot().counts.dropped == {}


@pytest.mark.parametrize("pause", [90, 5 * WINDOW], ids=["stale", "retired"])
def test_a_stream_that_returns_rejoins_its_group(world, pause):
    streams = world.fleet(160 + pause)
    streams["a0"][70 : 70 + pause] = np.nan
    fleet, events = world.follow(streams)
    assert [kind for kind, _ in story(events)] == ["stale", *["retired"] * (pause > 90), "joined"]
    assert partition(fleet.snapshot()) == kinds(streams)


def test_a_clock_that_is_put_right_is_trusted_again(world):
    streams, fleet = world.fleet(220), sk.Fleet(world.method())
    data = table(streams)
    data["time"][(data["stream"] == "a0") & (data["time"] < 100)] += 10**7
    assert story(feed(fleet, data, 48)) == [("joined", "a0")]
    assert partition(fleet.snapshot()) == kinds(streams)


def test_two_wrong_clocks_do_not_make_the_others_late(world):
    streams, fleet = world.fleet(150), sk.Fleet(world.method())
    data = table(streams)
    data["time"][np.isin(data["stream"], ["a0", "b0"])] += 10**7
    feed(fleet, data, 24)
    fleet.regroup()
    for snapshot in (fleet.snapshot(), sk.cluster(data, world.method())):
        assert partition(snapshot) == kinds(streams, without=["a0", "b0"])
        assert "late" not in snapshot.counts.dropped


def test_readings_far_ahead_wait_in_bounded_space(world):
    fleet, count = sk.Fleet(world.method()), 1_500_000
    fleet.update(table(dict(enumerate(world.fleet(50).values()))))
    fleet.update({"stream": np.full(count, 3), "time": 10**7 + np.arange(count), "value": np.ones(count)})
    counts = fleet.snapshot().counts
    assert counts.pending <= 1_001_000
    assert is_balanced(counts)
    assert counts.named == {"ahead of the other streams": (3,)}


def test_regroup_reads_the_open_tick(world):
    streams, fleet = world.fleet(WINDOW), sk.Fleet(world.method(), every=1000)
    assert fleet.update(table(streams)) == []
    assert [event.kind for event in fleet.regroup()] == ["formed"] * 3
    assert (fleet.snapshot().time, partition(fleet.snapshot())) == (WINDOW - 1, kinds(streams))


def test_regroup_closes_nothing(world):
    data, fleet, undisturbed = table(world.fleet(120)), sk.Fleet(world.method()), sk.Fleet(world.method())
    undisturbed.update(data)
    fleet.update(rows(data, slice(80 * 24 + 5)))
    fleet.regroup()
    fleet.update(rows(data, slice(80 * 24 + 5, None)))
    assert fleet.snapshot().counts == undisturbed.snapshot().counts
    assert fleet.snapshot().to_arrow() == undisturbed.snapshot().to_arrow()


def test_regroup_does_not_hurry_a_debounce(world):
    streams = world.fleet(160)
    world.turn(streams, ["a0"], "e", 80)
    data, fleet = table(streams), sk.Fleet(world.method())
    events = fleet.update(between(data, 0, 80))
    for step in range(80, 160):
        events += fleet.update(between(data, step, step + 1)) + fleet.regroup()
        if by_stream(fleet.snapshot(), "score")["a0"] > 1:
            break
    assert story(events) == []
    assert [fleet.regroup() for _ in range(20)] == [[]] * 20
    assert story(events + fleet.update(between(data, step + 1, 160))) == [("outlier", "a0")]


def test_looking_changes_nothing(world):
    streams = world.fleet(150)
    world.turn(streams, ["a0"], "e", 70)
    data, watched, left_alone, events = table(streams), sk.Fleet(world.method()), sk.Fleet(world.method()), []
    for number, reading in enumerate(zip(*(column.tolist() for column in data.values()), strict=True)):
        events += watched.add(*reading)
        if number % 101 == 0:
            assert watched.snapshot().to_arrow() == watched.snapshot().to_arrow()
            watched.neighbours("a0")
            watched.explain("a0")
    assert events == left_alone.update(data)
    assert watched.snapshot().to_arrow() == left_alone.snapshot().to_arrow()


def test_a_snapshot_keeps_its_rows_while_the_fleet_goes_on(world):
    streams, fleet = world.fleet(160), sk.Fleet(world.method())
    world.turn(streams, ["a0"], "e", 80)
    fleet.update(between(table(streams), 0, 80))
    snapshot = fleet.snapshot()
    before = snapshot.to_arrow().to_pylist()
    fleet.update(between(table(streams), 80, 160))
    assert (snapshot.to_arrow().to_pylist(), fleet.snapshot().outliers) == (before, ["a0"])


def test_replay_does_not_look_ahead(world):
    streams = world.fleet(160)
    streams["b0"][:110] = np.nan
    streams["a0"][100:] *= 1000
    whole, start = (sk.replay(between(table(streams), 0, stop), world.method()) for stop in (160, 100))
    assert whole.column_names == ["time", "stream", "group", "state", "score", "since"]
    assert whole.filter(pc.field("time") <= 100) == start
    assert "member" in start["state"].to_pylist()


def test_play_gives_the_live_events_and_goes_to_the_end(world):
    streams, fleet, shares = world.fleet(160), sk.Fleet(world.method()), []
    world.turn(streams, ["a0"], "e", 70)
    played = [event for events in fleet.play(table(streams), progress=shares.append) for event in events]
    assert played == sk.Fleet(world.method()).update(table(streams))
    assert news(played)
    assert (fleet.snapshot().time, fleet.snapshot().counts.pending) == (160, 0)
    assert shares == sorted(shares)
    assert shares[-1] > 0.9


def test_a_fleet_can_go_live_after_playing_its_history(world):
    streams, fleet = world.fleet(160), sk.Fleet(world.method(), every=20)
    list(fleet.play(between(table(streams), 0, 85)))
    assert feed(fleet, between(table(streams), 85, 160), 24) == []
    assert fleet.snapshot().counts.dropped == {}


def test_an_early_regroup_does_not_fix_the_step_too_soon(world):
    streams, fleet = world.fleet(100), sk.Fleet(world.dated())
    data = table(streams, clock(100))
    assert fleet.update(rows(data, slice(24))) + fleet.regroup() == []
    assert fleet.update(rows(data, slice(24, None))) == sk.Fleet(world.dated()).update(data)
    assert partition(fleet.snapshot()) == kinds(streams)


def test_a_wrong_clock_that_reports_first_makes_nothing_late(world):
    streams, fleet = world.fleet(100), sk.Fleet(world.method())
    assert fleet.add("wrong", 10**9, 30.0) + fleet.regroup() == []
    feed(fleet, table(streams), 24)
    assert fleet.snapshot().counts.dropped == {}
    assert partition(fleet.snapshot()) == kinds(streams)


@pytest.mark.parametrize("survivors", [1, 2])
def test_the_last_streams_keep_the_clock_going(world, survivors):
    streams, fleet = world.fleet(250, a=10), sk.Fleet(world.method())
    dead = names_of(a=10)[survivors:]
    for name in dead:
        streams[name][80:] = np.nan
    assert [stream for kind, stream in story(feed(fleet, table(streams), 5)) if kind == "stale"] == dead


def test_density_takes_a_history_that_comes_stream_by_stream():
    streams, fleet = BELLS.fleet(200), sk.Fleet(BELLS.method())
    for name, values in streams.items():
        fleet.update(table({name: values[:160]}))
    fleet.update(between(table(streams), 160, 200))  # the later kinds' groups must outlast the debounce
    assert fleet.snapshot().counts.dropped == {}
    assert partition(fleet.snapshot()) == kinds(streams)


def test_a_kind_that_reports_more_slowly_raises_no_alarm(world):
    streams = world.fleet(200)
    for name in names_of(c=6):
        streams[name][np.arange(200) % 5 > 0] = np.nan
    fleet, events = world.follow(streams)
    assert partition(fleet.snapshot()) == kinds(streams)
    assert "outlier" not in {event.kind for event in events}
