"""Resuming equals never stopping. A checkpoint is whole or absent, and nothing is unpickled."""

import json
import pickle
import shutil
from collections import deque
from functools import cached_property
from itertools import pairwise

import numpy as np
import pytest
from fleets import BELLS, TIDES, between, eventful, feed, partition, rows, table
from sklearn.cluster import DBSCAN
from state import make_fixture as fixture
from watching import answer, running

import streamkin as sk
from streamkin.checkpoint import frames
from streamkin.runner import Runner


def reloaded(fleet, folder, **settings):
    fleet.save(folder / "fleet")
    return sk.Fleet.load(folder / "fleet", **settings)


@pytest.mark.parametrize(("world", "shards"), [(TIDES, 1), (BELLS, 3)], ids=["trend", "density"])
def test_resuming_equals_never_stopping(world, shards, tmp_path):
    data = table(eventful(world))
    steady, broken = (sk.Fleet(world.method(), shards=shards) for _ in "12")
    cuts = [0, 0, 1, 30, *range(200, len(data["time"]), 701), None]
    for start, stop in pairwise(cuts):
        broken, part = reloaded(broken, tmp_path), rows(data, slice(start, stop))
        assert broken.update(part) == steady.update(part)
        if start % 2:  # a preview of the open ticks is state too
            assert broken.regroup() == steady.regroup()
            broken = reloaded(broken, tmp_path)
        assert answer(broken) == answer(steady)
    assert broken.explain("b2") == steady.explain("b2")
    for name, fleet in ("broken", broken), ("steady", steady):
        fleet.snapshot().report(tmp_path / f"{name}.html")
    assert (tmp_path / "broken.html").read_bytes() == (tmp_path / "steady.html").read_bytes()


def test_single_readings_and_integer_ids_are_kept(tmp_path):
    fleet = sk.Fleet(sk.Trend(np.int64(8), step=np.timedelta64(1, "m")))
    for minute in range(20):
        for stream in range(4):
            fleet.add(stream - 2**62, np.datetime64(minute, "m"), minute % 5)
            fleet = reloaded(fleet, tmp_path)
    assert fleet.snapshot().counts.received == 80
    assert fleet.snapshot().members(0) == [stream - 2**62 for stream in range(4)]


def differences(old, new, path, pairs):
    """Walks the objects with no help from the code that stores them."""
    if type(old) is not type(new):
        yield path
    elif isinstance(old, np.ndarray):
        if old.dtype != new.dtype or not np.array_equal(old, new, equal_nan=old.dtype.kind == "f"):
            yield path
    elif isinstance(old, dict):
        yield from differences(list(old.items()), list(new.items()), path, pairs)
    elif isinstance(old, list | tuple | deque):
        if len(old) != len(new) or getattr(old, "maxlen", None) != getattr(new, "maxlen", None):
            yield path
        for number, pair in enumerate(zip(old, new, strict=False)):
            yield from differences(*pair, f"{path}[{number}]", pairs)
    elif isinstance(old, type):
        yield from [path] * (np.dtype(old) != np.dtype(new))
    elif not hasattr(old, "__dict__"):
        yield from [path] * (repr(old) != repr(new) and old != new)
    elif id(old) in pairs:  # what was shared must still be
        yield from [path] * (pairs[id(old)] is not new)
    else:
        pairs[id(old)] = new
        for name, value in vars(old).items():
            if name == "_arrays":  # but for the spare rows
                value = {column: old[column] for column in value}
            if name != "_memo" and not isinstance(getattr(type(old), name, None), cached_property):
                yield from differences(value, vars(new).get(name, ...), f"{path}.{name}", pairs)


@pytest.mark.parametrize("name", fixture.FLEETS)
def test_every_attribute_of_the_engine_is_saved(name, tmp_path):
    fleet = fixture.begun(name)
    fleet.regroup()
    fleet.explain("a0")
    loaded = reloaded(fleet, tmp_path)
    assert list(differences(fleet, loaded, "fleet", {})) == []
    rest = fixture.readings(name, fixture.SAVED_AT, fixture.END)
    assert (loaded.update(rest), answer(loaded)) == (fleet.update(rest), answer(fleet))


def test_the_stored_shape_changes_only_with_the_format():
    known, now = (
        json.loads((fixture.HERE / f"format-{frames.FORMAT}/shape.json").read_text()),
        fixture.shape(),
    )
    both = known.keys() & now.keys()  # some classes are in a fleet only now and then
    assert {name: now[name] for name in both} == {name: known[name] for name in both}, (
        "Say in checkpoint/formats.py how to convert what earlier formats hold, and run state.make_fixture."
    )


@pytest.mark.parametrize("format_", range(1, frames.FORMAT + 1))
def test_the_state_of_every_format_opens_and_goes_on(format_, tmp_path):
    folder = shutil.copytree(fixture.HERE / f"format-{format_}", tmp_path / "copy")
    for file in folder.glob("*.kin"):
        fleet = sk.Fleet.load(file)
        fleet.update(fixture.readings(file.stem, fixture.SAVED_AT, fixture.END))
        assert fleet.snapshot().counts.received == 9 * fixture.END
        assert {"".join({name[0] for name in group}) for group in partition(fleet.snapshot())} == {"a", "b"}
    with running(Runner(fixture.FLEETS["trend"](), state=folder / "state")) as runner:
        runner.submit(fixture.readings("trend", fixture.JOURNALLED_TO, fixture.END)).result()
        with runner.looking() as fleets:
            assert fleets.of("a0").snapshot().counts.received == 9 * fixture.END
            assert fleets.of("a0").explain("a0").group == runner.history.of_stream("a0")[-1].event.group


@pytest.mark.parametrize("name", fixture.FLEETS)
def test_every_format_opens_with_all_of_todays_attributes_and_columns(name):
    today = fixture.shape_of([fixture.begun(name)])
    for file in fixture.HERE.glob(f"format-*/{name}.kin"):
        found = fixture.shape_of([sk.Fleet.load(file)])
        both = found.keys() & today.keys()
        assert {each: found[each] for each in both} == {each: today[each] for each in both}, file


def test_any_damage_is_reported(tmp_path):
    fixture.begun("trend").save(file := tmp_path / "fleet")
    whole = file.read_bytes()
    spots = [*range(40), *range(40, len(whole), len(whole) // 60), len(whole) - 1]
    flipped = (whole[:spot] + bytes([whole[spot] ^ 4]) + whole[spot + 1 :] for spot in spots)
    for damaged in (*flipped, *(whole[:spot] for spot in spots), pickle.dumps(sk.Trend(8))):
        file.write_bytes(damaged)
        with pytest.raises(sk.InputError, match="damaged"):
            sk.Fleet.load(file)


def test_a_missing_file_and_a_later_format_are_named(tmp_path, monkeypatch):
    with pytest.raises(sk.InputError, match="No such file"):
        sk.Fleet.load(tmp_path / "fleet")
    with pytest.raises(sk.InputError, match="Cannot save"):
        sk.Fleet(sk.Trend()).save(tmp_path / "no/fleet")
    with monkeypatch.context() as later:
        later.setattr(frames, "FORMAT", frames.FORMAT + 1)
        sk.Fleet(sk.Trend()).save(tmp_path / "fleet")
    with pytest.raises(sk.InputError, match="Upgrade"):
        sk.Fleet.load(tmp_path / "fleet")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    fleet = fixture.begun("trend")
    fleet.save(tmp_path / "fleet")
    fleet.hook = print
    with pytest.raises(sk.InputError, match="only plain data"):
        fleet.save(tmp_path / "fleet")
    assert [file.name for file in tmp_path.iterdir()] == ["fleet"]
    assert answer(sk.Fleet.load(tmp_path / "fleet")) == answer(fleet)


def test_an_outside_clusterer_is_passed_again(tmp_path):
    data, fleet = table(TIDES.fleet(120)), sk.Fleet(TIDES.method(), grouping=DBSCAN(0.5, min_samples=3))
    feed(fleet, between(data, 0, 100), 1000)
    with pytest.raises(sk.InputError, match=r"DBSCAN.*grouping="):
        reloaded(fleet, tmp_path)
    loaded, rest = reloaded(fleet, tmp_path, grouping=DBSCAN(0.5, min_samples=3)), between(data, 100, 120)
    assert (loaded.update(rest), answer(loaded)) == (fleet.update(rest), answer(fleet))
