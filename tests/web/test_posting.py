"""`POST /readings`: its formats, its limits, and its promise."""

import gzip
import json
import resource
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx
import pyarrow as pa
import pytest
from served import WATCH, Service, arrow, eventually, hosts

ROWS = [{"stream": "1.10", "time": 1, "value": 2.5}, {"stream": "1.1", "time": 1, "value": 3}]


@pytest.fixture(scope="module")
def service():
    with Service(*WATCH, "--serve", 0, "--max-streams", 5) as service:
        service.post(pa.Table.from_pylist(ROWS))
        yield service


def received(service):
    return service.get("/snapshot")["counts"]["received"]


@pytest.mark.parametrize(
    "body",
    [
        json.dumps(ROWS, indent=2),
        "\n".join(map(json.dumps, ROWS)),
        "stream,time,value\n1.10,1,2.5\n1.1,1,3\n",
        "time,1.10,1.1\n1,2.5,3\n",
        json.dumps({"time": 1, "1.10": 2.5, "1.1": 3}, indent=2),
        arrow(pa.Table.from_pylist(ROWS)),
    ],
    ids=["json", "lines", "csv", "wide", "object", "arrow"],
)
def test_each_format_is_taken_in(service, body):
    before = received(service)
    assert service.client.post("/readings", content=body).json() == {"accepted": 2, "dropped": {}}
    assert received(service) == before + 2
    assert {row["stream"] for row in service.get("/streams")["streams"]} == {"1.1", "1.10"}


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('{"stream": "a", "time": 1, "value": 2}\n{"stream": ', "Line 2"),
        ("stream,time,value\n1.1,2025-01-01,2\n", "times are numbers"),
        (gzip.compress(b"stream,time,value\n1.1,1,2\n"), "not compressed"),
        (arrow(pa.Table.from_pylist(ROWS))[:-30], "not valid Arrow"),
        (f"stream,time,value\n{'x' * 513},1,2\n", "at most 512 bytes"),
        ("time,a,b,c,d\n1,1,2,3,4\n", "more than 5 streams"),
    ],
    ids=["cut", "dates", "gzip", "arrow", "id", "streams"],
)
def test_a_bad_body_is_refused_whole_and_counted(service, body, reason):
    before = received(service), service.get("/health")["bad_messages"]
    answer = service.client.post("/readings", content=body)
    assert (answer.status_code, reason in answer.json()["detail"]) == (400, True), answer.text
    assert "streamkin-" not in answer.text
    assert (received(service), service.get("/health")["bad_messages"] - 1) == before


def test_a_body_is_never_a_path(service, tmp_path):
    (path := tmp_path / "readings.csv").write_text("stream,time,value\n1.1,1,2\n")
    before = received(service)
    for body in (str(path), json.dumps(str(path)), json.dumps([str(path)]), "-"):
        assert service.client.post("/readings", content=body).status_code == 400
    assert received(service) == before


def test_a_large_body_is_refused_before_it_is_sent(service):
    with socket.create_connection(("127.0.0.1", httpx.URL(service.url).port), timeout=10) as connection:
        connection.sendall(b"POST /readings HTTP/1.1\r\nHost: localhost\r\nContent-Length: 16777217\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_no_acknowledged_reading_is_lost_to_a_kill(tmp_path):
    """Each post brings a stream of its own, so that each can be looked for."""
    command, numbers, acknowledged = (*WATCH, "--serve", 0, "--state", tmp_path), count(), []
    dead = threading.Event()

    def send(service):
        with suppress(httpx.TransportError):
            while not dead.is_set():
                name = f"new{next(numbers)}"
                service.post(pa.table({"stream": [name], "time": [99], "value": [1.0]}))
                acknowledged.append(name)

    for life, posts in enumerate((20, 100)):
        with Service(*command) as service, ThreadPoolExecutor(4) as pool:
            service.post(hosts(0, 0 if life else 100))
            dead.clear()
            senders = [pool.submit(send, service) for _ in range(4)]
            try:
                eventually(lambda: len(acknowledged) >= posts)  # noqa: B023
            finally:
                service.process.kill()
                dead.set()
            assert [sender.result() for sender in senders] == [None] * 4
    with Service(*command) as service:
        service.post(hosts(0, 0))  # this waits for the journal's replay
        kept = {row["stream"] for row in service.get("/streams", search="new", limit=10_000)["streams"]}
        assert kept >= set(acknowledged)
        assert received(service) == len(hosts(0, 100)) + len(kept)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Only Linux limits another process's files.")
def test_with_no_room_on_disk_a_post_is_to_be_sent_again(service):
    before, body = received(service), "stream,time,value\n" + "1.1,1,2\n" * 10_000
    limits = resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (len(body) // 2, limits[1]))
    refused = service.client.post("/readings", content=body)
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, limits)
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert service.client.post("/readings", content=body).status_code == 200
    assert received(service) == before + 10_000
