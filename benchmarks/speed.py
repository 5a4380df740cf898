"""Our time beside each peer's, on the same work in the same run.

    python -m benchmarks.speed [WORD ...]

Words choose rows by name. We go through the public interface with default settings, and all regrouping is
included. Peers are told k, start from their last answer, and may use every core. The floor of a large case is
the time that one core takes to read its memory once: the windows for Trend, and the table for Density.
"""

import gc
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from rich.console import Console
from rich.table import Table
from sklearn.cluster import KMeans

import streamkin as sk

GROUPS = 10
EXAMPLE = Path(__file__).parent.parent / "examples" / "flights.parquet"
Work = Callable[[], float]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def ids_of(count: int, text: bool) -> pa.Array:
    return pa.array([f"host-{number:07}" for number in range(count)] if text else np.arange(count))


def ticks_of(streams: int) -> Iterator[np.ndarray]:
    """Each tick's values: ten loads that wander, under each stream's own level, scale and noise."""
    random, loads = np.random.default_rng(0), np.zeros(GROUPS)
    groups, levels, scales = random.integers(GROUPS, size=streams), *random.uniform(1, 9, (2, streams))
    while True:
        loads = 0.9 * loads + 0.45 * random.standard_normal(GROUPS)
        yield levels + scales * (loads[groups] + 0.4 * random.standard_normal(streams))


@cache
def our_tick(streams: int, window: int, text: bool = False, ticks: int | None = None) -> float:
    """The mean over a whole window of ticks, once two have passed; or over all of `ticks`."""
    fleet, ids, times = sk.Fleet(sk.Trend(window)), ids_of(streams, text), []
    for tick, values in zip(range(ticks or 3 * window), ticks_of(streams), strict=False):
        # A slice is a new array, whose ids must be looked up afresh.
        batch = {"stream": ids[:], "time": np.full(streams, tick), "value": values}
        times.append(seconds(partial(fleet.update, batch)))
    assert len(fleet.snapshot().groups) >= GROUPS - 2, "a fast wrong answer does not count"
    return statistics.mean(times if ticks else times[-window:])


def refits(streams: int, window: int, refit: Callable[[np.ndarray], object], count: int) -> float:
    """A peer's mean time a tick: put the values in a float32 ring, z-score it, and refit."""
    values = ticks_of(streams)
    ring = np.column_stack([next(values) for _ in range(window)]).astype(np.float32)

    def tick(number: int, latest: np.ndarray) -> None:
        ring[:, number % window] = latest
        refit((ring - ring.mean(axis=1, keepdims=True)) / ring.std(axis=1, keepdims=True))

    return statistics.mean([seconds(partial(tick, number, next(values))) for number in range(count + 1)][1:])


def kmeans_tick(streams: int, window: int) -> float:
    model = KMeans(GROUPS, n_init=1, random_state=0, copy_x=False)
    return refits(
        streams, window, lambda scores: model.set_params(init=model.fit(scores).cluster_centers_), 20
    )


def fasterpam_tick(streams: int, window: int) -> float:
    import kmedoids
    from sklearn.metrics import euclidean_distances

    medoids = np.arange(GROUPS)

    def refit(scores: np.ndarray) -> None:
        medoids[:] = kmedoids.fasterpam(euclidean_distances(scores), medoids).medoids

    return refits(streams, window, refit, 3)


def odac_tick(streams: int, ticks: int) -> float:
    from river.cluster import ODAC

    model = ODAC()
    rows = [
        dict(enumerate(values.tolist())) for _, values in zip(range(ticks), ticks_of(streams), strict=False)
    ]
    return seconds(lambda: [model.learn_one(row) for row in rows]) / ticks


@cache
def readings(streams: int, rows: int, text: bool = False) -> pa.Table:
    """Two channels, from ten kinds of stream that report in no fixed order."""
    random = np.random.default_rng(0)
    stream = random.integers(streams, size=rows)
    centres = 2.0 * np.array(np.divmod(np.arange(GROUPS), 4))
    a, b = centres[:, stream % GROUPS] + random.standard_normal((2, rows))
    return pa.table({"stream": ids_of(streams, text).take(stream), "time": np.arange(rows), "a": a, "b": b})


@cache
def our_density(streams: int, rows: int, text: bool = False) -> float:
    table = readings(streams, rows, text)
    assert len(sk.cluster(table, sk.Density()).groups) == GROUPS, "a fast wrong answer does not count"
    return seconds(lambda: sk.cluster(table, sk.Density()), 3)


def kdepy(streams: int, rows: int) -> float:
    from KDEpy import FFTKDE

    frame = readings(streams, rows).to_pandas()

    def run() -> None:
        values = frame[["a", "b"]].to_numpy()
        axes = np.linspace(values.min(axis=0) - 1, values.max(axis=0) + 1, 32).T
        grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
        densities = [
            FFTKDE(bw=0.4).fit(values[own]).evaluate(grid) for own in frame.groupby("stream").indices.values()
        ]
        KMeans(GROUPS, n_init=1, random_state=0).fit(np.array(densities))

    return seconds(run)


def polars_quantiles(streams: int, rows: int) -> float:
    frame = pl.DataFrame(readings(streams, rows))
    quantiles = [pl.col("a", "b").quantile(q).name.suffix(str(q)) for q in (0.1, 0.3, 0.5, 0.7, 0.9)]
    model = KMeans(GROUPS, n_init=1, random_state=0)
    return seconds(lambda: model.fit(frame.group_by("stream").agg(quantiles).drop("stream").to_numpy()), 3)


def singles(rows: int, text: bool = False) -> list[tuple]:
    return list(pd.DataFrame(readings(1000, rows, text).to_pydict()).itertuples(index=False, name=None))


@cache
def our_add(rows: int, text: bool = False) -> float:
    fleet, given = sk.Fleet(sk.Density()), singles(rows, text)
    return seconds(lambda: [fleet.add(stream, at, (a, b)) for stream, at, a, b in given]) / rows


def dbstream_add(rows: int) -> float:
    from river.cluster import DBSTREAM

    model, given = DBSTREAM(), singles(rows)
    return seconds(lambda: [model.learn_one({"a": a, "b": b}) for _, _, a, b in given]) / rows


def process(*arguments: object) -> float:
    command = [sys.executable, *map(str, arguments)]
    return seconds(partial(subprocess.run, command, check=True, capture_output=True), 5)


def floor(size: int) -> float:
    cells = np.ones(size // 4, np.float32)
    return seconds(cells.max, 5)


class Row(NamedTuple):
    name: str
    ours: Work
    peer: str
    theirs: Work
    memory: int = 0


def state_of(streams: int, window: int) -> int:
    return streams * 8 * window


LARGE = (10_000, 20_000_000)
COMMAND = ("-m", "streamkin", "cluster", EXAMPLE, "--by", "density")
TABLE = 32 * LARGE[1]
ROWS = [
    Row("Trend tick, 100,000 streams, window 256", lambda: our_tick(100_000, 256),
        "z-score, KMeans", lambda: kmeans_tick(100_000, 256), state_of(100_000, 256)),
    Row("Trend tick, 100,000 streams, window 30", lambda: our_tick(100_000, 30),
        "z-score, KMeans", lambda: kmeans_tick(100_000, 30), state_of(100_000, 30)),
    Row("Trend tick, 10,000 streams, window 30", lambda: our_tick(10_000, 30),
        "FasterPAM", lambda: fasterpam_tick(10_000, 30)),
    Row("Trend tick, 500 streams, window 30", lambda: our_tick(500, 30, ticks=300),
        "River ODAC", lambda: odac_tick(500, 300)),
    Row("Density, 20 million readings", lambda: our_density(*LARGE),
        "KDEpy, KMeans", lambda: kdepy(*LARGE), TABLE),
    Row("Density, 20 million readings", lambda: our_density(*LARGE),
        "Polars quantiles, KMeans", lambda: polars_quantiles(*LARGE), TABLE),
    Row("Fleet.add, 1,000 streams", lambda: our_add(1_000_000),
        "River DBSTREAM", lambda: dbstream_add(20_000)),
    Row("The command, on a small file", lambda: process(*COMMAND),
        "import pandas, sklearn", lambda: process("-c", "import pandas, sklearn.cluster")),
    Row("Text ids: Trend tick, window 256", lambda: our_tick(100_000, 256, text=True),
        "our integer ids", lambda: our_tick(100_000, 256)),
    Row("Text ids: Trend tick, window 30", lambda: our_tick(100_000, 30, text=True),
        "our integer ids", lambda: our_tick(100_000, 30)),
    Row("Text ids: Trend tick, 10,000 streams", lambda: our_tick(10_000, 30, text=True),
        "our integer ids", lambda: our_tick(10_000, 30)),
    Row("Text ids: Trend tick, 500 streams", lambda: our_tick(500, 30, text=True, ticks=300),
        "our integer ids", lambda: our_tick(500, 30, ticks=300)),
    Row("Text ids: Density", lambda: our_density(*LARGE, text=True),
        "our integer ids", lambda: our_density(*LARGE)),
    Row("Text ids: Fleet.add", lambda: our_add(1_000_000, text=True),
        "our integer ids", lambda: our_add(1_000_000)),
    Row("A million streams: Trend tick, window 256", lambda: our_tick(1_000_000, 256),
        "our 100,000", lambda: our_tick(100_000, 256), state_of(1_000_000, 256)),
    Row("A million streams: Trend tick, window 30", lambda: our_tick(1_000_000, 30),
        "our 100,000", lambda: our_tick(100_000, 30), state_of(1_000_000, 30)),
    Row("A million streams: Density, 20 readings each", lambda: our_density(1_000_000, 20_000_000),
        "our 100,000", lambda: our_density(100_000, 2_000_000), TABLE),
]  # fmt: skip


def spelled(duration: float) -> str:
    unit, size = next((unit, size) for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 0)) if duration >= size)
    return f"{duration / (size or 1e-6):.3g} {unit}"


def measured(work: Work) -> float:
    gc.collect()  # or whoever runs next pays to collect what the imports left
    return work()


def main() -> None:
    our_tick(200, 64, ticks=200)  # compile, or load the compiled kernels
    table = Table("Work", "Ours", "Peer", "Theirs", "Theirs / ours", "Ours / floor")
    console = Console(width=140)
    for name, ours, peer, theirs, memory in ROWS:
        if all(word.lower() in f"{name} {peer}".lower() for word in sys.argv[1:]):
            print(f"{name}, beside {peer}", file=sys.stderr)
            our_time, their_time = measured(ours), measured(theirs)
            ratios = f"{their_time / our_time:.3g}", f"{our_time / floor(memory):.2g}" if memory else ""
            table.add_row(name, spelled(our_time), peer, spelled(their_time), *ratios)
    console.print(table)


if __name__ == "__main__":
    main()
