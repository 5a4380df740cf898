"""Columns as a source holds them, before anyone knows what they mean."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Column: TypeAlias = "NDArray[Any] | pa.Array | pa.ChunkedArray"
"""NumPy holds numbers, times, and as objects numbers with strays among them. All else is Arrow."""
Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

Kind = Literal["integer", "number", "empty", "numeral", "time", "clock", "text", "other"]
"""A "clock" is a time of day. A "numeral" is typed as text, but reads as a number."""
NUMERIC = ("integer", "number", "empty")
_NULLS = ("None", "nan", "NaT", "<NA>")


class Header(NamedTuple):
    """All that the plan for a table in memory rests on."""

    names: tuple[Hashable, ...]
    """An unnamed column has "". Under a header of two levels, the value columns have pairs."""
    kinds: tuple[Kind, ...]
    indexes: int = 0
    """How many of the first columns label the rows, as a pandas index does."""
    levels: tuple[str, ...] = ()
    """The names of the two levels, if there are two."""


class Block(Sequence[Column]):
    """The columns of a wide table, which are too many to handle one by one.

    Each is a row of `cells`, but for the `others`, which stand at the positions `apart`.
    """

    def __init__(self, cells: NDArray[Any], apart: Sequence[int], others: Sequence[Column]) -> None:
        self.cells, self.others = cells, dict(zip(apart, others, strict=True))
        self._rows = np.arange(len(cells) + len(apart))
        self._rows -= np.searchsorted(apart, self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, position: Any) -> Any:
        return self.others[position] if position in self.others else self.cells[self._rows[position]]

    def cut(self, rows: slice) -> "Block":
        return Block(self.cells[:, rows], list(self.others), [own[rows] for own in self.others.values()])

    def end_to_end(self, positions: Sequence[int]) -> NDArray[Any] | None:
        """Some columns as one, if they are all among the cells."""
        if not self.others.keys().isdisjoint(positions):
            return None
        return self.cells[self._rows[np.fromiter(positions, np.intp, len(positions))]].ravel()


class Table(NamedTuple):
    columns: Sequence[Column]
    length: int
    first_row: int = 0
    """What messages call the first row."""
    from_text: bool = False
    """Whether a person could have typed it, with stray spaces, blank rows and footers."""

    def cut(self, start: int, length: int) -> "Table":
        if length >= self.length:
            return self
        rows = slice(start, start + length)
        columns = (
            self.columns.cut(rows) if isinstance(self.columns, Block) else [c[rows] for c in self.columns]
        )
        return Table(columns, min(length, self.length - start), self.first_row + start, self.from_text)


class CellError(Exception):
    """A cell that cannot be read. Whoever knows its column and row turns this into an `InputError`."""

    def __init__(self, position: int, problem: str) -> None:
        self.position = position
        self.problem = problem


def as_arrow(column: Column) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column, pa.Array):
        return column
    if is_numpy(column):
        return pa.array(column, from_pandas=True)
    # Cells of several types become text, and are then read as a file's would be.
    cells = [cell if isinstance(cell, str) or str(cell) not in _NULLS else None for cell in column]
    return pa.array(
        [None if cell is None else str(cell).encode(errors="replace") for cell in cells], pa.string()
    )


def is_numpy(column: Column) -> bool:
    """Whether NumPy can compute with the column as it is."""
    return isinstance(column, np.ndarray) and column.dtype.kind != "O"


def decoded(column: Column) -> pa.Array:
    """The column in the plain encoding that every Arrow kernel takes."""
    array = as_arrow(column)
    if isinstance(array, pa.DictionaryArray):
        return decoded(array.dictionary).take(array.indices)
    return array.cast(pa.large_string()) if isinstance(array, pa.StringViewArray) else array


def is_text(array: pa.Array) -> bool:
    return isinstance(array, (pa.StringArray, pa.LargeStringArray))


def as_mask(array: pa.Array) -> Mask:
    """Arrow's booleans for NumPy, with null as false."""
    return np.asarray(array.fill_null(False))
