"""`--state`: kills, damage, a full disk, other settings, and the history."""

import csv
import errno
import io
import json
import os
import shutil
import sys

import pytest
from fleets import BELLS, TIDES, between, by_stream, eventful, table
from served import eventually
from watching import TREND, Watch, answer, played, recovered, running, stored, write

import streamkin as sk
from benchmarks.service import kills
from streamkin.runner import BusyError, Routine, Runner, inbox

DATA = between(table(eventful(TIDES)), 0, 200)
linux = pytest.mark.skipif(sys.platform != "linux", reason="It limits the files of a running process.")


@pytest.fixture
def file(tmp_path):
    return write(tmp_path / "readings.csv", DATA)


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def test_kills_change_neither_the_history_nor_the_snapshot(tmp_path):
    _, differed, events = kills(tmp_path, "trend", 4, ticks=240)
    assert (differed, events > 100) == (0, True)


def test_a_restart_says_so_and_takes_only_what_is_new(run, state, file):
    write(file, between(DATA, 0, 90))
    first = run("watch", file, *TREND, "--state", state).out.splitlines()
    again = run("watch", file, *TREND, "--state", state).out.splitlines()
    assert [json.loads(line)["kind"] for line in again] == ["resumed"]
    _, *later = run("watch", write(file, DATA), *TREND, "--state", state).out.splitlines()
    assert first + later == run("watch", file, *TREND).out.splitlines()
    assert first + later == run("history", state, "--format", "json").out.splitlines()
    assert answer(stored(state)[0]) == answer(played(DATA)[0])


def test_another_file_is_read_from_its_start(run, state, file):
    run("watch", write(file, between(DATA, 0, 90)), *TREND, "--state", state)
    assert "Reading all" in run("watch", write(file, between(DATA, 90, 200)), *TREND, "--state", state).err
    assert answer(stored(state)[0]) == answer(played(DATA)[0])


def test_other_settings_are_refused_unless_nothing_rests_on_them(run, state, file):
    assert run("watch", file, "--by", "trend", "--window", "2h", "--state", state).code == 2
    assert run("watch", file, *TREND, "--state", state).code == 0
    code, out, err = run("watch", file, "--by", "trend", "--window", 32, "--state", state)
    assert (code, out) == (2, "")
    assert "window was 64, and is now 32" in err


def test_a_second_writer_is_refused_but_a_reader_is_not(run, state, file):
    with running(Runner(sk.Fleet(TIDES.method()), state=state)) as runner:
        runner.submit(DATA).result()
        with Watch(file, *TREND, "--state", state) as second:
            assert (second.wait(), "Another streamkin" in second.log) == (2, True)
        assert "b1 moved" in run("history", state, "--stream", "b1").out


def crashed(state, copy):
    """What a kill leaves after two checkpoints, with three more posts in the journal."""
    for starts in [0], [40], [80, 120, 160]:
        with running(Runner(sk.Fleet(TIDES.method()), state=state)) as runner:
            for start in starts:
                runner.submit(between(DATA, start, start + 40)).result()
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(state, copy)
    return copy


def spoil(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def test_a_damaged_checkpoint_loses_nothing(state, tmp_path, caplog):
    copy = crashed(state, tmp_path / "copy")
    spoil(latest := max(copy.glob("checkpoint-*")))
    (fleet, history), (whole, whole_history) = recovered(copy), stored(state)
    assert f"{latest} is damaged" in caplog.text
    assert (answer(fleet), history) == (answer(whole), whole_history)


def test_a_damaged_journal_loses_only_that_entry(state, tmp_path, caplog):
    copy = crashed(state, tmp_path / "copy")
    spoil(max(copy.glob("journal-*")))
    assert recovered(copy)[0].received == len(DATA["time"]) - len(between(DATA, 120, 160)["time"])
    assert "its readings are lost" in caplog.text


def test_with_every_checkpoint_damaged_it_does_not_start_afresh(run, state, tmp_path, file):
    copy = crashed(state, tmp_path / "copy")
    for checkpoint in copy.glob("checkpoint-*"):
        spoil(checkpoint)
    code, _, err = run("watch", file, *TREND, "--state", copy)
    assert (code, "Every checkpoint" in err) == (2, True)


@linux
def test_a_full_disk_holds_a_live_source_until_there_is_room(state, file):
    resource, lines = pytest.importorskip("resource"), file.read_text().splitlines(keepends=True)
    file.write_text("".join(lines[:2000]))
    with Watch(file, "--follow", *TREND, "--state", state, "--checkpoint-every", "100ms") as watch:
        eventually(lambda: watch.events)
        for start, stop, room in (2000, 3000, 45_000), (3000, None, -1):
            resource.prlimit(watch.process.pid, resource.RLIMIT_FSIZE, (room, -1))
            with file.open("a") as more:
                more.writelines(lines[start:stop])
            watch.says("Cannot write" if stop else "No longer so: Cannot write")
        with file.open("a") as more:
            more.write("a0,199,the end\n")
        watch.says("the end")
        watch.stop()
    whole = sk.Fleet(TIDES.method())
    events, (fleet, history) = whole.update(DATA), stored(state)
    assert answer(fleet) == answer(whole)
    assert [str(record.event) for record in history] == list(map(str, events))


def fail(_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_disk_refuses_posts_whole(state, tmp_path, monkeypatch):
    with running(Runner(sk.Fleet(TIDES.method()), state=state)) as runner:
        runner.submit(between(DATA, 0, 10)).result()
        with monkeypatch.context() as full:
            full.setattr(os, "fsync", fail)
            with pytest.raises(BusyError, match="No space left"):
                runner.submit(between(DATA, 10, 100)).result()
            assert "No space left" in runner.health().problems["disk"]
        runner.submit(between(DATA, 10, 100)).result()
        assert runner.health().ok
        copy = shutil.copytree(state, tmp_path / "copy")
    assert recovered(copy)[0].received == len(between(DATA, 0, 100)["time"])


def test_a_full_disk_ends_a_file_with_a_message(run, state, file, monkeypatch):
    with monkeypatch.context() as full:
        full.setattr(os, "fsync", fail)
        code, out, err = run("watch", file, *TREND, "--state", state)
    assert (code, out, "No space left" in err) == (2, "", True)
    assert run("watch", file, *TREND, "--state", state).out == run("watch", file, *TREND).out


def test_the_queue_is_bounded_and_its_lag_shows(monkeypatch):
    monkeypatch.setattr(inbox, "MOST_READINGS", 1000)
    runner = Runner(sk.Fleet(TIDES.method()))
    first = runner.submit(between(DATA, 0, 30))
    with pytest.raises(BusyError, match="queue is full"):
        runner.submit(between(DATA, 30, 60))
    assert (runner.health().queued, runner.health().lag > 0) == (750, True)
    with running(runner):
        assert first.result() == 750


def test_skimming_starts_under_load_and_is_replayed(state, tmp_path):
    data, routine = table(BELLS.fleet(200)), Routine(skimming={"share": 1e-6, "period": 1e-3})
    with running(Runner(sk.Fleet(BELLS.method()), state=state, routine=routine)) as runner:
        for start in range(0, 200, 10):
            runner.submit(between(data, start, start + 10)).result()
        assert runner.health().skimming
        runner.submit({}).result()  # by now the last regrid is in the journal
        with runner.looking() as fleets:
            copy, expected = shutil.copytree(state, tmp_path / "copy"), answer(fleets.parts[""])
    fleet, history = recovered(copy, BELLS)
    assert answer(fleet) == expected
    assert any("granularity" in record.event.details for record in history)


def test_the_history_gives_the_groups_at_any_time(run, state, file):
    run("watch", file, *TREND, "--state", state)
    fleet = sk.Fleet(TIDES.method())
    for start in range(0, 200, 20):
        fleet.update(between(DATA, start, start + 20))
        snapshot = fleet.snapshot()
        out = run("history", state, "--at", snapshot.time, "--format", "csv").out
        groups, states = by_stream(snapshot, "group"), by_stream(snapshot, "state")
        assert {row["stream"]: (row["state"], row["group"]) for row in csv.DictReader(io.StringIO(out))} == {
            name: (states[name], "" if groups[name] is None else str(groups[name]))
            for name in states
            if states[name] != "warming"
        }
    assert "Group 0 (13): a0, " in run("history", state, "--at", 199).out
    for arguments, cause in (["--at", "noon"], "a number"), (["--stream", "z"], "no event"):
        assert cause in run("history", state, *arguments).err
    assert "no history" in run("history", file.parent).err


def test_retention_removes_old_events_but_not_the_groups(run, state, file, tmp_path):
    run("watch", file, *TREND, "--state", tmp_path / "all")
    run("watch", file, *TREND, "--state", state, "--retention", 30)
    assert 0 < len(stored(state)[1]) < len(stored(tmp_path / "all")[1])
    assert run("history", state, "--at", 199).out == run("history", tmp_path / "all", "--at", 199).out
    assert "goes back only to" in run("history", state, "--at", 20).err
