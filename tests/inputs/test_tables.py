from datetime import date, datetime
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamkin import InputError
from streamkin.inputs import Layout, load

JAN1, JAN2 = "2024-01-01 00:00:00", "2024-01-02 00:00:00"
DAYS = [datetime(2024, 1, 1), datetime(2024, 1, 2)]
LONG = {"stream": ["a", "a", "b", "b"], "time": DAYS * 2, "value": [1.0, 2.0, 3.0, 4.0]}
ROWS = [("a", JAN1, 1.0), ("a", JAN2, 2.0), ("b", JAN1, 3.0), ("b", JAN2, 4.0)]
FRAME = pd.DataFrame(LONG)
WIDE = FRAME.pivot(index="time", columns="stream", values="value")

SAME_READINGS = {
    "lists": LONG,
    "numpy": {**{name: FRAME[name].to_numpy() for name in LONG}, "stream": np.array(LONG["stream"])},
    "series": dict(FRAME.items()),
    "pandas": FRAME,
    "time index": FRAME.set_index("time"),
    "two indexes": FRAME.set_index(["time", "stream"]),
    "unnamed indexes": FRAME.set_index(["stream", "time"]).rename_axis([None, None]),
    "stacked": WIDE.stack(),
    "categorical": FRAME.astype({"stream": "category"}),
    "objects": FRAME.astype(object),
    "nullable": FRAME.convert_dtypes(),
    "arrow dtypes": FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "zoned": FRAME.assign(time=FRAME.time.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "periods": FRAME.assign(time=FRAME.time.dt.to_period("D")),
    "dates": {**LONG, "time": [date(2024, 1, 1), date(2024, 1, 2)] * 2},
    "iso text": {**LONG, "time": ["2024-01-01", "2024-01-02T01:00+01:00"] * 2},
    "other names": FRAME.set_axis(["Host", "seen", "cpu"], axis=1),
    "unusual id": FRAME.set_axis(["animal", "time", "weight"], axis=1),
    "polars": pl.DataFrame(LONG),
    "polars categorical": pl.DataFrame(LONG).cast({"stream": pl.Categorical}),
    "arrow": pa.table(LONG),
    "record batch": pa.record_batch(LONG),
    "chunked": pa.concat_tables([pa.table(LONG)[:1], pa.table(LONG)[1:]]),
    "string views": pa.table({**LONG, "stream": pa.array(LONG["stream"], pa.string_view())}),
    "wide": WIDE,
    "wide with text index": WIDE.set_axis(["2024-01-01", "2024-01-02"]),
    "wide dict": {"time": DAYS, "a": [1, 2], "b": np.array([3.0, 4.0], np.float32)},
    "wide polars": pl.from_pandas(WIDE.reset_index()),
    "transposed": WIDE.T,
}


@pytest.mark.parametrize("name", SAME_READINGS)
def test_every_form_gives_the_same_readings(read, name):
    assert read(SAME_READINGS[name]) == ROWS


def test_integer_ids_and_plain_times_stay_so(read):
    assert read({"stream": np.array([7], np.uint8), "time": [1_700_000_000], "x": [1]}) == [(7, 1.7e9, 1.0)]
    assert read(pd.DataFrame([[1.0, 2.0]], columns=[10, 20])) == [(10, 0.0, 1.0), (20, 0.0, 2.0)]


def test_values_and_ids_are_not_copied():
    table = pa.table(LONG)
    (chunk,) = load(table)
    assert np.shares_memory(chunk.values[0], table["value"].chunk(0).to_numpy())
    assert chunk.streams.buffers()[2].address == table["stream"].chunk(0).buffers()[2].address


@pytest.mark.parametrize("form", [np.array, partial(np.array, dtype=object), list])
def test_ids_changed_in_place_are_read_afresh(form):
    ids = form([f"s{i:04}" for i in range(2000)])
    batch = {"stream": ids, "time": 1, "value": np.zeros(2000)}
    load(batch)
    ids[-1] = "new"
    assert next(iter(load(batch))).streams.to_pylist() == list(ids)


def test_a_row_with_a_null_channel_keeps_the_layout():
    for cpu in (1.0, None):
        (chunk,) = load({"host": ["a"], "time": [1], "cpu": [cpu], "mem": [None], "rack": ["12"]})
        assert chunk.channels == ("cpu", "mem")


def test_single_values_stand_for_columns(read):
    assert read({"time": DAYS[0], "a": 1.0, "b": 3}) == [ROWS[0], ROWS[2]]


def test_empty_cells_of_a_wide_table_are_no_readings(read):
    assert read({"time": [1, 2], "a": [None, 2.0], "b": [None, None]}) == [("a", 2.0, 2.0)]


def test_a_frame_of_many_columns_of_mixed_types(read):
    frame = pd.DataFrame({f"s{i:02}": pd.Series([i], dtype=["f8", "i4", "Int64"][i % 3]) for i in range(50)})
    assert read(frame.assign(time=5)) == [(f"s{i:02}", 5.0, i) for i in range(50)]


@pytest.mark.parametrize("form", [dict, pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_many_columns_are_read_as_few_are(read, form):
    table = {f"s{i:02}": [None if i == 3 else i + 0.5, -1.0] for i in range(50)}
    table |= {"s10": [7, 8], "time": DAYS, "note": ["a", "b"], "s99": [1.5, None]}
    names = sorted(table.keys() - {"time", "note"})
    one_by_one = [row for name in names for row in read({"time": DAYS, name: table[name]})]
    assert read(form(table), ignore="note") == one_by_one
    assert read(form(table), ignore=["note", "s10"]) == [row for row in one_by_one if row[0] != "s10"]
    with pytest.raises(InputError, match='"note", row 0'):
        load(form(table), Layout(values=["s00", "note"]))


def test_a_tick_of_many_single_values(read):
    tick = {f"s{i:02}": i + 0.5 for i in range(50)} | {"time": 3, "s07": None, "s08": 8}
    assert read(tick) == [(name, 3, value) for name, value in tick.items() if name not in ("time", "s07")]


def test_two_levels_of_columns_are_channels_and_streams(read):
    wide = FRAME.assign(twice=FRAME.value * 2).pivot(index="time", columns="stream")
    assert read(wide) == read(wide.swaplevel(axis=1).reset_index()) == [(*row, row[2] * 2) for row in ROWS]
    assert read(wide, values="value") == ROWS


def test_rows_without_id_or_time_are_counted():
    (chunk,) = load(pd.DataFrame({"stream": [1, None, 2, None], "time": [1, 2, None, None], "x": 1.0}))
    assert chunk.streams.to_pylist() == [1]
    assert chunk.dropped == {"no time": 2, "no stream id": 1}


def test_several_columns_make_one_id(read):
    table = {"dc": ["eu", None, "eu"], "rack": [1, 2, None], "time": 0, "x": 1}
    assert [row[0] for row in read(table, stream=["dc", "rack"])] == ["2", "eu/", "eu/1"]


def test_missing_adds_gaps_without_touching_the_table(read):
    values = np.array([-200.0, 1.0])
    assert read({"time": [1, 2], "a": values, "b": ["off", 2]}, missing=[-200, "off"]) == [
        ("a", 2, 1),
        ("b", 2, 2),
    ]
    assert values[0] == -200


def test_extra_text_is_ignored_with_a_note():
    assert load({**LONG, "colour": ["red"] * 4}).notes == (
        'long layout: stream "stream", time "time", values "value"',
        'ignored columns: "colour"',
    )


@pytest.mark.parametrize("empty", [{}, FRAME[:0], pa.table(LONG)[:0], pl.DataFrame(), pd.DataFrame()])
def test_no_rows_give_no_chunks(empty):
    assert list(load(empty)) == []


def test_large_tables_come_in_chunks():
    data = load({"time": np.arange(800_000), "a": np.ones(800_000), "b": np.ones(800_000)})
    assert [len(chunk) for chunk in data] == [1 << 20, 1_600_000 - (1 << 20)]
    cells = np.arange(1_500_000.0).reshape(-1, 100)
    first, second = load(pd.DataFrame(cells))
    assert len(first) + len(second) == cells.size
    assert np.array_equal(second.values[0], cells[second.times.astype(int), second.streams.to_numpy(False)])


@pytest.mark.parametrize(
    ("data", "layout", "message"),
    [
        ({**LONG, "cpu": [1.0, 2.0, "oops", 4.0]}, {}, '"cpu", row 2: "oops" is not a number.*--missing'),
        ({"time": [1, 2, 3], "a": [1, 2, 3], "b": ["1", "2", "x"]}, {}, '"b", row 2: "x"'),
        ({**LONG, "time": ["2024-01-01"] * 3 + ["soon"]}, {}, '"time", row 3: "soon"'),
        (LONG, {"values": "cpu"}, 'no column "cpu" for --values.*"stream", "time", "value"'),
        (LONG, {"time": "value", "values": "time"}, "not a number"),
        ({"stream": ["a"], "value": [1]}, {}, "--time"),
        ({"time": [1], "pet": ["a"], "x": [1], "y": [2]}, {}, '"pet".*--stream'),
        ({"time": [1], "pet": [7], "value": [1.0]}, {}, '"pet".*--stream'),
        ({"stream": [1.5], "time": [1], "x": [1]}, {}, "ids must be text or 64-bit integers"),
        ({"stream": ["a"], "time": [1]}, {}, "no column of values"),
        ({"stream": ["a"], "time": [[1]], "x": [1]}, {}, '"time"'),
        ({"time": [1, 2], "a": [1]}, {}, "differ in length"),
        ({"time": [1], "a": np.ones((1, 2))}, {}, "one dimension"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, 'More than one column is called "a"'),
        (np.ones(3), {}, "Cannot read a ndarray"),
        ([{"stream": "a"}], {}, "must hold paths"),
        (LONG, {"timezone": "Mars"}, "--timezone"),
        (LONG, {"decimal": "x"}, "--decimal"),
        (LONG, {"encoding": "hex"}, "--encoding"),
    ],
)
def test_bad_input_names_the_cause(data, layout, message):
    with pytest.raises(InputError, match=message):
        load(data, Layout(**layout))
