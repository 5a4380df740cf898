"""How many ticks things take. All of it is in proportion to the window.

What leaves a stream without a fitting group is believed quickly. What only makes for a somewhat better
grouping can wait, since each change costs the people who watch it more than it gains them.
"""

from typing import NamedTuple, Self

from streamkin.methods import Timing


class Waits(NamedTuple):
    """How long a change must be wanted before it is made. All zero, there is no hysteresis either."""

    urgent: int = 0
    """A stream that does not fit its group."""
    unhurried: int = 0
    """A stream that fits, but would fit another better; and a split whose parts fit each other."""
    plain: int = 0
    """A group whose parts do not fit each other."""
    merge: int = 0
    """Two groups that can no longer be told apart. Those whose centres coincide do not wait."""
    few: int = 0
    """A group of very few streams."""


class Pace(NamedTuple):
    review: int
    retune: int
    kin: int
    silence: int
    waits: Waits

    @classmethod
    def of(cls, timing: Timing) -> Self:
        window = timing.window
        review = max(1, min(4, window // 8), window // 16)
        return cls(
            review=review,
            retune=max(1, window // 4) if timing.by_tick else review,
            kin=2 * review,
            silence=window // 2 + 1 if timing.by_tick else window,
            # A stream's wait outlasts a review, so those that leave together are seen as one split.
            waits=Waits(review + 1, window // 2, review, max(review, window // 3), window),
        )
