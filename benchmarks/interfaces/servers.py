"""Work through servers on loopback. The floor is a bare client that only takes the same input."""

import getpass
import json
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pyarrow as pa
import pyarrow.csv
from confluent_kafka import Consumer, Producer, TopicPartition
from paho.mqtt import client as mqtt
from paho.mqtt import publish

from benchmarks.interfaces.cases import Case, Timing, best, seconds
from benchmarks.interfaces.commands import python, streamkin, written
from benchmarks.interfaces.library import SCRATCH
from tests.served import Service, eventually

PAGE_REST = 2  # seconds after which the live page is drawn anew


def backlog(case: Case, by: str, *source: object) -> float:
    """The seconds from when `watch` serves until it has taken in every reading."""
    with Service("watch", *source, *case.options(by), "--serve", 0, "--no-skim") as service:
        return seconds(lambda: eventually(lambda: service.get("/health")["readings"] >= case.rows))


def follow(case: Case, by: str) -> Timing:
    path = written("CSV", case)
    return Timing(backlog(case, by, path, "--follow"), best(lambda: pa.csv.read_csv(path)))


def kafka(case: Case, by: str) -> Timing:
    """On librdkafka's mock cluster, which keeps 5 MB a partition."""
    producer = Producer({"test.mock.num.brokers": 1, "log_level": 0, "compression.type": "lz4"})
    broker = producer.list_topics("readings", 10).brokers[1]
    for number, (stream, payload) in enumerate(_messages(case)):
        producer.produce("readings", payload, stream, number % 4, timestamp=1 + number)
        if number % 10_000 == 0:
            producer.flush()
    producer.flush()
    address = f"{broker.host}:{broker.port}"

    def consume() -> None:
        consumer = Consumer({"bootstrap.servers": address, "group.id": "bare", "log_level": 0})
        consumer.assign([TopicPartition("readings", number, 0) for number in range(4)])
        left = case.rows
        while left:
            left -= len([json.loads(message.value()) for message in consumer.consume(min(left, 10_000))])
        consumer.close()

    return Timing(backlog(case, by, f"kafka://{address}/readings"), seconds(consume))


def mosquitto(options: str, case: Case, by: str) -> Timing:
    """The bare client speaks MQTT 3.1.1."""
    folder, port = Path(tempfile.mkdtemp(dir=SCRATCH.name)), _free_port()
    (folder / "conf").write_text(
        f"listener {port} 127.0.0.1\nuser {getpass.getuser()}\nallow_anonymous true\n"
        "max_queued_messages 0\nmax_inflight_messages 0\nset_tcp_nodelay true\n"
    )

    def session(name: str, until: Callable[[list[object]], bool]) -> None:
        client, got = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, name, clean_session=False), []
        client.on_subscribe = lambda *_: got.append(None)
        client.on_message = lambda _, __, message: got.append(json.loads(message.payload))
        client.connect("127.0.0.1", port)
        client.subscribe("plant/#", 1)
        while not until(got):
            client.loop()
        client.disconnect()

    program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
    with _running([program, "-c", folder / "conf"], lambda: session("ours", bool)):
        session("bare", bool)
        publish.multiple(
            [(f"plant/{id_}", text, 1, False) for id_, text in _messages(case)], "127.0.0.1", port
        )
        ours = backlog(case, by, f"mqtt://127.0.0.1:{port}/plant/#", "--client-id", "ours", *options.split())
        return Timing(ours, seconds(lambda: session("bare", lambda got: len(got) > case.rows)))


def prometheus(case: Case, by: str) -> Timing:
    """`cluster` on a query, as a whole process."""
    folder, address = Path(tempfile.mkdtemp(dir=SCRATCH.name)), f"127.0.0.1:{_free_port()}"
    table = case.table().sort_by("stream")
    times = table["time"].cast(pa.int64()).to_pylist()
    samples = zip(table["stream"].to_pylist(), table["c0"].to_pylist(), times, strict=True)
    (folder / "text").write_text("".join('load{{host="{}"}} {} {}\n'.format(*s) for s in samples) + "# EOF\n")
    (folder / "none").touch()
    fill = "promtool tsdb create-blocks-from --max-block-duration=100h openmetrics text data"
    subprocess.run(fill.split(), cwd=folder, check=True, capture_output=True)
    places = f"--config.file={folder}/none", f"--storage.tsdb.path={folder}/data"
    url, span = f"http://{address}", (min(times), max(times))
    with _running(
        ["prometheus", *places, f"--web.listen-address={address}"],
        lambda: httpx.get(f"{url}/-/ready", trust_env=False).raise_for_status(),
    ):
        query = f"{url}/api/v1/query_range?query=load&step=60&start={span[0]}&end={span[1]}"
        script = "import json, sys, urllib.request as web; json.load(web.urlopen(sys.argv[1]))"
        ours = streamkin("cluster", url, "--query=load", "--start", span[0], "--end", span[1], "--by", by)
        return Timing(ours, best(lambda: python("-c", script, query)))


def http(path: str, case: Case, by: str) -> Timing:
    """A post of a tick as Arrow, or the first question after one."""
    *earlier, last = case.batches()
    with Service("watch", *case.options(by), "--serve", 0, "--no-skim") as service:
        posts = [seconds(lambda batch=batch: service.post(batch)) for batch in earlier]
        if path == "/readings":
            return Timing(sum(posts[-case.window :]) / case.window)
        service.client.get(path)
        service.post(last)
        time.sleep(PAGE_REST)
        return Timing(seconds(lambda: service.client.get(path).raise_for_status()))


def _messages(case: Case) -> Iterator[tuple[str, str]]:
    for row in case.table().to_pylist():
        yield row.pop("stream"), json.dumps(row, default=str)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _running(command: list[object], greet: Callable[[], object]) -> Iterator[None]:
    def answers() -> bool:
        with suppress(OSError, httpx.HTTPError):
            greet()
            return True
        return False

    with subprocess.Popen([*map(str, command)], stderr=subprocess.DEVNULL) as process:
        try:
            eventually(answers)
            yield
        finally:
            process.terminate()
