"""Group a large CSV file with the command, and compare with what PyArrow takes just to read it.

    python -m benchmarks.files [--rows N]

Both are whole processes, at the better of two runs.
The file has 10,000 streams, and takes 37 bytes a row in a temporary folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.speed import ids_of, ticks_of

STREAMS = 10_000


def write(path: Path, rows: int) -> None:
    ids, start = ids_of(STREAMS, text=True), np.datetime64("2026-01-01T00:00:00")
    schema = pa.schema({"stream": pa.string(), "time": pa.timestamp("s"), "value": pa.float64()})
    plain = pa.csv.WriteOptions(quoting_style="none")
    with pa.csv.CSVWriter(path, schema, write_options=plain) as writer:
        for tick, values in zip(range(rows // STREAMS), ticks_of(STREAMS), strict=False):
            writer.write(pa.table([ids, np.full(STREAMS, start + 60 * tick), values.round(2)], schema=schema))


def run(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak gigabytes of a Python process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "fleet.csv"), rows)
        read = "import sys, pyarrow.csv; pyarrow.csv.read_csv(sys.argv[1])"
        reading, held = min(run("-c", read, path) for _ in range(2))
        print(f"{rows:,} rows. PyArrow reads them in {reading:.1f} s and {held:.2f} GB.")
        for method in ("trend", "density"):
            seconds, peak = min(run("-m", "streamkin", "cluster", path, "--by", method) for _ in range(2))
            print(f"--by {method}: {seconds:.1f} s, {seconds / reading:.2f} times that, and {peak:.2f} GB.")


if __name__ == "__main__":
    main()
