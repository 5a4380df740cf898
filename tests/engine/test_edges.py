"""Bad input and settings, odd but valid input, and awkward places to run."""

import itertools
import multiprocessing
import os
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fleets import TIDES, between, by_stream, clock, is_balanced, kinds, names_of, partition, rows, table

import streamkin as sk

SETTINGS = [
    *((sk.Trend, "window", value) for value in (0, -5, 2, 10**9, "soon", "5 parsecs", True, [64])),
    *((sk.Trend, "step", value) for value in (0, "-1m", float("nan"))),
    *((sk.Trend, "smoothing", value) for value in (0.5, "5m", float("inf"))),
    *((sk.Density, "half_life", value) for value in (0, -1, "", timedelta(0))),
    *((sk.Density, "memory", value) for value in (0, "4GB")),
    *((sk.Fleet, "groups", value) for value in (0, 2.5, "3", 10**6)),
    *((sk.Fleet, "sensitivity", value) for value in (0, -1, float("nan"), "high")),
    *((sk.Fleet, "every", value) for value in (0, "often")),
    *((sk.Fleet, "lateness", value) for value in (-1, "a bit")),
    *((sk.Fleet, "shards", value) for value in (0, 1.5)),
]


@pytest.mark.parametrize(("make", "name", "value"), SETTINGS)
def test_a_bad_setting_is_named(make, name, value):
    with pytest.raises(sk.InputError, match=name):
        make(*[sk.Trend()] * (make is sk.Fleet), **{name: value})


@pytest.mark.parametrize("method", ["trend", sk.Trend, None])
def test_a_bad_method_is_refused(method):
    with pytest.raises(ValueError, match="Trend"):
        sk.Fleet(method)


def test_settings_may_be_numpy_numbers(world):
    streams = world.fleet(80)
    fleet, _ = world.follow(streams, groups=np.int64(3), sensitivity=np.float32(1), shards=np.int64(2))
    assert partition(fleet.snapshot()) == kinds(streams)


PLAIN, DATED = table(TIDES.fleet(40)), table(TIDES.fleet(40), clock(40))
MISFITS = {
    "plain numbers": (PLAIN, sk.Trend(window="2h"), {}),
    "needs a unit": (DATED, sk.Density(half_life=60), {}),
    "window": (DATED, sk.Trend(window="2m"), {}),
    "16 channels": (PLAIN | {f"c{n}": PLAIN["value"] for n in range(16)}, sk.Density(), {}),
    "memory": (PLAIN, sk.Density(memory=100), {}),
    "nowhere": (PLAIN, sk.Trend(), {"stream": "nowhere"}),
    "colour": (PLAIN, sk.Trend(), {"colour": "red"}),
}


@pytest.mark.parametrize("cause", MISFITS)
def test_settings_that_do_not_suit_the_data_are_refused(cause):
    data, method, layout = MISFITS[cause]
    with pytest.raises(sk.InputError, match=cause):
        sk.cluster(data, method, **layout)
    fleet = sk.Fleet(method)
    with pytest.raises(sk.InputError, match=cause):
        fleet.update(data, **layout)
    assert fleet.snapshot().counts.received == 0


def test_more_groups_than_streams_are_refused(world):
    with pytest.raises(sk.InputError, match="24 streams"):
        world.cluster(world.fleet(80), groups=25)


def test_settings_that_would_not_fit_in_memory_are_refused():
    count = 300_000
    data = {"stream": np.arange(count), "time": np.zeros(count), "value": np.ones(count)}
    with pytest.raises(sk.InputError, match="GB"):
        sk.cluster(data | {f"c{n}": data["value"] for n in range(7)}, sk.Trend(window=100_000))


@pytest.mark.parametrize(
    ("reading", "cause"),
    [
        ((None, 50, 1.0), "id"),
        ((1.5, 50, 1.0), "id"),
        ((7, 50, 1.0), "text"),
        (("a0", None, 1.0), "time"),
        (("a0", float("nan"), 1.0), "time"),
        (("a0", pd.NaT, 1.0), "time"),
        (("a0", datetime(2024, 1, 1), 1.0), "numbers"),
        (("a0", 50, "high"), "high"),
        (("a0", 50, [1.0, 2.0]), "2 values"),
        (("a0", 50, {"other": 1.0}), "other"),
    ],
)
def test_a_bad_reading_is_refused_and_the_next_is_taken(reading, cause):
    fleet = sk.Fleet(sk.Trend())
    fleet.add("a0", 49, 1.0)
    with pytest.raises(sk.InputError, match=cause):
        fleet.add(*reading)
    fleet.add("a0", 51, 2)
    assert fleet.snapshot().counts == sk.Counts(received=2, pending=2)


def test_a_single_readings_time_may_take_many_forms():
    noon = datetime(2024, 3, 4, 12, tzinfo=UTC)
    forms = [
        noon,
        noon.replace(tzinfo=None),
        noon.astimezone(timezone(timedelta(hours=5))),
        pd.Timestamp(noon),
    ]
    for form in [*forms, np.datetime64("2024-03-04T12", "ns"), "2024-03-04T12:00:00Z"]:
        fleet = sk.Fleet(sk.Density(step="1h"))
        for time, stream in itertools.product([date(2024, 3, 4)] * 3 + [form], "abc"):
            fleet.add(stream, time, 1.0)
        fleet.regroup()
        assert fleet.snapshot().time == noon


def test_single_readings_may_have_several_channels(world):
    data = table(world.fleet(50), load=world.fleet(50, seed=1))
    by_name, by_place, events = sk.Fleet(world.method()), sk.Fleet(world.method()), []
    for stream, time, value, load in zip(*data.values(), strict=True):
        events += by_name.add(stream, time, {"value": value, "load": load})
        by_place.add(stream, time, [value, load])
    assert events == sk.Fleet(world.method()).update(data) != []
    assert by_place.snapshot().to_arrow() == by_name.snapshot().to_arrow()


@pytest.mark.parametrize(
    "empty", [rows(PLAIN, slice(0)), {"stream": [], "time": [], "value": []}, pd.DataFrame()]
)
def test_an_empty_batch_does_nothing(world, empty):
    data, fleet = table(dict(enumerate(world.fleet(50).values())), clock(50)), sk.Fleet(world.dated())
    assert fleet.update(empty) + fleet.regroup() == []
    assert fleet.update(data) == sk.Fleet(world.dated()).update(data)
    before = fleet.snapshot()
    assert fleet.update(empty) == []
    assert (fleet.snapshot().counts, fleet.snapshot().to_arrow()) == (before.counts, before.to_arrow())


def test_the_callers_arrays_are_neither_changed_nor_kept(world):
    data, fleet, events = table(world.fleet(60)), sk.Fleet(world.method()), []
    data["time"] = data["time"].astype(float)
    buffer = {name: column[:24].copy() for name, column in data.items()}
    for step in range(60):
        for name, column in between(data, step, step + 1).items():
            buffer[name][:] = column
        events += fleet.update(buffer)
        assert np.array_equal(buffer["value"], data["value"][24 * step :][:24])
    assert events == sk.Fleet(world.method()).update(data)


ODD = {
    "all zero": lambda values: 0 * values,
    "all the same": lambda values: np.tile(values[:1], len(values)),
    "no values": lambda values: np.nan * values,
    "on or off": lambda values: 1.0 * (values > np.median(values)),
    "huge": lambda values: 1e300 * values,
    "tiny": lambda values: 1e-300 * values,
    "the largest float": lambda values: np.where(np.arange(len(values)) % 97, values, np.finfo(float).max),
}


@pytest.mark.parametrize("change", ODD)
def test_odd_values_give_a_sound_answer(world, change):
    data, fleet = table(world.fleet(70)), sk.Fleet(world.method())
    data["value"] = ODD[change](data["value"])
    fleet.update(data)
    fleet.regroup()
    for snapshot in (sk.cluster(data, world.method()), fleet.snapshot()):
        assert is_balanced(snapshot.counts)
        placed = [name for name, state in by_stream(snapshot, "state").items() if state != "warming"]
        assert len(placed) == (0 if change == "no values" else 24)
        assert np.isfinite([by_stream(snapshot, "score")[name] for name in placed]).all()
        assert str(snapshot.explain("a0")).startswith("a0")


@pytest.mark.parametrize("value", [np.nan, 0.0], ids=["empty", "constant"])
def test_a_dead_channel_changes_no_group(world, value):
    streams, fleet = world.fleet(100), sk.Fleet(world.method())
    data = table(streams, dead=dict.fromkeys(streams, np.full(100, value)))
    fleet.update(data)
    assert partition(sk.cluster(data, world.method())) == partition(fleet.snapshot()) == kinds(streams)


def test_channels_may_arrive_in_rows_of_their_own(world):
    streams = world.fleet(200)
    data = table(streams, load=world.fleet(200, seed=1))
    data["value"][data["time"] % 2 == 0] = data["load"][data["time"] % 2 == 1] = np.nan
    assert partition(sk.cluster(data, world.method())) == kinds(streams)


def test_exact_copies_are_grouped(world):
    streams = {name: world.stream(name[0], name[0], 80) for name in names_of(a=6, b=6)}
    assert (
        partition(world.cluster(streams)) == partition(world.follow(streams)[0].snapshot()) == kinds(streams)
    )


def test_fleets_in_several_threads_do_not_disturb_each_other(world):
    data = table(world.fleet(80, a=400, b=300))
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda _: sk.cluster(data, world.method()).to_arrow(), range(3)))
    assert found == [sk.cluster(data, world.method()).to_arrow()] * 3


def test_a_forked_child_can_go_on(world):
    data = table(world.fleet(80, a=900, b=600))  # enough work to start the threads
    expected = sk.cluster(data, world.method()).groups
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(sk.cluster(data, world.method()).groups != expected), daemon=True
    )
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of forking with threads
        child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_an_install_with_nowhere_to_cache_works(tmp_path):
    package = tmp_path / "streamkin"
    shutil.copytree(Path(sk.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the place of each cache directory stops even a user whom permissions would not.
    for folder in {path.parent for path in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(package / "__pycache__"))
    script = (
        "import streamkin as sk\n"
        "fleet = sk.Fleet(sk.Trend())\n"
        "fleet.add(7, 0, 1.0)\n"
        "print(sk.__file__, fleet.snapshot().counts.pending)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | nowhere, capture_output=True, text=True
    )
    assert (run.stdout.strip(), run.stderr) == (f"{package / '__init__.py'} 1", "")
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("room", [0, 40_000])
def test_a_file_too_large_to_keep_gives_the_same_answer(world, room, tmp_path, monkeypatch):
    frame = pd.DataFrame(table(world.fleet(200, a=6, b=6)))
    paths = [tmp_path / "early.csv", tmp_path / "late.csv"]
    frame[:1200].to_csv(paths[0], index=False)
    frame[1200:].to_csv(paths[1], index=False)
    kept = sk.cluster(paths, world.method())
    monkeypatch.setattr("streamkin.engine.passes.KEPT_BYTES", room)
    monkeypatch.setattr("streamkin.inputs.formats.source.estimate_rows", lambda *_: 1)
    read_twice = sk.cluster(paths, world.method())
    assert (read_twice.to_arrow(), read_twice.counts) == (kept.to_arrow(), kept.counts)
    assert len(kept.groups) == 2
