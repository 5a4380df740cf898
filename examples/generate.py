"""Write the simulated fleets that the guides use: python examples/generate.py [FOLDER]"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

Series = dict[str, np.ndarray]


def hosts(random: np.random.Generator) -> pa.Table:
    """Twelve hours of CPU load in three services. web-07 runs away at 10:30, and db-03 freezes at 07:00."""
    hours = np.arange(720) / 60
    loads = {
        "web": (24, np.sin(hours * 1.3) + 0.4 * np.sin(hours * 4.1)),
        "db": (10, np.cos(hours * 2.2) + 0.3 * np.sin(hours * 7.0)),
        "batch": (8, 1.5 * (hours % 2 < 0.6) - 0.5),
    }
    cpu = {
        f"{service}-{number:02}": random.uniform(30, 50)
        + random.uniform(8, 14) * (load + random.normal(0, 0.12, len(hours)))
        for service, (count, load) in loads.items()
        for number in range(1, count + 1)
    }
    cpu["web-07"] = np.minimum(cpu["web-07"] + 60 * np.maximum(hours - 10.5, 0), 99)
    cpu["db-03"][420:] = cpu["db-03"][420]
    times = np.datetime64("2025-03-03T00:00:00") + np.arange(len(hours)) * 60
    return _long("host", dict.fromkeys(cpu, times), cpu=cpu)


def sensors(random: np.random.Generator) -> pa.Table:
    """Ten days of readings, each sensor at its own times. cold-05 runs warm in the last three."""
    places = {"cold": (10, 4, 0.6, 85), "office": (14, 21, 1.2, 42), "yard": (8, 11, 4.0, 70)}
    times, temperature, humidity = {}, {}, {}
    for place, (count, warmth, swing, dampness) in places.items():
        for number in range(1, count + 1):
            name = f"{place}-{number:02}"
            days = np.sort(random.uniform(0, 10, random.integers(700, 1400)))
            daily = np.sin(2 * np.pi * days) + random.normal(0, 0.5, len(days))
            times[name] = np.datetime64("2025-06-01T00:00:00") + (days * 86_400).astype(int)
            temperature[name] = warmth + swing * daily + 5 * (days > 7) * (name == "cold-05")
            humidity[name] = dampness - swing * daily + random.normal(0, 3, len(days))
    return _long("sensor", times, temperature=temperature, humidity=humidity)


def tickers(random: np.random.Generator) -> pa.Table:
    """400 trading days of closing prices in four sectors, a column each. OIL3 turns into a tech stock."""
    days = 400
    market = random.normal(0, 0.005, days)
    sectors = {name: random.normal(0, 0.012, days) for name in ("BANK", "OIL", "TECH", "FOOD")}
    follows = {f"{name}{number}": moves for name, moves in sectors.items() for number in range(1, 10)}
    follows["OIL3"] = np.where(np.arange(days) < 200, sectors["OIL"], sectors["TECH"])
    prices = {
        ticker: random.uniform(20, 200) * np.exp(np.cumsum(market + moves + random.normal(0, 0.007, days)))
        for ticker, moves in follows.items()
    }
    dates = np.busday_offset("2024-01-02", np.arange(days))
    return pa.table({"date": dates} | {ticker: price.round(2) for ticker, price in prices.items()})


def _long(id_column: str, times: Series, **channels: Series) -> pa.Table:
    ids = np.repeat(list(times), [len(own) for own in times.values()])
    values = {name: np.concatenate(list(series.values())).round(1) for name, series in channels.items()}
    return pa.table({"time": np.concatenate(list(times.values())), id_column: ids} | values).sort_by("time")


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    for fleet in (hosts, sensors, tickers):
        pyarrow.csv.write_csv(fleet(np.random.default_rng(0)), folder / f"{fleet.__name__}.csv")
