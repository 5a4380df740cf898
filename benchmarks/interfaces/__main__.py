"""Time every feature through every interface, and print the rows of a Markdown table.

    python -m benchmarks.interfaces [WORD ...]

Words choose rows. An input is streams x ticks x channels in k groups, with text ids and in time order
unless it says otherwise.
"""

import compileall
import sys
from functools import partial
from itertools import product
from pathlib import Path

import streamkin as sk
from benchmarks.interfaces import commands, library, servers
from benchmarks.interfaces.cases import Case, Timing, Work
from benchmarks.speed import spelled

LARGE = 1_000_000  # readings, below which a floor says nothing: fixed costs rule
METHODS = ("trend", "density")

TINY, USUAL = Case(12, 300, groups=1), Case(10_000, 300, groups=10)
LIVE, MESSAGES = Case(500, 180), Case(1000, 150)
MANY, MILLION = Case(100_000, 90, groups=50), Case(1_000_000, 48, groups=10, text=False)
DEEP = Case(2000, 300, channels=16, groups=3)


def rows(name: str, work: Work, *cases: Case) -> list[tuple[str, Work, Case]]:
    return [(name, work, case) for case in cases]


def tables(name: str, work, case: Case, *forms: str) -> list[tuple[str, Work, Case]]:
    return [(f"{name}, {form}", partial(work, form), case) for form in forms]


def questions(case: Case) -> list[tuple[str, Work, Case]]:
    return [
        ("`update`, Arrow", partial(library.update, "Arrow"), case),
        *((f"`{name}`", partial(library.ask, name), case) for name in library.QUESTIONS),
        ("`save`", library.save, case),
        ("`load`", library.load, case),
    ]


def files(form: str, options: str, *cases: Case) -> list[tuple[str, Work, Case]]:
    name = f"`streamkin cluster{options and ' '}{options}`, {form}"
    return rows(name, partial(commands.cluster, form, options), *cases)


ROWS = [
    *rows("`sk.cluster`, Arrow", partial(library.cluster, "Arrow"), TINY, DEEP, MANY, MILLION),
    *rows("`sk.cluster`, Arrow", partial(library.cluster, "Arrow"), Case(12, 500_000, 2, 2)),
    *tables("`sk.cluster`", library.cluster, Case(10_000, 300, 3, 20, text=False, shuffled=True), "Arrow"),
    *tables("`sk.cluster`", library.cluster, USUAL, *library.FORMS),
    *rows("scikit-learn `fit`", library.scikit_learn, USUAL),
    *rows("`sk.replay`", library.replay, TINY, Case(5000, 300)),
    *tables("`update`", library.update, LIVE, *library.FORMS),
    *tables("`update`", library.update, Case(100_000, 90, 2, 10, shuffled=True), "pandas"),
    *tables("`update`", library.update, DEEP, "Polars"),
    *rows("`add`, a reading", library.add, Case(12, 3000, groups=2), Case(1000, 300, channels=4)),
    *rows("River `learn_one`", library.learn_one, LIVE),
    *questions(TINY),
    *questions(MANY),
    *questions(MILLION),
    *files("CSV", "", TINY, Case(10_000, 1000, groups=10), Case(10_000, 4000, groups=10), DEEP),
    *files("wide CSV", "", USUAL),
    *files("JSON Lines", "", USUAL),
    *files("Parquet", "", TINY, Case(10_000, 1000, 2, 10, shuffled=True)),
    *(row for more in ("--format csv", "--format json", "--report") for row in files("Parquet", more, MANY)),
    *tables("`streamkin watch`", commands.watch, TINY, "CSV"),
    *tables("`streamkin watch`", commands.watch, USUAL, "CSV", "Parquet"),
    *rows("`streamkin watch --state`, Parquet", commands.watch_with_state, USUAL),
    *rows("`streamkin watch -`, CSV", commands.watch_piped, USUAL),
    *rows("`streamkin watch --follow`, CSV", servers.follow, USUAL),
    *rows("`streamkin watch`, Kafka", servers.kafka, MESSAGES),
    *rows("`streamkin watch`, MQTT", partial(servers.mosquitto, ""), Case(500, 100)),
    *rows("`streamkin watch --old-mqtt`", partial(servers.mosquitto, "--old-mqtt"), Case(500, 100)),
    *rows("`streamkin cluster`, Prometheus", servers.prometheus, Case(2000, 300)),
    *rows("`streamkin history`", partial(commands.history, "--format json"), MANY),
    *rows("`streamkin history --at`", partial(commands.history, "--at 2027-01-01 --format csv"), MANY),
    *tables("HTTP", servers.http, Case(10_000, 90), "/readings", "/snapshot", "/metrics", "/page/fleet"),
]


def cell(timing: Timing, large: bool) -> str:
    if not (large and timing.floor):
        return spelled(timing.seconds)
    ratio = timing.seconds / timing.floor
    return f"{spelled(timing.seconds)} ({ratio:,.{int(ratio < 10)}f}x)"


def main() -> None:
    compileall.compile_dir(Path(sk.__file__).parent, quiet=1)  # as an installer does
    for by, channels in product(METHODS, (1, 2, 3, 16)):  # load the kernels
        library.followed(case := Case(100, 60, channels, text=channels == 1), by)
        library.cluster("Arrow", case, by)
    print("| Work | Input | Trend | Density |\n|---|---|---|---|")
    for name, work, case in ROWS:
        if all(word.lower() in f"{name} {case}".lower() for word in sys.argv[1:]):
            large = case.rows * case.channels >= LARGE or "streamkin" in name
            print(
                "|", name, "|", case, *(f"| {cell(work(case, by), large)}" for by in METHODS), "|", flush=True
            )


if __name__ == "__main__":
    main()
