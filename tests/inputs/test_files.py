"""Formats other than CSV, several files at once, and files read in many blocks."""

import gzip
import io
import json
import sys
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest

from streamkin import InputError
from streamkin.inputs import dataset, load
from streamkin.inputs.formats import source

FRAME = pd.DataFrame({"stream": ["007", "7"], "time": datetime(2024, 1, 31, 13), "value": [1.5, 2.0]})
ROWS = [("007", "2024-01-31 13:00:00", 1.5), ("7", "2024-01-31 13:00:00", 2.0)]


def _arrow_stream(path):
    table = pa.table(FRAME)
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write(table)


WRITERS = {
    "parquet": FRAME.to_parquet,
    "parquet with index": FRAME.set_index(["stream", "time"]).to_parquet,
    "wide parquet": FRAME.pivot(index="time", columns="stream", values="value").rename_axis(None).to_parquet,
    "arrow": FRAME.to_feather,
    "arrow stream": _arrow_stream,
    "gzip": lambda path: FRAME.to_csv(path, compression="gzip"),
    "json lines": lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso"),
    "json array": lambda path: FRAME.to_json(path, orient="records", indent=2, date_format="iso"),
    "xlsx": lambda path: FRAME.to_excel(path, engine="openpyxl", startrow=2, startcol=1, index=False),
}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(source, "SAMPLE_BYTES", 100)
    monkeypatch.setattr(source, "BLOCK_BYTES", 100)


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_from_a_file_and_from_standard_input(read, tmp_path, monkeypatch, name):
    WRITERS[name](tmp_path / "data")
    assert read(tmp_path / "data") == ROWS
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((tmp_path / "data").read_bytes())))
    assert read("-") == ROWS


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_short_is_an_input_error(tmp_path, name):
    path = tmp_path / "data"
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="data: "):
        list(load(path))


def test_parquet_keeps_integer_ids_and_recognises_epochs(read, tmp_path):
    pd.DataFrame({"stream": [7], "time": [1706706000], "x": [1]}).to_parquet(tmp_path / "data")
    assert read(tmp_path / "data") == [(7, "2024-01-31 13:00:00", 1)]


def test_json_ids_stay_as_written_and_objects_may_nest(read, write):
    lines = [f'{{"tags": {{"host": {name}}}, "time": 1, "value": 2}}\n' for name in ("1.1", "1.10", "1.1")]
    assert [row[0] for row in read(write("".join(lines)))] == ["1.1", "1.1", "1.10"]


def test_the_sheet_with_a_table_is_chosen_or_asked_for(read, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Made by hand"]}).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="May", index=False)
    assert read(path) == ROWS
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME.assign(value=0).to_excel(book, sheet_name="June", index=False)
    assert read(path, sheet="May") == ROWS
    with pytest.raises(InputError, match=r'"May", "June".*--sheet'):
        load(path)


def test_a_missing_extra_is_named(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match=r"streamkin\[excel\]"):
        load(write(b"PK\x03\x04"))


def test_a_folder_with_a_file_per_stream(read, write, tmp_path):
    write("time,cpu,mem\n1,1,2\n2,3,4\n", "a.csv")
    write(gzip.compress(b"time,MEM,cpu\n1,6,5\n"), "b.csv.gz")
    write("time,cpu,mem\n", "idle.csv")
    write("About these files", "README.txt")
    assert read(tmp_path) == [("a", 1, 1, 2), ("a", 2, 3, 4), ("b", 1, 5, 6)]


def test_files_that_follow_each_other_are_one_wide_table(read, write):
    paths = [write("time,a,b\n1,1,2\n", "mon.csv"), write("time,a,b\n2,3,4\n", "tue.csv")]
    assert read(paths) == [("a", 1, 1), ("a", 2, 3), ("b", 1, 2), ("b", 2, 4)]
    assert read(paths, per_file=True) == [("mon", 1, 1, 2), ("tue", 2, 3, 4)]


def test_files_agree_on_ids_channels_and_the_order_of_dates(read, write, tmp_path):
    pd.DataFrame({"stream": [7], "time": [datetime(2024, 1, 1)], "x": [1]}).to_parquet(tmp_path / "0.parquet")
    write("stream,time,y\na,01/02/2024,2\n", "1.csv")
    write("stream,time,x\nb,13/02/2024,3\n", "2.csv")
    assert read(tmp_path) == [
        ("7", "2024-01-01 00:00:00", 1, None),
        ("a", "2024-02-01 00:00:00", None, 2),
        ("b", "2024-02-13 00:00:00", 3, None),
    ]


def test_paths_that_lead_nowhere(tmp_path):
    for path, message in (
        (tmp_path / "gone.csv", "No such file"),
        (tmp_path, "holds no file"),
        ([], "No file"),
    ):
        with pytest.raises(InputError, match=message):
            load(path)


@pytest.mark.usefixtures("small_blocks")
class TestManyBlocks:
    def test_rows_are_never_cut(self, read, write):
        path = write("stream,time,value\r\n" + "".join(f'"a\nb",{i},{i}\r\n' for i in range(300)))
        assert read(path) == [("a\nb", i, i) for i in range(300)]

    def test_a_late_fraction_is_kept_and_late_text_is_located(self, read, write):
        text = "time,a\n" + "".join(f"{i},1\n" for i in range(300))
        assert read(write(text + "300,2.6\n"))[-1] == ("a", 300, 2.6)
        with pytest.raises(InputError, match='row 302: "1,234"'):
            read(write(text + '300,"1,234"\n'))

    def test_a_late_date_settles_the_order(self, read, write):
        assert read(write("time,a\n" + "01/02/2024,1\n" * 300 + "13/02/2024,1\n"))[0][1].startswith(
            "2024-02-01"
        )

    def test_a_late_json_key_is_a_stream(self, read, write):
        records = [*({"time": i, "a": 1} for i in range(300)), {"time": 300, "b": 2}]
        rows = read(write("\n".join(map(json.dumps, records))))
        assert (len(rows), rows[-1]) == (301, ("b", 300, 2))

    def test_only_a_small_file_is_kept_for_playing(self, write, monkeypatch):
        path = write("time,a\n" + "".join(f"{i},1\n" for i in range(300)))
        for limit, kept in ((1 << 20, True), (100, False)):
            monkeypatch.setattr(dataset, "SMALL_CELLS", limit)
            data = load(path).for_playing()
            first, second = list(data), list(data)
            assert sum(map(len, first)) == sum(map(len, second)) == data.rows == 300
            assert (first[0] is second[0]) == kept
