"""Find the header among the first rows of a sheet of text, past titles above it and units below it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from streamkin.errors import InputError
from streamkin.inputs import names as usual
from streamkin.inputs.kinds import kind_of_cell
from streamkin.inputs.table import Header, Kind

HEAD_ROWS = 200  # Titles and export details may fill up to half of these.
_COLUMNS_SEEN = 40  # The first columns show where the data starts as well as thousands would.
_TYPICAL_ROWS = 15  # Enough for a majority on what each column holds.
_NAMED_SHARE = 0.7  # A header names most columns; a title or a row of group names does not.

Row = Sequence[str]


class Heading(NamedTuple):
    names: tuple[Hashable, ...]
    levels: tuple[str, ...]
    rows: int
    """How many rows come before the data."""
    notes: tuple[str, ...]

    def header(self, kinds: tuple[Kind, ...]) -> Header:
        return Header(self.names, kinds, int(usual.is_unnamed(self.names[0])), self.levels)


def find_heading(rows: Sequence[Row]) -> Heading:
    width = max(map(len, rows))
    rows = [[usual.tidy(cell) for cell in row] + [""] * (width - len(row)) for row in rows]
    body = _Body(rows)
    filled = [i for i, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError("The file is empty.")
    first_data = next((i for i in filled if body.fits(rows[i])), len(rows))
    candidates = [i for i in filled if i < first_data and body.could_be_named_by(rows[i])]
    # With years for names, the header itself looks like data.
    at = max(candidates, key=lambda i: _merit(rows[i]), default=min(first_data, filled[-1]))
    if body.has_time(rows[at]):
        raise InputError(f"There is no header: row {at + 1} is data. Add a row that names the columns.")
    start = next((i for i in range(at + 1, len(rows)) if not body.is_above(rows[i])), len(rows))
    names, levels, used = _names(rows[:start], at)
    skipped = sum(i < start for i in filled) - used
    notes = (f"skipped {skipped} {'row' if skipped == 1 else 'rows'} of titles or units",) if skipped else ()
    return Heading(names, levels, start, notes)


class _Body:
    """What the rows of data look like, going by the later rows."""

    def __init__(self, rows: Sequence[Row]) -> None:
        filled = [row[:_COLUMNS_SEEN] for row in rows if any(row)]
        later = [row for row in filled[len(filled) // 2 :] if len(filled) > 1]
        later = later[:: max(1, len(later) // _TYPICAL_ROWS)]
        counts = [Counter(_kind(cell) for cell in column if cell) for column in zip(*later, strict=True)]
        self.used = [i for i, count in enumerate(counts) if count]
        kinds = {i: max(("time", "number", "text"), key=counts[i].__getitem__) for i in self.used}
        self.typed = {i: kind for i, kind in kinds.items() if kind != "text" and counts[i][kind]}

    def fits(self, row: Row) -> bool:
        """Whether a row is data beyond doubt."""
        kinds = [(_kind(row[i]), kind) for i, kind in self.typed.items() if _kind(row[i]) != "empty"]
        return len(kinds) >= min(2, len(self.typed) or 2) and all(found == kind for found, kind in kinds)

    def has_time(self, row: Row) -> bool:
        return any(kind == "time" == _kind(row[i]) for i, kind in self.typed.items())

    def is_above(self, row: Row) -> bool:
        """Whether a row under the header is still no data: units, perhaps."""
        if "time" in self.typed.values():
            return not any(row[i][:1].isdigit() or _kind(row[i]) == "time" for i in self.typed)
        return bool(self.typed) and not any(_kind(row[i]) == kind for i, kind in self.typed.items())

    def could_be_named_by(self, row: Row) -> bool:
        words = [cell for cell in row[:_COLUMNS_SEEN] if cell]
        if (
            len(words) > 1
            and all(_kind(word) == "text" for word in words)
            and set(map(usual.key, words)) & set(usual.TIMES)
        ):
            return True
        columns = self.used[1:]  # The first may be an index, which needs no name.
        return sum(bool(row[i]) for i in columns) >= _NAMED_SHARE * len(columns) and not self.has_time(row)


def _kind(cell: str) -> str:
    kind = kind_of_cell(cell)
    return {"integer": "number", "clock": "time"}.get(kind, kind)


def _merit(row: Row) -> int:
    """A header's names differ from each other, and some are the usual ones."""
    known = sum(usual.key(cell) in (*usual.TIMES, *usual.STREAMS) for cell in row[:_COLUMNS_SEEN])
    return len(set(row[1:]) - {""}) + 2 * min(known, 2)


def _names(rows: Sequence[Row], at: int) -> tuple[tuple[Hashable, ...], tuple[str, ...], int]:
    """The columns' names, the levels' names, and how many rows they take."""
    names = [cell for cell in rows[at][1:] if cell]
    if len(set(names)) < len(names):
        for top in (at - 1, at):
            if 0 <= top < len(rows) - 1 and (pairs := _pairs(rows[top], rows[top + 1])):
                corner = [row[0] for row in rows[top : top + 3]]
                index = next(filter(None, reversed(corner)), "")
                levels = tuple("" if name == index else name for name in corner[:2])
                return (index, *pairs), levels, 2 + any(corner[2:])
    last = max(i for i, cell in enumerate(rows[at]) if cell)
    return tuple(rows[at][: last + 1]), (), 1


def _pairs(upper: Row, lower: Row) -> list[Hashable]:
    """Names from two rows, if together they tell the columns apart. A merged cell fills only its first."""
    groups: Iterable[str] = accumulate(upper[1:], lambda left, cell: cell or left)
    pairs = [(group, name) if group and name else name for group, name in zip(groups, lower[1:], strict=True)]
    named = [pair for pair in pairs if pair]
    return [*pairs] if len(set(named)) == len(named) and any(type(p) is tuple for p in named) else []
