"""CTCS, k-means, k-medoids and outside clusterers, as groupings of the same fleet."""

import numpy as np
import pytest
import trend_twins as twins
from fleets import (
    BELLS,
    TIDES,
    WINDOW,
    by_stream,
    chance,
    eventful,
    feed,
    kinds,
    names_of,
    news,
    partition,
    table,
)
from sklearn.cluster import DBSCAN, AgglomerativeClustering

import streamkin as sk
from streamkin.datasets import synth
from streamkin.grouping import Sample
from streamkin.profiles import Profiles, Ruler

WORLDS = pytest.mark.parametrize("world", [TIDES, BELLS], ids=["trend", "density"])
GROUPINGS = {
    "kmeans": sk.KMeans(3),
    "kmedoids": sk.KMedoids(3),
    "ward": AgglomerativeClustering(3),
    "precomputed": AgglomerativeClustering(3, metric="precomputed", linkage="average"),
    "ctcs": sk.CTCS(),
}


def lines(slopes):
    """Straight streams, whose DPLA over a window of 11 is 10 times the difference in slope."""
    return table({name: slope * np.arange(11.0) for name, slope in slopes.items()})


def sets(labels):
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in set(labels) - {-1}}


@pytest.mark.parametrize("seed", range(4))
def test_ctcs_is_figure_4(seed):
    """The twin looks at every medoid, so this also shows that pruning changes no answer."""
    rng, ruler = chance("figure", seed), Ruler(False, 0, 0, 0, 0, 0, taxicab=True)
    kind, groups, counts, outliers = np.arange(40) % 4, {0: set(range(20)), 20: set(range(20, 40))}, set(), 0
    for tick in range(30):
        cells = (rng.normal(0, 4, (4, 3))[kind] + rng.normal(0, 0.3, (40, 3))).astype(np.float32)
        labels = np.array(
            [next((g for g, own in enumerate(groups.values()) if x in own), -1) for x in range(40)]
        )
        sample = Sample(Profiles(cells[:, None], np.zeros(40)), labels, np.ones(40), np.array(list(groups)))
        found = sk.CTCS(0.6).partition(sample, ruler, 1.0, thorough=tick % 3 == 0)
        groups = twins.ctcs(
            np.abs(cells[:, None] - cells).sum(axis=2, dtype=float), groups, 0.6, tick % 3 == 0
        )
        assert found.medoids.tolist() == list(groups)
        if len(groups) > 1:  # the paper has no outlier rule for one group
            assert sets(found.labels) == set(map(frozenset, groups.values()))
        counts, outliers = counts | {len(groups)}, outliers + np.sum(found.labels < 0)
    assert counts >= {1, 4}
    assert outliers


def test_delta_is_the_bar_of_equation_7():
    slopes = {"a0": 1, "a1": 1.2, "a2": 1.5, "b0": 5, "b1": 5.1, "b2": 5.6}
    apart = np.abs(np.subtract.outer(*[list(slopes.values())] * 2))
    score = np.mean(list(twins.split_terms(apart, range(6)).values()))
    below, above = (
        sk.cluster(lines(slopes), sk.Trend(11, smoothing=1), grouping=sk.CTCS(score + nudge))
        for nudge in (-0.001, 0.001)
    )
    assert (partition(below), len(above.groups)) == (kinds(slopes), 1)


def test_the_loop_ends_where_a_split_and_a_merge_undo_each_other():
    fleet = sk.Fleet(sk.Trend(11, smoothing=1), grouping=sk.CTCS(0.5))
    streams = {f"s{slope}": slope * np.arange(60.0) for slope in (0, 1, 2, 8)}
    events = fleet.update(table(streams))
    assert not news(events)


@pytest.mark.parametrize(("slope", "outliers"), [(4.9, []), (5.1, ["b9"])])
def test_an_outlier_is_farther_from_its_medoid_than_the_next_medoid_is(slope, outliers):
    streams = {name: (1 if name < "b" else 3) * np.arange(60.0) for name in names_of(a=9, b=9)}
    streams["b9"] = np.cumsum([*[3] * 30, -1, *[slope] * 29])  # the dip gives the new slope its own segment
    fleet = sk.Fleet(sk.Trend(11, smoothing=1), grouping=sk.CTCS())
    fleet.update(table(streams))
    assert fleet.snapshot().outliers == outliers
    assert by_stream(fleet.snapshot(), "score")["b9"] == pytest.approx((slope - 3) / (3 - 1))


@pytest.mark.parametrize("size", [0, 1e25])
def test_dpla_takes_slopes_of_any_size(size):
    streams = {name: size * values for name, values in TIDES.fleet(WINDOW).items()}
    snapshot = TIDES.cluster(streams, grouping=sk.CTCS())
    assert partition(snapshot) == (
        partition(TIDES.cluster(TIDES.fleet(WINDOW), grouping=sk.CTCS())) if size else {frozenset(streams)}
    )
    assert snapshot.explain("a0").score <= 1


def test_exact_copies_are_not_split_by_rounding():
    course = chance("copies").normal(size=30).cumsum()
    data = table({f"a{n}": 10.0**n + (1 + n % 2 * 2e-7) * course for n in range(8)})
    assert [group.size for group in sk.cluster(data, sk.Trend(30), grouping=sk.CTCS()).groups] == [8]


@pytest.mark.parametrize("grouping", [sk.CTCS(sample=32), sk.KMedoids(3, sample=32), sk.KMeans(3, sample=32)])
def test_a_sample_places_all_the_streams(grouping):
    made = synth(600, groups=[3], noise=0.02)
    found = sk.cluster(made.table(), sk.Trend(30), grouping=grouping).to_arrow()["group"].to_numpy()
    assert sets(found) == sets(made.labels[0])


@WORLDS
@pytest.mark.parametrize("name", GROUPINGS)
def test_each_grouping_finds_plain_groups(world, name):
    streams = world.fleet(WINDOW)
    method = world.method(distance="unit-dpla") if (world, name) == (TIDES, "ctcs") else world.method()
    snapshot = sk.cluster(table(streams), method, grouping=GROUPINGS[name])
    assert partition(snapshot) == kinds(streams)
    assert snapshot.explain("a0").distance <= snapshot.explain("a0").line
    assert snapshot.sparkline(group=0)


@WORLDS
@pytest.mark.parametrize("name", ["ctcs", "kmedoids"])
def test_events_rebuild_the_groups_however_the_readings_are_cut(world, name):
    data = table({name: values[:220] for name, values in eventful(world).items()})
    whole, cut = (sk.Fleet(world.method(), grouping=GROUPINGS[name], every=4, shards=n) for n in (1, 2))
    events = whole.update(data)
    assert feed(cut, data, 700) == events
    places, born = {}, [event.group for event in events if event.kind in ("formed", "split")]
    for event in events:
        places |= dict.fromkeys(event.details.get("streams", filter(None, [event.stream])), event.group)
    assert len(set(born)) == len(born)
    assert by_stream(whole.snapshot(), "group").items() <= places.items()


def test_steady_groups_keep_their_ids_in_a_replay():
    history = sk.replay(table(TIDES.fleet(120)), TIDES.method(), grouping=sk.KMeans(3), every=4).to_pandas()
    assert set(history.dropna().groupby("stream")["group"].nunique()) == {1}


class Scripted:
    """Labels that no centre could explain."""

    def fit_predict(self, rows):
        self.rows, self.labels = rows, np.arange(len(rows)) % 3 * 5 - 5
        return self.labels


def test_an_outside_clusterers_labels_are_final():
    streams = TIDES.fleet(WINDOW)
    snapshot = TIDES.cluster(streams, grouping=(scripted := Scripted()))
    assert (len(snapshot.outliers), [group.size for group in snapshot.groups]) == (8, [8, 8])
    assert len(scripted.rows) == len(streams)
    assert all(by_stream(snapshot, "score")[name] > 1 for name in snapshot.outliers)


def test_streams_beyond_an_outside_clusterers_sample_join_the_nearest_group():
    streams = BELLS.fleet(200, a=60, b=60)
    assert partition(BELLS.cluster(streams, grouping=sk.Clusterer(DBSCAN(0.5), sample=30))) == kinds(streams)


def test_a_clusterer_that_finds_no_groups_says_so_once():
    streams = TIDES.fleet(80)
    fleet, events = TIDES.follow(streams, grouping=DBSCAN(1e-6), every=8)
    assert sorted(event.stream for event in events) == sorted(fleet.snapshot().outliers) == sorted(streams)
    assert "a0" in str(fleet.explain("a0"))


def test_dpla_brings_groupings_that_suit_it():
    made, method = synth(60, groups=[3], noise=0.02), sk.Trend(30, distance="dpla")
    for settings in ({}, {"groups": 3}):
        found = sk.cluster(made.table(), method, **settings).to_arrow()["group"].to_numpy()
        assert sets(found) == sets(made.labels[0])


@pytest.mark.parametrize(
    "settings",
    [
        lambda: {"grouping": sk.CTCS(delta=1)},
        lambda: {"grouping": sk.CTCS(sample=0)},
        lambda: {"grouping": sk.KMeans(0)},
        lambda: {"grouping": sk.KMedoids(25)},
        lambda: {"grouping": DBSCAN},
        lambda: {"grouping": "ctcs"},
        lambda: {"grouping": DBSCAN(eps=-1)},
        lambda: {"grouping": sk.CTCS(), "groups": 3},
        lambda: {"grouping": sk.KMeans(3), "sensitivity": 2},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(sk.InputError):
        TIDES.cluster(TIDES.fleet(WINDOW), **settings())


def test_synth_has_the_groups_asked_for():
    made = synth(40, 20, [2, 5, 3], noise=0, seed=1)
    assert made.checkpoints.tolist() == [19, 39, 59]
    for end, labels, count in zip(made.checkpoints, made.labels, [2, 5, 3], strict=True):
        changes = np.diff(made.values[end - 19 : end + 1], axis=0).round(6)
        assert sets(np.unique(changes, axis=1, return_inverse=True)[1].ravel()) == sets(labels)
        assert len(sets(labels)) == count
    assert np.array_equal(made.values, synth(40, 20, [2, 5, 3], noise=0, seed=1).values)
    with pytest.raises(sk.InputError):
        synth(3, groups=[4])


@pytest.mark.parametrize("grouping", [sk.CTCS(sample=8), sk.KMedoids(3)])
def test_resuming_equals_never_stopping(grouping, tmp_path):
    made, fleet = synth(40, groups=[3, 4, 2]), sk.Fleet(sk.Trend(30), grouping=grouping)
    fleet.update(made.table(0, 45))
    fleet.save(tmp_path / "fleet")
    events = sk.Fleet.load(tmp_path / "fleet").update(made.table(45))
    assert events == fleet.update(made.table(45)) != []
