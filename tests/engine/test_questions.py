"""`neighbours` and `explain`."""

import pickle

import numpy as np
import pytest
from fleets import BELLS, TIDES, by_stream, names_of, news, table

import streamkin as sk


def test_neighbours_are_the_streams_own_kind_nearest_first(world):
    streams = world.fleet(100)
    streams["copy"] = streams["c0"].copy()
    for asked in (world.cluster(streams), world.follow(streams)[0]):
        near = asked.neighbours("c0", 6)
        assert (near[0].stream, near[0].distance) == ("copy", pytest.approx(0, abs=1e-3))
        assert {each.stream for each in near[1:]} == set(names_of(c=6)[1:])
        assert [each.distance for each in near] == sorted(each.distance for each in near)
        assert {each.group for each in near} == {asked.explain("c0").group}
        assert len(asked.neighbours("c0", 1000)) == len(streams) - 1


def test_a_member_lies_within_the_line_of_its_peers(world):
    snapshot = world.cluster(world.fleet(100))
    found = snapshot.explain("b3")
    assert (found.state, found.group) == ("member", by_stream(snapshot, "group")["b3"])
    assert set(found.peers) <= set(names_of(b=8)) - {"b3"}
    assert found.distance / found.line == pytest.approx(found.score, abs=0.01)
    assert found.score < 1


def test_an_outlier_is_compared_with_the_group_that_it_left(world):
    streams = world.fleet(160)
    world.turn(streams, ["a0"], "e", 90)
    fleet, events = world.follow(streams)
    found = fleet.explain("a0")
    assert (found.state, found.group, found.since) == ("outlier", None, news(events)[0].time)
    assert found.compared_with == fleet.explain("a1").group
    assert found.distance > found.line
    assert f"a0 left group {found.compared_with}" in str(found)


@pytest.mark.parametrize(("start", "stop"), [(90, 110), (125, 150)])
def test_trend_names_the_channel_and_the_stretch(start, stop):
    streams, load = TIDES.fleet(150, a=12), TIDES.fleet(150, seed=1, a=12)
    load["a0"][start:stop] = 2 * load["a0"].mean() - load["a0"][start:stop]
    found = sk.cluster(table(streams, load=load), TIDES.method()).explain("a0").difference
    assert found.channel == "load"
    assert (found.start, found.end) == pytest.approx((start, stop), abs=5)


def test_trend_says_that_a_stuck_stream_did_not_move():
    streams = TIDES.fleet(150, a=12)
    streams["a0"][50:] = 7
    assert "did not move" in str(TIDES.cluster(streams).explain("a0"))


def test_density_names_the_channel_and_the_range():
    streams, load = BELLS.fleet(600, a=12), BELLS.fleet(600, seed=1, a=12)
    load["a0"][::3] += 15
    found = sk.cluster(table(streams, load=load), sk.Density()).explain("a0")
    assert (found.state, found.difference.channel) == ("outlier", "load")
    assert 32 < found.difference.start < 45 < found.difference.end < 55
    assert "load" in str(found)


def test_streams_without_a_profile_say_what_they_need(world):
    streams = world.fleet(200)
    streams["a0"][:197] = streams["a1"][70:] = np.nan
    fleet, _ = world.follow(streams)
    for name, state in (("a0", "warming"), ("a1", "stale")):
        assert (fleet.explain(name).state, fleet.neighbours(name)) == (state, [])
        assert "readings" in str(fleet.explain(name))
    assert not {"a0", "a1"} & {each.stream for each in fleet.neighbours("a2", 100)}


def test_every_stream_can_be_explained_at_any_moment(world):
    streams, fleet = world.fleet(200, a=4, b=3), sk.Fleet(world.method(), every=8)
    for name in names_of(b=3):
        streams[name][70:] = np.nan
    streams["a0"][90:] = 0
    for _ in fleet.play(table(streams)):
        for name, state in by_stream(fleet.snapshot(), "state").items():
            assert fleet.explain(name).state == state
            assert not {"nan", "inf", "None"} & set(str(fleet.explain(name)).replace(".", " ").split())


@pytest.mark.parametrize("stream", ["nobody", 7, None])
def test_an_unknown_stream_is_named(world, stream):
    for asked in (world.cluster(world.fleet(80)), sk.Fleet(world.method())):
        for ask in (asked.explain, asked.neighbours):
            with pytest.raises(sk.InputError, match=f"no stream {stream!r}"):
                ask(stream)


def test_a_pickled_snapshot_gives_the_same_answers(world):
    streams = world.fleet(100)
    for snapshot in (world.cluster(streams), world.follow(streams)[0].snapshot()):
        explained, drawn = snapshot.explain("b3"), snapshot.sparkline("b3")
        copy = pickle.loads(pickle.dumps(snapshot))
        assert copy.to_arrow().equals(snapshot.to_arrow())
        assert (copy.groups, copy.explain("b3"), copy.sparkline("b3")) == (snapshot.groups, explained, drawn)
