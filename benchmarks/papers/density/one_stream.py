"""Section 5.1: cluster the readings of one stream, against CluStream and batch k-means."""

from functools import partial

import numpy as np
from river.cluster import CluStream
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

import streamkin as sk
from benchmarks.papers import Bench
from benchmarks.papers.density.common import FINE, PUBLISHED, timed
from streamkin.datasets import Cloud, five_clusters

CLUSTERS = 5
OURS = {"published": PUBLISHED, "binned": FINE, "default grid": {}}


def run(bench: Bench) -> None:
    readings = 300 if bench.size == "smoke" else 50_000
    clouds = {
        number: five_clusters(number, readings) for number in ([7] if bench.size == "smoke" else range(1, 11))
    }
    methods = {"CluStream": by_clustream} | {name: partial(by_probes, given) for name, given in OURS.items()}
    for method in methods.values():  # loads the kernels
        method(five_clusters(1, 120))
    rows, seconds = [], {name: {} for name in methods}
    for number, cloud in clouds.items():
        points = cloud.values[:, 0]
        best = ssq(points, KMeans(CLUSTERS, n_init=20, random_state=0).fit(points).cluster_centers_)
        rows.append({"Set": number, "Batch k-means": best})
        for name, method in methods.items():
            centres, seconds[name][number] = timed(method, cloud)
            rows[-1][name] = f"{round(ssq(points, centres) / best - 1, 4) + 0:+.2%}"
    bench.table("Density 5.1: the SSQ of batch k-means, and how far each method is above it", rows)
    bench.table("Density 5.1: time for one set", [_speed(name, seconds) for name in methods])
    with bench.figure("density-sets", 3) as panels:
        for panel, number in zip(panels, sorted({1, 7, 10} & clouds.keys()), strict=False):
            panel.hist2d(*clouds[number].values[:, 0].T, 60, range=[FINE["bounds"]] * 2, cmap="Greys")
            panel.plot(*by_probes(FINE, clouds[number]).T, "r+", markersize=12)
            panel.set_title(f"Set {number}, and the centres found")


def by_probes(settings: dict, cloud: Cloud) -> np.ndarray:
    return sk.cluster(cloud.table(), sk.Density(**settings)).density(0).centres(CLUSTERS)


def by_clustream(cloud: Cloud) -> np.ndarray:
    """As in the paper: one pass that forgets nothing, then k-means of the micro-clusters, once.

    These are River's usual 100. It looks at all of them for each reading, so 5,000 would only be slower.
    """
    readings = len(cloud.values)
    model = CluStream(CLUSTERS, time_window=2 * readings, time_gap=2 * readings, seed=0)
    for x, y in cloud.values[:, 0].tolist():
        model.learn_one({"x": x, "y": y})
    micro = model.micro_clusters.values()
    points, weights = (
        [[each.center["x"], each.center["y"]] for each in micro],
        [each.weight for each in micro],
    )
    return KMeans(CLUSTERS, n_init=20, random_state=0).fit(points, sample_weight=weights).cluster_centers_


def ssq(points: np.ndarray, centres: np.ndarray) -> float:
    """The paper's measure: squared distances from the readings to the means of their clusters."""
    labels = cdist(points, centres).argmin(axis=1)
    return float(sum(points[labels == at].var(axis=0).sum() * np.sum(labels == at) for at in set(labels)))


def _speed(name: str, seconds: dict[str, dict[int, float]]) -> dict[str, object]:
    ratios = [theirs / seconds[name][number] for number, theirs in seconds["CluStream"].items()]
    return {
        "Method": name,
        "CPU seconds (median)": float(np.median([*seconds[name].values()])),
        "Times CluStream's speed (median)": float(np.median(ratios)),
        "On its worst set": min(ratios),
    }
