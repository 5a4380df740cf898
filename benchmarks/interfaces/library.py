"""Work through the library. The floor is one pass over the table, or over the fleet's state."""

import os
import statistics
import tempfile
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa

import streamkin as sk
from benchmarks.interfaces.cases import Case, Timing, best, one_pass, seconds
from streamkin.adapters.river import OnlineClusterer
from streamkin.adapters.sklearn import StreamClusterer

SCRATCH = tempfile.TemporaryDirectory(prefix="streamkin-")
SAVED = Path(SCRATCH.name, "fleet.kin")


def wide(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas().pivot(index="time", columns="stream", values="c0")


FORMS: dict[str, Callable[[pa.Table], object]] = {
    "Arrow": lambda table: table,
    "pandas": pa.Table.to_pandas,
    "Polars": pl.DataFrame,
    "NumPy": lambda table: {name: table[name].to_numpy() for name in table.column_names},
    "lists": pa.Table.to_pydict,
    "wide pandas": wide,
    "wide Polars": lambda table: pl.from_pandas(wide(table).reset_index()),
}


def cluster(form: str, case: Case, by: str) -> Timing:
    data, method = FORMS[form](case.table()), sk.Trend() if by == "trend" else sk.Density()
    size = case.rows * 8 if "wide" in form else case.table().nbytes
    return Timing(best(lambda: sk.cluster(data, method)), one_pass(size))


def scikit_learn(case: Case, by: str) -> Timing:
    series = wide(case.table()).to_numpy().T.copy()
    model = StreamClusterer(None if by == "trend" else sk.Density())
    return Timing(best(lambda: model.fit(series)), one_pass(series.nbytes))


def replay(case: Case, by: str) -> Timing:
    table = case.table()
    return Timing(best(lambda: sk.replay(table, case.method(by))), one_pass(table.nbytes))


def update(form: str, case: Case, by: str) -> Timing:
    """The mean tick, with its regroups."""
    fleet, times = followed(case, by, form)
    return Timing(statistics.mean(times[-case.window :]), _pass_over(fleet))


@lru_cache(maxsize=2)
def followed(case: Case, by: str, form: str = "Arrow") -> tuple[sk.Fleet, list[float]]:
    fleet = sk.Fleet(case.method(by))
    return fleet, [seconds(partial(fleet.update, FORMS[form](batch))) for batch in case.batches()]


def add(case: Case, by: str) -> Timing:
    fleet, (streams, times, *channels) = sk.Fleet(case.method(by)), case.table().to_pydict().values()
    values = channels[0] if case.channels == 1 else list(zip(*channels, strict=True))
    return Timing(seconds(lambda: [*map(fleet.add, streams, times, values)]) / case.rows)


def learn_one(case: Case, by: str) -> Timing:
    model, frame = OnlineClusterer(case.method(by)), wide(case.table())
    moments, times = frame.to_dict("records"), frame.index.to_pydatetime()
    return Timing(seconds(lambda: [*map(model.learn_one, moments, times)]) / case.ticks)


QUESTIONS: dict[str, Callable[[sk.Fleet, object], object]] = {
    "snapshot": lambda fleet, _: fleet.snapshot(),
    "explain": sk.Fleet.explain,
    "neighbours": sk.Fleet.neighbours,
    "report": lambda fleet, _: fleet.snapshot().report(SAVED.with_suffix(".html")),
}


def ask(question: str, case: Case, by: str) -> Timing:
    """The first question after a regroup, which can use nothing that an earlier one worked out."""
    fleet, stream = followed(case, by, "Arrow")[0], "host-0000001" if case.text else 7
    return Timing(best(lambda: QUESTIONS[question](fleet, stream), before=fleet.regroup), _pass_over(fleet))


def save(case: Case, by: str) -> Timing:
    """The floor is writing as many bytes through to the disk."""
    fleet = followed(case, by, "Arrow")[0]
    ours, content = best(lambda: fleet.save(SAVED)), SAVED.read_bytes()

    def write() -> None:
        with SAVED.open("wb") as file:
            file.write(content)
            os.fsync(file.fileno())

    return Timing(ours, best(write))


def load(case: Case, by: str) -> Timing:
    followed(case, by, "Arrow")[0].save(SAVED)
    return Timing(best(lambda: sk.Fleet.load(SAVED)), one_pass(SAVED.stat().st_size))


@lru_cache(maxsize=2)
def _pass_over(fleet: sk.Fleet) -> float:
    fleet.save(SAVED)
    return one_pass(SAVED.stat().st_size)
