"""From a stream's mass to the `Estimate` that users read."""

from collections.abc import Sequence

from streamkin.compiled import Array
from streamkin.errors import InputError
from streamkin.estimates import Estimate
from streamkin.methods.density.even import EvenGrid
from streamkin.methods.density.grid import Grid


def estimate(
    grid: Grid, channels: Sequence[str], wanted: Sequence[str] | None, smooth: Array, weight: float
) -> Estimate:
    """`smooth` is the stream's smoothed mass in all tables, and `weight` is that of all its readings."""
    names = [wanted] if isinstance(wanted, str) else list(channels if wanted is None else wanted)
    held = [[channels[axis] for axis in table.channels] for table in grid.tables]
    if names not in held:
        raise InputError(f"There is no joint density of {names}. Give channels= one of {held}.")
    table, masses = grid.tables[held.index(names)], smooth[grid.span(held.index(names))]
    if not masses.any():
        raise InputError(f"This stream has no readings of {names} yet.")
    bound = grid.error_bound(table) if isinstance(grid, EvenGrid) else None
    readings = float(masses.sum()) if bound is None else weight  # localized kernels are cut short
    shares = masses.reshape((grid.side(table),) * len(names)) / readings
    bulk = grid.probes[list(table.channels)][:, [grid.tail, -grid.tail - 1]]
    return Estimate(tuple(names), grid.probes_of(table), shares, readings, bulk, bound)
