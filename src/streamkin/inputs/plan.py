"""Which columns of a table hold its ids, times and values."""

from collections.abc import Hashable
from dataclasses import dataclass

import pyarrow as pa

ABSENT = -1
"""In `Plan.values`, a stream that has no column for a channel."""


@dataclass(frozen=True)
class Plan:
    """Columns are given by position.

    A long table has ids and times in columns. A wide one has its ids in the header, and a transposed
    one its times: those are the `labels`.
    """

    names: tuple[Hashable, ...]
    stream: tuple[int, ...]
    """Empty in a wide table."""
    time: tuple[int, ...]
    """Empty in a transposed table."""
    channels: tuple[str, ...]
    values: tuple[tuple[int, ...], ...]
    """For each channel, its one column, or its column for each label."""
    labels: pa.Array | None = None
    ignored: tuple[int, ...] = ()
    per_file: bool = False
    """Whether the one label is the name of the file."""

    @property
    def value_columns(self) -> list[int]:
        return [i for channel in self.values for i in channel if i != ABSENT]

    @property
    def readings_per_row(self) -> int:
        return len(self.values[0])
