"""Tell each fleet's skimmer how hard the loop is working."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from streamkin.fleet import Fleet
from streamkin.results import Event
from streamkin.runner.fleets import Fleets, Regrid
from streamkin.skimming import Skimmer
from streamkin.sources import Delivery

OUTRUN = 2.0  # seconds of backlog at a source, from which no time counts as idle


class Strain:
    def __init__(self, fleet: Fleet, settings: Mapping[str, float] | None) -> None:
        Skimmer(fleet, **settings or {})  # type: ignore[arg-type]  # refuses bad settings before the run
        self.skimming = False
        """Whether a grid is coarser than it could be."""
        self._settings, self._busy, self._rested = settings, 0.0, time.perf_counter()
        self._skimmers: dict[str, Skimmer] = {}

    @contextmanager
    def working(self, delivery: Delivery) -> Iterator[None]:
        start = self._rested if delivery.behind > OUTRUN else time.perf_counter()
        yield
        self._rested = time.perf_counter()
        if not delivery.recorded:
            self._busy += self._rested - start

    def skim(self, fleets: Fleets, backlog: int) -> Iterator[tuple[Regrid, list[Event]]]:
        """The parts share one loop, so each is told of all its work, and all skim when it is too much."""
        busy, self._busy = self._busy, 0.0
        if self._settings is None:
            return
        for part, fleet in fleets.parts.items():
            if part not in self._skimmers:
                self._skimmers[part] = Skimmer(fleet, **self._settings)  # type: ignore[arg-type]
            if events := self._skimmers[part].observe(busy, backlog // len(fleets.parts)):
                yield Regrid(part, events[0].details["granularity"]), fleets.told(part, events)
                grids = filter(None, (other.granularity for other in fleets.parts.values()))
                self.skimming = any(grid.now < grid.choices[-1] for grid in grids)
