"""Sections 2 and 3.1 of the trend paper: TRIX, the PLA and DPLA, against worked values and slow twins."""

from itertools import permutations

import numpy as np
import pytest
import trend_twins as twins
from fleets import BELLS, chance, clock, feed, table
from numpy.testing import assert_allclose

import streamkin as sk

A, B = [8, 16, 24, 32, 24, 16, 8, 8, 24, 40], list(range(8, 81, 8))


def walks(count, steps):
    return {f"w{n}": 100 + chance("walk", n).normal(size=steps).cumsum() for n in range(count)}


def plain(segments):
    return [(segment.start, segment.end, segment.slope) for segment in segments]


def played(streams, method, **settings):
    fleet = sk.Fleet(method, **settings)
    feed(fleet, table(streams), 97)
    fleet.finish()
    return fleet


def test_the_worked_example():
    smooth = [8, 9, 11.5, 15.5, 18.75, 19.9375, 18.78125, 16.5625, 16.25, 19.30078125]
    assert_allclose(8 * np.cumprod(1 + np.nan_to_num(sk.trix(A, 3)) / 100), smooth)
    a, b = sk.pla(A, 3), sk.pla(B, 3)
    assert [(segment.start, segment.trend) for segment in a] == [(0, "up"), (5, "down"), (8, "up")]
    assert_allclose([segment.slope for segment in a], [2.3875, -1.2291667, 3.05078125], 1e-6)
    assert [segment.trend for segment in b] == ["up"]
    assert sk.dpla(sk.pla(A, 3, ends="raw"), sk.pla(B, 3, ends="raw")) == pytest.approx(56)
    assert sk.dpla(a, b) == pytest.approx(37.0625)
    assert sk.dpla(a, b, unit=True) == pytest.approx(2 / 3)


@pytest.mark.parametrize(("distance", "expected"), [(None, 37.0625), ("unit-dpla", 2 / 3)])
def test_the_worked_example_in_a_snapshot(distance, expected):
    method = sk.Trend(window=10, smoothing=3, distance=distance)
    snapshot = sk.cluster({"time": range(10), "a": A, "b": B, "c": B}, method, grouping=sk.CTCS())
    assert plain(snapshot.segments("a")) == plain(sk.pla(A, 3))
    assert snapshot.neighbours("a")[0].distance == pytest.approx(expected)


@pytest.mark.parametrize("log", [False, True])
def test_trix_is_equation_2(log):
    values = walks(1, 200)["w0"]
    assert_allclose(sk.trix(values, 7, log=log)[1:], twins.trix(np.log(values) if log else values, 7), 1e-7)


@pytest.mark.parametrize("steps", [30, 31, 47, 200])
def test_the_incremental_pla_is_that_of_the_whole_series(steps):
    streams = walks(4, steps)
    fleet = played(streams, sk.Trend(30, smoothing=4, distance="dpla"))
    for name, values in streams.items():
        assert_allclose(plain(fleet.segments(name)), twins.pla(values, 4, 30), 1e-5)
        assert_allclose(plain(sk.pla(values, 4, window=30)), twins.pla(values, 4, 30), 1e-5)


def test_dpla_is_equation_5_and_obeys_the_triangle_inequality():
    streams = walks(9, 75)
    fleet = played(streams, sk.Trend(30, smoothing=2), grouping=sk.CTCS())
    apart = {(name, n.stream): n.distance for name in streams for n in fleet.neighbours(name, 8)}
    for x, y in permutations(streams, 2):
        expected = twins.dpla(twins.pla(streams[x], 2, 30), twins.pla(streams[y], 2, 30))
        assert apart[x, y] == pytest.approx(expected, 1e-5)
        assert sk.dpla(fleet.segments(x), fleet.segments(y)) == pytest.approx(expected, 1e-5)
    assert all(apart[x, z] <= 1.00001 * (apart[x, y] + apart[y, z]) for x, y, z in permutations(streams, 3))


def test_logarithms_make_scale_count_for_nothing_and_pass_over_a_zero():
    streams = walks(3, 40)
    streams |= {"dear": 300 * streams["w0"], "hit": np.where(np.arange(40) == 20, 0, streams["w1"])}
    fleet = played(streams, sk.Trend(30, smoothing=3, log=True), grouping=sk.CTCS())
    assert_allclose(plain(fleet.segments("dear")), twins.pla(np.log(streams["w0"]), 3, 30), 1e-5)
    assert [fleet.neighbours(name)[0].stream for name in ("dear", "hit")] == ["w0", "w1"]


def test_a_stuck_stream_turns_flat():
    assert [segment.trend for segment in sk.pla([*range(20), *[19] * 40], 3)] == ["up", "flat"]


def test_a_stream_without_a_new_value_keeps_its_pla():
    streams = walks(4, 28)
    streams["w0"][25:] = np.nan
    fleet = played(streams, sk.Trend(28, smoothing=3, distance="dpla"))
    assert_allclose(plain(fleet.segments("w0")), twins.pla(streams["w0"][:25], 3, 25), 1e-5)


def test_short_gaps_are_bridged_and_long_ones_left_out():
    values = np.arange(40.0)
    values[[5, 6, *range(15, 25)]] = np.nan
    assert plain(sk.pla(values, 1)) == [(0, 14, 1), (25, 39, 1)]
    assert sk.dpla(sk.pla(values, 1), sk.pla(3 * np.arange(40), 1)) == 2 * 28


def test_any_trend_fleet_has_segments_with_times_for_each_channel():
    streams, times = walks(4, 30), clock(30)
    data = table(streams, times, load={name: -values for name, values in streams.items()})
    segments = sk.cluster(data, sk.Trend(30, smoothing=3)).segments("w1")
    value, load = ([s for s in segments if s.channel == channel] for channel in ("value", "load"))
    assert_allclose(plain(value), twins.pla(streams["w1"], 3, 30), 1e-5)
    assert [s.slope for s in load] == [-s.slope for s in value]
    assert [s.until.replace(tzinfo=None) for s in value] == [times[s.end].item() for s in value]


@pytest.mark.parametrize(
    "call",
    [
        lambda: sk.pla([1], 3),
        lambda: sk.pla("text", 3),
        lambda: sk.pla(A, 0),
        lambda: sk.pla(A, 3, window=1),
        lambda: sk.pla(A, 3, ends="both"),
        lambda: sk.trix([0, -1, -2], 3, log=True),
        lambda: sk.dpla(A, B),
        lambda: sk.Trend(distance="cosine"),
        lambda: BELLS.cluster(BELLS.fleet(20)).segments("a0"),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(sk.InputError):
        call()
