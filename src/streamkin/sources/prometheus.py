"""A PromQL query, fetched step by step through `query_range`: first the past, then each new step."""

import base64
import gzip
import json
import logging
import math
import re
import ssl
import time
import urllib.request
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode

import numpy as np
import pyarrow as pa

from streamkin.errors import InputError
from streamkin.labels import Labels
from streamkin.readings import Readings, StreamId
from streamkin.sources import WAIT, Delivery, Position, UnreachableError
from streamkin.sources.access import Access, Address

FIRST_STEPS = 60  # in the first request, while the number of series is unknown
MOST_STEPS = 10_000  # Prometheus refuses more than 11,000
MOST_POINTS = 500_000  # in one answer: about 100 MB while it is parsed
ANSWER_SECONDS = 130.0  # just over Prometheus's own limit for a query

_SELECTOR = re.compile(r"""\s*[a-zA-Z_:][\w:]*\s*(\{([^}"'`]|"(\\.|[^"\\])*")*\})?\s*""")

log = logging.getLogger("streamkin")


@dataclass(frozen=True)
class Query:
    """Times are in seconds since 1970."""

    text: str
    step: float
    start: float
    end: float | None = None
    """None goes on for ever."""
    delay: float = 0.0
    """How old a step must be before it is asked for, so that its scrapes are in."""
    id_labels: Sequence[str] = ()

    @property
    def fresh(self) -> str:
        """Prometheus repeats a series' last sample for five minutes, which would fake a flat line."""
        if not _SELECTOR.fullmatch(self.text):
            return self.text
        return f"{self.text} unless time() - timestamp({self.text}) >= {self.step}"


class _TooMuchError(UnreachableError):
    """A shorter range may work."""


class Prometheus:
    def __init__(self, address: Address, access: Access, query: Query) -> None:
        if "?" in address.path:
            raise InputError("Give Prometheus's address without a ? part, and the PromQL as --query.")
        self.name, self.live = str(address), query.end is None
        self._query, self._step = query, max(1, round(query.step * 1000))  # it counts in milliseconds
        self._authorization = _authorization(access)
        self._opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=access.tls()))
        self._answered, self._warned = False, list[str]()

    def read(self, position: Position) -> Iterator[Delivery]:
        """The position is the time of the last step that was fetched, in milliseconds."""
        after = self._query.start * 1000 - 1 if position is None else position
        first, steps, most = math.floor(after / self._step) + 1, FIRST_STEPS, MOST_STEPS
        backfill = self._latest()
        while self.live or first <= backfill:
            if first > (latest := self._latest() if self.live else backfill):
                time.sleep(WAIT)
                yield Delivery()
                continue
            last = min(latest, first + steps - 1)
            try:
                series = self._fetch(first, last)
            except _TooMuchError:
                if last == first:
                    raise
                steps = most = (last - first + 1) // 2
                continue
            behind = (latest - last) * self._query.step
            delivery = _delivery(series, self._query.id_labels)
            yield replace(delivery, position=last * self._step, behind=behind, recorded=first <= backfill)
            first, steps = last + 1, max(1, min(most, 4 * steps, MOST_POINTS // max(1, len(series))))
        yield Delivery(last=True)

    def _latest(self) -> int:
        end = time.time() - self._query.delay if self._query.end is None else self._query.end
        return math.floor(end * 1000 / self._step)

    def _fetch(self, first: int, last: int) -> list[dict[str, Any]]:
        """Both ends are included."""
        times = {
            "start": first * self._step / 1000,
            "end": last * self._step / 1000,
            "step": f"{self._step}ms",
        }
        url = f"{self.name}/api/v1/query_range?{urlencode({'query': self._query.fresh, **times})}"
        request = urllib.request.Request(url, headers={"Accept-Encoding": "gzip"})
        if self._authorization:  # a redirect may lead to another host
            request.add_unredirected_header("Authorization", self._authorization)
        try:
            with self._opener.open(request, timeout=ANSWER_SECONDS) as response:
                answer = _body(response)
            series: list[dict[str, Any]] = answer["data"]["result"]
        except HTTPError as error:
            raise self._refusal(error) from None
        except (OSError, HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise self._wrong(f"{reason}.", ours=isinstance(reason, ssl.SSLCertVerificationError)) from None
        except (KeyError, TypeError):
            raise self._wrong("The answer is not that of Prometheus's API.", ours=True) from None
        if (warnings := answer.get("warnings", [])) and warnings != self._warned:
            log.warning(f"{self.name} warns: {'; '.join(warnings)}")
        self._answered, self._warned = True, warnings
        return series

    def _refusal(self, error: HTTPError) -> Exception:
        with error:
            said = str(_body(error).get("error", error.reason))
        if "too many samples" in said or (error.code == 503 and "timed out" in said):
            return _TooMuchError(f"{said}.")
        hint = " Check --bearer-token, or --username and --password." if error.code in (401, 403) else ""
        return self._wrong(
            f"{error.code} {said}.{hint}", ours=error.code < 500 and error.code not in (408, 429)
        )

    def _wrong(self, problem: str, *, ours: bool) -> Exception:
        """A request that has worked before is not the user's mistake, and is tried again."""
        return (
            InputError(f"{self.name}: {problem}")
            if ours and not self._answered
            else UnreachableError(problem)
        )


def _authorization(access: Access) -> str | None:
    if access.bearer_token:
        if not re.fullmatch(r"[!-~]+", token := access.bearer_token.strip()):
            raise InputError("--bearer-token holds a space, or a character that a header cannot.")
        return f"Bearer {token}"
    pair = f"{access.username}:{access.password or ''}"
    return f"Basic {base64.b64encode(pair.encode()).decode()}" if access.username else None


def _body(response: Any) -> dict[str, Any]:
    """Empty if it is no JSON object, as when a proxy answers."""
    try:
        raw = response.read()
        body = json.loads(gzip.decompress(raw) if response.headers["Content-Encoding"] == "gzip" else raw)
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile):
        return {}
    return body if isinstance(body, dict) else {}


def _delivery(series: list[dict[str, Any]], id_labels: Sequence[str]) -> Delivery:
    labels: dict[StreamId, Labels] = {}
    points, counts, bad = [], [], []
    for one in series:
        stream = "/".join(one["metric"].get(name, "") for name in id_labels) or _selector(one["metric"])
        if "values" not in one:
            bad.append(f"{stream} holds histograms. Ask for a number, as with histogram_quantile().")
        elif stream in labels:
            bad.append(f"Several series have the id {stream}. Add a label to --stream that tells them apart.")
        else:
            labels[stream] = one["metric"]
            points += one["values"]
            counts.append(len(one["values"]))
    if not points:
        return Delivery(bad=bad)
    seconds, texts = [point[0] for point in points], [point[1] for point in points]
    streams = pa.DictionaryArray.from_arrays(
        np.repeat(np.arange(len(counts)), counts), pa.array(list(labels))
    )
    times, values = np.round(np.array(seconds) * 1000.0) * 1000, np.array(texts, np.float64)
    return Delivery([Readings(streams, times, (values,), ("value",), dated=True)], labels=labels, bad=bad)


def _selector(metric: Labels) -> str:
    """A series as Prometheus writes it, such as up{job="node"}."""
    pairs = (
        f"{name}={json.dumps(metric[name], ensure_ascii=False)}"
        for name in sorted(metric)
        if name != "__name__"
    )
    return f"{metric.get('__name__', '')}{{{','.join(pairs)}}}"
