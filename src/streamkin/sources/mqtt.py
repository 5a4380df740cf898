"""An MQTT subscription. Messages are acknowledged only once they are safe, so the broker keeps the rest."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from streamkin.errors import InputError
from streamkin.sources import WAIT, Delivery, Position, UnreachableError
from streamkin.sources.access import Access, Address
from streamkin.sources.messages import Decoder, Message

MOST_WAITING = 50_000  # messages; beyond this we stop reading, and the broker holds or drops the rest
SESSION_SECONDS = 7 * 86_400  # for which the broker keeps messages while we are away
PASSING_SECONDS = 600  # the same, for a client whose id ends with the run
CONNECT_SECONDS = 10.0
_DENIED = ("Bad user name or password", "Not authorized", "Unsupported protocol version")
_matches = lru_cache(1 << 16)(mqtt.topic_matches_sub)  # it builds a tree at each call


class Mqtt:
    live = True

    def __init__(
        self, address: Address, access: Access, decoder: Decoder, *, client: str, lasting: bool, old: bool
    ) -> None:
        """`lasting` says that the next run has the same `client` id, and `old` asks for MQTT 3.1.1."""
        self.name = str(address)
        self._topic = unquote(address.path)
        levels = self._topic.split("/")
        if not self._topic or "#" in levels[:-1] or any(len(n) > 1 and {*n} & {"+", "#"} for n in levels):
            raise InputError("Name the topics after the host, as in mqtt://localhost/sensors/+/temperature.")
        self._filter = "/".join(levels[2:]) if levels[0] == "$share" else self._topic
        place, self._tls = urlsplit(f"//{address.hosts}"), access.tls() if address.scheme == "mqtts" else None
        self._host, self._port = place.hostname or "", place.port or (8883 if self._tls else 1883)
        self._decoder = replace(decoder, guesses_id=not {"+", "#"} & {*levels})
        self._access, self._client, self._old = access, client, old
        self._expiry = SESSION_SECONDS if lasting else PASSING_SECONDS
        self._admitted = False

    def read(self, position: Position) -> Iterator[Delivery]:
        link = _Link(self._client, self._topic, self._old)
        try:
            self._connect(link)
            while link.failure is None or not link.waiting.empty():
                arrived = link.take()
                fresh = [
                    Message(bytes(m.payload), m.topic, when) for when, m in arrived if self._is_wanted(m)
                ]
                behind = time.time() - arrived[0][0] if arrived else 0.0
                yield replace(self._decoder.decode(fresh), behind=behind)
                for _, message in arrived:
                    link.client.ack(message.mid, message.qos)
            raise UnreachableError(f"{link.failure}.")
        finally:
            link.close()

    def _is_wanted(self, message: mqtt.MQTTMessage) -> bool:
        """A retained message is no fresh reading, and a session keeps the topics of earlier runs."""
        return not message.retain and _matches(self._filter, message.topic)

    def _connect(self, link: "_Link") -> None:
        if self._tls:
            link.client.tls_set_context(self._tls)
        link.client.username_pw_set(self._access.username, self._access.password)
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval, properties.ReceiveMaximum = self._expiry, MOST_WAITING
        session: dict[str, Any] = {} if self._old else {"clean_start": False, "properties": properties}
        try:
            link.client.connect(self._host, self._port, **session)
        except (OSError, UnicodeError) as error:
            raise UnreachableError(f"{getattr(error, 'strerror', None) or error}.") from error
        link.client.loop_start()
        if not link.settled.wait(CONNECT_SECONDS):
            raise UnreachableError("The broker does not answer.")
        if link.failure in _DENIED and not self._admitted:
            raise InputError(f"{self.name}: {link.failure}. Check --username, --password and --old-mqtt.")
        if link.failure and link.waiting.empty():
            raise UnreachableError(f"{link.failure}.")
        self._admitted = True


class _Link:
    """One connection. The client's own thread calls back into it."""

    def __init__(self, client: str, topic: str, old: bool) -> None:
        self.client = mqtt.Client(
            CallbackAPIVersion.VERSION2,
            client,
            clean_session=False if old else None,
            protocol=mqtt.MQTTv311 if old else mqtt.MQTTv5,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        self.waiting: queue.Queue[tuple[float, mqtt.MQTTMessage]] = queue.Queue(MOST_WAITING)
        self.settled = threading.Event()
        """Set once it has subscribed, or failed."""
        self.failure: str | None = None
        self._topic, self._closed = topic, False
        self.client.on_connect, self.client.on_subscribe = self._on_connect, self._on_subscribe
        self.client.on_message = self._on_message
        self.client.on_disconnect = lambda *_: self._fail("The connection was lost")

    def take(self) -> list[tuple[float, mqtt.MQTTMessage]]:
        try:
            first = self.waiting.get(timeout=WAIT)
        except queue.Empty:
            return []
        return [first, *(self.waiting.get() for _ in range(self.waiting.qsize()))]

    def close(self) -> None:
        self._closed = True
        self.client.disconnect()
        self.client.loop_stop()

    def _on_connect(self, client: mqtt.Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._fail(str(reason))
        else:
            client.subscribe(self._topic, qos=1)

    def _on_subscribe(self, client: mqtt.Client, _: Any, mid: int, reasons: Any, properties: Any) -> None:
        if reasons[0].is_failure:
            self._fail(str(reasons[0]))
        self.settled.set()

    def _on_message(self, client: mqtt.Client, _: Any, message: mqtt.MQTTMessage) -> None:
        self.settled.set()  # a session's backlog comes before the answer to the subscription
        arrival = time.time(), message
        while not self._closed:
            with suppress(queue.Full):
                return self.waiting.put(arrival, timeout=WAIT)
        return None

    def _fail(self, reason: str) -> None:
        self.failure = self.failure or reason
        self.settled.set()
