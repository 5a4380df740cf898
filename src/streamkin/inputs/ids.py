"""Read one column, or a few together, as stream ids."""

import string
from collections.abc import Hashable, Sequence
from functools import reduce
from numbers import Integral

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamkin.errors import InputError
from streamkin.inputs.layout import flag
from streamkin.inputs.names import tidy
from streamkin.inputs.table import Column, as_arrow, decoded

_READY = (pa.StringArray, pa.LargeStringArray, pa.Int64Array)


def to_ids(columns: Sequence[Column], from_text: bool) -> pa.Array:
    """Text or 64-bit ids, null where a row has none. Ids that are so already are not touched."""
    try:
        parts = [_tidied(as_text(column)) if from_text else _typed(as_arrow(column)) for column in columns]
    except pa.ArrowException as error:
        raise InputError(
            f"Stream ids must be text or 64-bit integers ({error}). Choose them with {flag('stream')}."
        ) from None
    return parts[0] if len(parts) == 1 else reduce(_joined, map(as_text, parts))


def ids_from_names(names: Sequence[Hashable]) -> pa.Array:
    """The ids of a wide table: integers if all its columns are labelled so, else text."""
    if all(isinstance(name, Integral) and abs(int(name)) < 1 << 63 for name in names):
        return pa.array(names, pa.int64())
    return pa.array([str(name) for name in names], pa.string())


def as_text(column: Column) -> pa.Array:
    return decoded(column).cast(pa.string())


def _typed(array: pa.Array) -> pa.Array:
    if isinstance(array, _READY):
        return array
    if isinstance(array, pa.DictionaryArray):
        dictionary = _typed(array.dictionary)
        if dictionary.null_count:
            return dictionary.take(array.indices)
        return pa.DictionaryArray.from_arrays(array.indices, dictionary, safe=False)
    if pa.types.is_floating(array.type):  # pandas turns integers into floats to hold a gap.
        return pc.if_else(pc.is_nan(array), None, array).cast(pa.int64())
    if pa.types.is_integer(array.type) or pa.types.is_decimal(array.type):
        return array.cast(pa.int64())
    return array.cast(pa.large_string())


def _tidied(text: pa.Array) -> pa.Array:
    least = np.frombuffer(text.buffers()[2] or b"", np.int8).min(initial=127)  # Beyond ASCII, it is negative.
    if least < 0:
        coded = text.dictionary_encode()
        names = [tidy(name) for name in coded.dictionary.to_pylist()]
        text = pa.array(names, pa.string()).take(coded.indices)
    elif least <= ord(" "):
        text = pc.ascii_trim(text, string.whitespace + "\0")
    blank = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(blank, None, text) if blank.true_count else text


def _joined(first: pa.Array, second: pa.Array) -> pa.Array:
    """Only leading empty parts are left out, so that ("a", none) and (none, "a") stay apart."""
    return pc.coalesce(pc.binary_join_element_wise(first, second.fill_null(""), "/"), second)
