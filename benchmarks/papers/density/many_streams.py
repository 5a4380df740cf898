"""Section 5.2: group 100 Gaussian streams, and the time against the number of streams.

COD has no implementation at hand. Its stand-in clusters the streams as aligned time series.
"""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import streamkin as sk
from benchmarks.papers import Bench
from benchmarks.papers.density.common import labels_of, timed
from streamkin.datasets import Cloud, gaussian_streams
from streamkin.datasets.density import PAPER_SIZES, SPACE

GROUPS = len(PAPER_SIZES)
SEEDS = {"smoke": 1, "quick": 5, "full": 20}
HUNDREDS = {"smoke": (1,), "quick": (1, 2, 4), "full": (1, 2, 4, 8, 16)}
PUBLISHED = sk.Density(granularity=40, bounds=SPACE, bandwidth=0.25, estimator="localized", distance="l2")


def by_default(cloud: Cloud) -> np.ndarray:
    return labels_of(sk.cluster(cloud.table(), sk.Density()))


def as_published(cloud: Cloud) -> np.ndarray:
    return labels_of(sk.cluster(cloud.table(), PUBLISHED, grouping=sk.KMeans(GROUPS)))


def as_series(cloud: Cloud, values: np.ndarray | None = None) -> np.ndarray:
    rows = (cloud.values if values is None else values).swapaxes(0, 1).reshape(len(cloud.labels), -1)
    return KMeans(GROUPS, n_init=10, random_state=0).fit_predict(rows)


def as_standardised_series(cloud: Cloud) -> np.ndarray:
    return as_series(cloud, (cloud.values - cloud.values.mean(axis=0)) / cloud.values.std(axis=0))


METHODS = {
    "default, not told k": by_default,
    "published, told k": as_published,
    "stand-in: series, told k": as_series,
    "stand-in: standardised series, told k": as_standardised_series,
}


def run(bench: Bench) -> None:
    readings = 100 if bench.size == "smoke" else 10_000
    found = {name: [] for name in METHODS}
    for seed in range(SEEDS[bench.size]):
        cloud = gaussian_streams(readings=readings, seed=seed)
        for name, method in METHODS.items():
            found[name].append(method(cloud))
    rows = [_quality(name, cloud.labels, runs) for name, runs in found.items()]
    bench.table("Density 5.2: 100 streams in ten groups", rows)
    _scale(bench, readings)


def _quality(name: str, truth: np.ndarray, runs: list[np.ndarray]) -> dict[str, object]:
    scores = [adjusted_rand_score(truth, labels) for labels in runs]
    sizes = sorted(np.unique(runs[0], return_counts=True)[1].tolist(), reverse=True)
    return {
        "Method": name,
        "Exactly right": f"{scores.count(1)} of {len(scores)} seeds",
        "Mean ARI": float(np.mean(scores)),
        "Sizes with seed 0": ", ".join(map(str, sizes)),
    }


def _scale(bench: Bench, readings: int) -> None:
    rows, names = [], list(METHODS)[:3]
    for hundreds in HUNDREDS[bench.size]:
        cloud = gaussian_streams([hundreds * size for size in PAPER_SIZES], readings)
        rows.append({"Streams": 100 * hundreds} | {name: timed(METHODS[name], cloud)[1] for name in names})
    bench.table("Density 5.2: CPU seconds against streams", rows)
    with bench.figure("density-streams") as (panel,):
        for name in names:
            panel.plot([row["Streams"] for row in rows], [row[name] for row in rows], "o-", label=name)
        panel.set(xlabel="Streams", ylabel="CPU seconds")
        panel.legend(fontsize="small")
