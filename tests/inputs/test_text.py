"""CSV as people and programs write it."""

import json

import pytest

from streamkin import InputError
from streamkin.inputs import Layout, load

CLEAN = "stream,time,value\na,2024-01-31 13:00:00,1.5\na,2024-02-01 13:00:00,2\nb,2024-01-31 13:00:00,-3\n"
T1, T2 = "2024-01-31 13:00:00", "2024-02-01 13:00:00"
ROWS = [("a", T1, 1.5), ("a", T2, 2.0), ("b", T1, -3.0)]

SAME_READINGS = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": "\n".join('"' + line.replace(",", '", "') + '"' for line in CLEAN.splitlines()),
    "aligned": CLEAN.replace(" ", "T").replace(",", "   "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "titles": "Report\nExported,2024-03-01\n\n" + CLEAN,
    "units": CLEAN.replace("value\n", "value\n,UTC,°C\n"),
    "blank rows": CLEAN.replace("\nb", "\n\n  \n,,\nb"),
    "totals": CLEAN + "Total,,0.5\n(3 rows)\n",
    "repeated header": CLEAN.replace("\nb", "\nstream,time,value\nb"),
    "usual names": CLEAN.replace("stream,time", "Sensor_ID ,TIMESTAMP (UTC)"),
    "unusual names": CLEAN.replace("stream,time,value", "pet,seen,weight"),
    "pandas index": f",stream,time,value\n0,a,{T1},1.5\n1,a,{T2},2\n2,b,{T1},-3\n",
    "wide": f"time,a,b\n{T1},1.5,-3\n{T2},2,\n",
    "wide with short rows": f"time,a,b\n{T1},1.5,-3\n{T2},2\n",
    "wide with row numbers": f"id,time,a,b,notes\n1,{T1},1.5,-3,\n2,{T2},2,,checked\n",
    "date and time": "Date;Time;a;b\n31/01/2024;13.00.00;1,5;-3\n01/02/2024;13.00.00;2;n/a\n",
    "year, month, day, hour": "year,month,day,hour,a,b\n2024,1,31,13,1.5,-3\n2024,2,1,13,2,.\n",
    "date and hour": "date,hour,a,b\n2024-01-31,13,1.5,-3\n2024-02-01,13,2,\n",
    "header as a comment": "# time a b\n1706706000 1.5 -3\n1706792400 2 nan\n",
    "transposed": f"name,lat,{T1},{T2}\na,50.1,1.5,2\nb,50.2,-3,\n",
    "two levels": f"Price,Close,Close\nTicker,a,b\nDate,,\n{T1},1.5,-3\n{T2},2,\n",
}


@pytest.mark.parametrize("name", SAME_READINGS)
def test_every_form_gives_the_same_readings(read, write, name):
    assert read(write(SAME_READINGS[name])) == ROWS


def test_plain_json_lines_are_read_as_untidy_ones_are(read, write):
    rows = [
        {"time": 1_700_000_000_123 + i // 3, "host": f"h{i % 3}", "server": 1.0, "n": i % 3 or None}
        for i in range(90)
    ]
    plain = "\n".join(map(json.dumps, rows))
    assert read(write(plain)) == read(write(f"// a comment\n{plain}"))
    assert read(write(plain))[-1] == ("h2", "2023-11-14 22:13:20.152000", 1.0, 2.0)


def test_ids_stay_text(read, write):
    ids = ["007", "1.1", "1.10", "7", "Köln", "NA"]
    long = "stream,time,value\n" + "".join(f"{name},1,1\n" for name in ids)
    wide = f"time,{','.join(ids)}\n1,1,1,1,1,1,1\n"
    assert read(write(long)) == read(write(wide)) == [(name, 1, 1) for name in ids]


@pytest.mark.parametrize("name", ["10.128.100.101", "1.2.3", '5" disk'])
def test_ids_that_look_like_something_else(read, write, name):
    assert read(write(f"time,host,cpu\n1,{name},3\n")) == [(name, 1, 3)]


@pytest.mark.parametrize("name", ["web", "Zürich"])
def test_an_id_padded_with_nul_is_the_same_id(read, write, name):
    assert read(write(f"stream,time,x\n{name},1,1\n{name}\0\0,2,1\n")) == [(name, 1, 1), (name, 2, 1)]


def test_both_ways_to_write_an_accent_are_one_id(read, write):
    assert {row[0] for row in read(write("stream,time,x\nKöln,1,1\nKo\u0308ln,2,1\n"))} == {"Köln"}


@pytest.mark.parametrize(
    ("cell", "layout"),
    [
        ("2024-01-31T13:00:00Z", {}),
        ("2024-01-31T13:00:00.000000001", {}),
        ("2024-01-31 18:30:00+05:30", {}),
        ("2024-01-31 13:00:00 UTC", {}),
        ("2024/01/31 9:30 -0330", {}),
        ("31.01.2024 13:00", {}),
        ("1/31/24 1:00 PM", {}),
        ("31-Jan-2024 13:00:00", {}),
        ('"Wed, 31 Jan 2024 13:00:00 GMT"', {}),
        ('"January 31, 2024 1:00 pm"', {}),
        ("1706706000", {}),
        ("1706706000000", {}),
        ("1706706000000000000", {}),
        ("202401311300", {}),
        ("45322.541666667", {"time_unit": "excel"}),
        ("2024-01-31 14:00", {"timezone": "Europe/Berlin"}),
        ("31/01/2024 14:00", {"timezone": "Europe/Berlin"}),
        ("2024-01-31T13:00:00Z", {"timezone": "Europe/Berlin"}),
    ],
)
def test_spellings_of_a_time(read, write, cell, layout):
    assert read(write(f"time,a\n{cell},1\n"), **layout) == [("a", T1, 1)]


@pytest.mark.parametrize("cell", ["2024-04", "2024Q2", "Apr 2024", "2024M04", "20240401"])
def test_spellings_of_a_period(read, write, cell):
    assert read(write(f"date,a\n{cell},1\n")) == [("a", "2024-04-01 00:00:00", 1)]


@pytest.mark.parametrize(
    "cell",
    [
        "-1.2345e3",
        "\N{MINUS SIGN}1234.5",
        "(1234.5)",
        "1234.5-",
        "-1,234.5",
        "-1.234,5",
        "-1 234,5",
        "-$1,234.50",
    ],
)
def test_spellings_of_a_number(read, write, cell):
    assert read(write(f'time,a\n1,"{cell}"\n')) == [("a", 1, -1234.5)]


def test_spellings_of_a_gap(read, write):
    cells = ["", "NA", "null", ".", "#DIV/0!", "Unavailable", "Off", "-200.0", *"123456789"]
    path = write("stream,time,value\n" + "".join(f"a,{i},{cell}\n" for i, cell in enumerate(cells)))
    assert [row[2] for row in read(path, missing=["off", "-200"])] == [None] * 8 + list(range(1, 10))


def test_settings_settle_what_is_ambiguous(read, write):
    path = write('time,a\n01/02/2024,"1,234"\n')
    assert read(path, day_first=True, decimal=",") == [("a", "2024-02-01 00:00:00", 1.234)]
    assert read(path, day_first=False, decimal=".") == [("a", "2024-01-02 00:00:00", 1234)]
    for encoding in ("cp1252", "utf-16"):
        assert read(write("time,Köln\n1,2\n".encode(encoding)), encoding=encoding) == [("Köln", 1, 2)]


def test_years_as_columns_under_titles(read, write):
    path = write('"Source","Bank",\n\n"Name","Code","2020","2021",\n"","A","1","2",\n"Bee","B","3","",\n')
    assert read(path) == [("A", 2020, 1), ("A", 2021, 2), ("B", 2020, 3)]


def test_footers_are_counted_and_blank_rows_are_not(write):
    (chunk,) = load(write(CLEAN + "\n,,\nTotal,,0.5\n"))
    assert chunk.dropped == {"no time": 1}


def test_notes_say_what_was_inferred(write):
    assert load(
        write("Fleet\nhost;ts;lat;cpu;mem\na;1706706000000;50,1;0,5;1\na;1706706060000;50,1;1;1\n")
    ).notes == (
        'long layout: stream "host", time "ts" (epoch milliseconds), values "cpu", "mem"',
        'ignored columns: "lat"',
        "decimal commas",
        "skipped 1 row of titles or units",
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        (
            CLEAN.replace("1.5", "about 2"),
            'data.csv: Column "value", row 2: "about 2" is not a number.*--missing',
        ),
        (CLEAN.replace("02-01", "02-31"), 'row 3: "2024-02-31 13:00:00" is not a time'),
        (CLEAN.replace(",-3", ",1,000"), "Row 4 has 4 fields"),
        (CLEAN.partition("\n")[2], "no header"),
        ("time,a\n01/02/2024,1\n", '"01/02/2024".*--day-first.*--month-first'),
        ("time,a\n13/02/2024,1\n02/14/2024,1\n", 'row 3: "02/14/2024"'),
        ("name,1/31/20,2002/1/20,2/13/20\na,1,2,3\n", 'column 3: "2002/1/20"'),
        ("time,a\n45322,1\n", "spreadsheet dates.*--time-unit"),
        ('time,a\n1,"1,234"\n', '"1,234".*--decimal'),
        ("time;a\n1;1,5\n2;2,5\n3;2.5\n", 'row 4: "2.5".*--decimal'),
        ("time,Köln\n1,2\n".encode("cp1252"), "--encoding"),
        ("time,a\n1,2\n".encode("utf-16"), "--encoding"),
        ("time,pet,owner,x\n1,a,b,1\n2,a,b,1\n", '"pet", "owner".*--stream'),
        ("time,pet,x,y\n1,7,.1,.2\n1,8,.1,.2\n", '"pet".*--stream'),
        ("time,host,metric,x\n1,a,cpu,1\n1,a,mem,2\n1,b,cpu,1\n1,b,mem,2\n", '"host", "metric", or both'),
        ('time,a,notes\n1,2,"open\n2,3,\n', "quote is never closed"),
        ("year,week,a\n2020,1,2\n", '"week", "year".*--time'),
        ("start,end,a\n2024-01-01,2024-01-02,1\n", '"start", "end".*--time'),
    ],
)
def test_bad_or_ambiguous_files_name_the_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        list(load(write(content), Layout()))
