"""Against a real Prometheus, behind TLS and basic auth, that holds two days at a step of 15 s."""

import json
import shutil
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import trustme
from fleets import TIDES
from served import eventually
from watching import TREND, Watch, free_port, received, running, server, stored

import streamkin as sk
from streamkin.runner import Runner
from streamkin.sources import UnreachableError
from streamkin.sources.access import Access
from streamkin.sources.prometheus import Prometheus, Query

STEP, STEPS = 15, 2 * 5760
END = int(time.time()) // 3600 * 3600 - 4 * 3600
TIMES = END - STEP * np.arange(STEPS)[::-1]
STREAMS = TIDES.fleet(STEPS, a=4, b=4)
STREAMS["a0"][5000:5010] = np.nan  # shorter than the five minutes for which Prometheus repeats a sample
PASSWORD, BCRYPT = "hunter2", "$2b$04$kfdeK/IHndTc2Qz72vep/.FZqtlukt4yfAjyeTJHhg4If4SlvnJBa"


@pytest.fixture(scope="module")
def prometheus(require, tmp_path_factory):
    folder, port, authority = tmp_path_factory.mktemp("prometheus"), free_port(), trustme.CA()
    lines = [
        f'load{{host="{name}",job="{name[0]}",zone="z{int(name[1]) % 2}"}} {value} {at}\n'
        for name, values in STREAMS.items()
        for at, value in zip(TIMES, values, strict=True)
        if not np.isnan(value)
    ]
    (folder / "metrics").write_text("".join(lines) + "# EOF\n")
    promtool = require(shutil.which("promtool"), "promtool")
    blocks = ["tsdb", "create-blocks-from", "--max-block-duration=100h", "openmetrics", "metrics", "data"]
    subprocess.run([promtool, *blocks], cwd=folder, check=True, capture_output=True)
    authority.cert_pem.write_to_path(ca := folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "own.pem")
    web = {
        "tls_server_config": {"cert_file": "own.pem", "key_file": "own.pem"},
        "basic_auth_users": {"me": BCRYPT},
    }
    (folder / "web.yml").write_text(json.dumps(web))
    (folder / "none.yml").touch()
    command = [
        require(shutil.which("prometheus"), "Prometheus"),
        f"--config.file={folder}/none.yml",
        f"--web.config.file={folder}/web.yml",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address=127.0.0.1:{port}",
        "--query.max-samples=30000",  # so that the longest ranges are refused
    ]
    url = f"https://me:{PASSWORD}@127.0.0.1:{port}"

    def is_ready():
        with suppress(UnreachableError):
            return list(Prometheus(*Access(ca_file=ca).split(url), Query("1", 1, 1, 1)).read(None))

    with server(command, port):
        eventually(is_ready)
        yield url, ca


def test_two_days_come_in_chunks_with_no_point_missed_or_doubled(prometheus):
    url, ca = prometheus
    query = Query("load", STEP, TIMES[0] - 7, END + 100, id_labels=["host"])
    chunks = [
        chunk for got in Prometheus(*Access(ca_file=ca).split(url), query).read(None) for chunk in got.chunks
    ]
    points = [
        point for c in chunks for point in zip(c.streams.to_pylist(), c.times / 1e6, *c.values, strict=True)
    ]
    assert len(chunks) > 2
    assert sorted(points) == [
        (name, at, value)
        for name, values in STREAMS.items()
        for at, value in zip(TIMES, values, strict=True)
        if not np.isnan(value)
    ]


def options(prometheus, query="load"):
    return prometheus[0], "--ca-file", prometheus[1], "--query", query, "--step", "15s", *TREND


def test_cluster_keeps_labels_and_describes_groups_by_them(run, prometheus):
    found = json.loads(run("cluster", *options(prometheus), "--end", END, "--format", "json").out)
    assert sorted(group["labels"]["job"] for group in found["groups"]) == ["a", "b"]
    assert found["streams"][0]["stream"] == 'load{host="a0",job="a",zone="z0"}'
    assert found["streams"][0]["labels"]["zone"] == "z0"
    assert "shares job=a" in run("cluster", *options(prometheus), "--end", END).out
    out = run("cluster", *options(prometheus), "--end", END, "--within", "job", "--format", "json").out
    assert [len(part["streams"]) for part in json.loads(out)["parts"].values()] == [4, 4]


def test_watch_goes_on_where_it_stopped_and_keeps_no_secret(run, prometheus, tmp_path):
    first = run(
        "watch", *options(prometheus), "--state", tmp_path, "--start", END - 3000, "--end", END - 1500
    )
    second = run("watch", *options(prometheus), "--state", tmp_path, "--start", END - 3000, "--end", END)
    assert sorted(json.loads(line)["details"]["labels"]["job"] for line in first.out.splitlines()) == [
        "a",
        "b",
    ]
    assert "1,608 read, 1,608 used" in second.err
    kept = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert PASSWORD not in str((first, second, kept))


def test_watch_backfills_and_then_polls(prometheus, tmp_path):
    query = " or ".join(f'label_replace(sin(vector(time())), "n", "{n}", "", "")' for n in "123")
    url, ca = prometheus
    settings = "--by trend --window 20 --step 200ms --delay 0 --checkpoint-every 100ms"
    with Watch(url, "--ca-file", ca, "--query", query, *settings.split(), "--state", tmp_path) as watch:
        eventually(lambda: watch.events)
        eventually(lambda: any(tmp_path.glob("checkpoint-*[6-9]")))
        watch.stop()
    fleet, _ = stored(tmp_path, sk.Trend(20, step="200ms"))
    counts = fleet.snapshot().counts
    assert (counts.received > 3 * 27, counts.dropped) == (True, {})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"--query": "load{"}, "parse error"),
        ({"--query": "nothing"}, "no readings"),
        ({"--stream": "job"}, "Several series"),
        ({"--start": "yesterday"}, "--start takes"),
        ({"--within": "rack"}, "No stream has"),
    ],
)
def test_mistakes_are_named(run, prometheus, change, cause):
    code, _, err = run("cluster", *options(prometheus), "--end", END, *change.popitem())
    assert (code, cause in err) == (2, True), err


def test_a_wrong_password_and_an_unknown_authority_are_refused(run, prometheus):
    url, ca = prometheus
    assert "401" in run("watch", url.replace(PASSWORD, "x"), "--ca-file", ca, "--query", "load", *TREND).err
    assert "certificate verify failed" in run("watch", url, "--query", "load", *TREND).err


def test_a_bearer_token_is_sent_and_a_proxy_that_fails_is_tried_again(caplog):
    tokens = []

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            tokens.append(self.headers["Authorization"])
            series = [{"metric": {}, "values": [[1, "+Inf"], [2, "NaN"], [3, "1"]]}, {"metric": {"a": "b"}}]
            body = json.dumps({"data": {"result": series}, "warnings": ["partial"]})
            self.send_response(200 if tokens[1:] else 502)
            self.end_headers()
            self.wfile.write(body.encode() if tokens[1:] else b"<html>")

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        place = Access(bearer_token="abc\n").split(f"http://127.0.0.1:{proxy.server_port}")
        source = Prometheus(*place, Query("up", 3600, time.time() - 3600))
        with running(Runner(sk.Fleet(sk.Trend()), source)) as runner:
            eventually(lambda: runner.health().bad_messages)
            assert (received(runner), runner.health().reconnects, runner.health().ok) == (3, 1, True)
        proxy.shutdown()
    assert tokens[:2] == ["Bearer abc"] * 2
    assert all(text in caplog.text for text in ("502", "partial", "histograms"))
