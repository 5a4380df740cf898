"""Ways to find each stream's nearest medoid by DPLA: dense, dense with pruning, and incremental.

The incremental form keeps a running sum for each stream and medoid. An UPDATE changes the slope of the whole
last segment, so that sum can hold only the ticks before both last segments; the rest is added up anew.
"""

import numba
import numpy as np

import streamkin as sk
from benchmarks.papers import Bench, cpu_seconds
from benchmarks.papers.medoids import Plas
from streamkin.datasets import Synth, synth
from streamkin.grouping.hubs import Hubs

GROUPS = 6
UPDATES = 10
CASES = ((30, 0.1), (30, 2.0), (256, 0.1), (1024, 0.1))  # window and noise


def run(bench: Bench) -> None:
    streams, cases = {"smoke": (30, CASES[:1]), "quick": (5000, CASES[:3]), "full": (5000, CASES)}[bench.size]
    rows = [{"window": window, "noise": noise} | compare(streams, window, noise) for window, noise in cases]
    bench.table(f"DPLA: CPU milliseconds to find the nearest of {GROUPS} medoids, {streams:,} streams", rows)


def compare(streams: int, window: int, noise: float) -> dict[str, float]:
    made = synth(streams, window + UPDATES + 1, [GROUPS], noise=noise)
    plas, own = Plas(made.values, window), made.labels[0]
    medoids, ruler = np.unique(own, return_index=True)[1], plas.model.ruler
    running = _Running(plas, medoids)

    def dense() -> np.ndarray:
        cells = plas.cells()
        return ruler.to_all(cells, cells[medoids])

    def pruned() -> object:
        cells = plas.cells()
        return Hubs(cells[medoids], ruler, np.ones(GROUPS)).nearest(cells, own)

    ways, spent = {"dense": dense, "dense, pruned": pruned, "incremental": running.distances}, []
    for stop in range(window + 1, window + UPDATES + 2):
        plas.advance(stop)
        spent.append([cpu_seconds(way) for way in ways.values()])
    np.testing.assert_allclose(running.out, dense(), rtol=1e-3, atol=1e-3)
    found = dict(zip(ways, (1000 * np.median(spent, axis=0)).tolist(), strict=True))
    return found | {"a whole CTCS update": 1000 * _whole_update(made, window)}


def _whole_update(made: Synth, window: int) -> float:
    fleet, last = sk.Fleet(sk.Trend(window), grouping=sk.CTCS()), made.table(window + 1)
    fleet.update(made.table(0, window + 1))
    return cpu_seconds(lambda: fleet.update(last)) / UPDATES


class _Running:
    """For streams without gaps, and medoids that do not change."""

    def __init__(self, plas: Plas, medoids: np.ndarray) -> None:
        plas.advance(window := plas.model.window)
        self.plas, self.medoids, streams = plas, medoids, len(plas.slots)
        self.slopes = np.zeros((streams, len(plas.values)), np.float32)
        self.slopes[:, 1:window] = plas.cells()[:, 0]
        self.sums, self.out = np.zeros((2, streams, len(medoids)))
        self.upto = np.ones((streams, len(medoids)), np.int64)

    def distances(self) -> None:
        latest, stop, window = self.plas.state["latest"][:, 0], self.plas.now.tick, self.plas.model.window
        _step(latest, stop, stop - window + 1, self.medoids, self.slopes, self.sums, self.upto, self.out)


@numba.njit(fastmath=True, cache=True)
def _between(one, other):
    total = np.float32(0)
    for tick in range(len(one)):
        total += abs(one[tick] - other[tick])
    return total


@numba.njit(fastmath=True, cache=True)
def _step(latest, stop, first, medoids, slopes, sums, upto, out):
    opened = np.maximum(stop - latest[:, 1].astype(np.int64), first)
    for row in range(len(slopes)):
        slopes[row, opened[row] : stop] = latest[row, 0] / latest[row, 1]
    for row in range(len(slopes)):
        for at, medoid in enumerate(medoids):
            one, other, done = slopes[row], slopes[medoid], max(upto[row, at], first)
            if upto[row, at] >= first:
                sums[row, at] -= abs(one[first - 1] - other[first - 1])
            upto[row, at] = settled = min(opened[row], opened[medoid])
            sums[row, at] += _between(one[done:settled], other[done:settled])
            out[row, at] = sums[row, at] + _between(one[settled:stop], other[settled:stop])
