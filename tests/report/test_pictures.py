"""Figures, the notebook's display and the timeline's data."""

import subprocess
import sys

import numpy as np
import pytest

import streamkin as sk
from streamkin.engine import chronicle
from streamkin.report.ticks import value_ticks
from streamkin.results import NO_GROUP


def test_plot_has_a_panel_for_each_group_and_outlier(snapshot):
    titles = [note.text for note in snapshot.plot().layout.annotations]
    assert [title.split("</b>")[0] for title in titles] == ["<b>Group 0", "<b>Group 1", "<b>odd"]


def test_a_stream_is_drawn_true_to_its_readings_with_its_difference_marked(snapshot, waves):
    figure, difference = snapshot.plot("odd"), snapshot.explain("odd").difference
    assert np.corrcoef(np.array(figure.data[-1].y[1:], float), waves()["odd"][1:])[0, 1] > 0.97
    assert (figure.layout.shapes[0].x0, figure.layout.shapes[0].x1) == (difference.start, difference.end)


def test_a_long_window_is_thinned_and_keeps_its_spike():
    wave = np.sin(np.arange(5000) / 300)
    spiked = wave + 50 * (np.arange(5000) == 3001)
    table = {"time": np.arange(5000), "a": wave, "b": 2 * wave, "c": 3 * wave, "spiked": spiked}
    line = sk.cluster(table, sk.Trend(window=5000, smoothing=1)).plot("spiked").data[-1]
    assert len(line.x) <= 400
    assert line.x[np.nanargmax(np.array(line.y, float))] == 3001


def test_the_notebook_display_is_small_static_and_escaped(waves):
    html = sk.cluster(waves(odd="<img src=x>"), sk.Trend(window=200))._repr_html_()
    assert html.count("<svg") == 3
    assert "<img" not in html
    assert "<script" not in html
    assert len(html) < 50_000


def test_sparklines_follow_the_curves(snapshot):
    assert len(snapshot.sparkline(group=0, width=10)) == 10
    assert snapshot.sparkline("odd", width=10).endswith("█")
    assert snapshot.sparkline(group=99) == ""


def test_an_empty_fleet_can_be_shown(tmp_path):
    snapshot = sk.Fleet(sk.Density()).snapshot()
    snapshot.report(tmp_path / "out.html")
    assert "Not enough" in snapshot._repr_html_()
    assert "Not enough" in snapshot.plot().layout.annotations[0].text


def test_stuck_streams_gaps_and_a_missing_channel_can_be_drawn(tmp_path):
    streams, ticks = np.repeat(np.arange(14), 60), np.tile(np.arange(60), 14)
    first = np.where(streams < 4, 7.0, np.sin(ticks / 4) + np.random.default_rng(0).normal(0, 0.1, 840))
    second = np.where((streams < 4) | (ticks > 45), np.nan, first)
    for method in (sk.Trend(), sk.Density()):
        snapshot = sk.cluster({"stream": streams, "time": ticks, "a": first, "b": second}, method)
        snapshot.report(tmp_path / "out.html")
        assert snapshot._repr_html_()
        assert all(snapshot.sparkline(stream) and snapshot.plot(stream) for stream in (0, 13))


def test_a_report_that_cannot_be_written_names_the_path(snapshot, tmp_path):
    with pytest.raises(sk.InputError, match="nowhere"):
        snapshot.report(tmp_path / "nowhere" / "out.html")


def test_an_old_snapshot_draws_the_fleet_as_it_is_now(waves):
    table, fleet = waves(), sk.Fleet(sk.Trend(window=100))
    fleet.update({name: column[:140] for name, column in table.items()})
    early = fleet.snapshot()
    fleet.update({name: column[140:] for name, column in table.items()})
    assert early.outliers == []
    assert early._repr_html_() == fleet.snapshot()._repr_html_()


def test_the_timeline_is_bounded_and_ends_at_the_snapshot(monkeypatch):
    monkeypatch.setattr(chronicle, "MOST_MOMENTS", 8)
    monkeypatch.setattr(chronicle, "MOST_EVENTS", 5)
    ticks, fleet = np.arange(200), sk.Fleet(sk.Trend(window=16))
    arriving = {f"s{n}": np.where(ticks >= 8 * (n - 3), np.sin(ticks), np.nan) for n in range(24)}
    events = [event for batch in fleet.play({"time": ticks} | arriving) for event in batch]
    snapshot = fleet.snapshot()
    timeline = snapshot._witness.drawings(snapshot).timeline
    assert len(timeline.times) <= 9
    assert timeline.times[[0, -1]].tolist() == [events[0].time, snapshot.time]
    assert list(timeline.events) == events[-5:]
    assert sum(timeline.counts.values()) == len(events) > 8
    assert {group: sizes[-1] for group, sizes in timeline.sizes.items()} == {NO_GROUP: 0, 0: 24}


@pytest.mark.parametrize("probes", [np.geomspace(1, 1e6, 65), 8e9 + np.linspace(0, 3, 33)])
def test_value_ticks_lie_at_their_values(probes):
    ticks = value_ticks(probes)
    values = [float(text.replace(",", "")) for text in ticks["ticktext"]]
    assert len(set(values)) == len(values) >= 3
    assert np.interp(values, probes, np.arange(len(probes))) == pytest.approx(ticks["tickvals"], abs=0.01)


def test_starting_imports_nothing_that_draws():
    heavy = {"plotly", "sklearn", "streamkin.report.page"}
    check = f"import sys, streamkin.cli; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True, timeout=60)
