"""From --dask to the client that `client=` takes."""

from typing import Annotated

import typer

from streamkin.errors import InputError, needs_extra

Dask = Annotated[
    str | None, typer.Option(help="Hold the streams on this Dask scheduler's workers.", metavar="ADDRESS")
]


def client_of(address: str | None, context: typer.Context) -> object:
    """It stays connected until the command ends."""
    if address is None:
        return None
    if not address.strip():  # Dask may start a cluster of its own, which listens on every interface
        raise InputError("--dask needs a scheduler's address, such as tcp://127.0.0.1:8786.")
    with needs_extra("dask", "--dask"):
        from distributed import Client
    try:
        return context.with_resource(Client(address, set_as_default=False))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot use --dask {address}: {error}") from error
