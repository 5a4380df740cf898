import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_clusterer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import streamkin as sk
from streamkin.adapters.river import OnlineClusterer
from streamkin.adapters.sklearn import StreamClusterer

LABELS = [0] * 8 + [1] * 6 + [-1]


@pytest.fixture
def series():
    ticks = np.arange(300)
    shapes = [np.sin(ticks / 5)] * 8 + [np.cos(ticks / 9)] * 6 + [np.sin(ticks / 2)]
    return np.array(shapes) + np.random.default_rng(0).normal(0, 0.1, (15, 300))


def test_rows_get_their_groups_and_an_outlier_minus_one(series):
    model = StreamClusterer().fit(series)
    assert model.labels_.tolist() == LABELS
    assert (model.scores_ > 1).tolist() == [label == -1 for label in LABELS]
    assert model.snapshot_.outliers == [14]
    assert model.snapshot_.counts.absorbed == series.size


def test_channels_gaps_and_an_empty_row(series):
    series = np.dstack([series, -series])
    series[2, 250:], series[3] = np.nan, np.nan
    assert StreamClusterer().fit_predict(series).tolist() == [0, 0, 0, -1, *LABELS[4:]]


def test_it_clones_and_ends_a_pipeline(series):
    model = clone(StreamClusterer(sk.Density())).set_params(groups=2)
    levels = series + 10 * (np.arange(15) >= 10)[:, None]
    assert is_clusterer(model)
    assert make_pipeline(FunctionTransformer(), model).fit_predict(levels).tolist() == [0] * 10 + [1] * 5


@pytest.mark.parametrize("shape", [(5,), (3, 8, 2, 2)])
def test_other_shapes_are_refused(shape):
    with pytest.raises(ValueError, match=r"2D|series, times"):
        StreamClusterer().fit(np.ones(shape))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_learning_one_by_one_equals_learning_many(series, frame):
    columns = {f"s{n:02}": row for n, row in enumerate(series)}
    one, many, events = OnlineClusterer(sk.Trend(window=64)), OnlineClusterer(sk.Trend(window=64)), []
    for values in series.T:
        one.learn_one(dict(zip(columns, values, strict=True)))
        events += one.events
    many.learn_many(frame(columns))
    assert events == many.events
    assert list(one.labels.values()) == [*LABELS[:-1], None]
    assert many.predict_one({"s09": 0.0, "new": 1.0}) == {"s09": 1, "new": None}


def test_times_can_be_given_and_a_reading_can_be_missing(series):
    table = pd.DataFrame(series.T, index=pd.date_range("2025-01-01", periods=300, freq="min"))
    model = OnlineClusterer(sk.Trend(window="1h"))
    model.learn_many(table[:-5], table.index[:-5])
    for time, row in table[-5:].iterrows():
        model.learn_one(row.to_dict() | {0: None}, time)
    assert model.labels[0] == 0
    assert model.fleet.snapshot().time.hour == 4
