"""The papers' experiments. Each paper has a module with `run(bench)`, and `__main__` calls them."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class Bench:
    size: Literal["smoke", "quick", "full"]
    """`smoke` only shows that the code runs, and `full` has the papers' sizes throughout."""
    out: Path
    prices: Path | None = None

    def table(self, title: str, rows: Sequence[Mapping[str, object]]) -> None:
        """Print rows as Markdown, ready for docs/papers.md."""
        lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(_spelled, row.values()) for row in rows)]
        print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)

    @contextmanager
    def figure(self, name: str, panels: int = 1) -> Iterator[Sequence[Any]]:
        """Matplotlib axes in a row, saved as `name`.png."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(3.6 * panels, 3), layout="constrained")
        yield figure.subplots(1, panels, squeeze=False)[0]
        self.out.mkdir(parents=True, exist_ok=True)
        figure.savefig(self.out / f"{name}.png", dpi=80)


def cpu_seconds(work: Callable[[], object]) -> float:
    """Summed over all threads."""
    start = time.process_time()
    work()
    return time.process_time() - start


def _spelled(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)
