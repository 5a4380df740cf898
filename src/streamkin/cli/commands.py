"""The commands. Each imports the engine only when it runs, so that `--help` is quick."""

from typing import Annotated

import typer

from streamkin.cli import cluster, history, watch
from streamkin.cli.demo import demo

app = typer.Typer(
    help="Find which streams behave alike, and which one has left its peers.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"streamkin {version('streamkin')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


app.command(epilog=cluster.EXAMPLES)(cluster.cluster)
app.command(epilog=watch.EXAMPLES)(watch.watch)
app.command(epilog=history.EXAMPLES)(history.history)
app.command()(demo)
