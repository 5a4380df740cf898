"""A method turns readings into profiles, and says what distances between them mean. That is all it does.

Users hand over settings (a `Method`). Settings and a survey of the data make a `Model`, which is frozen and
holds nothing per stream: it declares columns, and works on a shard's `Store` of them.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

from streamkin.compiled import Array
from streamkin.profiles import Profiles, Ruler
from streamkin.readings import Batch
from streamkin.results import Difference
from streamkin.store import Column, Store
from streamkin.survey import Survey
from streamkin.times import Step


class Moment(NamedTuple):
    """How far the state has come."""

    tick: int
    """The number of occupied ticks so far."""
    time: float


class Timing(NamedTuple):
    """How a model wants time cut."""

    tick: Step
    step: float
    """A typical stream's spacing, which sets how long readings are waited for."""
    window: int
    """The ticks that a profile mostly rests on. Reviews, debounce and retirement keep pace with it."""
    every: int
    """Ticks from one regroup to the next."""
    by_tick: bool
    """Whether it needs each tick whole and in order. If not, it takes readings as they come."""
    oldest: float
    """How long after its tick has closed a reading is still of use."""


class Granularity(NamedTuple):
    """How fine a grid is, as the density paper's l: one less than the probes along a channel."""

    now: int
    choices: range
    """Those that the grid can take, and that fit in its memory."""
    axes: int
    """The most channels that it holds jointly: the paper's n."""


class Curves(NamedTuple):
    """Profiles in a form that people can read: a curve for each stream and channel."""

    axis: Array
    """(channels, points): the engine's times for Trend, and values for Density."""
    heights: Array
    """(streams, channels, points), with NaN for gaps."""
    over_time: bool


class Drift(Protocol):
    """Compares each stream with its own past."""

    def pressure(self, state: Store) -> Array:
        """The evidence of a change in each stream. At 1 it is an alarm, which stands until `restart`."""

    def describe(self, state: Store, slot: int) -> dict[str, Any]: ...

    def restart(self, state: Store, slots: Array) -> None: ...


class Model(Protocol):
    @property
    def timing(self) -> Timing: ...

    @property
    def ruler(self) -> Ruler: ...

    @property
    def columns(self) -> Mapping[str, Column]: ...

    @property
    def drift(self) -> Drift | None: ...

    @property
    def has_wiggles(self) -> bool: ...

    @property
    def notes(self) -> tuple[str, ...]:
        """What was chosen, for a person to read."""

    @property
    def needs(self) -> str:
        """What a stream needs to be ready, for a person to read."""

    def within(self, ticks: int) -> Self:
        """The model for data that has no more than so many occupied ticks."""

    def absorb(self, state: Store, batches: Sequence[Batch], edges: Array, now: Moment) -> None:
        """Take in the readings of the occupied ticks that `edges` bound, and that follow `now`."""

    def ready(self, state: Store, now: Moment) -> Array:
        """Which slots have enough readings for a profile."""

    def profiles(self, state: Store, slots: Array, now: Moment) -> Profiles: ...

    def wiggles(self, state: Store, slots: Array, now: Moment) -> Array:
        """Unit rows whose dot products tell close kin from strangers. Asked for only if `has_wiggles`."""

    def evidence(self, state: Store, slots: Array, now: Moment) -> Array:
        """A row for each sampled stream, for `retuned`."""

    def retuned(self, evidence: Array, *, first: bool) -> Self:
        """The model that suits the streams now. After the first time, it changes only for good cause."""

    def adopt(self, state: Store, old: Self, now: Moment) -> None:
        """Bring state that `old` has kept in line with this model."""

    def regridded_since(self, old: Self) -> bool: ...

    def portraits(self, state: Store, slots: Array, now: Moment) -> Array:
        """The cells of profiles, for people: with nothing held back that would make them untrue."""

    def curves(self, cells: Array, ticks: Sequence[int]) -> Curves: ...

    def difference(self, mine: Array, theirs: Array, ticks: Sequence[int]) -> Difference:
        """Where one profile differs most from a centre. `ticks` are the latest occupied ones."""


class Method(Protocol):
    @property
    def first_readings(self) -> int:
        """The fewest readings in all that a fleet should hold before it makes a model."""

    def check(self, channels: Sequence[str], dated: bool | None) -> None:
        """Raise an InputError if the settings cannot suit such data."""

    def model(self, survey: Survey, every: float | None, *, live: bool) -> Model: ...
