"""Post events to a URL, in order, until each has been accepted.

The URL is a secret. Messages name a webhook by its number, and the history knows it by a hash.
"""

import hashlib
import logging
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import httpx

from streamkin.errors import InputError
from streamkin.history import Record
from streamkin.results import without_streams
from streamkin.runner import Runner
from streamkin.sinks.forms import FORMS
from streamkin.threads import beside

TIMEOUT = 10  # seconds for a receiver to answer
FIRST_WAIT, LONGEST_WAIT = 0.5, 60.0  # seconds between attempts, doubling from one to the other
LONGEST_ASKED = 3600  # seconds of a receiver's Retry-After that are heeded
IDLE = 0.2  # seconds between looks at whether the run has ended
_SLACK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")

log = logging.getLogger("streamkin")
logging.getLogger("httpx").setLevel(logging.WARNING)  # it would log each URL


class _Failure(NamedTuple):
    reason: str
    wait: float = 0
    too_large: bool = False


class Webhook:
    def __init__(self, runner: Runner, url: str, form: str | None, name: str) -> None:
        self._runner, self._history, self._name = runner, runner.history, name
        self._url = _checked(url, name)
        self._form = FORMS[form or ("slack" if self._url.host in _SLACK_HOSTS else "json")]
        self._outbox = hashlib.sha256(f"{self._history.name} {url}".encode()).hexdigest()[:16]
        self._cursor = self._history.cursor(self._outbox)
        self._ending = threading.Event()

    @contextmanager
    def delivering(self) -> Iterator[None]:
        """On a thread meanwhile. At the end, send what is left for as long as the receiver takes it."""
        try:
            with beside(self._run, self._name, stop=self._ending.set):
                yield
        finally:
            if waiting := self._history.last - self._cursor:
                log.warning(
                    f"The {self._name} has not had the last {waiting:,} of the events. "
                    "With --state, they are sent after the next start."
                )

    def _run(self) -> None:
        with httpx.Client(timeout=TIMEOUT, headers={"User-Agent": "streamkin"}) as client:
            while True:
                ending = self._ending.is_set()
                records = self._history.after(self._cursor, self._form.most, wait=0 if ending else IDLE)
                if not (self._deliver(client, records) if records else not ending):
                    return
                time.sleep(self._form.pause if records else 0)

    def _deliver(self, client: httpx.Client, records: list[Record]) -> bool:
        """Try until the first of these events, at least, are accepted. Once the run ends, try twice more."""
        wait, last_tries = FIRST_WAIT, 2
        while failure := self._post(client, records):
            if failure.too_large and (fewer := _lessened(records)) != records:
                records = fewer
                continue
            self._runner.report(self._name, f"The {self._name} {failure.reason}. Its events wait for it.")
            if self._ending.wait(max(failure.wait, wait * random.uniform(0.5, 1))):
                if (last_tries := last_tries - 1) < 0:
                    return False
                time.sleep(max(FIRST_WAIT, min(failure.wait, TIMEOUT)))
            wait = min(2 * wait, LONGEST_WAIT)
        self._runner.report(self._name, None)
        self._note_delivered(records)
        return True

    def _post(self, client: httpx.Client, records: list[Record]) -> _Failure | None:
        """An error's own words are left out, since they may quote the URL."""
        try:
            with client.stream(
                "POST", self._url, json=self._form.body(records, self._history.name)
            ) as answer:
                asked = answer.headers.get("Retry-After", "")
        except httpx.TimeoutException:
            return _Failure(f"did not answer within {TIMEOUT} seconds")
        except httpx.HTTPError as error:
            untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            return _Failure("has a certificate that is not trusted" if untrusted else "cannot be reached")
        if answer.is_success:
            return None
        wait = min(float(asked), LONGEST_ASKED) if asked.isdecimal() else 0
        return _Failure(f"answered {answer.status_code}", wait, answer.status_code == 413)

    def _note_delivered(self, records: list[Record]) -> None:
        if missed := records[0].id - self._cursor - 1:
            log.warning(f"The {self._name} missed {missed:,} events, for which the history had no more room.")
        self._cursor = records[-1].id
        with suppress(OSError):  # the runner reports a full disk; these events would repeat after a restart
            self._history.delivered(self._outbox, self._cursor)


def _lessened(records: list[Record]) -> list[Record]:
    """Half of the events, or the only one without the list of its group's streams."""
    if len(records) > 1:
        return records[: len(records) // 2]
    id_, event = records[0]
    return [Record(id_, without_streams(event))]


def _checked(url: str, name: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16:
            parsed.raw_host.decode().encode("idna")  # as the resolver will
            return parsed
    raise InputError(f"The address of the {name} must be a URL that starts with https:// or http://.")
