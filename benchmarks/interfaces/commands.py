"""Work through the command, as whole processes. The floor is a process that only reads the input."""

import subprocess
import sys
import tempfile
from functools import lru_cache
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.interfaces.cases import Case, Timing, best
from benchmarks.interfaces.library import SCRATCH, wide

PLAIN = pa.csv.WriteOptions(quoting_style="none")
FORMATS = {
    "CSV": (lambda table, path: pa.csv.write_csv(table, path, PLAIN), "csv.read_csv(path)"),
    "wide CSV": (
        lambda table, path: wide(table).to_csv(path),
        "csv.read_csv(path, pyarrow.csv.ReadOptions(block_size=1 << 26))",
    ),
    "Parquet": (pa.parquet.write_table, "parquet.ParquetFile(path).read()"),
    "JSON Lines": (lambda table, path: pl.DataFrame(table).write_ndjson(path), "json.read_json(path)"),
}
"""How each is written, and PyArrow's reader of it."""


@lru_cache(maxsize=1)
def written(form: str, case: Case) -> Path:
    FORMATS[form][0](case.table(), path := Path(SCRATCH.name, "readings"))
    return path


@lru_cache(maxsize=1)
def reading(form: str, case: Case) -> float:
    reader = FORMATS[form][1]
    script = f"import sys, pyarrow.{reader.partition('.')[0]}; path = sys.argv[1]; pyarrow.{reader}"
    path = written(form, case)
    return best(lambda: python("-c", script, path))


def python(*arguments: object, piped: bytes | None = None) -> None:
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, input=piped, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def streamkin(*arguments: object, piped: bytes | None = None) -> float:
    return best(lambda: python("-m", "streamkin", *arguments, piped=piped))


def cluster(form: str, options: str, case: Case, by: str) -> Timing:
    more = options.replace("--report", f"--report {SCRATCH.name}/out.html").split()
    return Timing(streamkin("cluster", written(form, case), "--by", by, *more), reading(form, case))


def watch(form: str, case: Case, by: str) -> Timing:
    return Timing(streamkin("watch", written(form, case), *case.options(by)), reading(form, case))


def watch_piped(case: Case, by: str) -> Timing:
    piped = written("CSV", case).read_bytes()
    return Timing(streamkin("watch", "-", *case.options(by), piped=piped), reading("CSV", case))


def watch_with_state(case: Case, by: str) -> Timing:
    floor = reading("Parquet", case)
    return Timing(best(lambda: _new_state(case, by)), floor)


def history(options: str, case: Case, by: str) -> Timing:
    """The floor reads every row of the history."""
    state = _state(case, by)
    script = (
        "import sys, sqlite3; db = sqlite3.connect(sys.argv[1]); "
        "[db.execute(f'SELECT * FROM {name}').fetchall() for name in ('events', 'mentions')]"
    )
    floor = best(lambda: python("-c", script, state / "history.sqlite"))
    return Timing(streamkin("history", state, *options.split()), floor)


def _new_state(case: Case, by: str) -> Path:
    state = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    python("-m", "streamkin", "watch", written("Parquet", case), *case.options(by), "--state", state)
    return state


_state = lru_cache(maxsize=2)(_new_state)
