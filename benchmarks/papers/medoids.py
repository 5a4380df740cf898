"""The trend paper's competitor: k-medoids under DPLA, told k and seeded with its last medoids."""

import kmedoids
import numpy as np

import streamkin as sk
from streamkin.methods import Moment
from streamkin.readings import Batch
from streamkin.store import Store
from streamkin.survey import Survey

BLOCK = 250  # rows of the matrix at a time


class Plas:
    """The streams' PLAs, kept by the same kernels as a fleet's, with no fleet around them."""

    def __init__(self, values: np.ndarray, window: int) -> None:
        self.values, self.slots = values, np.arange(values.shape[1])
        method = sk.Trend(window, step=1, distance="dpla")
        self.model = method.model(Survey(("value",), False), None, live=True)
        self.state, self.now = Store(self.model.columns, len(self.slots)), Moment(0, 0.0)

    def advance(self, stop: int) -> None:
        """Take in the ticks before `stop`."""
        for tick in range(self.now.tick, stop):
            batch = Batch(self.slots, np.full(len(self.slots), float(tick)), (self.values[tick].copy(),))
            self.model.absorb(self.state, [batch], np.array([tick, tick + 1.0]), self.now)
            self.now = Moment(tick + 1, tick + 1.0)

    def cells(self) -> np.ndarray:
        return self.model.profiles(self.state, self.slots, self.now).cells

    def matrix(self) -> np.ndarray:
        """DPLA between all pairs. Half of it is computed, and half mirrored."""
        cells = self.cells()
        apart = np.empty((len(cells), len(cells)), np.float32)
        for start in range(0, len(cells), BLOCK):
            block = self.model.ruler.to_all(cells[start : start + BLOCK], cells[: start + BLOCK])
            apart[start : start + BLOCK, : start + BLOCK] = block
            apart[: start + BLOCK, start : start + BLOCK] = block.T
        return apart


class Medoids:
    """FasterPAM, from the `kmedoids` package."""

    def __init__(self) -> None:
        self.last = np.zeros(1, np.uint64)

    def labels(self, apart: np.ndarray, count: int) -> np.ndarray:
        seeds = self.last[:count].tolist()
        while len(seeds) < count:
            seeds.append(int(apart[seeds].min(axis=0).argmax()))
        found = kmedoids.fasterpam(apart, np.array(seeds, np.uint64), n_cpu=1)
        self.last = found.medoids
        return found.labels.astype(np.int64)
