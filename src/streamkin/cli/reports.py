"""What `cluster` and `watch` both offer: --within, and --report."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamkin.cli.options import method_option
from streamkin.cli.text import printable
from streamkin.errors import InputError

if TYPE_CHECKING:
    from streamkin.results import Snapshot


def _check_report(path: Path | None) -> Path | None:
    """Before the work, which may be long."""
    if path and path.suffix.lower() not in (".html", ".htm"):  # as when a data file follows a bare --report
        raise InputError(f"--report takes the name of a page to write, such as out.html, not {path}.")
    if path and not path.expanduser().parent.is_dir():
        raise InputError(f"Cannot write the report to {path}: there is no folder {path.parent}.")
    return path


Report = Annotated[
    Path | None,
    typer.Option(help="Also write the findings with pictures.", metavar="OUT.html", callback=_check_report),
]
Within = Annotated[
    str | None, method_option("Compare only streams that share this label or column.", "LABEL")
]


def write_reports(parts: Mapping[str, "Snapshot"], path: Path | None, title: str) -> None:
    """One page for each part. Where there are several, their names are numbered: out-1.html, and so on."""
    if path is None:
        return
    for number, (part, snapshot) in enumerate(sorted(parts.items()), 1):
        own = path.with_stem(f"{path.stem}-{number}") if len(parts) > 1 else path
        snapshot.report(own, title=f"{title}: {part}" if part else title)
        print(printable(f"Wrote the report{f' on {part}' if part else ''} to {own}"), file=sys.stderr)


def title_of(files: Sequence[str]) -> str:
    from streamkin.report.findings import names

    return names(
        ["Standard input" if file == "-" else Path(file).resolve().name for file in files[:3]], len(files)
    )
