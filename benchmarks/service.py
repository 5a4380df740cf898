"""What `watch` promises over a long run: kills change nothing, and memory stays flat.

    python -m benchmarks.service [kills [COUNT] | memory [REGROUPS] | large [REGROUPS]]

Each takes some minutes. Memory is read from /proc, so that part needs Linux.
"""

import itertools
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

import streamkin as sk
from streamkin.inputs import load
from streamkin.runner import Routine, Runner
from streamkin.sources import Delivery

METHODS = {
    "trend": (sk.Trend(32), "--window 32"),
    "density": (sk.Density(16), "--half-life 16"),
}


def churn(start: int, stop: int, streams: int, life: int) -> pa.Table:
    """Three kinds of stream. Each lives for `life` ticks, late in which it changes kind, and is replaced."""
    ticks, seats = (axis.ravel() for axis in np.mgrid[start:stop, :streams])
    turn, age = np.divmod(ticks + seats * life // streams, life)
    kind = (seats + (age > 0.7 * life) * (seats % 5 == 0)) % 3
    values = (
        8 * kind
        + np.sin(ticks * (0.3 + 0.25 * kind))
        + np.random.default_rng(start).normal(0, 0.1, len(ticks))
    )
    return pa.table(
        {"stream": pa.array(turn * streams + seats).cast(pa.string()), "time": ticks, "value": values}
    )


def outcome(state: Path, by: str) -> tuple[object, ...]:
    with closing(Runner(sk.Fleet(METHODS[by][0]), state=state)) as runner, runner.looking() as fleets:
        snapshot = fleets.parts[""].snapshot()
        return runner.history.after(0, -1), snapshot.to_arrow().to_pylist(), snapshot.groups, snapshot.counts


def watch(file: Path, state: Path, by: str, kill_after: float | None = None) -> float | None:
    """Its seconds from taking the state's lock to its end, or None if it was killed that long after."""
    options = f"--by {by} {METHODS[by][1]} --checkpoint-every 200ms".split()
    command = [sys.executable, "-m", "streamkin", "watch", file, "--state", state, *options]
    (state / "lock").unlink(missing_ok=True)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not (state / "lock").exists() and process.poll() is None:
            time.sleep(0.005)
        start = time.monotonic()
        try:
            assert process.wait(kill_after) == 0, "watch failed"
        except subprocess.TimeoutExpired:
            process.kill()
            return None
    return time.monotonic() - start


def kills(folder: Path, by: str, count: int, ticks: int = 400) -> tuple[int, int, int]:
    """Kill `watch` until it finishes, many times. Gives the runs, those that differed, and the events."""
    pa.parquet.write_table(churn(0, ticks, 600, 400), file := folder / "readings.parquet")
    seconds, chance = watch(file, folder / "unbroken", by), random.Random(0)
    expected, runs, differed = outcome(folder / "unbroken", by), 0, 0
    while count:
        state, runs = folder / f"broken-{runs}", runs + 1
        while watch(file, state, by, chance.uniform(0, 0.6 * seconds) if count else None) is None:
            count -= 1
        differed += outcome(state, by) != expected
    return runs, differed, len(expected[0])


class Churning:
    """A labelled source of so many ticks, which notes the memory after each tenth of them."""

    name, live = "churn", False

    def __init__(self, ticks: int, streams: int, life: int) -> None:
        self.ticks, self.streams, self.life, self.megabytes = ticks, streams, life, []

    def read(self, position: object) -> Iterator[Delivery]:
        for start, stop in itertools.pairwise(range(0, self.ticks + 1, 20)):
            table = churn(start, stop, self.streams, self.life)
            labels = {
                stream: {"seat": str(int(stream) % self.streams)}
                for stream in table["stream"].unique().to_pylist()
            }
            yield Delivery(list(load(table)), stop, labels)
            if stop % (self.ticks // 10) == 0:
                status = Path("/proc/self/status").read_text()
                self.megabytes.append(int(status.partition("VmRSS:")[2].split()[0]) / 1000)
                print(f"{stop:,} ticks: {self.megabytes[-1]:.0f} MB", file=sys.stderr)


def memory(method: sk.Trend | sk.Density, source: Churning, state: Path | None) -> str:
    fleet = sk.Fleet(method, every=1)
    with closing(Runner(fleet, source, state=state, routine=Routine(checkpoint_every=5))) as runner:
        runner.run()
        events = runner.history.last
    tenths = " ".join(f"{megabytes:.0f}" for megabytes in source.megabytes)
    ratio = source.megabytes[-1] / source.megabytes[1]
    return f"{events:,} events; MB after each tenth: {tenths}; the last is {ratio:.3f} times the second"


def main(part: str = "", amount: str = "") -> None:
    if part == "large":
        print(memory(sk.Trend(256), Churning(int(amount or 100_000), 10_000, 5000), None))
        return
    for by in METHODS:
        with tempfile.TemporaryDirectory() as folder:
            if part in ("", "kills"):
                count = int(amount or 100) // len(METHODS)
                runs, differed, events = kills(Path(folder), by, count)
                print(
                    f"{by}: {count} kills in {runs} runs of {events:,} events; {differed} differed",
                    flush=True,
                )
            if part in ("", "memory"):
                state, regroups = Path(folder, "state") if by == "trend" else None, int(amount or 100_000)
                kept = "with" if state else "without"
                grown = memory(METHODS[by][0], Churning(regroups, 60, 200), state)
                print(f"{by}, {regroups:,} regroups {kept} --state: {grown}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
