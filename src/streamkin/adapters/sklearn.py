"""A scikit-learn clusterer of whole series."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from streamkin.compiled import Array
from streamkin.errors import InputError
from streamkin.fleet import cluster
from streamkin.methods import Method
from streamkin.methods.trend import Trend
from streamkin.results import NO_GROUP

try:
    from sklearn.base import BaseEstimator, ClusterMixin
    from sklearn.utils.validation import validate_data
except ImportError as error:
    raise ImportError("This adapter needs scikit-learn: pip install 'scikit-learn>=1.6'") from error


class StreamClusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Groups the rows of `X`, which is (series, times) or (series, times, channels), with NaN for gaps.

    `method` is `Trend()` by default, and a Trend without a window compares the whole of the series.
    After `fit`, `labels_` has each row's group, or -1 for an outlier and for a row with too few readings.
    `scores_` says how far each is from its peers, and `snapshot_` knows each by its row number.

    >>> rising, falling = [1, 2, 4, 5, 7, 8], [9, 7, 6, 3, 2, 1]
    >>> StreamClusterer().fit_predict([rising, rising, rising, rising, falling]).tolist()
    [0, 0, 0, 0, -1]
    """

    def __init__(
        self, method: Method | None = None, *, groups: int | None = None, sensitivity: float = 1.0
    ) -> None:
        self.method = method
        self.groups = groups
        self.sensitivity = sensitivity

    def fit(self, X: Any, y: object = None) -> Self:  # noqa: N803
        series = validate_data(self, X, dtype=np.float64, allow_nd=True, ensure_all_finite="allow-nan")
        if series.ndim > 3:
            raise InputError(f"X must be (series, times) or (series, times, channels), not {series.shape}.")
        method = Trend() if self.method is None else self.method
        if isinstance(method, Trend) and method.window is None and method.step is None:
            method = replace(method, window=series.shape[1], step=1)
        self.snapshot_ = cluster(_long(series), method, groups=self.groups, sensitivity=self.sensitivity)
        table = self.snapshot_.to_arrow()
        rows = table["stream"].to_numpy()
        self.labels_, self.scores_ = np.full(len(series), NO_GROUP), np.full(len(series), np.nan)
        self.labels_[rows] = table["group"].fill_null(NO_GROUP).to_numpy()
        self.scores_[rows] = table["score"].to_numpy()
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


def _long(series: Array) -> dict[str, Array]:
    count, length = series.shape[:2]
    channels = series.reshape(count * length, -1).T
    names = ["value"] if len(channels) == 1 else [f"channel {number}" for number in range(len(channels))]
    rows = {"stream": np.repeat(np.arange(count), length), "time": np.tile(np.arange(length), count)}
    return rows | dict(zip(names, channels, strict=True))
