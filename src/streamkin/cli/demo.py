"""The `demo` command."""

import functools
import threading
from typing import Annotated

import typer

from streamkin.cli import process
from streamkin.cli.outputs import Outputs


def demo(
    streams: Annotated[int, typer.Option(help="How many hosts.", metavar="N", min=35, max=20_000)] = 56,
    port: Annotated[int, typer.Option(help="The page's port. 0 takes a free one.", min=0, max=65_535)] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Watch simulated hosts go wrong, on the live page."""
    import webbrowser

    from streamkin.cli.progress import progress_bar
    from streamkin.fleet import Fleet
    from streamkin.runner import Runner
    from streamkin.service.demo import METHOD, Simulation

    @functools.cache
    def open_page() -> None:
        """Once, when there is something to see. A browser in the terminal would not return."""
        if browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    runner = Runner(Fleet(METHOD), Simulation(streams), on_events=lambda _: open_page())
    with Outputs(serve=str(port)).attached(runner) as url, progress_bar("", wanted=False):
        typer.echo("Within a minute, four things go wrong. Ctrl-C stops the demo.", err=True)
        process.settle()
        runner.run()
