"""What a steady fleet costs its coordinator as it grows, and a tick on Dask beside a local one.

    python -m benchmarks.scale [trend|trend-256|density] [STREAMS ...]

Dask has two workers on loopback. Each figure is a mean over a window of ticks, each with its regroup. The
coordinator's times are CPU time of the calling thread, and its bytes are those of all calls and answers.
"""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from distributed import Client, LocalCluster
from rich.console import Console
from rich.table import Table

import streamkin as sk
from streamkin.engine.live import Live
from streamkin.shards.remote import Remote

GROUPS = 10
FLEETS = {  # how to make each, its window, and the sizes to try
    "trend": (partial(sk.Fleet, sk.Trend(30)), 30, (10_000, 100_000, 500_000, 2_000_000)),
    "trend-256": (partial(sk.Fleet, sk.Trend(256)), 256, (10_000, 100_000)),
    "density": (partial(sk.Fleet, sk.Density(16), every=1), 32, (10_000, 100_000)),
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
    for tick in range(10**9):
        own = np.arange(GROUPS)
        shared = 3.0 * own if name == "density" else np.sin(2 * np.pi * (own + 1) * tick / 30 + own)
        values = shared[ids % GROUPS] + random.uniform(-0.3, 0.3, streams)
        yield {"stream": ids, "time": np.full(streams, tick), "value": values}


class Meter:
    """Shares the coordinator's time and bytes out among its jobs. Each counts for the innermost only."""

    def __init__(self, host: Remote) -> None:
        self.spent, self._host = Counter[str](), host
        self._jobs, self._last = ["idle"], (time.thread_time(), host.traffic)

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

    def _book(self) -> None:
        now, job = (time.thread_time(), self._host.traffic), self._jobs[-1]
        self.spent[f"{job} s"] += now[0] - self._last[0]
        self.spent[f"{job} bytes"] += now[1] - self._last[1]
        self._last = now


def run(name: str, streams: int, client: Client | None) -> dict[str, float]:
    """For a tick: its seconds and events, and on Dask what each of the coordinator's jobs took."""
    make, window, _ = FLEETS[name]
    spent, ticks = Counter[str](), ticks_of(name, streams)
    with make(client=client) as fleet, ExitStack() as watching:
        for _ in range(window + 10):
            fleet.update(next(ticks))
        if client:
            meter = Meter(fleet._live.shards.host)
            spent = meter.spent
            for job in JOBS:
                watching.enter_context(meter.watch(*job))
        for _ in range(window):
            batch, start = next(ticks), time.perf_counter()
            spent["events"] += len(fleet.update(batch))
            spent["s"] += time.perf_counter() - start
        assert len(fleet._live.coordinator.standing()[0]) == GROUPS, "a fast wrong answer does not count"
    return {key: value / window for key, value in spent.items()}


def main(name: str = "trend", *sizes: str) -> None:
    table = Table(
        *("Streams", "Events", "Regroup ms", "Regroup KB", "Routing ms", "Routing KB"),
        *("Checkpoints ms", "Checkpoints KB", "Dask tick ms", "Local tick ms"),
    )
    with LocalCluster(n_workers=2, **LOOPBACK) as cluster, Client(cluster, direct_to_workers=True) as client:
        for streams in map(int, sizes or FLEETS[name][2]):
            local, dask = run(name, streams, None), run(name, streams, client)
            cells = [f"{streams:,}", f"{dask['events']:.1f}"]
            for _, _, job in JOBS:
                cells += [f"{dask.get(f'{job} s', 0) * 1e3:.1f}", f"{dask.get(f'{job} bytes', 0) / 1e3:,.0f}"]
            table.add_row(*cells, f"{dask['s'] * 1e3:.1f}", f"{local['s'] * 1e3:.1f}")
    Console(width=150).print(table)


if __name__ == "__main__":
    main(*sys.argv[1:])
