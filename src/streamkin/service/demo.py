"""A simulated fleet of hosts, in which things go wrong within a minute, mend, and go wrong again."""

import time
from collections.abc import Iterator
from itertools import count

import numpy as np
import pyarrow as pa

from streamkin.compiled import Array
from streamkin.inputs import load
from streamkin.methods.trend import Trend
from streamkin.sources import Delivery, Position

STEP = 0.25  # seconds: brisk enough to watch
WINDOW = 160  # ticks
BACKFILL = 2 * WINDOW  # ticks from before the start, so that the first answer comes at once
CYCLE, MENDED = 180, 90  # seconds after which it all starts again, and at which the faults end
NOISE = 0.1  # of a service's swing
SHARES = {"web": 4, "db": 2, "batch": 1}  # of every seven hosts
METHOD = Trend(window=WINDOW, step=f"{STEP}s")


class Simulation:
    name = "Simulated hosts"
    live = True

    def __init__(self, streams: int) -> None:
        self._random = np.random.default_rng(0)
        self._services = np.resize([name for name, share in SHARES.items() for _ in range(share)], streams)
        self._numbers = np.zeros(streams, int)
        for service in SHARES:
            own = self._services == service
            self._numbers[own] = np.arange(own.sum()) + 1
        self._ids = pa.array(f"{s}-{n:02}" for s, n in zip(self._services, self._numbers, strict=True))
        self._levels, self._swings = self._random.uniform((35, 8), (55, 14), (streams, 2)).T

    def read(self, position: Position) -> Iterator[Delivery]:
        origin = time.time() // STEP * STEP
        yield self._delivery(origin, range(-BACKFILL, 0))
        started = time.monotonic()  # the first delivery may have waited for kernels to compile
        for tick in count():
            time.sleep(max(0.0, started + tick * STEP - time.monotonic()))
            yield self._delivery(origin, range(tick, tick + 1))

    def _delivery(self, origin: float, ticks: range) -> Delivery:
        tables = [self._table(origin, tick * STEP) for tick in ticks]
        return Delivery(list(load(pa.concat_tables(tables))))

    def _table(self, origin: float, seconds: float) -> pa.Table:
        cpu = self._levels + self._swings * self._loads(seconds)
        when = pa.repeat(pa.scalar(round((origin + seconds) * 1000), pa.timestamp("ms")), len(cpu))
        return pa.table({"stream": self._ids, "time": when, "cpu": cpu}).filter(~np.isnan(cpu))

    def _loads(self, seconds: float) -> Array:
        web, db, batch = (self._services == name for name in SHARES)
        noise = self._random.normal(0, NOISE, len(web))
        loads: Array = noise + np.select([web, db, batch], _usual(seconds))
        now, numbers = seconds % CYCLE, self._numbers
        if seconds < 0 or now > MENDED:
            return loads
        if now > 1:  # a runaway process, killed and restarted every half minute
            loads[web & (numbers == 7)] += (now - 1) % 30 / 2
        if now > 6:  # a hung database
            loads[db & (numbers == 3)] = _usual(seconds - now + 6)[1]
        if now > 10:  # a host that stops reporting
            loads[batch & (numbers == 4)] = np.nan
        if now > 14:  # a bad release on a quarter of the web hosts, which collect garbage again and again
            released = web & (numbers % 4 == 0)
            loads[released] = noise[released] + (now - 14) % 7 / 2 - 1.5
        return loads


def _usual(seconds: float) -> list[float]:
    """The load of each service."""
    return [
        np.sin(seconds / 3) + 0.4 * np.sin(seconds / 0.9),
        np.cos(seconds / 1.7) + 0.3 * np.sin(seconds / 0.55),
        2.0 * (seconds % 9 < 3) - 0.7,
    ]
