"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the fix."""


@contextmanager
def needs_extra(name: str, what: str) -> Iterator[None]:
    """Around the import of what only an extra installs."""
    try:
        yield
    except ModuleNotFoundError:
        raise InputError(f"{what} needs the {name} extra: pip install 'streamkin[{name}]'.") from None
