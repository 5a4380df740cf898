"""Notice a stream that has lost its kin, in a group too loose for its distance to tell.

A sector's stocks lie almost as far from their centre as a stranger does. Yet each has a few others whose
tick-to-tick wiggles it follows. A stream that stops following its kin, and finds no new ones, has gone its
own way. Kin are drawn from a bounded set of landmarks, so the cost is linear in the streams.
"""

from typing import NamedTuple, Self

import numpy as np

from streamkin.compiled import Array, kernel
from streamkin.store import Column, Store

KIN = 5  # streams: enough that one of them leaving is no loss
CLEAR_BOND = 0.2  # the correlation with its kin that a stream must have had, for its loss to show
LOST = 0.4  # it is alone at this share of what it had
SURE = 2.5  # and only if the loss is this many times a correlation's chance deviation
NEW_KIN = 0.15  # unless its closest now are this far beyond chance, and as close as its kin used to be
CALM = 0.6  # while its loneliness is above this, it keeps its kin and learns nothing

COLUMNS = {
    "kin": Column(np.uint32, 0, (KIN,)),  # the low halves of their keys, which tell a few landmarks apart
    "chosen": Column(np.int64, -1),  # the tick at which they were
    "bond": Column(np.float32, np.nan),  # its usual correlation with them, on later ticks than chose them
    "lonely": Column(np.float32),  # 1 is the line
}


class Landmarks(NamedTuple):
    keys: Array
    """In rising order."""
    wiggles: Array
    calm: Array
    """Which may be chosen as kin. Streams that have lost their own do not vouch for each other."""
    chance: float = 0.0
    """A stranger's correlation with its closest among them."""
    climate: float = 1.0
    """The share of their usual bonds that they have now. When a whole fleet loosens, no one has left."""

    @classmethod
    def of(cls, keys: Array, wiggles: Array, kin: Array, bonds: Array, lonely: Array) -> Self:
        plain = cls(keys, wiggles, lonely <= CALM)
        # Run backwards, wiggles keep their spikes and their autocorrelation, and lose their kin.
        chance = np.median(plain.closest(keys[:128], np.ascontiguousarray(wiggles[:128, ::-1]))[1])
        shares = (plain.bonds(wiggles, kin) / np.maximum(bonds, CLEAR_BOND))[bonds > CLEAR_BOND]
        shares = shares[~np.isnan(shares)]
        climate = np.clip(np.median(shares), 0.1, 1) if len(shares) else 1.0
        return plain._replace(chance=float(chance), climate=float(climate))

    def closest(self, keys: Array, wiggles: Array) -> tuple[Array, Array]:
        """Each stream's closest landmarks, and its mean correlation with them."""
        return _closest(wiggles @ self.wiggles.T, keys, self.keys, self.calm)

    def bonds(self, wiggles: Array, kin: Array) -> Array:
        """Each stream's mean correlation with its kin, or NaN where none is a landmark any more."""
        order = (tags := self.keys.astype(np.uint32)).argsort(kind="stable")
        return _bonds(wiggles, kin, tags[order], order, self.wiggles)


def check(
    members: Store, slots: Array, keys: Array, wiggles: Array, landmarks: Landmarks, tick: int, window: int
) -> None:
    """Set these streams' loneliness, and once a window let the calm ones choose their kin anew."""
    usual, chosen = members["bond"][slots], members["chosen"][slots]
    bond = landmarks.bonds(wiggles, members["kin"][slots])
    expected = landmarks.climate * np.maximum(usual, CLEAR_BOND)
    line = np.maximum((1 - LOST) * expected, SURE / np.sqrt(window))
    lonely = np.where((usual > CLEAR_BOND) & (bond < expected), (expected - bond) / line, 0)
    due = (chosen < 0) | (tick - chosen >= window) | np.isnan(bond)
    rows = np.flatnonzero(due | (lonely > CALM))
    kin, closeness = landmarks.closest(keys[rows], wiggles[rows])
    rehomed = (lonely[rows] > CALM) & (closeness > np.fmax(landmarks.chance + NEW_KIN, expected[rows]))
    lonely[rows[rehomed]], bond[rows[rehomed]] = 0, np.nan  # a bond that was traded in teaches nothing
    members["lonely"][slots] = lonely
    choosing = lonely[rows] <= CALM
    rows, kin = rows[choosing], kin[choosing]
    learned = np.where(np.isnan(bond), usual, np.where(np.isnan(usual), bond, (usual + bond) / 2))
    members["bond"][slots[rows]] = learned[rows]
    members["kin"][slots[rows]], members["chosen"][slots[rows]] = kin, tick


def forget(members: Store, slots: Array) -> None:
    """These streams have a new home. Those that were lonely start afresh."""
    slots = slots[members["lonely"][slots] > CALM]
    for name, column in COLUMNS.items():
        members[name][slots] = column.fill


@kernel
def _closest(cosines: Array, keys: Array, landmarks: Array, calm: Array) -> tuple[Array, Array]:
    kin, means, best = np.zeros((len(keys), KIN), np.uint32), np.empty(len(keys)), np.empty(KIN, np.float32)
    count = max(1, min(KIN, len(landmarks) // 3))
    for row in range(len(keys)):
        best[:] = -1
        for column in range(len(landmarks)):
            cosine, at = cosines[row, column], count - 1
            if cosine > best[at] and calm[column] and landmarks[column] != keys[row]:
                while at > 0 and cosine > best[at - 1]:
                    best[at], kin[row, at], at = best[at - 1], kin[row, at - 1], at - 1
                best[at], kin[row, at] = cosine, landmarks[column]
        means[row] = best[:count].sum() / count
    return kin, means


@kernel
def _bonds(wiggles: Array, kin: Array, keys: Array, order: Array, landmarks: Array) -> Array:
    out = np.empty(len(wiggles))
    for row in range(len(wiggles)):
        total, count = np.float32(0), 0
        for which in range(KIN):
            place, left = 0, len(keys)
            while left > 1:  # bisection with no branch to guess
                place, left = (
                    place + left // 2 * (keys[place + left // 2] <= kin[row, which]),
                    left - left // 2,
                )
            if keys[place] == kin[row, which]:
                count += 1
                for cell in range(wiggles.shape[1]):
                    total += wiggles[row, cell] * landmarks[order[place], cell]
        out[row] = total / count
    return out
