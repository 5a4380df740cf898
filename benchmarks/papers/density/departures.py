"""Why a regrid shares mass out rather than inheriting the nearest probe, and why streams share one level."""

from dataclasses import replace

import numpy as np

import streamkin as sk
from benchmarks.papers import Bench
from benchmarks.papers.density.burst import on_demand
from benchmarks.papers.density.common import PUBLISHED
from streamkin.datasets import gaussian_streams


def run(bench: Bench) -> None:
    table = gaussian_streams([2], 600 if bench.size == "smoke" else 10_000, jitter=0).table()
    rows = []
    for level in (99, 49, 24):
        fleet = on_demand(PUBLISHED)
        fleet.update(table)
        one, twin = fleet.density(0), fleet.density(1)
        fleet.regrid(level)
        coarse, coarse_twin = fleet.density(0), fleet.density(1)
        fleet.regrid(PUBLISHED["granularity"])
        inherited = inherit(inherit(one, coarse), one)
        errors = {
            "There and back, nearest probe": _apart(inherited, one),
            "There and back, ours": _apart(fleet.density(0), one),
            "Twins, only one coarsened": _apart(inherited, twin),
            "Twins, both coarsened": _apart(coarse, coarse_twin),
        }
        rows.append({"From l = 199 to": level} | {name: f"{error:.1%}" for name, error in errors.items()})
    bench.table("Density: the L2 distance that a regrid makes up, as a share of the density's norm", rows)


def inherit(old: sk.Estimate, grid: sk.Estimate) -> sk.Estimate:
    """Section 3.3: each of the new grid's probes takes the density of the closest old one."""
    densities = old.at(np.stack(np.meshgrid(*grid.probes, indexing="ij"), axis=-1), between="nearest")
    return replace(grid, masses=densities * np.prod(grid.probes[:, 1] - grid.probes[:, 0]))


def _apart(one: sk.Estimate, other: sk.Estimate) -> float:
    return one.distance(other) / other.distance(replace(other, masses=0 * other.masses))
