"""A fleet on Dask workers is the same fleet, whatever becomes of the workers."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path

import dask.config
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fleets import BELLS, TIDES, between, chance, rows, table
from served import WATCH, Service, eventually, hosts
from watching import TREND, answer, recovered, write

import streamkin as sk
from streamkin import store
from streamkin.inputs import files
from streamkin.runner import Runner
from streamkin.shards.hosts import dealing, spool

WORLDS = pytest.mark.parametrize("world", [TIDES, BELLS], ids=["trend", "density"])
CUTS = [(0, 3), (3, 70), (70, 120), (120, 200)]


@cache
def readings(world):
    streams = world.fleet(200)
    streams["b0"][:90] = streams["c0"][60:] = float("nan")
    world.turn(streams, ["b1"], "c", 60)
    world.turn(streams, ["a1"], "e", 80)
    return table(streams)


def fleet_of(world, **settings):
    return sk.Fleet(world.method(**({"drift": True} if world is BELLS else {})), every=8, **settings)


def follow(fleet, world, cuts=CUTS):
    return [event for cut in cuts for event in fleet.update(between(readings(world), *cut))]


@cache
def locally(world):
    fleet = fleet_of(world)
    events = follow(fleet, world)
    assert {"formed", "joined", "stale", "outlier"} <= {event.kind for event in events}
    return fleet, events


def actors(client):
    return sorted(client.run(lambda dask_worker: len(dask_worker.state.actors)).values())


def doom(client, calls):
    """One worker dies once it has run so many more calls, before it answers the last."""

    def arm():
        from streamkin.shards.hosts.actors import ShardActor

        run, left = ShardActor.run, iter(range(calls - 1))

        def fatal(actor, message):
            result = run(actor, message)
            return os._exit(1) if next(left, None) is None else result

        ShardActor.run = fatal

    client.run(arm, workers=[min(client.nthreads())])


@pytest.mark.parametrize("workers", [1, 4, 2])
def test_workers_give_the_same_events_even_if_one_is_killed(client, workers, caplog, monkeypatch):
    monkeypatch.setattr(spool, "LEAST_LOG", 1 << 20)  # so that a checkpoint comes first, and then a log
    fleets = {world: fleet_of(world, client=client) for world in (TIDES, BELLS)}
    events = {world: follow(fleet, world, CUTS[:2]) for world, fleet in fleets.items()}
    assert actors(client) == [2] * workers
    doom(client, calls=1 + 3 * workers)
    for world, fleet in fleets.items():
        assert events[world] + follow(fleet, world, CUTS[2:]) == locally(world)[1]
        assert answer(fleet) == answer(locally(world)[0])
    assert caplog.text.count("is being restored") >= 2


def test_readings_in_flight_count_once_and_the_new_worker_gets_a_shard(client, monkeypatch, tmp_path):
    monkeypatch.setattr("streamkin.inputs.reshape.CHUNK_ROWS", 15)
    fleet = fleet_of(TIDES, client=client)
    events = follow(fleet, TIDES, [(0, 70), (70, 71), (71, 72)])  # ticks, whose ids are sent only once
    doom(client, calls=2)  # the first asks for room, and the second brings the readings
    assert events + follow(fleet, TIDES, [(72, 73), (73, 200)]) == locally(TIDES)[1]
    client.wait_for_workers(2, 60)
    fleet.save(tmp_path / "fleet")
    assert fleet.snapshot().counts == locally(TIDES)[0].snapshot().counts
    eventually(lambda: actors(client) == [1, 1], 10)


@WORLDS
def test_questions_get_the_same_answers(client, world, tmp_path):
    local = locally(world)[0]
    local.save(tmp_path / "fleet")
    local, remote = (sk.Fleet.load(tmp_path / "fleet", client=each) for each in (None, client))
    if world is BELLS:
        assert remote.regrid(local.granularity.choices[0]) == local.regrid(local.granularity.choices[0]) != []
        assert remote.granularity == local.granularity
        assert remote.density("a0").masses.tolist() == local.density("a0").masses.tolist()
    else:
        assert remote.segments("a0") == local.segments("a0") != []
        with pytest.raises(sk.InputError, match="no stream"):
            remote.explain("z")
    assert remote.regroup() == local.regroup()
    assert (remote.explain("a1"), remote.neighbours("b2")) == (local.explain("a1"), local.neighbours("b2"))
    for name, fleet in ("local", local), ("remote", remote):
        fleet.snapshot().report(tmp_path / f"{name}.html")
    assert (tmp_path / "local.html").read_bytes() == (tmp_path / "remote.html").read_bytes()


@WORLDS
def test_a_checkpoint_opens_under_any_number_of_workers(client, world, tmp_path):
    places = [{"client": client, "shards": 3}, {"client": client}, {"client": client}, {}]
    fleet, events = fleet_of(world, client=client), []
    for cut, place in zip(CUTS, places, strict=True):
        events += follow(fleet, world, [cut])
        with fleet:
            fleet.save(tmp_path / "fleet")
        fleet = sk.Fleet.load(tmp_path / "fleet", **place)
    assert (events, answer(fleet)) == (locally(world)[1], answer(locally(world)[0]))


def test_actors_go_with_their_fleet(client):
    closed, dropped = fleet_of(TIDES, client=client), fleet_of(TIDES, client=client)
    assert (closed.received, dropped.received) == (0, 0)
    eventually(lambda: actors(client) == [2, 2], 10)
    closed.close()
    del dropped
    eventually(lambda: actors(client) == [0, 0], 10)
    with pytest.raises(sk.WorkerError, match="closed"):
        closed.snapshot()


def test_a_batch_that_one_worker_refuses_changes_no_shard(client):
    fleet = fleet_of(TIDES, client=client)
    events = follow(fleet, TIDES, CUTS[:2])
    before, small = answer(fleet), [max(client.nthreads())]
    client.run(lambda: setattr(store.os, "real", store.os.sysconf), workers=small)
    client.run(lambda: setattr(store.os, "sysconf", lambda name: 300), workers=small)
    try:
        with pytest.raises(sk.InputError, match="would need"):
            fleet.update(between(table(TIDES.fleet(80, d=900)), 70, 80))
    finally:
        client.run(lambda: setattr(store.os, "sysconf", store.os.real), workers=small)
    assert answer(fleet) == before
    assert events + follow(fleet, TIDES, CUTS[2:]) == locally(TIDES)[1]


def test_watch_prints_the_same_and_resumes_anywhere(client, run, tmp_path):
    data = between(readings(TIDES), 0, 120)
    data["rack"] = [f"r{int(name[1]) % 2}" for name in data["stream"]]
    watch = ("watch", write(tmp_path / "hosts.csv", data), *TREND, "--every", 16, "--within", "rack")
    local = run(*watch)
    dask = ("--dask", client.scheduler.address)
    remote = run(*watch, *dask, "--state", tmp_path / "state")
    assert (remote.code, remote.out) == (0, local.out)
    assert local.out.count('"formed"') >= 4
    for again in dask, ():
        resumed = run(*watch, *again, "--state", tmp_path / "state")
        assert resumed.code == 0
        assert resumed.err.splitlines()[-2:] == local.err.splitlines()[-2:]


def test_the_service_answers_from_the_workers(client):
    local = sk.Fleet(sk.Trend(60, step=1), every=20)
    local.update(hosts(0, 200))
    with Service(*WATCH, "--every", 20, "--serve", 0, "--dask", client.scheduler.address) as service:
        service.post(hosts(0, 200))
        assert actors(client) == [1, 1]
        assert str(local.explain("a2")) in str(service.get("/streams/a2"))
        assert service.get("/snapshot")["counts"]["absorbed"] == local.snapshot().counts.absorbed


def partitioned(folder, world, count=5):
    """With the rows in no order, and a stream whose clock is far off."""
    data = rows(readings(world), chance("files").permutation(len(readings(world)["time"])))
    data["time"] = np.where(data["stream"] == "c1", 10_000, 0) + data["time"]
    folder.mkdir()
    for number in range(count):
        pq.write_table(pa.table(rows(data, slice(number, None, count))), folder / f"{number}.parquet")
    return folder


def told(snapshot):
    return snapshot.to_arrow(), snapshot.groups, snapshot.counts, snapshot.notes, snapshot.explain("a1")


@WORLDS
def test_workers_read_partitioned_parquet_themselves(client, world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = partitioned(Path("parts"), world)
    local = sk.cluster(folder, world.method())
    assert len(local.groups) == 3
    assert told(sk.cluster(pq.read_table(folder), world.method(), client=client))[:3] == told(local)[:3]
    monkeypatch.setattr(files, "_read_ahead", None)  # no file can be read in this process
    monkeypatch.setattr(dealing, "TASK_ROWS", 500)
    if world is TIDES:
        doom(client, calls=3)
    assert told(sk.cluster(folder, world.method(), client=client)) == told(local)


def test_cluster_prints_the_same_and_names_a_bad_file(client, run, tmp_path):
    folder, dask = partitioned(tmp_path / "parts", TIDES), ("--dask", client.scheduler.address)
    command = ("cluster", folder, *TREND, "--format", "csv")
    assert run(*command, *dask)[:2] == (0, run(*command).out)
    with pq.ParquetWriter(folder / "3.parquet", (good := pq.read_table(folder / "0.parquet")).schema) as file:
        file.write_table(good)
        start = (folder / "3.parquet").stat().st_size
        file.write_table(good)
    with (folder / "3.parquet").open("r+b") as file:  # its second row group, which only a worker reads
        file.seek(start)
        file.write(b"\xff" * 200)
    refused = run(*command, *dask)
    assert (refused.code, "3.parquet: Cannot read" in refused.err) == (2, True)


def test_what_is_no_cluster_is_refused(run, tmp_path):
    with pytest.raises(sk.InputError, match=r"distributed\.Client"):
        sk.Fleet(sk.Trend(), client="tcp://127.0.0.1:8786")
    file = write(tmp_path / "hosts.csv", rows(readings(TIDES), slice(100)))
    for address in "", "nonsense://127.0.0.1:1":
        refused = run("watch", file, *TREND, "--dask", address)
        assert (refused.code, "--dask" in refused.err) == (2, True)


@pytest.mark.parametrize("workers", [1])
def test_with_no_worker_left_the_run_fails_and_its_state_has_everything(client, cluster, tmp_path):
    runner = Runner(sk.Fleet(TIDES.method(), client=client), state=tmp_path)
    with closing(runner), ThreadPoolExecutor(1) as pool:
        ended = pool.submit(runner.run, stay=True)
        runner.submit(between(readings(TIDES), 0, 20)).result()
        cluster.scale(0)
        eventually(lambda: not client.nthreads())
        with dask.config.set({"distributed.comm.timeouts.connect": "0.5s"}):
            runner.submit(between(readings(TIDES), 20, 70))
            with pytest.raises(sk.WorkerError, match="no worker"):
                ended.result(60)
    steady = sk.Fleet(TIDES.method())
    follow(steady, TIDES, [(0, 20), (20, 70)])
    assert answer(recovered(tmp_path)[0]) == answer(steady)
