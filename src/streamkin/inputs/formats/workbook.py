"""Excel and OpenDocument workbooks. Their cells become text, and then follow the rules for CSV."""

from collections.abc import Iterator
from pathlib import Path

from streamkin.errors import InputError
from streamkin.inputs.formats import source
from streamkin.inputs.formats.heading import HEAD_ROWS, find_heading
from streamkin.inputs.kinds import kind_of_cell
from streamkin.inputs.layout import Layout, flag, quoted
from streamkin.inputs.table import Table

_Sheet = list[list[str]]


def open_workbook(path: Path, layout: Layout) -> source.Source:
    sheets = dict(_sheets(path, layout.sheet))
    name = _choose(sheets)
    heading = find_heading(sheets[name][:HEAD_ROWS])
    rows = sheets[name][heading.rows :]
    table = Table(source.text_columns(rows, len(heading.names)), len(rows), heading.rows + 1, from_text=True)
    header = heading.header(source.text_kinds(table, layout))
    notes = (f'sheet "{name}"', *heading.notes) if len(sheets) > 1 else heading.notes
    return source.Source(header, table, True, table.length, lambda *_: iter([table]), notes=notes)


def _sheets(path: Path, wanted: str | None) -> Iterator[tuple[str, _Sheet]]:
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise InputError("Workbooks need the excel extra: pip install 'streamkin[excel]'.") from None
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if wanted is not None and wanted not in book.sheet_names:
            names = quoted(book.sheet_names)
            raise InputError(f'There is no sheet "{wanted}" for {flag("sheet")}. The sheets are {names}.')
        for name in book.sheet_names if wanted is None else [wanted]:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            # The empty rows above are kept, so that messages count rows as the spreadsheet does.
            above: _Sheet = [[]] * (sheet.start or (0, 0))[0]
            yield name, above + [[_text(cell) for cell in row] for row in sheet.to_python()]
    except CalamineError as error:
        raise InputError(
            f"This is no workbook, or a damaged one ({error}). Unpack a zip file first."
        ) from None


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _choose(sheets: dict[str, _Sheet]) -> str:
    """The one sheet that holds a table, as opposed to notes."""
    filled = [name for name, rows in sheets.items() if any(map(any, rows))]
    if not filled:
        raise InputError("The workbook is empty.")
    tables = [name for name in filled if sum(map(_is_data, sheets[name][:HEAD_ROWS])) > 1] or filled
    if len(tables) > 1:
        raise InputError(f"Which sheet holds the readings: {quoted(tables)}? Say with {flag('sheet')}.")
    return tables[0]


def _is_data(row: list[str]) -> bool:
    return sum(kind_of_cell(cell) not in ("text", "empty") for cell in row) > 1
