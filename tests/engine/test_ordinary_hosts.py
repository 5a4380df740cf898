"""What monitoring data is like: unequal rates, errors, spikes, and hosts that come late or die."""

import numpy as np
import pytest

import streamkin as sk

TICKS = np.arange(500)


def loads(count, seed=0, period=100):
    return (
        40 + 15 * np.sin(2 * np.pi * TICKS / period) + np.random.default_rng(seed).normal(0, 2, (count, 500))
    )


def long(**channels):
    streams, times = np.indices(channels["cpu"].shape).reshape(2, -1)
    return {"stream": streams, "time": times} | {name: rows.ravel() for name, rows in channels.items()}


def kinds(data, window):
    return {event.kind for event in sk.Fleet(sk.Trend(window)).update(data)}


@pytest.mark.parametrize("slower", [3, 5, 10])
def test_hosts_that_are_read_less_often_are_in_the_same_group(slower):
    cpu = loads(20)
    cpu[:10, TICKS % slower != 0] = np.nan
    assert [group.size for group in sk.cluster(long(cpu=cpu), sk.Trend()).groups] == [20]


@pytest.mark.parametrize("rate", [0, 0.005, 0.02])
def test_stray_errors_are_no_news_and_a_storm_of_them_is(rate):
    random = np.random.default_rng(1)
    errors = random.poisson(rate, (20, 500)).astype(float)
    assert kinds(long(cpu=loads(20), errors=errors), 120) == {"formed"}
    errors[7, 420:] = random.poisson(3, 80)
    snapshot = sk.cluster(long(cpu=loads(20), errors=errors), sk.Trend(120))
    assert (snapshot.outliers, snapshot.explain(7).difference.channel) == ([7], "errors")


def test_rare_jobs_that_fire_together_still_make_groups():
    cpu = np.array([TICKS % 50 == 7] * 6 + [TICKS % 70 == 30] * 6) * 1.0
    assert [group.size for group in sk.cluster(long(cpu=cpu), sk.Trend(250)).groups] == [6, 6]


def test_a_host_that_starts_in_a_quiet_spell_raises_no_alarm():
    cpu = loads(40)
    cpu[20:][150 + 13 * np.arange(20)[:, None] > TICKS] = np.nan
    assert kinds(long(cpu=cpu), 60) == {"formed", "joined"}


def test_a_spike_is_told_as_a_rise():
    cpu = loads(20, period=288)
    cpu[0, 400] = 9999
    assert "it rose" in sk.cluster(long(cpu=cpu), sk.Trend()).explain(0).difference.how


def test_flat_hosts_are_pointed_to_density():
    assert "density finds" in sk.cluster(long(cpu=loads(20, period=1e9)), sk.Trend()).notes[-1]


@pytest.mark.parametrize("seed", range(6))
def test_two_unlike_faults_are_not_a_group(seed):
    random = np.random.default_rng(seed)
    cpu = 40 + 2 * np.cumsum(random.normal(size=500)) + random.normal(0, 2, (20, 500))
    cpu[0, 350:], cpu[1, 350:] = cpu[0, 350], 300
    assert len(sk.cluster(long(cpu=cpu), sk.Trend()).groups) == 1


def test_two_dead_hosts_stay_outliers():
    cpu = loads(20)
    cpu[:2, 150:] = 0
    assert sorted(sk.cluster(long(cpu=cpu), sk.Trend()).outliers) == [0, 1]
    assert [event.kind for event in sk.Fleet(sk.Trend(60)).update(long(cpu=cpu))] == [
        "formed",
        *["outlier"] * 2,
    ]


def test_hosts_that_spike_together_by_chance_are_not_a_group():
    cpu = loads(1000) + 40 * (np.random.default_rng(2).random((1000, 500)) < 0.003)
    assert len(sk.cluster(long(cpu=cpu), sk.Trend(120)).groups) == 1


@pytest.mark.parametrize("method", [sk.Trend(), sk.Density()], ids=["trend", "density"])
def test_one_of_three_can_be_the_outlier(method):
    cpu = loads(3)
    cpu[0] = 200 + 15 * np.sin(TICKS / 7)
    assert sk.cluster(long(cpu=cpu), method).outliers == [0]


def test_a_host_with_a_few_timeouts_is_an_outlier():
    latency = np.random.default_rng(0).lognormal(3, 0.3, (20, 3000))
    latency[0, ::16] = 5000
    assert sk.cluster(long(cpu=latency), sk.Density()).outliers == [0]


def test_a_sensor_that_dies_on_a_shared_cycle_is_only_stale():
    cpu = loads(12, period=800)
    cpu[0, 300:] = np.nan
    events = sk.Fleet(sk.Density(half_life=40)).update(long(cpu=cpu))
    assert [event.kind for event in events if event.stream == 0] == ["stale"]


@pytest.mark.parametrize("moving", [10, 25, 60])
def test_a_host_that_froze_early_in_the_window_did_not_move(moving):
    cpu = loads(20)
    cpu[0, 244 + moving :] = cpu[0, 244 + moving]
    assert "did not move" in sk.cluster(long(cpu=cpu), sk.Trend()).explain(0).difference.how
