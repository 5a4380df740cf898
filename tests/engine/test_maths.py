"""Promise 1: the fast code agrees with slow, obvious twins. Only this file reaches into the engine."""

import numpy as np
import pyarrow as pa
import pytest
import twins
from fleets import chance, feed, rows
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import fcluster, linkage

import streamkin as sk
from streamkin.grouping.centres import medians
from streamkin.grouping.gaps import gaps_to_nearest
from streamkin.grouping.pieces import polished, ward_cut
from streamkin.keys import UNKNOWN, KeyTable, keys_of, newcomers
from streamkin.methods.density.axes import mapped
from streamkin.methods.trend.shapes import PATH_CLIP, SLOPE_CLIP, shapes
from streamkin.methods.trend.window import longest_bridge, resmooth
from streamkin.profiles import distances_to_all, mean_profiles
from streamkin.readings import Batch
from streamkin.shards.sampling import lowest_keys
from streamkin.store import Column, Store
from streamkin.survey import SAMPLE_ROWS, Survey

WINDOW, STEP, TICKS = 40, 10, 110


def view_after(method, data):
    """The method's state once a live fleet has taken in all of the data. Stream n has slot n."""
    fleet = sk.Fleet(method)
    feed(fleet, data, 97)
    list(fleet.play(rows(data, slice(0))))
    assert fleet.snapshot().counts.absorbed == len(data["time"])
    (shard,) = fleet._live.shards.host.shards
    assert shard.registry.ids(np.arange(4)) == [0, 1, 2, 3]
    return shard.view


def ring(view, name, stream):
    return np.roll(view.state[name][stream, 0], -view.now.tick)


def uneven(count, steps, **channels):
    """Four streams that first report in turn, and then at random."""
    rng = chance("uneven")
    streams = np.append(np.arange(4), rng.integers(4, size=count - 4))
    times = np.sort(rng.integers(steps, size=count)).astype(float)
    return {"stream": streams, "time": times} | {name: draw(rng, count) for name, draw in channels.items()}


def walk(rng, count):
    return 100 + rng.normal(size=count).cumsum()


def bell(rng, count):
    return rng.normal(5, 2, count)


def means_of(data, stream):
    own = rows(data, data["stream"] == stream)
    return twins.tick_means(own["time"], own["value"], np.unique(data["time"] // STEP), STEP)


@pytest.mark.parametrize("period", [1, 2.5, 9])
def test_slopes_are_those_of_the_triple_ema_of_bridged_tick_means(period):
    data = uneven(900, TICKS * STEP, value=walk)
    view = view_after(sk.Trend(WINDOW, step=STEP, smoothing=period), data)
    for stream in range(4):
        means = means_of(data, stream)
        assert np.isnan(means[-WINDOW:]).any()
        expected = twins.slopes(twins.bridged(means, longest_bridge(WINDOW)), period)
        assert_allclose(ring(view, "slopes", stream), expected[-WINDOW:], atol=1e-5)


@pytest.mark.parametrize("extra", [0, 1])
def test_only_short_gaps_are_bridged(extra):
    longest, data = longest_bridge(WINDOW), uneven(6000, TICKS * STEP, value=walk)
    ticks = data["time"] // STEP
    data = rows(data, (data["stream"] != 2) | (ticks < 85) | (ticks >= 85 + longest + extra))
    changes = ring(view_after(sk.Trend(WINDOW, step=STEP), data), "changes", 2)
    filled = twins.bridged(means_of(data, 2), longest)
    assert np.isnan(changes).sum() == extra * (longest + 1)
    assert_allclose(changes[~np.isnan(changes)], twins.slopes(filled, 1)[-WINDOW:][~np.isnan(changes)], 1e-4)


def test_smoothing_anew_gives_the_triple_ema():
    values = walk(chance("anew"), WINDOW)
    changes = np.roll(np.diff(values, prepend=values[0]), 7).astype(np.float32).reshape(1, 1, -1)
    slopes = np.empty_like(changes)
    resmooth(changes, WINDOW + 7, 5.0, slopes, np.empty((1, 1, 3)))
    assert_allclose(np.roll(slopes[0, 0], -7), twins.slopes(values, 5), atol=1e-5)


@pytest.mark.parametrize("window", [13, 16, 31, 32, 40, 100])  # about the edges of a tile
@pytest.mark.parametrize(("summed", "clip"), [(False, SLOPE_CLIP), (True, PATH_CLIP)])
def test_a_trend_profile_is_the_clipped_shape_at_unit_length(summed, clip, window):
    slopes = chance("shape").normal(size=(21, 2, window)).astype(np.float32)
    slopes[1, 0, 10:12] = 300, -300
    slopes[2, 0, 3:9] = np.nan
    slopes[3] *= 1e-9
    covered, slots = np.full((21, 2), window, np.int32), np.arange(21)[::-1].copy()
    profiles = shapes(np.roll(slopes, 13, axis=2), slots, 13, covered, 0 * covered, summed)
    for profile, own in zip(profiles.reshape(42, -1), slopes[slots].reshape(42, -1), strict=True):
        assert_allclose(profile[:window], twins.shape(own.astype(float), summed, clip), atol=1e-4)


def tables_of(view, data, stream):
    """For each of the grid's tables: its cells, its side, and the places on it of the stream's readings."""
    grid, own = view.model.grid, rows(data, data["stream"] == stream)
    places = np.array(
        [twins.places(own[name], grid.probes[at]) for at, name in enumerate(view.model.channels)]
    )
    for at, table in enumerate(grid.tables):
        yield slice(*grid.offsets[at : at + 2]), grid.side(table), places[list(table.channels)] / table.stride


def absorbed(data, half_life=None):
    """The state after one answer, for which the grid is fitted once."""
    (shard,) = sk.cluster(data, sk.Density(half_life))._witness.shards.host.shards
    return shard.view


@pytest.mark.parametrize("channels", ["x", "xy", "xyz", "wxyz"])
def test_mass_is_binned_linearly(channels):
    data = uneven(600, 500, **dict.fromkeys(channels, bell))
    data["x"][10::7] = np.nan
    view = absorbed(data)
    for stream in range(4):
        for cells, side, places in tables_of(view, data, stream):
            mass = view.state["mass"][stream].sum(axis=0)[cells]
            assert_allclose(mass, twins.binned(places, 1, side), atol=1e-6)


@pytest.mark.parametrize("channels", ["xy", "uvwxyz"], ids=["as they come", "sorted by stream"])
def test_a_long_batch_is_binned_linearly_too(channels):
    rng, count = chance("long"), 200_000  # several pieces for each thread
    streams = np.append(np.arange(500), rng.integers(500, size=count - 500))
    data = {"stream": streams, "time": np.arange(count)} | {name: rng.normal(size=count) for name in channels}
    view = absorbed(data)
    assert view.state["weights"][:, 0].tolist() == np.bincount(streams).tolist()
    for stream in (0, 250, 499):
        assert view.state["latest"][stream, -1] == data[channels[-1]][streams == stream][-1]
        for cells, side, places in tables_of(view, data, stream):
            mass = view.state["mass"][stream].sum(axis=0)[cells]
            assert_allclose(mass, twins.binned(places, 1, side), atol=1e-6)


@pytest.mark.parametrize("looked_at", [False, True])
def test_a_store_keeps_its_rows_as_it_grows_and_changes(monkeypatch, looked_at):
    monkeypatch.setattr("streamkin.store.BYTES_AT_A_TIME", 100)
    store, numbers = Store({"pair": Column(np.float64, 0, (2,))}, 50), np.arange(100.0).reshape(50, 2)
    store["pair"][:] = numbers
    view = store["pair"] if looked_at else numbers  # memory that is looked at must not be given back
    store.reset(np.array([7, 50, 51]))
    store.convert("pair", Column(np.float64), lambda pairs: pairs.sum(axis=1))
    assert store["pair"].tolist() == [*(numbers.sum(axis=1) * (np.arange(50) != 7)), 0, 0]
    assert view.tolist() == numbers.tolist()


@pytest.mark.parametrize("half_life", [900, 60, 3])
@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_lazy_decay_equals_explicit_weights(half_life, order):
    data = uneven(8000, 4000, x=bell)
    data = rows(data, np.append(np.arange(4), np.arange(4, 8000)[::order]))
    view = absorbed(data, half_life)
    masses = view.model._mass(view.state, np.arange(4), view.now)
    for stream, mass in enumerate(masses):
        weights = twins.weights(data["time"][data["stream"] == stream], data["time"].max(), half_life)
        ((_, side, places),) = tables_of(view, data, stream)
        assert_allclose(mass, twins.binned(places, weights, side), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("bandwidth", [1.0, 2.0])
def test_smoothed_mass_is_close_to_the_exact_kernel_estimate(bandwidth):
    data = uneven(2000, 500, x=bell)
    data["x"][data["stream"] == 1] = chance("narrow").normal(5, 0.5, np.sum(data["stream"] == 1))
    view = absorbed(data)
    ((cells, side, places),) = tables_of(view, data, 1)
    smooth = mapped(view.state["mass"][1], view.model.grid.smoothing(bandwidth)).sum(axis=0)[cells]
    assert np.abs(smooth / places.size - twins.kernel_estimate(places, side, bandwidth)).sum() < 0.01


@pytest.mark.parametrize("centred", [False, True])
def test_profiles_are_compared_on_the_cells_that_both_have(centred):
    cells = chance("masked").normal(0.1, 0.2, (7, 2, 30)).astype(np.float32)
    cells[1, 0, :9] = cells[2, :, 20:] = cells[3, 0] = cells[4, 1] = cells[5, :, ::3] = np.nan
    expected = [[twins.distance(one, other, centred) for other in cells] for one in cells]
    assert expected[3][4] == np.inf
    assert_allclose(distances_to_all(cells, cells, centred) ** 2, np.square(expected), atol=1e-5)


def test_a_centre_is_the_mean_of_the_cells_that_members_have():
    cells, labels = chance("mean").normal(size=(12, 2, 9)).astype(np.float32), np.arange(12) % 3 - 1
    cells[1, 0, :4] = cells[5, 1] = np.nan
    expected = [np.nanmean(cells[labels == label], axis=0) for label in range(2)]
    assert_allclose(mean_profiles(cells, labels, 2), expected, atol=1e-6)


@pytest.mark.parametrize("size", [2, 3, 40, 301])
def test_pieces_are_those_of_wards_tree(size):
    points, count = chance("ward").normal(size=(size, 5)), size // 3 + 1
    ours, scipys = ward_cut(points, count), fcluster(linkage(points, "ward"), count, "maxclust")
    assert len(set(ours)) == len(set(zip(ours, scipys, strict=True))) == count


def test_polishing_takes_steps_of_k_means():
    rng = chance("polish")
    points, labels = rng.normal(size=(200, 3)), rng.integers(-1, 4, 200)
    expected = labels.copy()
    for _ in range(3):
        means = np.array([points[expected == label].mean(axis=0) for label in range(4)])
        expected = np.where(labels < 0, -1, np.linalg.norm(points[:, None] - means, axis=2).argmin(axis=1))
    assert polished(points, labels, rounds=3).tolist() == expected.tolist()


@pytest.mark.parametrize("distinct", [1, 3, 1000])
def test_medians_by_label(distinct):
    rng = chance("medians")
    for size in range(1, 80):
        values, labels = rng.integers(distinct, size=size) / 7, rng.integers(-1, 3, size)
        counts = np.bincount(labels + 1, minlength=4)[1:]
        expected = [np.median(values[labels == label]) if counts[label] else 0 for label in range(3)]
        assert medians(values, labels, counts).tolist() == expected


def test_the_gap_between_sets_leaves_each_row_out_of_its_own_mean():
    rng, labels = chance("gap"), np.repeat([0, 1, 2], [12, 5, 20])
    points = (rng.normal(size=(3, 6))[labels] + rng.normal(0, 0.6, (37, 6))).astype(np.float32)
    points -= points.mean(axis=0)
    sets = [points[labels == label].astype(float) for label in range(3)]
    expected = [min(twins.gap(one, other) for other in sets if other is not one) for one in sets]
    assert_allclose(gaps_to_nearest(points, labels), expected, rtol=1e-3)


@pytest.mark.parametrize("quota", [1, 2, 17, 500])
def test_a_sample_holds_the_lowest_keys_of_each_label(quota):
    rng = chance("sample")
    keys, labels = rng.integers(2**64, size=400, dtype=np.uint64), rng.integers(-1, 4, 400)
    assert sorted(lowest_keys(keys, labels, 5, quota)) == sorted(twins.lowest_keys(keys, labels, quota))


@pytest.mark.parametrize("shift", [0, 40], ids=["spread", "colliding"])
def test_the_key_table_behaves_as_a_dict(shift):
    rng, table, known = chance("table"), KeyTable(), {}
    keys = np.arange(300, dtype=np.uint64) << np.uint64(shift)
    for _ in range(40):
        new = np.array([key for key in rng.permutation(keys)[:30] if key not in known], np.uint64)
        known.update(zip(new, table.add(new), strict=True))
        table.remove(np.array([known.pop(key) for key in list(known) if rng.random() < 0.2], np.int64))
        assert table.find(keys).tolist() == [known.get(key, UNKNOWN) for key in keys]
        assert len(set(known.values())) == len(known)
    assert max(known.values()) < 200  # freed slots were given out again


@pytest.mark.parametrize(
    "times", [100_000, 3], ids=["distinct", "few enough that the first draw falls short"]
)
def test_the_sample_of_values_does_not_depend_on_the_batches(times):
    rng, keys = chance("survey"), keys_of(pa.array([4]))
    batch = Batch(np.zeros(900_000, np.int32), np.arange(900_000.0) % times, (rng.normal(size=900_000),))
    at_once, piecemeal = Survey(("x",), False), Survey(("x",), False)
    at_once.add([batch], keys)
    for start in range(0, len(batch), 30_000):
        piecemeal.add([batch[start : start + 30_000]], keys)
    assert at_once.values.size >= SAMPLE_ROWS
    assert np.array_equal(at_once.values, piecemeal.values)


def test_newcomers_are_the_first_rows_of_the_unknown_keys():
    keys = keys_of(pa.array(chance("new").integers(90_000, size=200_000)))  # they outgrow the first table
    slots = np.where(keys % 5 == 0, 0, UNKNOWN).astype(np.int32)
    first = np.sort(np.unique(keys, return_index=True)[1])
    assert newcomers(keys, slots).tolist() == first[slots[first] == UNKNOWN].tolist()


def test_a_key_follows_from_the_id_alone():
    ids = ["", "a", "a\0", "\0a", "Köln", "12345678", "123456789", *(f"host-{n}" for n in range(5000))]
    keys = keys_of(pa.array(ids))
    assert len(set(keys)) == len(ids)
    for form in (
        pa.array(ids, pa.large_string()),
        pa.array(ids).dictionary_encode(),
        pa.array(["x", *ids])[1:],
    ):
        assert keys_of(form).tolist() == keys.tolist()
    assert [keys_of(pa.array([id_]))[0] for id_ in ids[:9]] == keys[:9].tolist()  # with no letters after it
