"""Turn one list, NumPy array or pandas column into a `Column`."""

import math
from collections import deque
from collections.abc import Hashable, Iterable
from contextlib import suppress
from copy import copy
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamkin.errors import InputError
from streamkin.inputs.table import Column, as_arrow

# A live fleet sends the same ids at every tick, and comparing them is ten times quicker than converting.
_REMEMBERED_ROWS = range(200, 2_000_001)  # Fewer convert quickly; more would pin too much memory.
_recent: deque[tuple[Any, pa.Array]] = deque(maxlen=2)


def from_python(cells: Any, name: Hashable) -> "Column | None":
    """A column, or None if `cells` is a single value."""
    if type(cells) is np.ndarray and cells.ndim == 1:
        return _from_numpy(cells)
    if isinstance(cells, (list, tuple, range)):
        return _from_list(cells)
    if isinstance(cells, (pa.Array, pa.ChunkedArray)):
        return cells
    if isinstance(cells, (str, bytes)) or not isinstance(cells, Iterable):
        return None
    if hasattr(cells, "to_arrow"):
        return cells.to_arrow()
    if getattr(cells, "ndim", 1) != 1 or isinstance(cells, (dict, set)):
        raise InputError(f'Column "{name}" must be a list or an array of one dimension.')
    if isinstance(cells, np.ma.MaskedArray):
        return pa.array(cells)
    return from_pandas(cells) if hasattr(cells, "to_numpy") else _from_list(list(cells))


def from_pandas(series: Any) -> Column:
    """A Series or an Index, without a copy where its type allows."""
    if isinstance(series.dtype, np.dtype):
        return _from_numpy(series.values)
    cells = series.array
    if hasattr(cells, "to_timestamp"):  # Periods count from their start.
        return _from_numpy(cells.to_timestamp().to_numpy())
    return _from_objects(cells)


def repeated(cell: object, rows: int) -> Column:
    """A column of one value."""
    if type(cell) is int and cell.bit_length() < 64:
        return np.full(rows, cell)
    one = _from_list([cell])
    return one.repeat(rows) if isinstance(one, np.ndarray) else one.take(np.zeros(rows, np.intp))


def _from_numpy(cells: NDArray[Any]) -> Column:
    if cells.dtype.kind in "fiuMmb":
        return cells if cells.dtype.isnative else cells.astype(cells.dtype.newbyteorder())
    return _remembered(cells) if cells.dtype.kind in "UO" else _from_objects(cells)


def _from_list(cells: Any) -> Column:
    if len(cells) and isinstance(cells[0], (float, np.datetime64)):
        with suppress(ValueError):
            if (array := np.array(cells)).dtype.kind in "fM" and array.ndim == 1:
                return array  # Ten times quicker than Arrow for the short lists of a wide table.
    return _remembered(cells) if len(cells) and isinstance(cells[0], str) else _from_objects(cells)


def _remembered(cells: Any) -> Column:
    if len(cells) not in _REMEMBERED_ROWS:
        return _from_objects(cells)
    for earlier, converted in tuple(_recent):
        if type(earlier) is type(cells) and len(earlier) == len(cells) and _same(earlier, cells):
            return converted
    converted = _from_objects(cells)
    if isinstance(converted, pa.StringArray):
        _recent.append((copy(cells), converted))
    return converted


def _same(first: Any, second: Any) -> bool:
    if not isinstance(first, np.ndarray):
        with suppress(TypeError, ValueError):  # pandas.NA, for one, is neither equal nor unequal.
            return bool(first == second)
        return False
    if first.dtype != second.dtype:
        return False
    if first.dtype.kind == "O":  # The very same strings, which cannot have changed.
        return bool(first.tobytes() == second.tobytes())
    return np.array_equal(first.view(np.uint32), np.ascontiguousarray(second).view(np.uint32))


def _from_objects(cells: Any) -> Column:
    """Numbers with something else among them stay as objects: they are still a column of numbers."""
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        mixed = np.fromiter(cells, object, len(cells))
    return (
        mixed if any(isinstance(cell, Real) and not math.isnan(cell) for cell in mixed) else as_arrow(mixed)
    )
