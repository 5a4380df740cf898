"""A fleet that learns as River's models do. It does not need River."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from streamkin.engine.singles import Values
from streamkin.fleet import Fleet
from streamkin.methods import Method
from streamkin.readings import StreamId
from streamkin.results import Event


class OnlineClusterer:
    """Groups the keys of the dicts that it learns from: each key is a stream, and each dict one moment.

    The settings are those of `Fleet`.

    >>> from streamkin import Trend
    >>> model = OnlineClusterer(Trend(window=16))
    >>> for value in [3, 1, 4, 1, 5, 9, 2, 6] * 8:
    ...     model.learn_one({"a": value, "b": 2 * value, "c": value + 1})
    >>> model.labels
    {'a': 0, 'b': 0, 'c': 0}
    """

    def __init__(self, method: Method, **settings: Any) -> None:
        self.fleet = Fleet(method, **settings)
        self.events: list[Event] = []
        """Those of the latest call to `learn_one` or `learn_many`."""
        self._moments = 0

    def learn_one(self, x: Mapping[StreamId, Values], t: object = None) -> None:
        """Take in a reading for each of some streams. Without a time `t`, the calls are counted."""
        time = self._moments if t is None else t
        self.events = [
            event for stream, values in x.items() for event in self.fleet.add(stream, time, values)
        ]
        self._moments += 1

    def learn_many(self, X: Any, t: Any = None) -> None:  # noqa: N803
        """Take in a pandas or Polars table with a column for each stream. `t` has each row's time."""
        values, streams = np.asarray(X, np.float64), pa.array(list(X.columns))
        times = self._moments + np.arange(len(values)) if t is None else t
        row, column = np.nonzero(~np.isnan(values))
        self.events = self.fleet.update(
            {"stream": streams.take(column), "time": pa.array(times).take(row), "value": values[row, column]}
        )
        self._moments += len(values)

    @property
    def labels(self) -> dict[StreamId, int | None]:
        """Each stream's group as of the latest regroup, or None while it is in none."""
        table = self.fleet.snapshot().to_arrow()
        return dict(zip(table["stream"].to_pylist(), table["group"].to_pylist(), strict=True))

    def predict_one(self, x: Mapping[StreamId, Values]) -> dict[StreamId, int | None]:
        """The `labels` of the streams in `x`. It learns nothing from their values."""
        labels = self.labels
        return {stream: labels.get(stream) for stream in x}
