"""A growing file, standard input, --within, and settings from a file and the environment."""

import csv
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from fleets import TIDES, between, eventful, rows, table
from served import eventually
from watching import TREND, Watch, answer, played, received, running, stored, write

import streamkin as sk
from streamkin.inputs import Layout
from streamkin.runner import Routine, Runner
from streamkin.sources.lines import Growing

DATA = between(table(eventful(TIDES)), 0, 140)
CSV = [f"{stream},{time},{value}\n" for stream, time, value in zip(*DATA.values(), strict=True)]
JSON = [json.dumps(row) + "\n" for row in pa.table(DATA).to_pylist()]
HEADER = "stream,time,value\n"


def append(file, *lines):
    with file.open("a") as end:
        end.writelines(lines)


@pytest.mark.parametrize(("header", "lines"), [(HEADER, CSV), ("", JSON)], ids=["csv", "json"])
def test_a_growing_file_is_read_once_across_restarts_and_rotation(header, lines, tmp_path):
    file, state = tmp_path / "readings", tmp_path / "state"
    file.write_text(header)

    def follow():
        return running(Runner(sk.Fleet(TIDES.method()), Growing(str(file), Layout(), None), state=state))

    with follow() as runner:
        append(file, *lines[:1000], "a0,1,2,3,4\n", *lines[1000:1500], lines[1500][:9])
        eventually(lambda: received(runner) == 1500 and runner.health().bad_messages == 1)
    append(file, lines[1500][9:], *lines[1501:2000])
    with follow() as runner:
        eventually(lambda: received(runner) == 2000)
        append(file.rename(tmp_path / "old"), *lines[2000:2200])
        file.write_text(header + "".join(lines[2200:3000]))
        eventually(lambda: received(runner) == 3000)
        file.write_text(header + "".join(lines[3000:]))
        eventually(lambda: received(runner) == len(lines))
    whole = sk.Fleet(TIDES.method())
    whole.update(DATA)
    assert answer(stored(state)[0]) == answer(whole)


def test_silence_is_reported_until_it_ends(tmp_path, caplog):
    (file := tmp_path / "readings").touch()
    source = Growing(str(file), Layout(), None)
    with running(Runner(sk.Fleet(TIDES.method()), source, routine=Routine(silent_after=1))) as runner:
        eventually(lambda: "silence" in runner.health().problems)
        append(file, HEADER, *CSV[:10])
        eventually(lambda: runner.health().ok)
    assert "No reading for over 1s" in caplog.text


def test_standard_input_gives_events_as_it_comes_and_outlasts_bad_lines():
    with Watch("-", *TREND) as watch:
        print(*JSON[:5], "{oops\x1b\n", *JSON[5:1000], sep="", end="", file=watch.process.stdin, flush=True)
        eventually(lambda: watch.events)
        watch.process.stdin.write("".join(JSON[1000:]).rstrip())
        watch.process.stdin.close()
        assert watch.wait() == 0
    assert [(e["kind"], e["time"]) for e in watch.events] == [(e.kind, e.time) for e in played(DATA)[1]]
    assert "Skipped 1 bad (1 so far): '{oops\\x1b'" in watch.log


def test_standard_input_may_be_parquet(run, tmp_path, monkeypatch):
    pa.parquet.write_table(pa.table(rows(DATA, np.argsort(DATA["stream"]))), file := tmp_path / "readings")
    with file.open() as redirected:
        monkeypatch.setattr("sys.stdin", redirected)
        assert run("watch", "-", *TREND).out == run("watch", write(tmp_path / "sorted", DATA), *TREND).out


@pytest.fixture
def regions(tmp_path):
    """a9 moves as the other a's do, but stands among the b's."""
    data = table(TIDES.fleet(100, a=10, b=8))
    west = np.char.startswith(data["stream"], "b") | (data["stream"] == "a9")
    return write(tmp_path / "regions.csv", data | {"region": np.where(west, 7, 12)})


def test_cluster_compares_streams_only_within_a_column(run, regions):
    out = run("cluster", regions, *TREND, "--within", "region", "--format", "csv").out
    found = {(row["stream"][0], row["within"], row["group"]) for row in csv.DictReader(io.StringIO(out))}
    assert found == {("a", "12", "0"), ("a", "7", ""), ("b", "7", "1")}
    assert "region=7. As of" in run("cluster", regions, *TREND, "--within", "region").out
    assert "zone" in run("cluster", regions, *TREND, "--within", "zone").err


def test_watch_does_so_too(run, regions, tmp_path):
    out = run("watch", regions, *TREND, "--within", "region", "--report", tmp_path / "out.html").out
    events = [
        (e["kind"], e["stream"], e["group"], e["details"]["within"])
        for e in map(json.loads, out.splitlines())
    ]
    assert events == [("formed", None, 0, "12"), ("formed", None, 1, "7"), ("outlier", "a9", None, "7")]
    assert len(list(tmp_path.glob("out-?.html"))) == 2


def test_the_command_line_beats_the_environment_which_beats_the_file(run, regions, tmp_path, monkeypatch):
    config = tmp_path / "kin.toml"
    config.write_text(f"source = '{regions}'\nby = 'trend'\nwindow = 20\nignore = ['region']\nskim = false")
    assert "of 20 ticks" in run("watch", "--config", config).err
    monkeypatch.setenv("STREAMKIN_CONFIG", str(config))
    monkeypatch.setenv("STREAMKIN_WINDOW", "30")
    assert "of 30 ticks" in run("watch").err
    assert "of 40 ticks" in run("watch", "--window", 40).err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pasword = 'hunter2'", "Did you mean password?"),
        ("password = hunter2", "line 1"),
        ("token = ['hunter2', 'b']", "one plain"),
    ],
)
def test_a_wrong_config_is_named_without_its_values(run, tmp_path, text, cause):
    (config := tmp_path / "kin.toml").write_text(text)
    code, _, err = run("watch", *TREND, "--config", config)
    assert (code, cause in err, "hunter2" in err) == (2, True, False)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "Name a SOURCE"),
        ("ftp://me:hunter2@127.0.0.1/x", "one address"),
        ("http://me:hunter2@127.0.0.1", "--query"),
        ("http://me:hunter2/x@127.0.0.1 --query up", "%2F"),
        ("mqtt://me:hunter2@127.0.0.1", "Name the topics"),
        ("kafka://me:hunter2@127.0.0.1", "Name the topic"),
        ("kafka://127.0.0.1/x --kafka-option hunter2", "KEY=VALUE"),
        ("nope.csv --follow", "one text file"),
    ],
)
def test_a_wrong_source_is_named_without_its_secrets(run, source, cause):
    code, _, err = run("watch", *source.split(), *TREND)
    assert (code, cause in err, "hunter2" in err) == (2, True, False)
