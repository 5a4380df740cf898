"""The density paper's mechanisms, each against its twin or the truth."""

import math

import numpy as np
import pytest
import twins
from fleets import chance
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import streamkin as sk
from streamkin.datasets import five_clusters, gaussian_streams

BOUNDS = (-6, 6)
LOCALIZED = {"estimator": "localized", "bounds": BOUNDS}


def table(values, start=0):
    """From (readings, streams, channels)."""
    readings, streams, channels = values.shape
    columns = {f"c{at}": values[:, :, at].ravel() for at in range(channels)}
    return {
        "stream": np.tile(range(streams), readings),
        "time": start + np.arange(readings).repeat(streams),
    } | columns


def estimate(readings, **settings):
    return sk.cluster(table(readings[:, None]), sk.Density(**settings)).density(0)


def follow(values, batch=None, shards=1, **settings):
    fleet, batch = sk.Fleet(sk.Density(**settings), shards=shards), batch or len(values)
    events = [
        e for at in range(0, len(values), batch) for e in fleet.update(table(values[at : at + batch], at))
    ]
    return fleet, events + fleet.regroup()


@pytest.mark.parametrize(("channels", "granularity"), [(1, 37), (2, 13), (3, 7), (4, 5)])
@pytest.mark.parametrize(("kernel", "twin"), [("gaussian", twins.bell), ("epanechnikov", twins.parabola)])
@pytest.mark.parametrize("radius", [2, math.inf])
def test_localized_estimation_is_equation_1_within_its_radius(channels, granularity, kernel, twin, radius):
    readings, axis = chance(channels).normal(size=(60, channels)), np.linspace(*BOUNDS, granularity + 1)
    found = estimate(
        readings, granularity=granularity, bandwidth=1.7, kernel=kernel, radius=radius, **LOCALIZED
    )
    np.testing.assert_allclose(found.probes, [axis] * channels)
    np.testing.assert_allclose(found.densities, twins.density(readings, axis, 1.7, twin, radius), atol=1e-12)


@pytest.mark.parametrize(("kernel", "twin"), [("gaussian", twins.bell), ("epanechnikov", twins.parabola)])
@pytest.mark.parametrize("radius", [1, 1.5, 2])
def test_the_error_stays_within_theorem_2(kernel, twin, radius):
    axis, settings = np.linspace(*BOUNDS, 25), {"granularity": 24, "bandwidth": 0.7, "kernel": kernel}
    just_outside = np.full((20, 2), 1.001 * radius * 0.7 / math.sqrt(2))  # of the middle probe's reach
    for readings in (chance().normal(size=(200, 2)), just_outside):
        found = estimate(readings, radius=radius, **settings, **LOCALIZED)
        error = np.abs(twins.density(readings, axis, 0.7, twin) - found.densities).max()
        assert 0 < error <= found.error_bound
    assert error > 0.99 * found.error_bound
    if kernel == "gaussian":
        assert found.error_bound == pytest.approx(math.exp(-(radius**2) / 2) / (2 * math.pi * 0.7**2))


@pytest.mark.parametrize(("kernel", "twin"), [("gaussian", twins.bell), ("epanechnikov", twins.parabola)])
def test_binning_comes_close_to_equation_1(kernel, twin):
    readings = chance().normal(size=(300, 2))
    found = estimate(readings, granularity=70, bounds=BOUNDS, bandwidth=0.6, kernel=kernel)
    exact = twins.density(readings, found.probes[0], 0.6, twin)
    assert np.abs(found.densities - exact).max() < 0.015 * exact.max()
    assert found.error_bound is None


def test_localized_estimation_decays_lazily_in_any_order():
    times, readings = chance().permutation(3000), chance().normal(size=(3000, 1))
    method = sk.Density(10, granularity=20, bandwidth=1, radius=math.inf, **LOCALIZED)
    found = sk.cluster(table(readings[:, None]) | {"time": times}, method).density(0)
    exact = twins.density(readings, found.probes[0], 1, weights=twins.weights(times, 2999, 10))
    np.testing.assert_allclose(found.densities, exact, atol=1e-9)


def test_each_channel_may_have_its_own_bounds_and_bandwidth():
    readings = chance().normal(size=(100, 2))
    same = estimate(readings, bandwidth=0.5, **LOCALIZED)
    own = {"bounds": {"c0": BOUNDS, "c1": (-600, 600)}, "bandwidth": {"c0": 0.5, "c1": 50}}
    scaled = estimate(readings * [1, 100], **LOCALIZED | own)
    np.testing.assert_allclose(scaled.densities * 100, same.densities, atol=1e-9)


@pytest.mark.parametrize("estimator", ["binned", "localized"])
def test_no_reading_falls_between_the_probes_or_beyond_the_bounds(estimator):
    readings = np.array([[1.5], [1e308]] * 10)
    found = estimate(readings, granularity=4, bounds=BOUNDS, bandwidth=0.01, estimator=estimator)
    assert found.readings == pytest.approx(20)
    assert min(found.masses[2:]) > 0.2


def test_bounds_that_were_inferred_follow_the_values():
    values = chance().normal(size=(1500, 6, 1))
    values[300:] += 40
    fleet, events = follow(values, half_life=50, estimator="localized")
    assert "regridded" in {event.kind for event in events}
    assert fleet.density(0).centres(1).item() == pytest.approx(40, abs=0.5)


@pytest.mark.parametrize("settings", [{}, {"granularity": 100}, {"estimator": "localized"}], ids=str)
def test_the_density_is_readable_at_any_point(settings):
    found, points = (
        estimate(chance().normal(size=(200_000, 1)), **settings),
        np.array([-1.23, 0.1, 0.77, 1e9]),
    )
    np.testing.assert_allclose(found.at(points), twins.bell(points), atol=0.02)
    near = found.probes[0, 30] + 1e-3
    assert found.at(near, between="nearest") == found.densities[30] != found.at(near)


def test_streams_are_compared_by_equation_3():
    values = chance().normal(size=(80, 4, 2)) + np.array([0, 0.5, 1, 2])[:, None]
    method = sk.Density(granularity=12, bounds=(-8, 10), bandwidth=1.2, estimator="localized", distance="l2")
    snapshot = sk.cluster(table(values), method)
    exact = [twins.density(values[:, at], np.linspace(-8, 10, 13), 1.2) for at in range(4)]
    apart = np.array([math.sqrt(np.sum((exact[0] - other) ** 2)) for other in exact[1:]])
    found = [snapshot.density(0).distance(snapshot.density(other)) for other in (1, 2, 3)]
    np.testing.assert_allclose(found, apart * 1.5, rtol=0.01)  # the root of a cell's area
    ratios = [neighbour.distance for neighbour in snapshot.neighbours(0)] / apart
    np.testing.assert_allclose(ratios, ratios[0], rtol=0.01)


@pytest.mark.parametrize("channels", [3, 4])
def test_the_joint_grid_sees_what_no_pair_of_channels_shows(channels):
    signs = chance().choice([-1, 1], (400, 12, channels))
    signs[:, :, 0] = signs[:, :, 1:].prod(axis=2) * np.array([1] * 11 + [-1])
    snapshot = sk.cluster(table(signs + chance().normal(0, 0.1, signs.shape)), sk.Density(granularity=8))
    assert snapshot.outliers == [11]
    assert "go together" in str(snapshot.explain(11))


@pytest.mark.parametrize("distance", ["hellinger", "l2"])
@pytest.mark.parametrize("channels", [2, 5])
def test_a_stream_that_lacks_a_channel_does_not_disturb_the_others(distance, channels):
    values = chance().normal(size=(300, 13, channels)) + 4 * (np.arange(13) % 2)[:, None]
    values[:, 12, 0] = np.nan
    snapshot = sk.cluster(table(values), sk.Density(estimator="localized", distance=distance))
    groups = snapshot.to_arrow()["group"].to_pylist()
    assert adjusted_rand_score(groups[:12], [0, 1] * 6) == 1
    assert snapshot.density(12, ["c1"]).masses.sum() == pytest.approx(1, abs=0.01)
    assert snapshot.explain(12).stream == 12


def test_the_densest_regions_are_the_fullest_boxes():
    middles = np.repeat([[-3.75, 2.25], [0.75, 0.75], [3.75, -2.25]], [500, 300, 200], axis=0)
    found = estimate(middles + chance().normal(0, 0.1, middles.shape), granularity=79, bounds=BOUNDS)
    regions = found.regions(3)
    assert [region.share for region in regions] == pytest.approx([0.5, 0.3, 0.2], abs=0.01)
    for region, middle in zip(regions, middles[[0, 500, 800]], strict=True):
        assert all(low < at < high for at, (low, high) in zip(middle, region.ranges.values(), strict=True))


def shifted():
    """Stream 0 moves by three deviations at its 1,050th reading."""
    values = chance("windows").normal(size=(1500, 8, 1))
    values[1050:, 0] += 3
    return values


@pytest.mark.parametrize("drift", ["window", "regions"])
def test_a_window_joins_the_history_or_replaces_it(drift):
    values, settings = shifted(), {"granularity": 48, "bandwidth": 0.4, "radius": math.inf, **LOCALIZED}
    fleet, events = follow(values, window_readings=100, drift=drift, regions=2, **settings)
    (event,) = (event for event in events if event.kind == "drifted")
    assert (event.stream, len(event.details["after"])) == (0, 2)
    assert 1100 <= event.time <= 1200
    assert fleet.density(0).readings in (400, 500)  # from the window with the change, or from the next
    assert fleet.density(1).readings == 1500
    for stream, found in enumerate(map(fleet.density, (0, 1))):
        kept = values[-int(found.readings) :, stream].clip(*BOUNDS)
        np.testing.assert_allclose(found.densities, twins.density(kept, found.probes[0], 0.4), atol=1e-9)


def test_only_the_whole_window_sees_a_change_outside_the_densest_regions():
    values = chance().normal(0, 0.3, size=(4000, 4, 1))
    values[3000::12, 0] = 5
    for drift, alarms in {"window": [0], "regions": []}.items():
        _, events = follow(values, window_readings=500, drift=drift, regions=2, bounds=BOUNDS)
        assert [event.stream for event in events if event.kind == "drifted"] == alarms


@pytest.mark.parametrize("settings", [{}, LOCALIZED], ids=["default", "localized"])
def test_batches_and_shards_do_not_move_a_window(settings):
    settings = {"window_readings": 100, "drift": "window", **settings}
    (one, events), (other, same) = follow(shifted(), **settings), follow(shifted(), 37, 3, **settings)
    assert events == same
    np.testing.assert_allclose(one.density(0).masses, other.density(0).masses, rtol=1e-12)


@pytest.mark.parametrize("number", [1, 7, 10])
def test_the_weighted_probes_cluster_a_stream_as_well_as_its_readings_do(number):
    cloud = five_clusters(number, 10_000)
    points = cloud.values[:, 0]
    with threadpool_limits(1):
        best = KMeans(5, n_init=10, random_state=0).fit(points).inertia_
    centres = sk.cluster(cloud.table(), sk.Density(granularity=199)).density(0).centres(5)
    assert np.sum((points[:, None] - centres) ** 2, axis=2).min(axis=1).sum() < 1.01 * best


def test_the_far_probes_of_the_default_grid_draw_no_centre():
    readings = chance().normal(size=(2000, 1)) + np.repeat([0, 10], 1000)[:, None]
    readings[0] = 1e6
    np.testing.assert_allclose(estimate(readings).centres(2), [[0], [10]], atol=0.3)


def test_the_ten_groups_of_section_5_2_are_found_without_k():
    cloud = gaussian_streams()
    groups = sk.cluster(cloud.table(), sk.Density()).to_arrow()["group"].to_pylist()
    assert None not in groups
    assert adjusted_rand_score(groups, cloud.labels) == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"granularity": 2.5}, "granularity"),
        ({"granularity": 4000, "memory": 100}, "memory allows"),
        ({"bounds": (1, 1)}, "a low and a higher"),
        ({"bounds": {"cpu": (0, 1)}}, "channels are"),
        ({"bandwidth": math.nan}, "above zero"),
        ({"kernel": "box"}, "epanechnikov"),
        ({"radius": 3}, "localized"),
        ({"drift": "regions"}, "window_readings"),
        ({"half_life": 5, "window_readings": 50}, "only one"),
    ],
)
def test_bad_settings_name_their_fix(settings, words):
    with pytest.raises(sk.InputError, match=words):
        estimate(chance().normal(size=(50, 2)), **settings)


def test_bad_questions_name_their_fix():
    data = table(chance().normal(size=(50, 3, 4)))
    snapshot = sk.cluster(data, sk.Density())
    pair = snapshot.density(0, ["c0", "c1"])
    for words, ask in {
        "channels= one of": lambda: snapshot.density(0),
        "no stream": lambda: snapshot.density(7),
        "Only Density": lambda: sk.cluster(data, sk.Trend()).density(0),
        "one number for each": lambda: pair.at([1, 2, 3]),
        "different grids": lambda: pair.distance(snapshot.density(1, "c0")),
        "whole number": lambda: pair.centres(0),
    }.items():
        with pytest.raises(sk.InputError, match=words):
            ask()
