"""Every partition of a Kafka topic. The stored state says where to go on; commits only follow it."""

import heapq
import logging
import math
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from confluent_kafka import OFFSET_STORED, Consumer, KafkaError, KafkaException, TopicPartition

from streamkin.errors import InputError
from streamkin.sources import WAIT, Delivery, Position, UnreachableError
from streamkin.sources.access import Access, Address
from streamkin.sources.messages import Decoder, Message

BATCH = 20_000  # messages at a call; a partition with twice this many waiting is paused
ANSWER_SECONDS = 5.0
PATIENCE = 10.0  # seconds for which the others wait for a partition that has more, but sends nothing
LOOK_EVERY = 30.0  # seconds between looks for new partitions

log = logging.getLogger("streamkin")
_chatter = logging.Logger("librdkafka", logging.CRITICAL + 1)  # its errors reach us through the callback


@dataclass
class _Partition:
    waiting: deque[Any] = field(default_factory=deque)
    heard: float = field(default_factory=time.monotonic)
    """When it last sent a message. Minus infinity once we have reached its end."""
    paused: bool = False

    @property
    def has_more(self) -> bool:
        return time.monotonic() - self.heard < PATIENCE


class Kafka:
    live = True

    def __init__(
        self, address: Address, access: Access, decoder: Decoder, *, group: str, commits: bool
    ) -> None:
        if not address.path:
            raise InputError("Name the topic after the brokers, as in kafka://localhost:9092/readings.")
        self.name, self._topic, self._decoder, self._commits = str(address), address.path, decoder, commits
        self._settings = {
            "auto.offset.reset": "earliest",
            **_security(address, access),
            **access.kafka,
            "bootstrap.servers": address.hosts,
            "group.id": group,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
        }
        self._caught_up = False

    def read(self, position: Position) -> Iterator[Delivery]:
        errors: list[Any] = []
        try:
            consumer = Consumer({**self._settings, "error_cb": errors.append, "logger": _chatter})
        except KafkaException as error:
            raise InputError(f"Kafka's client refuses its settings: {error.args[0].str()}.") from None
        try:
            yield from self._follow(consumer, dict(position or {}), errors)
        except KafkaException as error:
            consumer.poll(0)  # the callback often knows better why
            denied = [
                known for known in errors if known.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL)
            ]
            raise UnreachableError(f"{(denied[0] if denied else error.args[0]).str()}.") from None
        finally:
            consumer.close()

    def _follow(
        self, consumer: Consumer, offsets: dict[tuple[str, int], int], errors: list[Any]
    ) -> Iterator[Delivery]:
        partitions: dict[int, _Partition] = {}
        looked = -math.inf
        while True:
            if time.monotonic() - looked > LOOK_EVERY:
                self._assign(consumer, partitions, offsets)
                looked = time.monotonic()
            self._fetch(consumer, partitions)
            if down := [
                error for error in errors if error.fatal() or error.code() == KafkaError._ALL_BROKERS_DOWN
            ]:
                raise KafkaException(down[0])
            errors.clear()
            messages = list(_in_order(list(partitions.values())))
            reached = {(self._topic, message.partition()): message.offset() + 1 for message in messages}
            offsets |= reached
            delivery = self._delivery(messages, any(p.has_more for p in partitions.values()))
            yield replace(delivery, position=dict(offsets) if reached else None)
            if reached and self._commits:
                consumer.commit(offsets=[TopicPartition(*place, offset) for place, offset in reached.items()])

    def _assign(
        self, consumer: Consumer, partitions: dict[int, _Partition], offsets: dict[tuple[str, int], int]
    ) -> None:
        """A fleet needs all of its streams, so partitions are taken outright, not shared out in a group."""
        topic = consumer.list_topics(self._topic, ANSWER_SECONDS).topics[self._topic]
        if topic.error:
            raise KafkaException(topic.error)
        for number in topic.partitions.keys() - partitions.keys():
            place = TopicPartition(self._topic, number, offsets.get((self._topic, number), OFFSET_STORED))
            if place.offset >= 0:
                first, end = consumer.get_watermark_offsets(place, ANSWER_SECONDS)
                if not first <= place.offset <= end:
                    log.warning(
                        f"{self.name}: Partition {number} no longer has offset {place.offset:,}, where we "
                        f"stopped. It holds {first:,} to {end:,}."
                    )
            consumer.incremental_assign([place])
            partitions[number] = _Partition()

    def _fetch(self, consumer: Consumer, partitions: dict[int, _Partition]) -> None:
        for message in consumer.consume(BATCH, WAIT):
            if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            partition = partitions[message.partition() or 0]
            partition.heard = -math.inf if error else time.monotonic()
            if not error:
                partition.waiting.append(message)
        for number, partition in partitions.items():
            if partition.paused != (full := len(partition.waiting) >= 2 * BATCH):
                (consumer.pause if full else consumer.resume)([TopicPartition(self._topic, number)])
                partition.paused = full
            if full:
                partition.heard = time.monotonic()

    def _delivery(self, messages: list[Any], more: bool) -> Delivery:
        """What was in the topic before we first reached its end is a recording."""
        plain = [Message(m.value(), _text(m.key()), _stamp(m)) for m in messages if m.value() is not None]
        behind = max(0.0, time.time() - plain[-1].time) if plain and more else 0.0
        recorded = not self._caught_up
        self._caught_up |= not more or (bool(plain) and behind < PATIENCE)  # a busy topic has no end to reach
        return replace(self._decoder.decode(plain), behind=behind, recorded=recorded)


def _in_order(partitions: list[_Partition]) -> Iterator[Any]:
    """Merge by timestamp, as far as is certain. A partition that ran ahead would make the others late."""
    if any(partition.has_more and not partition.waiting for partition in partitions):
        return
    heads = [(_stamp(p.waiting[0]), number) for number, p in enumerate(partitions) if p.waiting]
    heapq.heapify(heads)
    while heads:
        partition = partitions[number := heapq.heappop(heads)[1]]
        yield partition.waiting.popleft()
        if partition.waiting:
            heapq.heappush(heads, (_stamp(partition.waiting[0]), number))
        elif partition.has_more:
            return


def _stamp(message: Any) -> float:
    kind, milliseconds = message.timestamp()
    return float(milliseconds / 1000 if kind else time.time())


def _text(key: bytes | None) -> str | None:
    return key.decode(errors="backslashreplace") if key else None


def _security(address: Address, access: Access) -> dict[str, str]:
    wire = "ssl" if address.scheme == "kafkas" else "plaintext"
    settings = {
        "security.protocol": f"sasl_{wire}" if access.username else wire,
        "sasl.mechanism": "PLAIN" if access.username else None,
        "sasl.username": access.username,
        "sasl.password": access.password,
        "ssl.ca.location": access.ca_file,
        "ssl.certificate.location": access.cert_file,
        "ssl.key.location": access.key_file,
    }
    return {name: str(value) for name, value in settings.items() if value}
