import csv
import dataclasses
import io
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from streamkin.cli.options import Reading
from streamkin.inputs import Layout

FORMULA, ESCAPE, MARKUP = "=1+1", "\x1b[31mred", "[bold]b[/bold]"
TREND = ["--by", "trend", "--window", "100"]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """Eight sines, of which ESCAPE climbs away from tick 150 on."""
    names = [FORMULA, ESCAPE, MARKUP, *"abcde"]
    ticks = np.arange(200)
    values = np.sin(ticks / 5) + np.random.default_rng(0).normal(0, 0.1, (8, 200))
    values[1] += np.maximum(ticks - 150, 0) / 6
    path = tmp_path_factory.mktemp("cli") / "fleet.csv"
    long = {"stream": np.repeat(names, 200), "time": np.tile(ticks, 8), "value": values.ravel()}
    pyarrow.csv.write_csv(pa.table(long), path)
    return path


def test_the_table_has_sparklines_and_keeps_ids_as_text(run, file):
    code, out, _ = run("cluster", file, *TREND)
    assert code == 0
    assert "1 is an outlier" in out.splitlines()[0]
    assert "\x1b" not in out
    assert MARKUP in out
    assert "█" in next(line for line in out.splitlines() if line.startswith("\\x1b[31mred"))


def test_csv_has_the_snapshots_columns_and_no_formula(run, file):
    _, out, err = run("cluster", file, *TREND, "--format", "csv")
    rows = {row["stream"]: row for row in csv.DictReader(io.StringIO(out))}
    assert list(rows["a"]) == ["stream", "group", "state", "score", "since"]
    assert rows[f"'{FORMULA}"]["group"] == "0"
    assert rows["\\x1b[31mred"]["state"] == "outlier"
    assert "Readings: 1,600 read" in err


def test_json_gives_ids_back_exactly(run, file):
    whole = json.loads(run("cluster", file, *TREND, "--format", "json").out)
    assert [row["stream"] for row in whole["streams"] if row["state"] == "outlier"] == [ESCAPE]
    assert [group["size"] for group in whole["groups"]] == [7]


def test_watch_prints_json_lines_and_a_report_with_a_timeline(run, file, tmp_path):
    code, out, _ = run("watch", file, *TREND, "--report", tmp_path / "out.html")
    events = [json.loads(line) for line in out.splitlines()]
    assert code == 0
    assert [(event["kind"], event["stream"]) for event in events] == [("formed", None), ("outlier", ESCAPE)]
    assert '"timeline":{' in (tmp_path / "out.html").read_text("utf-8")


def test_watch_prints_sentences(run, file):
    assert "\\x1b[31mred is an outlier from group 0" in run("watch", file, *TREND, "--format", "text").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("cluster FILE.nope --by trend", "nope"),
        ("cluster FILE --by trend --window soon", "not a duration"),
        ("cluster FILE --by trend --values cpu", "cpu"),
        ("cluster FILE --by density --window 5", "--half-life"),
        ("cluster FILE --by trend --groups 0", "groups"),
        ("cluster FILE --by trend --report FILE", "out.html"),
        ("cluster FILE --by trend --report FILE/out.html", "no folder"),
        ("watch FILE --by density", "--half-life"),
    ],
)
def test_bad_input_exits_2_with_one_message(run, file, arguments, cause):
    code, out, err = run(*(word.replace("FILE", str(file)) for word in arguments.split()))
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err


def test_every_setting_of_a_layout_is_an_option():
    assert {*Reading.__dataclass_fields__} == {field.name for field in dataclasses.fields(Layout)}


def test_version_and_help(run):
    assert run("--version").out.startswith("streamkin 0.")
    assert "Examples:" in run("cluster", "-h").out


def test_the_shell_completes_options(run, monkeypatch):
    monkeypatch.setenv("_STREAMKIN_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "streamkin cluster --rep")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert run().out.split() == ["--report"]


def test_no_color_takes_the_colour_out(run, file, monkeypatch):
    red = "\x1b[31m"
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert red in run("cluster", file, *TREND).out
    monkeypatch.setenv("NO_COLOR", "1")
    assert red not in run("cluster", file, *TREND).out


def _start(*arguments, **pipes):
    command = [sys.executable, "-m", "streamkin", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, **pipes)


def test_a_closed_pipe_ends_it_quietly(file):
    reader, writer = os.pipe()
    os.close(reader)
    process = _start("watch", file, *TREND, stdout=writer)
    os.close(writer)
    assert b"Error" not in process.communicate(timeout=120)[1]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process.")
def test_ctrl_c_ends_it_quietly():
    def as_at_a_terminal():  # a job in the background would inherit a SIGINT that is ignored
        signal.signal(signal.SIGINT, signal.default_int_handler)

    process = _start("cluster", "-", *TREND, stdin=subprocess.PIPE, preexec_fn=as_at_a_terminal)
    process.stdin.write(b"a,1,1\n" * 500_000)  # more than a pipe holds, so this returns once it is reading
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=60)[1], process.returncode) == (b"", 130)
