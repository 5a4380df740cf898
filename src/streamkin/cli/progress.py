"""A progress bar on a terminal's standard error. It is gone when the work is done."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from streamkin.compiled import while_compiling
from streamkin.fleet import Progress


@contextmanager
def progress_bar(title: str, *, wanted: bool = True) -> Iterator[Progress | None]:
    with while_compiling(lambda: print("Compiling kernels; later runs start at once.", file=sys.stderr)):
        if not (wanted and sys.stderr.isatty()):
            yield None
            return
        import rich.progress
        from rich.console import Console

        with rich.progress.Progress(
            console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task(title, total=None)
            yield lambda share: bar.update(task, total=1, completed=share)
