"""Rerun the papers' experiments, print their tables and draw their figures."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.papers import Bench

PAPERS = ("trend", "density")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.papers", description=__doc__)
    parser.add_argument("--only", choices=PAPERS, help="one paper's experiments")
    parser.add_argument("--prices", type=Path, help="a file of prices, for the trend paper's STOCK runs")
    parser.add_argument("--out", type=Path, default=Path("docs/images/papers"), help="the figures' folder")
    sizes = parser.add_mutually_exclusive_group()
    for size, text in {"full": "longer runs", "smoke": "tiny runs, to see that they work"}.items():
        sizes.add_argument(f"--{size}", dest="size", action="store_const", const=size, help=text)
    given = parser.parse_args(arguments)
    bench = Bench(given.size or "quick", given.out, given.prices)
    for paper in [given.only] if given.only else PAPERS:
        import_module(f"benchmarks.papers.{paper}").run(bench)


if __name__ == "__main__":
    main()
