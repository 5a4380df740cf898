"""--grouping, on both commands."""

import io
import json

import pandas as pd
import pytest

from streamkin.datasets import synth


@pytest.fixture
def readings(tmp_path):
    pd.DataFrame(synth(30, groups=[3], noise=0.02).table()).to_csv(tmp_path / "synth.csv", index=False)
    return tmp_path / "synth.csv", "--by", "trend", "--window", 30


@pytest.mark.parametrize(
    ("options", "count"),
    [
        (["--grouping", "ctcs"], 3),
        (["--grouping", "ctcs", "--delta", 0.999, "--distance", "unit-dpla", "--log"], 1),
        (["--grouping", "kmeans", "--groups", 2], 2),
        (["--grouping", "kmedoids", "--groups", 4, "--sample", 20], 4),
        (["--grouping", "sklearn.cluster.AgglomerativeClustering(5, linkage='average')"], 5),
    ],
)
def test_cluster_takes_a_grouping(run, readings, options, count):
    code, out, err = run("cluster", *readings, *options, "--format", "csv")
    assert code == 0, err
    assert pd.read_csv(io.StringIO(out))["group"].nunique() == count


def test_watch_takes_a_grouping(run, readings):
    code, out, err = run("watch", *readings, "--grouping", "kmeans", "--groups", 2)
    assert code == 0, err
    assert [json.loads(line)["kind"] for line in out.splitlines()[:2]] == ["formed", "formed"]


@pytest.mark.parametrize(
    "options",
    [
        ["--grouping", "kmeans"],
        ["--grouping", "ctcs", "--groups", 3],
        ["--delta", 0.5],
        ["--sample", 50],
        ["--grouping", "dbscan"],
        ["--grouping", "fractions.Fraction(1)"],
        ["--grouping", "sklearn.cluster.DBSCAN(eps=len('a'))"],
        ["--grouping", "sklearn.cluster.DBSCAN(radius=1"],
    ],
)
def test_a_bad_grouping_is_refused(run, readings, options):
    code, _, err = run("cluster", *readings, *options)
    assert code == 2
    assert "--grouping" in err
