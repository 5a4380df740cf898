"""Section 4 of the trend paper: CTCS, the default and k-medoids, on SYNTH and on prices."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import pair_confusion_matrix, rand_score, silhouette_score

import streamkin as sk
from benchmarks.papers import Bench, cpu_seconds, dpla
from benchmarks.papers.medoids import Medoids, Plas
from streamkin.datasets import Synth, synth
from streamkin.grouping import ctcs, natural
from streamkin.inputs import Layout, load

WINDOW = 30
NOISES = (0.1, 0.5)
PAPER_FOUND = (3, 6, 6, 4, 5, 4, 6, 7, 8, 4, 6)  # Table 3
GROUPINGS = {"CTCS": sk.CTCS(delta=0.6), "default": None}
CLUSTER_UPDATES = {"CTCS": (ctcs._Groups, "adapt"), "default": (natural.Natural, "propose")}
MEASURES = ("silhouette", "Jaccard", "Rand")


class Sizes(NamedTuple):
    streams: int
    seeds: int
    scaled: Sequence[int]
    priced: Sequence[int]
    windows: Sequence[int]
    updates: int
    """That are timed. k-medoids gets a tenth as many."""


SIZES = {
    "smoke": Sizes(40, 0, (40,), (20,), (30,), 2),
    "quick": Sizes(500, 2, (100, 300, 1000, 3000, 10_000), (100, 200, 300, 400, 500), (30, 60, 120, 240), 30),
    "full": Sizes(
        500, 10, (100, 300, 1000, 3000, 10_000), (100, 200, 300, 400, 500), (30, 60, 120, 240), 300
    ),
}


def run(bench: Bench) -> None:
    sizes = SIZES[bench.size]
    synth_quality(bench, sizes)
    stages = [6, 7] * (1 + sizes.updates // WINDOW)
    cost(synth(100, groups=stages).values, WINDOW, 2)  # loads the kernels
    costs = {count: cost(synth(count, groups=stages).values, WINDOW, sizes.updates) for count in sizes.scaled}
    show_costs(bench, "trend-synth-cpu", "SYNTH", streams=costs)
    dpla.run(bench)
    if bench.prices is None:
        print("\nName a file of prices with --prices for the STOCK runs.")
        return
    prices = read_prices(bench.prices, max(sizes.windows) + sizes.updates)
    counts = sorted({min(count, prices.shape[1]) for count in sizes.priced})
    stock_quality(bench, prices, counts, sizes.updates)
    by_count = {count: cost(prices[:, :count], WINDOW, sizes.updates) for count in counts}
    by_window = {window: cost(prices, window, sizes.updates) for window in sizes.windows}
    show_costs(bench, "trend-stock-cpu", "STOCK", streams=by_count, window=by_window)


# Quality


def synth_quality(bench: Bench, sizes: Sizes) -> None:
    """Fig. 5 and Table 3."""
    stages = {} if sizes.seeds else {"groups": [2, 3]}
    runs = pd.DataFrame(
        {"noise": noise, "seed": seed} | row
        for noise in (NOISES if sizes.seeds else NOISES[:1])
        for seed in range(max(1, sizes.seeds))
        for row in checkpoints(synth(sizes.streams, noise=noise, seed=seed, **stages))
    )
    first = runs[(runs["noise"] == NOISES[0]) & (runs["seed"] == 0)]
    found = {"true": first.groupby("update")["true"].first(), "the paper's CTCS": PAPER_FOUND}
    found |= {name: own["k"] for name, own in first.groupby("method", sort=False) if name != "k-medoids"}
    updates = first["update"].unique().astype(str)
    rows = [{"update": name} | dict(zip(updates, ks, strict=False)) for name, ks in found.items()]
    bench.table(f"SYNTH: groups found at noise {NOISES[0]}, seed 0", rows)
    runs["right k"] = (runs["k"] == runs["true"]) * len(updates)
    means = runs.groupby(["noise", "method"], sort=False)[["right k", *MEASURES]].mean().round(2)
    bench.table("SYNTH: means over checkpoints and seeds", means.reset_index().to_dict("records"))
    with bench.figure("trend-synth-quality", len(MEASURES)) as axes:
        for axis, measure in zip(axes, MEASURES, strict=True):
            for name, own in first.groupby("method", sort=False):
                axis.plot(own["update"], own[measure], ".-", label=name)
            axis.set(xlabel="update", title=measure, ylim=(0, 1.05))
        axes[0].legend()


def checkpoints(made: Synth) -> Iterator[dict[str, object]]:
    plas, medoids = Plas(made.values, WINDOW), Medoids()
    fleets = {"CTCS, smoothing=1": sk.Fleet(sk.Trend(WINDOW, smoothing=1), grouping=sk.CTCS())}
    fleets |= {name: sk.Fleet(sk.Trend(WINDOW), grouping=grouping) for name, grouping in GROUPINGS.items()}
    for end, truth in zip(made.checkpoints.tolist(), made.labels, strict=True):
        stage, count, found = made.table(end + 1 - WINDOW, end + 1), int(truth.max()) + 1, {}
        for name, fleet in fleets.items():
            found[name] = labels_of(taking(fleet, stage).snapshot())
        found["default, once"] = labels_of(sk.cluster(stage, sk.Trend(WINDOW)))
        for tick in range(max(WINDOW - 1, end + 1 - WINDOW), end + 1):
            plas.advance(tick + 1)
            found["k-medoids"] = medoids.labels(apart := plas.matrix(), count)
        for name, labels in found.items():
            yield {"update": end + 1 - WINDOW, "method": name, "true": count} | scores(labels, truth, apart)


def stock_quality(bench: Bench, prices: np.ndarray, counts: Sequence[int], updates: int) -> None:
    """Fig. 6. There is no truth, so Jaccard and Rand compare with k-medoids, which is told CTCS's k."""
    rows = []
    for count in counts:
        values, medoids = prices[:, :count], Medoids()
        plas = Plas(values, WINDOW)
        fleets = {name: sk.Fleet(sk.Trend(WINDOW), grouping=each) for name, each in GROUPINGS.items()}
        for stop in range(WINDOW, WINDOW + updates):
            ticks = table(values, plas.now.tick, stop)
            found = {name: labels_of(taking(fleet, ticks).snapshot()) for name, fleet in fleets.items()}
            plas.advance(stop)
            found["k-medoids"] = theirs = medoids.labels(apart := plas.matrix(), found["CTCS"].max() + 1)
            rows += [{"streams": count, "method": n} | scores(own, theirs, apart) for n, own in found.items()]
    means = pd.DataFrame(rows).groupby(["streams", "method"], sort=False).mean().round(2).reset_index()
    bench.table("STOCK: means over the updates", means.to_dict("records"))
    with bench.figure("trend-stock-quality", 3) as axes:
        for axis, measure in zip(axes, ("silhouette", "Jaccard", "largest group"), strict=True):
            for name, own in means.groupby("method", sort=False):
                axis.plot(own["streams"], own[measure], ".-", label=name)
            axis.set(xlabel="streams", title=measure)
        axes[0].legend()


def scores(labels: np.ndarray, truth: np.ndarray, apart: np.ndarray) -> dict[str, float]:
    """Each outlier counts as a group of its own, whose silhouette is 0. So is that of one lone group."""
    own = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    (_, extra), (missed, both) = pair_confusion_matrix(truth, own)
    several = 1 < len(np.unique(own)) < len(own)
    return {
        "k": len(np.unique(labels[labels >= 0])),
        "largest group": np.unique(own, return_counts=True)[1].max() / len(own),
        "silhouette": float(silhouette_score(apart, own, metric="precomputed")) if several else 0.0,
        "Jaccard": both / (both + extra + missed),
        "Rand": rand_score(truth, own),
    }


# Cost


def cost(values: np.ndarray, window: int, updates: int) -> dict[str, float]:
    """CPU milliseconds for an update of all the streams. A fleet's includes reading the table, and events."""
    found, counts = {}, []
    for name, grouping in GROUPINGS.items():
        fleet = taking(sk.Fleet(sk.Trend(window), grouping=grouping), table(values, 0, window))
        ticks = [table(values, tick, tick + 1) for tick in range(window, window + updates)]
        with timing(*CLUSTER_UPDATES[name]) as spent:
            total = cpu_seconds(lambda fleet=fleet, ticks=ticks: [taking(fleet, tick) for tick in ticks])
        found |= {name: total / updates, f"{name}: streams": (total - sum(spent)) / updates}
        found[f"{name}: clusters"] = sum(spent) / updates
        counts.append(len(fleet.snapshot().groups))
    found |= medoids_cost(values, window, max(1, updates // 10), counts[0])
    return {name: 1000 * seconds for name, seconds in found.items()}


def medoids_cost(values: np.ndarray, window: int, updates: int, count: int) -> dict[str, float]:
    plas, medoids = Plas(values, window), Medoids()

    def update(stop: int) -> None:
        plas.advance(stop)
        medoids.labels(plas.matrix(), count)

    update(window)
    with timing(Medoids, "labels") as spent:
        total = cpu_seconds(lambda: [update(window + 1 + tick) for tick in range(updates)])
    return {"k-medoids": total / updates, "k-medoids: without DPLA": sum(spent) / updates}


def show_costs(bench: Bench, figure: str, data: str, **sweeps: dict[int, dict[str, float]]) -> None:
    """Fig. 7 and 8."""
    with bench.figure(figure, 2 * len(sweeps)) as axes:
        for (swept, costs), whole, parts in zip(sweeps.items(), axes[::2], axes[1::2], strict=True):
            rows = [
                {swept: at, **ms, "k-medoids / CTCS": ms["k-medoids"] / ms["CTCS"]}
                for at, ms in costs.items()
            ]
            bench.table(f"{data}: CPU milliseconds an update", rows)
            for name in next(iter(costs.values())):
                if name in (*GROUPINGS, "k-medoids") or name.startswith("CTCS"):
                    axis = parts if ":" in name else whole
                    axis.loglog(list(costs), [ms[name] for ms in costs.values()], ".-", label=name)
            for axis in (whole, parts):
                axis.set(xlabel=swept, ylabel="CPU ms an update", title=data)
                axis.set_xticks(list(costs), map(str, costs))
                axis.set_xticks([], minor=True)
                axis.legend()


@contextmanager
def timing(owner: type, name: str) -> Iterator[list[float]]:
    """The CPU seconds of each call of a method."""
    method, spent = getattr(owner, name), []

    def timed(*arguments: object) -> object:
        start = time.process_time()
        result = method(*arguments)
        spent.append(time.process_time() - start)
        return result

    with patch.object(owner, name, timed):
        yield spent


# Data


def read_prices(path: Path, ticks: int) -> np.ndarray:
    """(ticks, streams): the file's last ticks, for the streams that have all of them."""
    chunks = [
        pd.DataFrame({"stream": chunk.streams.to_pylist(), "time": chunk.times, "value": chunk.values[0]})
        for chunk in load(path, Layout())
    ]
    wide = pd.concat(chunks).pivot_table("value", "time", "stream").tail(ticks).dropna(axis=1)
    if len(wide) < ticks or wide.shape[1] < 3:
        raise SystemExit(f"The prices must cover {ticks} ticks, for 3 streams or more.")
    return wide.to_numpy()


def table(values: np.ndarray, start: int, stop: int) -> dict[str, np.ndarray]:
    return Synth(values, np.empty(0), np.empty(0)).table(start, stop)


def taking(fleet: sk.Fleet, ticks: dict[str, np.ndarray]) -> sk.Fleet:
    """The fleet once it has regrouped at each of these ticks, the last included."""
    fleet.update(ticks)
    fleet.finish()
    return fleet


def labels_of(snapshot: sk.Snapshot) -> np.ndarray:
    groups = snapshot.to_arrow()["group"].fill_null(-1).to_numpy()
    return np.where(groups < 0, -1, np.searchsorted(np.unique(groups[groups >= 0]), groups))
