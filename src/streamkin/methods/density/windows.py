"""Following drift by windows (section 4.1): each full window joins a stream's history, or replaces it.

A stream's mass is its history plus its open window, so no reading is left out while a window fills. The paper
does not say which differences are "substantial". A fixed threshold would be crossed all the time by
autocorrelated readings, so each stream is held to the differences that its own earlier windows have shown.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamkin.compiled import Array
from streamkin.estimates.boxes import Boxes, regions_of
from streamkin.methods.density.drift import account_of
from streamkin.methods.density.grid import Grid
from streamkin.readings import Batch
from streamkin.store import Column, Store

REMEMBERED = 16  # a stream's latest minor differences
LEARNING = 5  # minor differences before the first test
SUBSTANTIAL = 3.0  # times the largest of them
LEAST = 2.0  # what the largest counts as at least: about that of independent readings in a few boxes


@dataclass(frozen=True)
class Windows:
    channels: tuple[str, ...]
    grid: Grid
    size: int
    """Tau: the readings in a window."""
    regions: int
    by_regions: bool
    """Whether only the densest regions of the window and of the history are compared."""

    @property
    def columns(self) -> dict[str, Column]:
        return {
            "history": Column(np.float64, 0, (2, self.grid.cells)),
            "filled": Column(np.int64),
            "minor": Column(np.float64, np.nan, (REMEMBERED,)),
            "replaced": Column(np.bool_, False),
            "blamed": Column(np.int64, -1),  # the table that changed most, until the change is reported
            "region_ends": Column(np.float64, 0, (2, self.regions, self.grid.axes, 2)),
            "region_shares": Column(np.float64, 0, (2, self.regions)),
        }

    def cut(self, state: Store, batch: Batch) -> Iterator[Batch]:
        """The batch in parts for the caller to absorb. Windows close between them, at their exact reading."""
        batch = batch.in_time_order()
        order = np.argsort(batch.streams, kind="stable")
        slots = batch.streams[order]
        turns = (state["filled"][slots] + np.arange(len(slots)) - slots.searchsorted(slots)) // self.size
        for rows in np.split(order[np.argsort(turns, kind="stable")], np.cumsum(np.bincount(turns))[:-1]):
            yield batch[rows]
            slots, counts = np.unique(batch.streams[rows], return_counts=True)
            state["filled"][slots] += counts
            if len(full := slots[state["filled"][slots] == self.size]):
                self._close(state, full)

    def relearn(self, state: Store) -> None:
        """Differences on another grid are no yardstick for this one."""
        state["minor"][:] = np.nan

    def pressure(self, state: Store) -> Array:
        return np.asarray(state["blamed"] >= 0, np.float64)

    def restart(self, state: Store, slots: Array) -> None:
        state["blamed"][slots] = -1

    def describe(self, state: Store, slot: int) -> dict[str, Any]:
        names = [self.channels[axis] for axis in self.grid.tables[state["blamed"][slot]].channels]
        ends, shares = state["region_ends"][slot, :, :, : len(names)], state["region_shares"][slot]
        before, after = (regions_of(names, *pair) for pair in zip(ends, shares, strict=True))
        return account_of("distribution", names, before, after)

    def _close(self, state: Store, slots: Array) -> None:
        history = state["history"][slots]
        window = np.maximum(state["mass"][slots] - history, 0)
        masses = np.stack([history.sum(axis=1), window.sum(axis=1)], axis=1)
        earlier = state["weights"][slots, 0] - self.size
        gaps = np.column_stack([self._gaps(masses, table) for table in range(len(self.grid.tables))])
        differences = (
            gaps.sum(axis=1) * earlier * self.size / (earlier + self.size)
        )  # chance keeps this level
        past = state["minor"][slots]
        usual = np.fmax.reduce(past, axis=1, initial=LEAST)
        substantial = ~np.isnan(past[:, LEARNING - 1]) & (differences > SUBSTANTIAL * usual)
        minor = ~substantial & (earlier > 0)
        state["minor"][slots[minor]] = np.column_stack([differences, past[:, :-1]])[minor]
        # A change in the middle of a window makes the next one differ too, and is still one change.
        for row in np.flatnonzero(substantial & ~state["replaced"][slots]):
            self._blame(state, slots[row], masses[row], int(gaps[row].argmax()))
        state["mass"][slots[substantial]] = window[substantial]
        state["weights"][slots[substantial]] = self.size
        state["history"][slots] = state["mass"][slots]
        state["filled"][slots], state["replaced"][slots] = 0, substantial

    def _gaps(self, masses: Array, table: int) -> Array:
        """Squared Hellinger distances over one table's boxes. `masses` is (streams, 2, cells)."""
        boxes, shares = self._shares(masses, table)
        gaps = np.diff(np.sqrt(shares), axis=1)[:, 0] ** 2
        if self.by_regions:
            watched = np.zeros(gaps.shape, bool)
            np.put_along_axis(watched, boxes.densest(shares, self.regions).reshape(len(gaps), -1), True, 1)
            gaps *= watched
        return np.asarray(gaps.sum(axis=1) * (shares.sum(axis=2).min(axis=1) > 0))

    def _blame(self, state: Store, slot: int, masses: Array, table: int) -> None:
        boxes, (shares,) = self._shares(masses[None], table)
        state["blamed"][slot], state["region_shares"][slot] = table, 0
        for when, densest in enumerate(boxes.densest(shares, self.regions)):
            ends = boxes.ends(densest)
            state["region_ends"][slot, when, : len(ends), : ends.shape[1]] = ends
            state["region_shares"][slot, when, : len(ends)] = shares[when, densest]

    def _shares(self, masses: Array, table: int) -> tuple[Boxes, Array]:
        boxes, cells = Boxes(self.grid.probes_of(self.grid.tables[table])), masses[..., self.grid.span(table)]
        return boxes, boxes.shares(cells.reshape(2 * len(masses), -1)).reshape(len(masses), 2, -1)
