"""A burst of four times the rate that the full grid sustains: skimming against shedding at equal CPU.

The work is real. The clock moves on by the CPU time that it takes, as on one core that does nothing else.
"""

from dataclasses import dataclass, field

import numpy as np
from sklearn.metrics import adjusted_rand_score

import streamkin as sk
from benchmarks.papers import Bench
from benchmarks.papers.density.common import PUBLISHED, labels_of, timed
from streamkin.datasets import Cloud, gaussian_streams

SIZES = (5,) * 6
STREAMS = sum(SIZES)
LOADS = (0.4, 4.0, 0.4)  # times the sustainable rate: before, during and after the burst
SECONDS = np.array([0.5, 2.0, 2.5])  # that each lasts, in a quick run
STRETCH = {"smoke": 0.02, "quick": 1.0, "full": 2.0}
TURN = 0.025  # seconds of a quick run: the loop waits so long when it has caught up
PERIOD = 4 * TURN  # of the skimmer
BINNED = {name: PUBLISHED[name] for name in ("granularity", "bounds", "bandwidth")}


@dataclass
class Run:
    """One fleet's way through the readings. Counts are of rounds, in which each stream has one reading."""

    fleet: sk.Fleet
    now: float = 0.0
    cpu: float = 0.0
    trace: list[tuple[float, int, int]] = field(default_factory=list)
    """The time, the backlog and the granularity after each turn."""

    def play(self, cloud: Cloud, times: np.ndarray, stretch: float, *, skim: bool = False) -> "Run":
        """`times` says when each round arrives."""
        skimmer = sk.Skimmer(self.fleet, period=PERIOD * stretch, clock=lambda: self.now)
        done, most = 0, max(1, int(len(times) * TURN / SECONDS.sum()))
        while done < len(times):
            self.now = max(self.now, times[done] + TURN * stretch)
            stop = min(done + most, int(times.searchsorted(self.now, "right")))
            busy, done = self._work(self.fleet.update, cloud.table(done, stop)), stop
            backlog = STREAMS * (int(times.searchsorted(self.now, "right")) - done)
            if skim:
                self._work(skimmer.observe, busy, backlog)
            self.trace.append((self.now, backlog, grid.now if (grid := self.fleet.granularity) else 0))
        return self

    def _work(self, call: object, *arguments: object) -> float:
        busy = timed(call, *arguments)[1]
        self.now, self.cpu = self.now + busy, self.cpu + busy
        return busy


def run(bench: Bench) -> None:
    stretch, rate = STRETCH[bench.size], sustainable_rate(100 if bench.size == "smoke" else 2000)
    counts = (np.array(LOADS) * SECONDS * stretch * rate / STREAMS).astype(int)
    times = np.interp(np.arange(counts.sum()), [0, *counts.cumsum()], [0, *SECONDS.cumsum() * stretch])
    cloud = gaussian_streams(SIZES, len(times))
    runs = {
        "localized, full grid": Run(on_demand(PUBLISHED)).play(cloud, times, stretch),
        "localized, skimming": Run(on_demand(PUBLISHED)).play(cloud, times, stretch, skim=True),
    }
    full, skimmed = runs.values()
    # Shedding drops just so much of the burst that it uses the CPU time which skimming used.
    kept = np.ones(len(times), bool)
    spared = (1 - skimmed.cpu / full.cpu) * len(times) / counts[1]
    kept[counts[0] : counts[:2].sum()] = np.random.default_rng(0).random(counts[1]) > spared
    shed = cloud._replace(values=cloud.values[kept])
    runs["localized, shedding"] = Run(on_demand(PUBLISHED)).play(shed, times[kept], stretch)
    runs["binned, with a skimmer"] = Run(on_demand(BINNED)).play(cloud, times, stretch, skim=True)
    title = (
        f"Density: a burst of {LOADS[1]:g} x {rate:,.0f} readings a second, for {SECONDS[1] * stretch:g} s"
    )
    bench.table(title, [_row(name, each, full, cloud) for name, each in runs.items()])
    with bench.figure("density-burst", 2) as (backlogs, grids):
        for name, each in runs.items():
            moments, backlog, granularity = np.array(each.trace).T
            backlogs.plot(moments, backlog / 1e6)
            grids.step(moments, granularity, where="post", label=name)
        backlogs.set(xlabel="Seconds", ylabel="Backlog, millions of readings")
        grids.set(xlabel="Seconds", ylabel="Granularity", ylim=(0, None))
        grids.legend(fontsize="small", loc="lower right")


def on_demand(settings: dict) -> sk.Fleet:
    """A fleet that regroups only when asked, as in the paper."""
    return sk.Fleet(sk.Density(**settings), every=1e12)


def sustainable_rate(rounds: int) -> float:
    """Readings a second on the full grid, with all of a core. It also loads the kernels."""
    fleet, cloud = on_demand(PUBLISHED), gaussian_streams(SIZES, 5 * rounds)
    on_demand(BINNED).update(cloud.table(0, rounds))
    seconds = [timed(fleet.update, cloud.table(at * rounds, (at + 1) * rounds))[1] for at in range(5)]
    return STREAMS * rounds / min(seconds)


def _row(name: str, run: Run, full: Run, cloud: Cloud) -> dict[str, object]:
    run.fleet.regroup()
    snapshot, (_, backlogs, granularities) = run.fleet.snapshot(), np.array(run.trace).T
    return {
        "Run": name,
        "CPU seconds": run.cpu,
        "Readings absorbed": f"{snapshot.counts.absorbed / cloud.values[..., 0].size:.1%}",
        "Largest backlog": int(backlogs.max()),
        "Coarsest l": int(granularities[granularities > 0].min()),
        "Final l": int(granularities[-1]),
        "L2 from the full grid's": f"{np.mean([_error(run, full, stream) for stream in range(STREAMS)]):.1%}",
        "ARI": adjusted_rand_score(cloud.labels, labels_of(snapshot)),
    }


def _error(run: Run, full: Run, stream: int) -> float:
    exact = full.fleet.density(stream)
    found = run.fleet.density(stream).at(np.stack(np.meshgrid(*exact.probes, indexing="ij"), axis=-1))
    return float(np.linalg.norm(found - exact.densities) / np.linalg.norm(exact.densities))
