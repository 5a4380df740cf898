"""Regridding, and the skimmer on a clock that the tests move."""

import numpy as np
import pytest
import twins
from fleets import chance

import streamkin as sk
from streamkin.datasets import gaussian_streams
from streamkin.skimming import sustainable_granularity

CLOUD = gaussian_streams([4, 4, 4], 6000)
STREAMS = 12
LOCALIZED = {"granularity": 48, "bounds": (0, 10), "bandwidth": 0.3, "estimator": "localized"}
BINNED = LOCALIZED | {"estimator": "binned"}
SUSTAINED = 40  # rounds a second on the full grid


class Machine:
    """Takes readings at a set cost: so much for each reading, and the rest in proportion to the probes."""

    def __init__(self, settings, fixed=0.05, **skimming):
        self.fleet, self.fixed = sk.Fleet(sk.Density(**settings), every=500), fixed
        self.events = self.fleet.update(CLOUD.table(0, 100))
        self.now, self.done, self.arrived, self.backlogs, self.levels = 0, 100, 100, [], []
        self.skimmer = sk.Skimmer(self.fleet, clock=lambda: self.now, **skimming)

    def run(self, load, seconds):
        for _ in range(seconds):
            grid = self.fleet.granularity
            probes = ((grid.now + 1) / (grid.choices[-1] + 1)) ** grid.axes
            cost = (self.fixed + (1 - self.fixed) * probes) / SUSTAINED
            self.arrived += round(load * SUSTAINED)
            rounds = min(self.arrived - self.done, round(1 / cost))
            self.events += self.fleet.update(CLOUD.table(self.done, self.done + rounds))
            self.now, self.done = self.now + 1, self.done + rounds
            self.events += self.skimmer.observe(rounds * cost, STREAMS * (self.arrived - self.done))
            self.backlogs.append(self.arrived - self.done)
            self.levels.append(self.fleet.granularity.now)
        return self

    @property
    def regrids(self):
        return [event.details["granularity"] for event in self.events if "granularity" in event.details]


def test_theorem_1():
    for seed in range(200):
        share, rate, probe_time = 10 ** chance(seed).uniform([-1, 2, -7], [0, 3, -5])
        given = share, rate, probe_time, 2 + seed % 3
        assert sustainable_granularity(*given) == twins.finest_granularity(*given)
    assert sustainable_granularity(1, 1, 1e-3, 3) == 9


@pytest.mark.parametrize("settings", [LOCALIZED, BINNED], ids=["localized", "binned"])
@pytest.mark.parametrize("factor", [1.1, 1.5, 2, 3.7])
def test_a_burst_costs_granularity_for_a_while_and_no_reading(settings, factor):
    machine = Machine(settings, factor=factor).run(0.5, 4)
    assert machine.regrids == []
    machine.run(4, 20).run(0.5, 12)
    assert max(machine.backlogs) <= 3 * 3 * SUSTAINED  # what piles up in three seconds
    assert machine.backlogs[23] == machine.backlogs[-1] == 0
    assert min(machine.levels) < 24 < machine.levels[-1] == 48
    machine.events += machine.fleet.regroup()
    counts = machine.fleet.snapshot().counts
    assert counts.received == counts.absorbed == STREAMS * machine.arrived
    assert machine.fleet.density(0).masses.sum() == pytest.approx(1, abs=0.02)
    assert {event.kind for event in machine.events} == {"formed", "regridded"}


def test_the_grid_drops_by_powers_of_psi_to_what_theorem_1_allows():
    # 4 x 0.25 leaves a sixteenth of the 49^2 probes, which is l = 11; and 48, 32, 21, 14, 9 are the levels.
    assert Machine(LOCALIZED, fixed=0, share=0.25, factor=1.5).run(4, 2).regrids == [9]


def test_a_steady_overload_settles_on_one_level():
    assert len(set(Machine(LOCALIZED).run(2, 40).levels[15:])) == 1


def test_one_slow_second_changes_nothing():
    assert Machine(LOCALIZED).run(0.5, 2).run(1.1, 1).run(0.5, 3).regrids == []


def test_the_default_grid_comes_back_to_its_own_probes_even_if_coarsening_saves_little():
    machine = Machine({}, fixed=0.8)
    probes = machine.fleet.density(0, "x").probes
    assert machine.run(1.1, 5).run(0.5, 5).regrids == [16, 32]
    np.testing.assert_array_equal(machine.fleet.density(0, "x").probes, probes)


def test_the_grid_stays_within_memory_as_streams_join():
    fleet = sk.Fleet(sk.Density(memory=500_000, **BINNED))
    skimmer = sk.Skimmer(fleet, clock=lambda: 0)
    skimmer.update(CLOUD.table(0, 100))
    assert fleet.granularity.now == 48
    events = skimmer.update(gaussian_streams([50], 110).table(100))
    assert [str(event.sentence) for event in events][-1] == "the grid went from granularity 48 to 23"
    assert 50 * 16 * (24**2 + 2 * 24) <= 500_000 < 50 * 16 * (25**2 + 2 * 25)


@pytest.mark.parametrize(
    "settings",
    [{}, LOCALIZED, BINNED | {"window_readings": 70, "distance": "l2"}],
    ids=["default", "localized", "windows"],
)
def test_a_regrid_keeps_the_history_whatever_the_shards(settings):
    found = []
    for shards in (1, 3):
        fleet = sk.Fleet(sk.Density(**settings), shards=shards)
        events = fleet.update(CLOUD.table(0, 1000)) + fleet.regroup()
        before = fleet.density(0, "x")
        events += fleet.regrid(24) + fleet.regrid(before.probes.shape[1] - 1)
        after = fleet.density(0, "x")
        assert after.masses.sum() == pytest.approx(before.masses.sum())
        assert after.readings == pytest.approx(1000)
        assert np.abs(after.masses - before.masses).sum() < 0.2
        events += fleet.update(CLOUD.table(1000, 2000))
        assert [event.time for event in events] == sorted(event.time for event in events)
        assert {event.kind for event in events} == {"formed", "regridded"}
        found.append((events, fleet.density(0).masses))
    assert found[0][0] == found[1][0]
    np.testing.assert_allclose(found[0][1], found[1][1], rtol=1e-12)


def test_a_fleet_without_a_grid_is_left_alone():
    ticks = iter(range(100))
    skimmer = sk.Skimmer(fleet := sk.Fleet(sk.Trend(window=20)), clock=lambda: next(ticks))
    events = [
        event for start in range(0, 100, 20) for event in skimmer.update(CLOUD.table(start, start + 20))
    ]
    assert "regridded" not in {event.kind for event in events}
    with pytest.raises(sk.InputError, match="Only a Density fleet"):
        fleet.regrid(16)


@pytest.mark.parametrize("settings", [{"share": 1.5}, {"factor": 1}, {"period": "1s"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(sk.InputError, match=next(iter(settings))):
        sk.Skimmer(sk.Fleet(sk.Density()), **settings)


def test_a_fleet_saved_on_a_coarse_grid_goes_on_as_if_it_had_not_stopped(tmp_path):
    own = {"bounds": {"x": (0, 10)}, "radius": np.inf, "window_readings": 70, "drift": "regions"}
    fleet = sk.Fleet(sk.Density(**LOCALIZED | own))
    fleet.update(CLOUD.table(0, 500))
    fleet.regrid(12)
    fleet.save(tmp_path / "fleet")
    resumed = sk.Fleet.load(tmp_path / "fleet")
    events, same = (each.regrid(48) + each.update(CLOUD.table(500, 900)) for each in (fleet, resumed))
    assert events == same
    np.testing.assert_array_equal(fleet.density(3).masses, resumed.density(3).masses)
