"""The errors that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the fix."""


class WorkerError(RuntimeError):
    """The Dask workers that hold a fleet's shards cannot be had. The fleet takes no further calls."""


@contextmanager
def needs_extra(name: str, what: str) -> Iterator[None]:
    """Around the import of what only an extra installs."""
    try:
        yield
    except ModuleNotFoundError:
        raise InputError(f"{what} needs the {name} extra: pip install 'streamkin[{name}]'.") from None
