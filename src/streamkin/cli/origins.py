"""From SOURCE and its options to the source itself."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from streamkin.cli.options import Alike, By, duration, server_option
from streamkin.errors import InputError, needs_extra

if TYPE_CHECKING:
    from streamkin.fleet import Progress
    from streamkin.inputs import Layout
    from streamkin.sources import Source
    from streamkin.sources.access import Access, Address

STEP = "1m"  # of a query: Prometheus's own default between scrapes
WINDOWS = 1.25  # of the past fill a window, with its smoothing settled
HALF_LIVES = 5  # of the past hold 97% of a density
PAST = "1d"  # where nothing is forgotten

_SCHEMES = {"http": "prometheus", "https": "prometheus", "mqtt": "mqtt", "mqtts": "mqtt"} | {
    "kafka": "kafka",
    "kafkas": "kafka",
}


@dataclass(repr=False)  # it holds secrets
class Server:
    query: Annotated[str | None, server_option("Prometheus: each series is a stream.", "PROMQL")] = None
    start: Annotated[str | None, server_option("Prometheus: a time, or how long before the end.", "TIME")] = (
        None
    )
    end: Annotated[str | None, server_option("Prometheus: a time, or how long ago.", "TIME")] = None
    username: Annotated[str | None, server_option("For basic auth, MQTT or SASL.", "NAME")] = None
    password: Annotated[str | None, server_option("Best set as STREAMKIN_PASSWORD.", "TEXT")] = None
    bearer_token: Annotated[str | None, server_option("Best set as STREAMKIN_BEARER_TOKEN.", "TEXT")] = None
    ca_file: Annotated[Path | None, server_option("Trust this authority for TLS.", "PEM")] = None
    cert_file: Annotated[Path | None, server_option("Our own certificate.", "PEM")] = None
    key_file: Annotated[Path | None, server_option("Its key.", "PEM")] = None

    def kind(self, sources: Sequence[str]) -> str:
        """files, prometheus, mqtt or kafka. Messages name only the scheme: the rest may hold a password."""
        schemes = [source.partition("://")[0].lower() for source in sources if "://" in source]
        if schemes and (len(sources) > 1 or schemes[0] not in _SCHEMES):
            raise InputError(f"Give files, or one address that starts with one of {', '.join(_SCHEMES)}.")
        kind = _SCHEMES[schemes[0]] if schemes else "files"
        if kind == "prometheus" and not self.query:
            raise InputError("An http(s) address is that of Prometheus, and needs a --query.")
        if kind != "prometheus" and (self.query or self.start or self.end):
            raise InputError("--query, --start and --end apply to Prometheus, as in http://localhost:9090.")
        return kind

    def prometheus(self, url: str, alike: Alike, layout: "Layout", delay: float | None = None) -> "Source":
        """With a `delay` and no --end, it goes on for ever."""
        from streamkin.inputs.layout import listed
        from streamkin.sources.prometheus import Prometheus, Query

        step, now = seconds(alike.step or STEP, "--step"), time.time()
        end = _moment(self.end, "--end", now) if self.end else now
        start = _moment(self.start, "--start", end) if self.start else end - _past(alike, step)
        if start > end:
            raise InputError("--start must come before --end, and before now.")
        last = end if self.end or delay is None else None
        return Prometheus(
            *self._split(url), Query(self.query or "", step, start, last, delay or 0, listed(layout.stream))
        )

    def _split(self, url: str, kafka: dict[str, str] | None = None) -> "tuple[Address, Access]":
        from streamkin.sources.access import Access

        files = self.ca_file, self.cert_file, self.key_file
        return Access(self.username, self.password, self.bearer_token, *files, kafka or {}).split(url)


@dataclass(repr=False)
class Origin(Server):
    follow: Annotated[bool, server_option("A file: go on reading as it grows.", None, "--follow")] = False
    delay: Annotated[str, server_option("Prometheus: how old a step is when we ask (10s).", "D")] = "10s"
    client_id: Annotated[str | None, server_option("MQTT: the session to keep.", "ID")] = None
    old_mqtt: Annotated[bool, server_option("MQTT: speak 3.1.1, not 5.", None, "--old-mqtt")] = False
    consumer_group: Annotated[str | None, server_option("Kafka: commit offsets here.", "NAME")] = None
    kafka_option: Annotated[list[str] | None, server_option("For librdkafka. Repeat it.", "KEY=VALUE")] = None

    def open(
        self,
        sources: Sequence[str],
        alike: Alike,
        layout: "Layout",
        *,
        within: str | None,
        name: str,
        lasting: bool,
        progress: "Progress | None",
    ) -> "Source":
        """`name` is ours at a broker, and `lasting` says that the next run will have it too."""
        from streamkin.sources.files import Recording
        from streamkin.sources.lines import Growing, Piped
        from streamkin.sources.messages import Decoder

        kind, first, decoder = self.kind(sources), sources[0], Decoder(layout, within)
        if self.follow and (kind != "files" or len(sources) > 1):
            raise InputError("--follow takes one text file.")
        if kind == "prometheus":
            return self.prometheus(first, alike, layout, seconds(self.delay, "--delay", zero=True))
        if kind == "mqtt":
            with needs_extra("mqtt", "This source"):
                from streamkin.sources.mqtt import Mqtt
            client, lasting = self.client_id or name, lasting or bool(self.client_id)
            return Mqtt(*self._split(first), decoder, client=client, lasting=lasting, old=self.old_mqtt)
        if kind == "kafka":
            with needs_extra("kafka", "This source"):
                from streamkin.sources.kafka import Kafka
            group, commits = self.consumer_group or name, lasting or bool(self.consumer_group)
            return Kafka(
                *self._split(first, kafka=self._kafka_options()), decoder, group=group, commits=commits
            )
        if list(sources) == ["-"]:
            return Piped(layout, within)
        return Growing(first, layout, within) if self.follow else Recording(sources, layout, within, progress)

    def _kafka_options(self) -> dict[str, str]:
        if not all("=" in option for option in self.kafka_option or ()):
            raise InputError("--kafka-option takes KEY=VALUE, such as sasl.mechanism=SCRAM-SHA-512.")
        return dict(option.split("=", 1) for option in self.kafka_option or ())


def seconds(text: str, name: str, *, zero: bool = False) -> float:
    from streamkin.times import SECOND, length_of

    return length_of(duration(text) or 0, name, True, zero=zero) / SECOND


def _moment(text: str, name: str, before: float) -> float:
    from streamkin.times import SECOND, engine_time

    with suppress(ValueError):
        return (
            float(text)
            if text.replace(".", "").isdecimal()
            else engine_time(datetime.fromisoformat(text)) / SECOND
        )
    with suppress(InputError):
        return before - seconds(text, name)
    raise InputError(f"{name} takes a time such as 2025-03-03T10:00, or a duration such as 6h, not {text!r}.")


def _past(alike: Alike, step: float) -> float:
    """How many seconds of readings the first answer needs."""
    from streamkin.methods.trend import DEFAULT_WINDOW

    if alike.by is By.density:
        return HALF_LIVES * seconds(alike.half_life, "--half-life") if alike.half_life else seconds(PAST, "")
    window = duration(alike.window) or DEFAULT_WINDOW
    return WINDOWS * (window * step if isinstance(window, int) else seconds(str(window), "--window"))
