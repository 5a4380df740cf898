"""The first rows of a file, as evidence for what its columns are."""

from dataclasses import dataclass

import numpy as np

from streamkin.inputs.table import Table, decoded


@dataclass(frozen=True)
class Sample:
    table: Table
    whole: bool
    """Whether these are all the rows."""

    def distinct(self, *positions: int) -> int:
        """The number of different rows in some columns."""
        codes = np.zeros(self.table.length, np.int64)
        for i in positions:
            column = decoded(self.table.columns[i]).dictionary_encode(null_encoding="encode")
            codes = np.unique(codes * self.table.length + np.asarray(column.indices), return_inverse=True)[1]
        return int(codes.max()) + 1

    def repeats(self, *positions: int) -> bool:
        """Whether the same values come again and again, as the ids and times of a long table do."""
        return 2 * self.distinct(*positions) <= self.table.length

    def never_repeats(self, position: int) -> bool:
        return self.distinct(position) == self.table.length > 1

    def is_full(self, position: int) -> bool:
        return not decoded(self.table.columns[position]).null_count
