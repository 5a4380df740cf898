"""The density paper's settings, as flags."""

import io
import json

import pandas as pd
import pytest

from streamkin.datasets import gaussian_streams


@pytest.fixture
def readings(tmp_path):
    cloud = gaussian_streams([5, 5], 600)
    cloud.values[450:, 0] -= 3
    pd.DataFrame(cloud.table()).to_csv(tmp_path / "cloud.csv", index=False)
    return tmp_path / "cloud.csv", "--by", "density"


def test_cluster_takes_the_papers_grid(run, readings):
    flags = "--granularity 20 --bounds x=0:10 --bounds y=-10:10 --bandwidth 1 --kernel epanechnikov"
    flags += " --estimator localized --radius 3 --distance l2 --grouping kmeans --groups 2 --format csv"
    code, out, err = run("cluster", *readings, *flags.split())
    assert code == 0, err
    assert "21 probes a channel, evenly spaced, localized over 2.0, 1.0" in " ".join(err.split())
    assert pd.read_csv(io.StringIO(out))["group"].value_counts().tolist() == [5, 5]


def test_watch_follows_drift_by_windows(run, readings):
    code, out, err = run("watch", *readings, "--window-readings", 50, "--drift-by", "window")
    assert code == 0, err
    events = map(json.loads, out.splitlines())
    assert [event["stream"] for event in events if event["kind"] == "drifted"] == ["0"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--bounds low:high", "takes numbers"),
        ("--bounds 5", "a low and a higher"),
        ("--bandwidth 1 --bandwidth x=2", "once for all"),
        ("--by trend --granularity 9", "does not apply"),
    ],
)
def test_bad_flags_name_their_fix(run, readings, flags, words):
    code, _, err = run("cluster", *readings, *flags.split())
    assert code == 2
    assert words in " ".join(err.split())
