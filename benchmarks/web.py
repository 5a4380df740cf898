"""The service with 10,000 streams: its rate over HTTP beside the library's, and how quick its page stays.

    python -m benchmarks.web [rate] [page]

One sender posts a tick at a time and waits for each answer. The service keeps state, so each post is on disk
before it is answered. The library reads the same bytes, and keeps nothing.
"""

import http.client
import io
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

import streamkin as sk
from benchmarks.speed import ids_of, seconds, ticks_of
from tests import browsers
from tests.served import Service, arrow

STREAMS, WINDOW = 10_000, 256
ROUNDS, TICKS = 8, 32  # the two sides take turns, so that other load on the machine falls on both
Times = tuple[float, float]
NOTE_FREEZES = """
freeze = 0;
new PerformanceObserver((tasks) => (freeze = Math.max(freeze, ...tasks.getEntries().map((t) => t.duration))))
  .observe({ type: "longtask" });
"""


def csv(table: pa.Table) -> bytes:
    pyarrow.csv.write_csv(table, sink := io.BytesIO())
    return sink.getvalue()


def json_lines(table: pa.Table) -> bytes:
    return "\n".join(map(json.dumps, table.to_pylist())).encode()


def tables() -> Iterator[pa.Table]:
    ids = ids_of(STREAMS, text=True)
    for tick, values in enumerate(ticks_of(STREAMS)):
        yield pa.table({"stream": ids, "time": np.full(STREAMS, tick), "value": values.round(3)})


def rates(encode: Callable[[pa.Table], bytes], folder: Path) -> np.ndarray:
    """Readings a second: the library's and the service's (rows), by the clock and by CPU time."""
    fleet, ticks, spent = sk.Fleet(sk.Trend(WINDOW)), tables(), np.zeros((2, 2))
    with Service(
        "watch", "--by", "trend", "--window", WINDOW, "--serve", 0, "--state", folder / "state"
    ) as service:
        for table in islice(ticks, WINDOW + TICKS):
            fleet.update(table)
            service.post(table)
        for _ in range(ROUNDS):
            bodies = [encode(table) for table in islice(ticks, TICKS)]
            spent += in_the_library(fleet, bodies, folder, encode is arrow), over_http(service, bodies)
        assert service.get("/snapshot")["summary"] == fleet.snapshot().summary
    return ROUNDS * TICKS * STREAMS / spent


def timed(work: Callable[[], object], cpu: Callable[[], float] = time.process_time) -> Times:
    before = cpu()
    return seconds(work), cpu() - before


def in_the_library(fleet: sk.Fleet, bodies: list[bytes], folder: Path, is_arrow: bool) -> Times:
    if is_arrow:
        return timed(lambda: [fleet.update(pa.ipc.open_stream(body).read_all()) for body in bodies])
    paths = [folder / str(number) for number in range(len(bodies))]
    for path, body in zip(paths, bodies, strict=True):
        path.write_bytes(body)
    return timed(lambda: [fleet.update(path) for path in paths])


def over_http(service: Service, bodies: list[bytes]) -> Times:
    connection = http.client.HTTPConnection(service.url.split("/")[2])

    def post(body: bytes) -> None:
        connection.request("POST", "/readings", body)
        assert json.load(connection.getresponse())["accepted"] == STREAMS

    def cpu() -> float:
        return sum(psutil.Process(service.process.pid).cpu_times()[:2])

    return timed(lambda: [*map(post, bodies)], cpu)


def show_rates() -> None:
    for name, encode in (("Arrow", arrow), ("CSV", csv), ("JSON Lines", json_lines)):
        with tempfile.TemporaryDirectory() as folder:
            library, served = rates(encode, Path(folder))
        for unit, alone, posted in zip(("second", "CPU second"), library, served, strict=True):
            print(f"{name}, a {unit}: library {alone:,.0f}, HTTP {posted:,.0f}, ratio {posted / alone:.2f}")


def show_page() -> None:
    """While the demo takes in 40,000 readings a second."""
    with Service("demo", "--streams", STREAMS, "--no-browser") as demo, browsers.chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 1000})
        while not demo.get("/streams", state="outlier")["total"]:
            time.sleep(1)
        first = seconds(lambda: (page.goto(demo.url), page.wait_for_selector("#groups .js-plotly-plot")))
        page.evaluate(NOTE_FREEZES)
        searches, openings = [], []
        for name in (f"web-{number}" for number in range(1000, 1020)):
            searches.append(until(page, "narrowStreams('', name)", "#streams td", name))
            openings.append(until(page, "location.hash = page.linkTo(name)", "dialog[open] .name", name))
            page.click("#close")
            time.sleep(0.7)
        print(f"first figure after {first:.1f} s; longest freeze {page.evaluate('freeze'):.0f} ms")
        for name, times in (("search", searches), ("opening a stream", openings)):
            print(f"{name}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")
        print(f"/metrics: {seconds(lambda: demo.client.get('/metrics'), 5):.2f} s")


def until(page, action: str, selector: str, name: str) -> float:
    """Milliseconds from an action until an element shows the name."""
    return page.evaluate(
        f"""async (name) => {{
            const start = performance.now();
            {action};
            while (find("{selector}")?.textContent !== name) await new Promise(requestAnimationFrame);
            return performance.now() - start;
        }}""",
        name,
    )


if __name__ == "__main__":
    for word, show in (("rate", show_rates), ("page", show_page)):
        if word in (sys.argv[1:] or [word]):
            show()
