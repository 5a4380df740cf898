"""Store a state of today's format, which every later version must open.

    cd tests && python -m state.make_fixture

It writes the folder of the current format, and no other. Never rewrite that of a released one.
"""

import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from datetime import timedelta
from pathlib import Path

import numpy as np
from fleets import BELLS, TIDES, between, clock, table
from watching import running

import streamkin as sk
from streamkin.checkpoint.frames import FORMAT, dumps
from streamkin.checkpoint.packing import Packer
from streamkin.inputs import load
from streamkin.runner import Runner
from streamkin.runner.fleets import Regrid
from streamkin.shards.hosts import Stored
from streamkin.sources import Delivery
from streamkin.sources.files import Played

HERE = Path(__file__).parent
SAVED_AT, JOURNALLED_TO, END = 80, 90, 110
TIMES = clock(END + 1)
FLEETS = {
    "trend": lambda: sk.Fleet(sk.Trend(timedelta(minutes=64))),
    "trend-paper": lambda: sk.Fleet(sk.Trend(32), grouping=sk.CTCS()),
    "trend-kmeans": lambda: sk.Fleet(sk.Trend(32), grouping=sk.KMeans(2), shards=2),
    "density": lambda: sk.Fleet(sk.Density("32m", drift=True), groups=2),
    "density-paper": lambda: sk.Fleet(
        sk.Density(window_readings=20, drift="regions", granularity=16, estimator="localized", distance="l2"),
        grouping=sk.KMedoids(2),
    ),
}


def readings(name, start, stop):
    streams = (TIDES if name.startswith("trend") else BELLS).fleet(END, a=5, b=4)
    return between(table(streams, TIMES[:END]), TIMES[start], TIMES[stop])


def begun(name):
    fleet = FLEETS[name]()
    fleet.update(readings(name, 0, SAVED_AT))
    return fleet


def shape():
    runner, fleets = Runner(FLEETS["trend"]()), [begun(name) for name in FLEETS]
    journalled = [Delivery(list(load(readings("trend", 0, 1))), Played()), Regrid("", 1)]
    return shape_of(fleets, [runner._keeper.standing, *journalled])


def shape_of(fleets, others=()):
    """The attributes of each stored class, and each declared column."""
    found = defaultdict(set)

    def walk(part):
        if isinstance(part, list | tuple):
            if len(part) == 3 and part[0] == "object":
                found[part[1]].update(part[2][1][::2])
            for inner in part:
                walk(inner)

    walk(Packer().pack([*fleets, *others]))
    for number, fleet in enumerate(fleets):
        shard = fleet._live.shards.host.shards[0]
        for store in (shard.view.state, shard.members, shard.registry.store):
            found[f"columns of fleet {number}"].update(
                f"{key} {np.dtype(c.dtype)} {len(c.shape)}" for key, c in store.columns.items()
            )
    return {name: sorted(parts) for name, parts in sorted(found.items())}


def crash(state):
    """Leave a checkpoint, a journal and a history, as a killed service does."""
    for start, stop in (0, SAVED_AT), (SAVED_AT, JOURNALLED_TO):
        with running(Runner(FLEETS["trend"](), state=state)) as runner:
            runner.submit(readings("trend", start, stop)).result()
            if start:
                runner.close()
                os._exit(0)


def as_from_dask(fleet):
    """Its shards as frames of their own, which is how workers hand them over."""
    shards = fleet._live.shards
    shards.host = Stored([memoryview(dumps(shard)) for shard in shards.host.shards])
    return fleet


def main():
    folder = HERE / f"format-{FORMAT}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name in FLEETS:
        begun(name).save(folder / f"{name}.kin")
    as_from_dask(begun("trend-kmeans")).save(folder / "trend-dask.kin")
    (folder / "shape.json").write_text(json.dumps(shape(), indent=1) + "\n")
    subprocess.run([sys.executable, "-m", __spec__.name, folder / "state"], check=True)
    (folder / "state/lock").unlink(missing_ok=True)


if __name__ == "__main__":
    crash(Path(sys.argv[1])) if sys.argv[1:] else main()
