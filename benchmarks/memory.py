"""The memory that a stream takes, as Python and the operating system count it, beside our limits.

    python -m benchmarks.memory [WORD ...]

Each fleet runs in a new process for three windows. What the process held before it, with the kernels loaded
and a tick of input at hand, is not counted. Peaks are read from /proc, so this needs Linux.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow.csv

import streamkin as sk
from benchmarks.interfaces.cases import Case

CASES = [
    ("trend", Case(200_000, 90, text=False)),
    ("trend", Case(200_000, 90)),
    ("trend", Case(100_000, 768)),
    ("trend", Case(50_000, 192, channels=4)),
    ("trend", Case(1_000_000, 90)),
    ("density", Case(50_000, 90, channels=2)),
    ("density", Case(1_000_000, 48, channels=2, text=False)),
]
FILES = [Case(10_000, ticks, groups=10) for ticks in (1000, 4000, 10_000)]


def limit(by: str, case: Case) -> float:
    """In bytes a stream."""
    if by == "trend":
        return (8 * case.window + 300) * case.channels
    return min(20_000, sk.Density.memory / case.streams)


def resident(which: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{which}:")[2].split()[0])


def measure(by: str, case: Case) -> list[float]:
    """The bytes a stream that are allocated at the end, resident at the end, and resident at the peak."""
    small = Case(500, case.ticks, case.channels, text=case.text)
    sk.Fleet(case.method(by)).update(small.table())
    fleet, batches = sk.Fleet(case.method(by)), case.batches()
    batch = next(batches)
    before, arrow = resident("VmRSS"), pyarrow.total_allocated_bytes()
    tracemalloc.start()
    fleet.update(batch)
    for batch in batches:
        fleet.update(batch)
    allocated = tracemalloc.get_traced_memory()[0] + pyarrow.total_allocated_bytes() - arrow
    used = allocated, resident("VmRSS") - before, resident("VmHWM") - before
    assert len(fleet.snapshot().groups) > 1, "a small wrong answer does not count"
    return [size / case.streams for size in used]


def command_peaks(case: Case) -> Iterator[float]:
    """The gigabytes of `streamkin cluster` on a CSV file, by each method."""
    with tempfile.NamedTemporaryFile() as file:
        for tick, batch in enumerate(case.batches()):
            pyarrow.csv.write_csv(
                batch, file, pyarrow.csv.WriteOptions(include_header=not tick, quoting_style="none")
            )
        file.flush()
        for by in ("trend", "density"):
            command = [sys.executable, "-m", "streamkin", "cluster", file.name, "--by", by]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            yield usage.ru_maxrss * 1024 / 1e9


def is_chosen(name: str, case: Case) -> bool:
    return all(word.lower() in f"{name} {case}".lower() for word in sys.argv[1:])


def main() -> None:
    print("| Method | Input | Limit | Allocated | Resident | At the peak |\n|---|---|---|---|---|---|")
    for by, case in CASES:
        if is_chosen(name := f"Trend, window {case.window}" if by == "trend" else "Density", case):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                used, most = pool.apply(measure, (by, case)), limit(by, case)
            cells = " | ".join(f"{size:,.0f} ({size / most:.2f})" for size in used)
            print(f"| {name} | {case} | {most:,.0f} | {cells} |", flush=True)
    print("\n| The peak of `streamkin cluster`, CSV | Trend | Density |\n|---|---|---|")
    for case in filter(partial(is_chosen, "CSV"), FILES):
        print("|", case, *(f"| {peak:.2f} GB" for peak in command_peaks(case)), "|", flush=True)


if __name__ == "__main__":
    main()
