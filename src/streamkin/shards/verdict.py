"""What the coordinator tells the shards at a regroup."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamkin.clock.pace import Waits
from streamkin.compiled import Array
from streamkin.grouping.centres import Centres
from streamkin.grouping.hubs import Hubs
from streamkin.identity import Change

CONTENT = -1
"""In place of the tick since which a stream has wished to move."""


class Ruling(NamedTuple):
    """Where a strategy puts the streams."""

    hubs: Hubs
    keys: Array
    """Of the sampled streams, in rising order."""
    labels: Array
    """Each one's place among the hubs, or -1."""


class Verdict(NamedTuple):
    tick: int
    ids: Array
    """The standing groups, in rising order."""
    guide: Centres | Ruling
    changes: Sequence[Change]
    dividing: Sequence[int] = ()
    """Groups that may be about to split. Their members are not called outliers one by one meanwhile."""
    waits: Waits = Waits()
    thorough: bool = True
    """Whether every stream looks at the other centres, and not only those in doubt."""
    lately: float = -np.inf
    """A stream that has not reported since this time is falling silent, and is not called an outlier."""

    @property
    def formed(self) -> list[int]:
        """The new groups of streams that had none."""
        return [change.target for change in self.changes if change.kind == "formed"]
