"""What is said of a stream is true of its readings."""

import re
from datetime import UTC, datetime

import numpy as np
import pytest

import streamkin as sk
from streamkin.engine.coordinator import Coordinator
from streamkin.words import legs, spell_span


def test_a_faulty_trend_is_compared_with_the_group_that_it_followed(snapshot):
    why = snapshot.explain("odd")
    assert all(peer.startswith("sin") for peer in why.peers)
    assert 140 <= why.difference.start <= 170
    assert "it rose while its peers" in why.difference.how


def test_a_freeze_is_dated_from_its_start(waves):
    table = waves()
    table["cos0"][120:] = table["cos0"][120]
    difference = sk.cluster(table, sk.Trend(window=200)).explain("cos0").difference
    assert (difference.start, difference.end) == pytest.approx((120, 199), abs=15)
    assert "did not move" in difference.how


def test_a_crash_in_one_tick_is_not_clipped_out_of_the_story():
    random = np.random.default_rng(0)
    moves = random.normal(0.3, 1, 200) + random.normal(0, 0.4, (10, 200))
    moves[0, 120] = -200
    table = {"time": np.arange(200)} | {f"s{n}": row.cumsum() for n, row in enumerate(moves)}
    difference = sk.cluster(table, sk.Trend(window=200)).explain("s0").difference
    assert difference.start <= 120 <= difference.end
    assert "it fell while" in difference.how


@pytest.mark.parametrize("shift", [-4, 1.5, 30])
def test_the_shares_of_a_density_are_those_of_its_readings(shift):
    values = np.random.default_rng(0).gamma(2, 2, (12, 2000))
    values[0, :800] += shift
    table = {"time": np.arange(2000)} | {f"s{n}": row for n, row in enumerate(values)}
    how = sk.cluster(table, sk.Density()).explain("s0").difference.how
    own, side, bounds, peers = re.fullmatch(r"about (\d+)% .* lie (\w+) (.*), against (\d+)%.*", how).groups()
    ends = [float(bound) for bound in bounds.split(" to ")]
    low, high = {"from": ends, "above": [*ends, np.inf], "below": [-np.inf, *ends]}[side]
    inside = 100 * ((low <= values) & (values <= high))
    assert [int(own), int(peers)] == pytest.approx([inside[0].mean(), inside[1:].mean()], abs=4)


def test_many_questions_share_one_sample_until_the_fleet_changes(waves, monkeypatch):
    table, fleet, samples = waves(), sk.Fleet(sk.Trend(window=100)), []
    standing = Coordinator.standing
    monkeypatch.setattr(Coordinator, "standing", lambda self: samples.append(1) or standing(self))
    for part in (slice(140), slice(140, None)):
        fleet.update({name: column[part] for name, column in table.items()})
        for stream in ("odd", "sin1", "cos1"):
            fleet.explain(stream)
    assert len(samples) == 2


@pytest.mark.parametrize(
    ("heights", "expected"),
    [
        ([1, 1, 1], []),
        ([0, 3, 2, 5], [("rose", 3)]),
        ([1, 0, 5, 4, 0, 1], [("rose", 2), ("fell", 4)]),
        ([5, 0, 1, 4], [("fell", 1), ("rose", 3)]),
    ],
)
def test_legs_leave_out_small_moves(heights, expected):
    assert legs(np.array(heights), swing=2) == expected


def test_a_span_names_its_day_once():
    day, later, latest = (datetime(2025, 3, 3, hour, tzinfo=UTC) for hour in (0, 10, 12))
    assert spell_span(later, latest) == "from 2025-03-03 10:00 to 12:00"
    assert (spell_span(day, day), spell_span(3, 3), spell_span(3, 30)) == (
        "on 2025-03-03",
        "at 3",
        "from 3 to 30",
    )


@pytest.mark.parametrize(("at", "size", "level"), [(40, 6, "up"), (90, -15, "down"), (200, 6, "up")])
def test_a_step_in_level_is_blamed_from_the_step_on(at, size, level):
    rng, ticks = np.random.default_rng(at), np.arange(240)
    hosts = {f"h{n}": rng.uniform(1, 3) * (np.sin(ticks / 15) + rng.normal(0, 0.15, 240)) for n in range(20)}
    hosts["h0"] += size * (ticks >= at)
    difference = sk.cluster({"time": ticks} | hosts, sk.Trend(window=240)).explain("h0").difference
    assert (difference.start, difference.end) == pytest.approx((at, 239), abs=3)
    assert f"in one step, after which it stayed {level}" in difference.how
