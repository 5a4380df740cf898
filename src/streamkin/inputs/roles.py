"""Decide what each column is for, from the user's settings and the columns' names and kinds."""

from collections import Counter
from collections.abc import Hashable, Sequence
from datetime import date

import pyarrow as pa

from streamkin.errors import InputError
from streamkin.inputs import names as usual
from streamkin.inputs.choosing import Chooser
from streamkin.inputs.ids import ids_from_names
from streamkin.inputs.kinds import kind_of_cell
from streamkin.inputs.layout import Layout, flag, listed, quoted
from streamkin.inputs.plan import ABSENT, Plan
from streamkin.inputs.sample import Sample
from streamkin.inputs.table import NUMERIC, Header


def make_plan(header: Header, layout: Layout, sample: Sample | None = None) -> Plan:
    """A table in memory gives no `sample`, so that every batch of a live fleet gets the same plan."""
    columns = Chooser(header, layout, sample)
    time = columns.time()
    if not time and (plan := _transposed(columns)):
        return plan
    time = time or columns.index_as_time()
    if header.levels:
        return _two_levels(columns, time)
    if layout.per_file and not layout.stream:
        return _wide(columns, time)
    stream = columns.stream(time)
    return _long(columns, stream, time) if stream else _wide(columns, time)


def _long(columns: Chooser, stream: list[int], time: list[int]) -> Plan:
    values = columns.channels(stream)
    channels = tuple(str(name) for name in _distinct(columns.names_of(values)))
    by_channel = tuple((i,) for i in values)
    return Plan(columns.names, tuple(stream), tuple(time), channels, by_channel, None, columns.left(values))


def _wide(columns: Chooser, time: list[int]) -> Plan:
    values = columns.wide_streams()
    ids = ids_from_names(_distinct(columns.names_of(values)))
    return Plan(columns.names, (), tuple(time), ("value",), (tuple(values),), ids, columns.left(values))


def _two_levels(columns: Chooser, time: list[int]) -> Plan:
    """A wide table whose header gives each column a stream and a channel, in either order."""
    pairs = {i: name for i in columns.free if isinstance(name := columns.names[i], tuple)}
    _distinct(list(pairs.values()))
    level = _channel_level(list(pairs.values()), columns.header.levels, columns.layout)
    channels = list(dict.fromkeys(pair[level] for pair in pairs.values()))
    if columns.layout.values:
        channels = [channels[i] for i in usual.find(columns.layout.values, channels, "values")]
    streams = list(dict.fromkeys(pair[1 - level] for pair in pairs.values()))
    position = {(pair[level], pair[1 - level]): i for i, pair in pairs.items()}
    values = tuple(tuple(position.get((c, stream), ABSENT) for stream in streams) for c in channels)
    return Plan(columns.names, (), tuple(time), tuple(map(str, channels)), values, ids_from_names(streams))


def _channel_level(pairs: Sequence[tuple[Hashable, ...]], levels: Sequence[str], layout: Layout) -> int:
    members = [list(dict.fromkeys(str(pair[level]) for pair in pairs)) for level in (0, 1)]
    wanted = {name.casefold() for name in listed(layout.values)}
    for clue in (
        [bool(wanted & {name.casefold() for name in names}) for names in members],
        [name not in listed(layout.stream) for name in levels],
        [usual.stream_rank(name) is None for name in levels],
        [name == "" for name in levels],
    ):
        if clue[0] != clue[1]:
            return clue.index(True)
    raise InputError(
        f"The header has two levels: {quoted(members[0])} over {quoted(members[1])}. "
        f"Name the channels, from either level, with {flag('values')}."
    )


def _transposed(columns: Chooser) -> Plan | None:
    """A table with a row per stream and a column per time, if this is one."""
    kinds = {i: _kind_of_label(columns.names[i]) for i in columns.free if i >= columns.header.indexes}
    dated = [i for i, kind in kinds.items() if kind in ("time", "clock")]
    values = dated or [i for i, kind in kinds.items() if kind in ("integer", "number")]
    if not values or columns.layout.values:
        return None
    if dated:  # A damaged date among the others is to be reported, not skipped.
        between = range(dated[0], dated[-1] + 1)
        values = [i for i in kinds if i in between and (i in dated or columns.kinds[i] in NUMERIC)]
    stream = columns.row_labels(values, needed=bool(dated))
    if not stream:
        return None
    labels = pa.array([str(name) for name in columns.names_of(values)], pa.string())
    return Plan(columns.names, tuple(stream), (), ("value",), (tuple(values),), labels, columns.left(values))


def _kind_of_label(name: Hashable) -> str:
    return "time" if isinstance(name, date) else kind_of_cell(str(name))


def _distinct(names: Sequence[Hashable]) -> Sequence[Hashable]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"More than one column is called {quoted(repeated)}. Give each its own name.")
    return names
