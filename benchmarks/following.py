"""How well does a running fleet follow simulated streams of many kinds?

    python -m benchmarks.following [--seeds N]

Each fleet runs for eight windows (for Density, a window is two half-lives). Halfway, a few streams go wrong.
`delay` is from then until each is first reported, in windows. `needless` counts all other events after the
second window, per 100 streams and window. `AMI` is that of the healthy streams at the end.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score

import streamkin as sk
from benchmarks.quality import STRAY, Random, own_rows, truth_of, wander

WINDOWS = 8


class Story(NamedTuple):
    method: sk.Trend | sk.Density
    values: np.ndarray
    truth: np.ndarray


def courses(truth: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Each stream's row of `table`. Strays have the first group's until halfway."""
    rows = table[own_rows(truth)]
    rows[truth == STRAY, : table.shape[1] // 2] = table[0, : table.shape[1] // 2]
    return rows


def hosts(random: Random, sizes: list[int], strays: int, window: int, noise: float, gaps: float = 0) -> Story:
    truth = truth_of(sizes, strays)
    loads = courses(truth, wander(random, (len(sizes) + strays, WINDOWS * window), 0.9))
    values = loads + noise * random.lognormal(0, 0.2, (len(truth), 1)) * random.standard_t(5, loads.shape)
    return Story(sk.Trend(window), np.where(random.random(values.shape) < gaps, np.nan, values), truth)


def prices(random: Random, sizes: list[int], strays: int, window: int) -> Story:
    truth = truth_of(sizes, strays)
    moves = courses(truth, random.standard_t(4, (len(sizes) + strays, WINDOWS * window)))
    moves += random.standard_t(4, moves.shape)
    return Story(sk.Trend(window), np.exp(0.01 * np.cumsum(moves, axis=1)), truth)


def sensors(
    random: Random, sizes: list[int], strays: int, half_life: int, draw: Callable[[np.ndarray], np.ndarray]
) -> Story:
    """`draw` makes readings from levels, which are 0, 1, 2... for the groups and below 0 for the strays."""
    truth = truth_of(sizes, strays)
    levels = np.append(np.arange(len(sizes)), -0.7 - 0.5 * np.arange(strays))
    values = draw(courses(truth, np.repeat(levels[:, None], WINDOWS * 2 * half_life, axis=1)))
    return Story(sk.Density(half_life), values, truth)


STORIES: dict[str, Callable[[Random], Story]] = {
    "trend: window 30": lambda r: hosts(r, [60, 30, 10], 3, 30, 0.2),
    "trend: window 60, a fifth missing": lambda r: hosts(r, [60, 30, 10], 3, 60, 0.3, gaps=0.2),
    "trend: window 200, noisy": lambda r: hosts(r, [60, 30, 10], 3, 200, 1.0),
    "trend: 8 alike, 1 far": lambda r: hosts(r, [8], 1, 100, 0.3),
    "trend: groups of 2 to 5": lambda r: hosts(r, [5, 4, 3, 2], 1, 100, 0.3),
    "trend: prices": lambda r: prices(r, [40, 25, 10], 3, 120),
    "density: few readings": lambda r: sensors(r, [40, 20], 3, 20, lambda x: r.normal(4 * x)),
    "density: autocorrelated": lambda r: sensors(
        r, [40, 20], 3, 200, lambda x: 4 * x + wander(r, x.shape, 0.9)
    ),
    "density: latencies": lambda r: sensors(r, [40, 20, 8], 3, 150, lambda x: r.lognormal(1.5 * x, 0.6)),
    "density: counts": lambda r: sensors(r, [40, 20], 3, 150, lambda x: r.poisson(3 * 4**x) * 1.0),
    "density: 8 alike, 1 far": lambda r: sensors(r, [8], 1, 100, lambda x: r.normal(4 * x)),
}


def scores(story: Story) -> dict[str, float]:
    streams, times = np.indices(story.values.shape).reshape(2, -1)
    fleet, window = sk.Fleet(story.method), story.values.shape[1] / WINDOWS
    events = fleet.update({"stream": streams, "time": times, "value": story.values.ravel()})
    faulty, onset = set(np.flatnonzero(story.truth == STRAY).tolist()), window * WINDOWS / 2
    reported, needless = {}, 0
    for event in events:
        concerned = set(event.details.get("streams", ())) | {event.stream} - {None}
        if event.time >= onset and concerned <= faulty:
            reported = dict.fromkeys(concerned, event.time) | reported
        elif event.time > 2 * window:
            needless += 1
    found, healthy = fleet.snapshot().to_arrow()["group"].fill_null(STRAY).to_numpy(), story.truth != STRAY
    return {
        "caught": len(reported) / len(faulty),
        "delay": (pd.Series(reported, dtype=float).median() - onset) / window,
        "needless": 100 * needless / healthy.sum() / (WINDOWS - 2),
        "AMI": adjusted_mutual_info_score(story.truth[healthy], found[healthy]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=5, help="fleets of each kind to average over")
    seeds = range(parser.parse_args().seeds)
    rows = {
        name: pd.DataFrame(scores(make(np.random.default_rng(seed))) for seed in seeds).mean()
        for name, make in STORIES.items()
    }
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
