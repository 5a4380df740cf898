"""Against a real Mosquitto, and librdkafka's mock cluster."""

import getpass
import json
import shutil
import subprocess
import zlib

import pyarrow as pa
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from fleets import TIDES, between, eventful, table
from paho.mqtt import publish
from served import eventually
from watching import TREND, Watch, free_port, received, recovered, running, server, stored

import streamkin as sk
from streamkin.inputs import Layout
from streamkin.runner import Runner
from streamkin.sources.access import Access
from streamkin.sources.messages import Decoder, Message
from streamkin.sources.mqtt import Mqtt


def decoded(*payloads, **layout):
    delivery = Decoder(Layout(**layout)).decode(Message(payload, "topic", 5.0) for payload in payloads)
    return [
        (stream, time / 1e6 if chunk.dated else time, dict(zip(chunk.channels, values, strict=True)))
        for chunk in delivery.chunks
        for stream, time, *values in zip(chunk.streams.to_pylist(), chunk.times, *chunk.values, strict=True)
    ], len(delivery.bad)


@pytest.mark.parametrize(
    ("payload", "layout", "reading"),
    [
        (b" 1.5\n", {}, ("topic", 5, {"value": 1.5})),
        (
            b'{"sensor": 1.10, "ts": 1700000000123, "t": {"in": 2}, "on": true}',
            {},
            ("1.10", 1700000000.123, {"t.in": 2}),
        ),
        (
            b'[{"stream": "a", "time": "1970-01-01T01:00:09+01:00", "v": 1, "unit": "C"}]',
            {},
            ("a", 9, {"v": 1}),
        ),
        (b'{"stream": "a", "time": 7, "v": 1}', {}, ("a", 7, {"v": 1})),
        (b'{"k": "a", "v": "3", "w": 1}', {"stream": "k", "values": "v"}, ("a", 5, {"v": 3})),
    ],
)
def test_payloads(payload, layout, reading):
    assert decoded(payload, **layout) == ([reading], 0)


def test_a_bad_message_costs_only_itself():
    good = b'{"stream": "a", "time": "1970-01-01T00:00:01", "v": 1}'
    bad = [
        b"",
        b"on",
        b"\xff",
        b"{}",
        b"[" * 99_999,
        good.replace(b"-01T", b"-99T"),
        good.replace(b'"a"', b'"\\ud800"'),
    ]
    assert decoded(good, *bad, good) == ([("a", 1, {"v": 1})] * 2, len(bad))


class Mosquitto:
    def __init__(self, program, folder):
        self.port, self._program, self._config = free_port(), program, folder / "mosquitto.conf"
        self.url = f"mqtt://me:hunter2@127.0.0.1:{self.port}/plant/#"
        subprocess.run(["mosquitto_passwd", "-b", "-c", folder / "passwords", "me", "hunter2"], check=True)
        self._config.write_text(
            f"listener {self.port} 127.0.0.1\nuser {getpass.getuser()}\npassword_file {folder}/passwords\n"
            f"persistence true\npersistence_location {folder}/\nmax_queued_messages 0\nset_tcp_nodelay true\n"
        )

    def up(self):
        return server([self._program, "-c", self._config], self.port)

    def send(self, messages, retain=False):
        messages = [(f"plant/{topic}", payload, 1, retain) for topic, payload in messages]
        publish.multiple(messages, "127.0.0.1", self.port, auth={"username": "me", "password": "hunter2"})


@pytest.fixture
def mosquitto(require, tmp_path_factory):
    program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
    return Mosquitto(require(program, "Mosquitto"), tmp_path_factory.mktemp("mosquitto"))


def test_no_mqtt_reading_is_lost_to_a_kill_or_a_restarted_broker(mosquitto, tmp_path):
    """Each reading is a stream of its own, so that one that comes twice cannot hide one that is lost."""
    command = mosquitto.url, *TREND, "--state", tmp_path

    def send(start, stop):
        mosquitto.send((number, '{"time": 1, "v": 1}') for number in range(start, stop))

    def all_taken(watch, mark):
        mosquitto.send([("mark", mark)])
        watch.says(f"'{mark}'")

    with Watch(*command) as first:
        first.says("Cannot read mqtt://127.0.0.1")
        with mosquitto.up():
            first.says("No longer so")
            send(0, 100)
        first.says("connection was lost")
        with mosquitto.up():
            send(100, 200)
            all_taken(first, "one")
            send(200, 300)
            first.process.kill()
            first.wait()
            send(300, 400)
            with Watch(*command) as second:
                all_taken(second, "two")
                second.stop()
    streams = stored(tmp_path)[0].snapshot().to_arrow()["stream"].to_pylist()
    assert set(streams) == {f"plant/{number}" for number in range(400)}
    assert "hunter2" not in first.log + second.log + str([file.read_bytes() for file in tmp_path.iterdir()])


@pytest.mark.parametrize("old", [False, True])
def test_plain_numbers_count_once_and_retained_ones_not_at_all(mosquitto, old):
    def subscribed():
        source = Mqtt(*Access().split(mosquitto.url), Decoder(Layout()), client="c", lasting=True, old=old)
        return running(Runner(sk.Fleet(sk.Trend()), source))

    def is_heard():
        mosquitto.send([("mark", "hello")])
        return runner.health().bad_messages

    with mosquitto.up():
        mosquitto.send([("old", "1")], retain=True)
        for _ in "12":
            with subscribed() as runner:
                eventually(is_heard)
                mosquitto.send([("a", "1"), ("b", "2.5")])
                eventually(lambda: received(runner) >= 2)
            assert received(runner) == 2


def test_a_wrong_mqtt_password_is_named(run, mosquitto):
    with mosquitto.up():
        code, _, err = run("watch", mosquitto.url.replace("hunter2", "wrong"), *TREND)
    assert (code, "Not authorized" in err) == (2, True)


def test_kafka_readings_count_once_across_kills_and_partitions_stay_level(tmp_path):
    producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    broker = producer.list_topics("readings", 10).brokers[1]
    data, address = between(table(eventful(TIDES)), 0, 160), f"{broker.host}:{broker.port}"

    def produce(start, stop):
        for row in pa.table(between(data, start, stop)).to_pylist():
            key, stamp = row.pop("stream"), 1_700_000_000_000 + row["time"]
            producer.produce("readings", json.dumps(row), key, zlib.crc32(key.encode()) % 4, timestamp=stamp)
        producer.flush()

    def committed():
        places = [TopicPartition("readings", number) for number in range(4)]
        return sum(max(0, place.offset) for place in observer.committed(places, 10))

    observer = Consumer({"bootstrap.servers": address, "group.id": "kin", "log_level": 0})
    command = f"kafka://{address}/readings", *TREND, "--state", tmp_path, "--consumer-group", "kin"
    small = "--kafka-option", "max.partition.fetch.bytes=2000", "--kafka-option", "fetch.wait.max.ms=20"
    produce(0, 80)
    producer.produce("readings", b"oops")
    with Watch(*command, *small) as watch:
        eventually(lambda: watch.events)
        produce(80, 120)
    produce(120, 160)
    with Watch(*command, *small) as watch:
        eventually(lambda: committed() == len(data["time"]) + 1)
    observer.close()
    whole, (fleet, history) = sk.Fleet(TIDES.method()), recovered(tmp_path)
    assert [str(record.event) for record in history] == list(map(str, whole.update(data)))
    assert fleet.snapshot().counts == whole.snapshot().counts
