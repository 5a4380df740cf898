import math
from datetime import datetime, timedelta

import pytest

from streamkin.inputs import Layout, load


def _rows(data, **layout):
    rows = []
    for chunk in load(data, Layout(**layout)):
        times = chunk.times.tolist()
        if chunk.dated:
            times = [(datetime(1970, 1, 1) + timedelta(microseconds=time)).isoformat(" ") for time in times]
        values = [[None if math.isnan(value) else value for value in channel] for channel in chunk.values]
        rows += zip(chunk.streams.to_pylist(), times, *values, strict=True)
    return sorted(rows, key=lambda row: row[:2])


@pytest.fixture
def read():
    """Load data as sorted rows of (stream, time, *values), with dated times as text and gaps as None."""
    return _rows


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
