"""What a steady fleet costs its coordinator as it grows, and a tick on Dask beside a local one.

    python -m benchmarks.scale [trend|trend-256|density] [STREAMS[/SHARDS] ...]
    python -m benchmarks.scale parquet

Dask has two workers on loopback. A tick's figures are means over a window of ticks, each with its regroup.
The coordinator's times are the CPU's, with its client's thread, and its bytes are all calls and answers.
A checkpoint of the shards is left out of them, and given with the number of ticks from one to the next.
"""

import itertools
import sys
import tempfile
import threading
import time
import timeit
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest import mock

import dask.config
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster
from rich.console import Console
from rich.table import Table

import streamkin as sk
import streamkin.fleet
from streamkin.shards.hosts.remote import Remote

GROUPS = 10
FLEETS = {  # how to make each, its window, and the sizes to try
    "trend": (partial(sk.Fleet, sk.Trend(30)), 30, "10000 100000 2000000 100000/8 100000/32"),
    "trend-256": (partial(sk.Fleet, sk.Trend(256)), 256, "100000"),
    "density": (partial(sk.Fleet, sk.Density(16), every=1), 32, "10000 100000"),
}
JOBS = [
    (sk.Fleet, "update", "routing"),
    (streamkin.fleet, "_all", "regroup"),  # all that follows: the clock's vote, absorbing and grouping
    (Remote, "as_stored", "checkpoint"),
]
LOOPBACK = {
    "processes": True,
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "scheduler_port": 0,
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": None,
    "memory_limit": 0,
}


def ticks_of(name: str, streams: int) -> Iterator[dict[str, np.ndarray]]:
    """Each group has a wave or a level of its own, and bounded noise makes no stream an outlier."""
    random, ids = np.random.default_rng(0), np.arange(streams)
    own = np.arange(GROUPS)
    for tick in itertools.count():
        shared = 3.0 * own if name == "density" else np.sin(2 * np.pi * (own + 1) * tick / 30 + own)
        values = shared[ids % GROUPS] + random.uniform(-0.3, 0.3, streams)
        yield {"stream": ids, "time": np.full(streams, tick), "value": values}


async def clock_of_thread() -> int:
    return time.pthread_getcpuclockid(threading.get_ident())


class Meter:
    """Shares the coordinator's time and bytes out among its jobs. Each counts for the innermost only."""

    def __init__(self, host: Remote) -> None:
        self.spent, self._host = Counter[str](), host
        self._clocks = time.CLOCK_THREAD_CPUTIME_ID, host.client.sync(clock_of_thread)
        self._jobs, self._last = ["idle"], self._now()

    def watch(self, kind: object, name: str, job: str) -> Any:
        method = getattr(kind, name)

        def metered(*args: Any) -> Any:
            self._book()
            self._jobs.append(job)
            result = method(*args)
            self._book()
            self._jobs.pop()
            return result

        return mock.patch.object(kind, name, metered)

    def _now(self) -> tuple[float, int]:
        return sum(map(time.clock_gettime, self._clocks)), self._host.traffic

    def _book(self) -> None:
        now, job = self._now(), self._jobs[-1]
        self.spent[f"{job} s"] += now[0] - self._last[0]
        self.spent[f"{job} bytes"] += now[1] - self._last[1]
        self._last = now


@contextmanager
def steady(
    name: str, streams: int, **place: Any
) -> Iterator[tuple[sk.Fleet, Callable[[], tuple[float, int]]]]:
    """A fleet that has its groups, and what runs a window of ticks: it returns their mean time and events."""
    make, window, _ = FLEETS[name]
    ticks = ticks_of(name, streams)

    def go_on() -> tuple[float, int]:
        seconds, events = 0.0, 0
        for batch in itertools.islice(ticks, window):
            start = time.perf_counter()
            events += len(fleet.update(batch))
            seconds += time.perf_counter() - start
        return seconds / window, events

    with make(**place) as fleet:
        for batch in itertools.islice(ticks, window + 10):
            fleet.update(batch)
        yield fleet, go_on
        assert len(fleet._live.coordinator.standing()[0]) == GROUPS, "a fast wrong answer does not count"


def on_dask(name: str, streams: int, client: Client, shards: int) -> dict[str, str]:
    with steady(name, streams, client=client, shards=shards) as (fleet, go_on), ExitStack() as watching:
        host, window = fleet._live.shards.host, FLEETS[name][1]
        meter, host.endless = Meter(host), False
        for job in JOBS:
            watching.enter_context(meter.watch(*job))
        pause = timeit.timeit(host.as_stored, number=1)
        room, (seconds, events), spent = host._spool.room, go_on(), meter.spent
        between = window * room / (room - host._spool.room)
    cells = {"Events": f"{events}"}
    for job in "regroup", "routing":
        cells[f"{job.title()} ms"] = f"{spent[f'{job} s'] * 1e3 / window:.1f}"
        cells[f"{job.title()} KB"] = f"{spent[f'{job} bytes'] / 1e3 / window:,.0f}"
    cells["Checkpoint"] = f"{spent['checkpoint bytes'] / 1e6:,.0f} MB, {pause:.2f} s, every {between:.0f}"
    return cells | {"Dask tick ms": f"{seconds * 1e3:.1f}"}


def ticking(client: Client, name: str, sizes: Sequence[str]) -> Table:
    rows = []
    for size in sizes or FLEETS[name][2].split():
        streams, shards, *_ = *map(int, size.split("/")), 2
        with steady(name, streams) as (_, go_on):
            local = {"Local tick ms": f"{go_on()[0] * 1e3:.1f}"}
        rows.append(
            {"Streams": f"{streams:,}", "Shards": f"{shards}"}
            | on_dask(name, streams, client, shards)
            | local
        )
    table = Table(*rows[0])
    for row in rows:
        table.add_row(*row.values())
    return table


def partitioned(client: Client) -> Table:
    """One answer from 40 million readings of 100,000 streams, in 20 files. The better of two runs."""
    table, ticks = Table("Method", "Dask s", "Coordinator MB", "Local s"), ticks_of("density", 100_000)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(20):
            rows = pa.concat_tables(map(pa.table, itertools.islice(ticks, 20)))
            pq.write_table(rows, f"{folder}/{number:02}.parquet")
        work = partial(sk.cluster, folder, sk.Density())
        found, local = work(client=client), work()
        assert found.to_arrow() == local.to_arrow()
        there, here = (
            min(timeit.repeat(partial(work, client=each), number=1, repeat=2)) for each in (client, None)
        )
    table.add_row("Density", f"{there:.2f}", f"{found._witness.shards.host.traffic / 1e6:.0f}", f"{here:.2f}")
    return table


def main(name: str = "trend", *sizes: str) -> None:
    with (
        dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}),
        LocalCluster(n_workers=2, **LOOPBACK) as cluster,
        Client(cluster.scheduler_address, direct_to_workers=True) as client,
    ):
        Console(width=160).print(partitioned(client) if name == "parquet" else ticking(client, name, sizes))


if __name__ == "__main__":
    main(*sys.argv[1:])
