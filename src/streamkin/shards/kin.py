"""Notice a stream that has lost its kin, in a group too loose for its distance to tell.

A sector's stocks lie almost as far from their centre as a stranger does. Yet each has a few others whose
tick-to-tick wiggles it follows. A stream that used to have such kin, and now agrees with none beyond chance,
has gone its own way. It is compared with a bounded set of landmarks, so the cost is linear in the streams.
"""

from typing import NamedTuple, Self

import numpy as np

from streamkin.compiled import Array, kernel
from streamkin.store import Store

CLEAR_KIN = 0.15  # correlation beyond chance that a stream must have had, for its loss to show
LOST = 0.15  # it is alone at this share of what it had
MEMORY = 2.0  # windows over which its usual kinship is averaged


class Landmarks(NamedTuple):
    keys: Array
    wiggles: Array
    chance: float = 0.0
    """The kinship that a stranger would have with them."""
    climate: float = 1.0
    """The share of their usual kinship that they have now. When a whole fleet loosens, no one has left."""

    @classmethod
    def of(cls, keys: Array, wiggles: Array, usual: Array) -> Self:
        # Run backwards, wiggles keep their spikes and their autocorrelation, and lose their kin.
        strangers = np.ascontiguousarray(wiggles[:256, ::-1])
        plain = cls(keys, wiggles)
        plain = plain._replace(chance=float(np.median(plain.kinship(keys[:256], strangers))))
        close = np.flatnonzero(usual > CLEAR_KIN)[:256]
        if len(close) == 0:
            return plain
        climate = np.median(plain.kinship(keys[close], wiggles[close]) / usual[close])
        return plain._replace(climate=float(np.clip(climate, 0, 1)))

    def kinship(self, keys: Array, wiggles: Array) -> Array:
        """Each stream's mean correlation with its three closest landmarks, less what chance gives."""
        return _closest(wiggles @ self.wiggles.T, keys, self.keys) - self.chance


def update(members: Store, slots: Array, kinship: Array, climate: float, windows_passed: float) -> None:
    """Set each stream's `lonely` score, for which 1 is the line, and learn its usual kinship."""
    usual = members["kin"][slots]
    usual = np.where(np.isnan(usual), kinship, usual)
    lost = np.maximum(climate - kinship / np.maximum(usual, CLEAR_KIN), 0)
    members["lonely"][slots] = lonely = np.where(usual > CLEAR_KIN, lost / (1 - LOST), 0)
    # It learns a gain fast and a loss slowly, and not at all once the loss is under way.
    rate = windows_passed / MEMORY * np.where(kinship > usual, 2, lonely < 0.5)
    members["kin"][slots] = usual + np.minimum(rate, 1) * (kinship - usual)


@kernel
def _closest(cosines: Array, keys: Array, landmarks: Array) -> Array:
    out = np.empty(len(keys))
    for row in range(len(keys)):
        first = second = third = np.float32(-1)
        for column in range(len(landmarks)):
            cosine = cosines[row, column]
            if cosine > third and landmarks[column] != keys[row]:
                first, second, third = (
                    max(first, cosine),
                    max(second, min(first, cosine)),
                    min(second, cosine),
                )
        out[row] = (first + second + third) / 3
    return out
