"""Options from a TOML file and the environment. The command line wins, and then the environment."""

import os
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import typer

from streamkin.errors import InputError

PREFIX = "STREAMKIN_"


def configure(context: typer.Context, path: Path | None) -> None:
    """Messages name settings and never their values, which may be secrets."""
    options = {
        _key(option): option for option in context.command.params if option.name not in ("config", "help")
    }
    given: dict[str, Any] = _read(path) if path else {}
    if unknown := sorted(given.keys() - options.keys()):
        hint = "".join(f" Did you mean {near}?" for near in get_close_matches(unknown[0], options, 1))
        raise InputError(f"{path}: There is no setting {unknown[0]}.{hint}")
    defaults = {}
    for key, option in options.items():
        several = option.multiple or option.nargs == -1
        if text := os.environ.get(PREFIX + key.upper()):
            given[key] = text.split() if several else text
        if key in given:
            values = given[key] if isinstance(given[key], list) else [given[key]]
            if not (several or len(values) == 1) or any(isinstance(value, dict | list) for value in values):
                raise InputError(
                    f"{path}: {key} takes {'a list of plain values' if several else 'one plain value'}."
                )
            defaults[str(option.name)] = list(map(str, values)) if several else str(values[0])
    context.default_map = defaults


def _key(option: Any) -> str:
    return str(option.opts[0]).removeprefix("--").replace("-", "_")


def _read(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(path.expanduser().read_text("utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    return {key.replace("-", "_"): value for key, value in settings.items()}


Config = Annotated[
    Path | None,
    typer.Option(
        help=f"A TOML file of options. Each can also be set as {PREFIX}NAME.",
        metavar="FILE",
        envvar=f"{PREFIX}CONFIG",
        callback=configure,
        is_eager=True,
    ),
]
