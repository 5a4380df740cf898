"""What a steady fleet costs its coordinator as it grows, and a tick on Dask beside a local one.

    python -m benchmarks.scale [trend|trend-256|density] [STREAMS[/SHARDS] ...]
    python -m benchmarks.scale parquet

Dask has two workers on loopback. Each figure is a mean over the ticks from one checkpoint of the shards to
the next, and at least a window. Each tick has a regroup. The coordinator's times are the CPU's, with its
client's thread, and its bytes are those of all calls and answers.
"""

import itertools
import sys
import tempfile
import threading
import time
import timeit
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster
from rich.console import Console
from rich.table import Table

import streamkin as sk
from streamkin.engine.live import Live
from streamkin.shards.remote import Remote

GROUPS = 10
FLEETS = {  # how to make each, its window, and the sizes to try
    "trend": (partial(sk.Fleet, sk.Trend(30)), 30, "10000 100000 500000 2000000 100000/8 100000/32"),
    "trend-256": (partial(sk.Fleet, sk.Trend(256)), 256, "100000"),
    "density": (partial(sk.Fleet, sk.Density(16), every=1), 32, "10000 100000"),
}
JOBS = [(sk.Fleet, "update", "regroup"), (Live, "receive", "routing"), (Remote, "_checkpoint", "checkpoints")]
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

    def watch(self, kind: type, name: str, job: str) -> Any:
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


def run(name: str, streams: int, **place: Any) -> dict[str, float]:
    """For a tick: its seconds and events, and on Dask what each of the coordinator's jobs took."""
    make, window, _ = FLEETS[name]
    spent, ticks, count = Counter[str](), ticks_of(name, streams), 0
    with make(**place) as fleet, ExitStack() as watching:
        for _ in range(window + 10):
            fleet.update(next(ticks))
        if isinstance(host := fleet._live.shards.host, Remote):
            host.as_stored()
            meter = Meter(host)
            spent = meter.spent
            for job in JOBS:
                watching.enter_context(meter.watch(*job))
        while count < window or (place and not spent["checkpoints bytes"]):
            batch, start = next(ticks), time.perf_counter()
            spent["events"] += len(fleet.update(batch))
            spent["s"] += time.perf_counter() - start
            count += 1
        assert len(fleet._live.coordinator.standing()[0]) == GROUPS, "a fast wrong answer does not count"
    return {key: value / count for key, value in spent.items()}


def ticking(client: Client, name: str, sizes: Sequence[str]) -> Table:
    jobs = (f"{job.title()} {unit}" for _, _, job in JOBS for unit in ("ms", "KB"))
    table = Table("Streams", "Shards", "Events", *jobs, "Dask tick ms", "Local tick ms")
    for size in sizes or FLEETS[name][2].split():
        streams, shards, *_ = *map(int, size.split("/")), 2
        local, dask = run(name, streams), run(name, streams, client=client, shards=shards)
        cells = [f"{streams:,}", f"{shards}", f"{dask['events']:.1f}"]
        for _, _, job in JOBS:
            cells += [f"{dask[f'{job} s'] * 1e3:.1f}", f"{dask[f'{job} bytes'] / 1e3:,.0f}"]
        table.add_row(*cells, f"{dask['s'] * 1e3:.1f}", f"{local['s'] * 1e3:.1f}")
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
        dask, here = (
            min(timeit.repeat(partial(work, client=each), number=1, repeat=2)) for each in (client, None)
        )
    table.add_row("Density", f"{dask:.2f}", f"{found._witness.shards.host.traffic / 1e6:.0f}", f"{here:.2f}")
    return table


def main(name: str = "trend", *sizes: str) -> None:
    with (
        LocalCluster(n_workers=2, **LOOPBACK) as cluster,
        Client(cluster.scheduler_address, direct_to_workers=True) as client,
    ):
        Console(width=160).print(partitioned(client) if name == "parquet" else ticking(client, name, sizes))


if __name__ == "__main__":
    main(*sys.argv[1:])
