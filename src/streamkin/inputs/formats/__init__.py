"""Open a file of any format as a `Source`. The format is told from the content, so a pipe needs no name."""

from pathlib import Path

from streamkin.errors import InputError
from streamkin.inputs.formats.source import Source, open_bytes
from streamkin.inputs.layout import Layout

ARROW_STARTS = (b"ARROW1", b"\xff\xff\xff\xff")  # Of a file, and of a stream.


def open_source(path: Path, layout: Layout) -> Source:
    with open_bytes(path) as stream:
        start = stream.read(1024)
    if not start:
        raise InputError("The file is empty.")
    # Each reader is imported only when a file needs it.
    if start.startswith(b"PAR1"):
        from streamkin.inputs.formats.columnar import open_parquet

        return open_parquet(path, layout)
    if start.startswith(ARROW_STARTS):
        from streamkin.inputs.formats.columnar import open_arrow

        return open_arrow(path, layout)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from streamkin.inputs.formats.workbook import open_workbook

        return open_workbook(path, layout)
    from streamkin.inputs.formats import delimited, jsonlines

    return (jsonlines.open_json if jsonlines.is_json(start) else delimited.open_delimited)(path, layout)
