"""How right are the answers on simulated fleets of many kinds?

    python -m benchmarks.quality [--seeds N] [--large]

AMI is the adjusted mutual information with the true groups: 1 is perfect and 0 is chance.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.metrics import adjusted_mutual_info_score

import streamkin as sk

Random = np.random.Generator
STRAY = -1


class Case(NamedTuple):
    method: sk.Trend | sk.Density
    values: np.ndarray
    """(streams, ticks), or (channels, streams, ticks)."""
    truth: np.ndarray


def truth_of(sizes: list[int], strays: int = 0) -> np.ndarray:
    return np.append(np.repeat(np.arange(len(sizes)), sizes), np.full(strays, STRAY))


def own_rows(truth: np.ndarray) -> np.ndarray:
    """For a table with a row per group and then one per stray: each stream's row."""
    return np.where(truth == STRAY, truth.max() + np.cumsum(truth == STRAY), truth)


def wander(random: Random, shape: tuple[int, ...], carry: float) -> np.ndarray:
    noise = random.standard_normal((*shape[:-1], shape[-1] + 100), np.float32)
    return lfilter([np.sqrt(1 - carry**2)], [1, -carry], noise)[..., 100:]


def loads(random: Random, sizes: list[int], strays: int, ticks: int, noise: float, daily: float = 0) -> Case:
    truth = truth_of(sizes, strays)
    rows = own_rows(truth)
    shared = daily * np.sin(np.arange(ticks) * 4 * np.pi / ticks)
    courses = wander(random, (rows.max() + 1, ticks), 0.9) + shared
    values = courses[rows] + noise * random.standard_normal((len(rows), ticks), np.float32)
    return Case(sk.Trend(ticks), values * random.lognormal(0, 1, (len(rows), 1)), truth)


def cron_jobs(random: Random) -> Case:
    """Idle hosts whose jobs fire on their group's schedule."""
    truth = truth_of([30, 20, 10, 6])
    busy = np.arange(200) % np.array([[15], [24], [33], [50]]) < 3
    return Case(
        sk.Trend(200), busy[truth] * random.uniform(5, 9, (66, 200)) + random.gamma(2, 0.3, (66, 200)), truth
    )


def request_counts(random: Random) -> Case:
    truth = truth_of([80, 40, 20], 2)
    rates = np.exp(0.5 * wander(random, (5, 180), 0.95))[own_rows(truth)] * random.uniform(20, 300, (142, 1))
    return Case(sk.Trend(180), random.poisson(rates).astype(float), truth)


def exchange_rates(random: Random) -> Case:
    truth = truth_of([15, 12, 8, 5])
    moves = random.standard_t(3, (4, 250))[truth] + random.standard_t(3, (40, 250))
    return Case(sk.Trend(250), np.exp(0.004 * np.cumsum(moves, axis=1)), truth)


def runaways(random: Random, sizes: list[int], strays: int) -> Case:
    """Hosts that follow their service until the last quarter of the window."""
    truth = truth_of(sizes, strays)
    services = np.where(truth == STRAY, random.integers(len(sizes), size=len(truth)), truth)
    values = wander(random, (len(sizes), 96), 0.95)[services] + 0.2 * random.standard_normal((len(truth), 96))
    values[truth == STRAY, -24:] += np.cumsum(random.normal(0, 1.2, (strays, 24)), axis=1)
    return Case(sk.Trend(96), values, truth)


def among_strangers(random: Random) -> Case:
    """Two services among 300 hosts that have nothing in common."""
    case = loads(random, [10, 10], 300, 200, 0.4)
    return case._replace(truth=np.where(case.truth == STRAY, 2, case.truth))


def smooth_strangers(random: Random) -> Case:
    values = wander(random, (150, 120), 0.97) + 0.4 * random.standard_normal((150, 120))
    return Case(sk.Trend(120), values, truth_of([150]))


def lagged_copies(random: Random) -> Case:
    """One service, whose hosts see its load up to two ticks apart."""
    course, lags = wander(random, (160,), 0.97), random.uniform(0, 2, (80, 1))
    values = np.interp(np.arange(150) + lags, np.arange(160), course) + 0.15 * random.standard_normal(
        (80, 150)
    )
    return Case(sk.Trend(150), values, truth_of([80]))


def sensors(random: Random, sizes: list[int], strays: int, readings: int, off: float = 0.05) -> Case:
    """Groups and strays at random places of a two-channel lattice, three deviations from their neighbours."""
    truth = truth_of(sizes, strays)
    rows = own_rows(truth)
    side = int(np.ceil(np.sqrt(1.4 * (rows.max() + 1))))
    places = 3.0 * np.array(np.divmod(random.permutation(side**2), side))[:, rows, None]
    values = wander(random, (2, len(rows), readings), 0.3) + off * random.standard_normal((2, len(rows), 1))
    return Case(sk.Density(), places + values, truth)


def error_counts(random: Random) -> Case:
    truth = truth_of([60, 25, 10], 1)
    return Case(
        sk.Density(), random.poisson(np.array([0.1, 0.6, 3, 12])[truth, None], (96, 500)) * 1.0, truth
    )


def duty_cycles(random: Random) -> Case:
    """Motors that are off or on, for different shares of the time."""
    truth = truth_of([25, 25, 12])
    on = wander(random, (62, 1500), 0.8) > np.array([-1.0, 0.0, 1.0])[truth, None]
    return Case(sk.Density(), on * random.normal(230, 5, on.shape), truth)


def one_odd_channel(random: Random) -> Case:
    truth = truth_of([30, 15], 1)
    values = random.standard_normal((16, 46, 600))
    values[3, truth == 1] *= 2
    values[9, truth == STRAY] += 3
    return Case(sk.Density(), values, truth)


def many(random: Random) -> list[int]:
    """Fifty groups of 99,980 streams in all, one of them of five."""
    return [*(100 + random.multinomial(95_075, random.dirichlet(np.ones(49)))), 5]


SMALL: dict[str, Callable[[Random], Case]] = {
    "trend: loads": lambda r: loads(r, [90, 50, 25, 10, 5], 3, 120, 0.4),
    "trend: very noisy loads": lambda r: loads(r, [90, 50, 25], 0, 240, 2),
    "trend: loads on one daily cycle": lambda r: loads(r, [60, 40, 20], 2, 240, 0.4, daily=3),
    "trend: cron jobs": cron_jobs,
    "trend: request counts": request_counts,
    "trend: exchange rates": exchange_rates,
    "trend: runaways": lambda r: runaways(r, [150, 100, 50], 12),
    "trend: 8 alike, 1 far": lambda r: loads(r, [8], 1, 100, 0.3),
    "trend: two services among strangers": among_strangers,
    "trend: smooth strangers": smooth_strangers,
    "trend: lagged copies": lagged_copies,
    "density: rooms": lambda r: sensors(r, [70, 30, 12, 6, 3], 3, 400),
    "density: error counts": error_counts,
    "density: duty cycles": duty_cycles,
    "density: 1 odd channel of 16": one_odd_channel,
    "density: 8 alike, 1 far": lambda r: sensors(r, [8], 1, 300),
    "density: miscalibrated": lambda r: sensors(r, [100], 0, 1000, off=0.15),
}
LARGE: dict[str, Callable[[Random], Case]] = {
    "trend: 100,000 in 50 groups": lambda r: loads(r, many(r), 20, 128, 0.3),
    "trend: 100,000 with 400 runaways": lambda r: runaways(r, [7100] * 14, 400),
    "density: 100,000 in 50 groups": lambda r: sensors(r, many(r), 20, 200),
}


def scores(case: Case) -> dict[str, float]:
    channels = case.values.reshape(-1, *case.values.shape[-2:])
    streams, times = np.indices(channels.shape[1:]).reshape(2, -1)
    data = {"stream": streams, "time": times} | {f"c{c}": values.ravel() for c, values in enumerate(channels)}
    found = sk.cluster(data, case.method).to_arrow()["group"].fill_null(STRAY).to_numpy()
    grouped, sizes = case.truth != STRAY, np.bincount(case.truth[case.truth != STRAY])
    smallest = case.truth == sizes.argmin()
    return {
        "AMI": adjusted_mutual_info_score(case.truth[grouped], found[grouped]),
        "groups": len(sizes),
        "found": found.max() + 1,
        "smallest found": found[smallest][0] != STRAY
        and np.array_equal(found == found[smallest][0], smallest),
        "outliers": np.sum(~grouped),
        "caught": np.sum(found[~grouped] == STRAY),
        "false": np.sum(found[grouped] == STRAY),
    }


def rows(cases: dict[str, Callable[[Random], Case]], seeds: int) -> Iterator[pd.Series]:
    for name, make in cases.items():
        yield (
            pd.DataFrame(scores(make(np.random.default_rng(seed))) for seed in range(seeds))
            .mean()
            .rename(name)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=5, help="fleets of each kind to average over")
    parser.add_argument("--large", action="store_true", help="fleets of 100,000 streams")
    options = parser.parse_args()
    print(pd.DataFrame(rows(LARGE if options.large else SMALL, options.seeds)).round(3).to_string())


if __name__ == "__main__":
    main()
