"""The one form in which data reaches the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

StreamId = str | int


@dataclass(frozen=True)
class Readings:
    """Rows of (stream, time, one value per channel), in any order.

    The arrays are contiguous, and may be read-only views of the user's own table.
    """

    streams: pa.Array
    """Each row's id: string, large_string or int64, or a dictionary of one of those. No nulls."""
    times: NDArray[np.float64]
    """Finite. Whole microseconds since 1970 UTC if `dated` (exact until 2255), else plain numbers."""
    values: tuple[NDArray[np.float64], ...]
    """One array per channel. NaN is a gap; the engine counts infinities and treats them as gaps."""
    channels: tuple[str, ...]
    dated: bool
    dropped: Mapping[str, int] = field(default_factory=dict)
    """Rows of the input that are not among these, counted by reason."""

    def __len__(self) -> int:
        return len(self.times)
