"""Choose the columns for each role, or say which setting would settle it."""

from collections.abc import Hashable, Iterable, Sequence

import pyarrow as pa

from streamkin.errors import InputError
from streamkin.inputs import names as usual
from streamkin.inputs.layout import Layout, flag, quoted
from streamkin.inputs.table import NUMERIC, Header, Table, decoded

_SPLIT = 1.5  # A second part of the id about doubles the distinct (id, time); chance duplicates add few.


class Chooser:
    """Hands out a table's columns, each to one role."""

    def __init__(self, header: Header, layout: Layout, sample: Table | None, whole: bool) -> None:
        self.header, self.layout, self.sample, self.whole = header, layout, sample, whole
        self.names, self.kinds = header.names, header.kinds
        self.keys = [usual.key(name) for name in header.names]
        self.given = {
            setting: usual.find(getattr(layout, setting), self.names, setting)
            for setting in (("time", "ignore") if header.levels else ("time", "ignore", "stream", "values"))
        }
        taken = {i for positions in self.given.values() for i in positions}
        self.free = [i for i in range(len(self.names)) if i not in taken]

    def names_of(self, positions: Iterable[int]) -> list[Hashable]:
        return [self.names[i] for i in positions]

    def left(self, values: Sequence[int]) -> tuple[int, ...]:
        """The named columns that got no role, unless the user chose the values."""
        used = set(values)
        unused = (i for i in self.free if i not in used and not usual.is_unnamed(self.names[i]))
        return () if self.layout.values else tuple(unused)

    def time(self) -> list[int]:
        """The time columns, if any is named or typed as one."""
        if self.given["time"]:
            return self.given["time"]
        dated, clocks = self._of_kind("time"), self._of_kind("clock")
        named = self._called(usual.TIMES)
        if dated and len(clocks) == 1 and (clocks[0] in named or self.keys[dated[0]] == "date"):
            return self._take([next(i for i in [*named, *dated] if i in dated), *clocks])
        if named := [i for i in named if i in dated or self.names[i] == "time"] or named:
            return self._take(named[:1])
        if len(dated) > 1 and dated[0] >= self.header.indexes:
            raise InputError(f"Which column is the time: {self._listed(dated)}? Say with {flag('time')}.")
        parts = self._called(usual.TIME_PARTS)
        if (
            not dated
            and len(parts) > 1
            and all(map(str.__eq__, usual.TIME_PARTS, (self.keys[i] for i in parts)))
        ):
            return self._take(parts)
        return self._take((dated or clocks or self._called(usual.MAYBE_TIMES))[:1])

    def index_as_time(self) -> list[int]:
        """The numbers that label the rows. Bare row numbers are no times for a long table."""
        is_long = self.layout.stream or self._usual_ids()
        for i in reversed(self._of_kind("integer", "number")):
            is_row_number = self.kinds[i] == "integer" and usual.is_unnamed(self.names[i])
            is_id = usual.stream_rank(self.names[i]) is not None
            if i < self.header.indexes and not is_id and not (is_long and is_row_number):
                return self._take([i])
        names = quoted(name for name in self.names if name != "")
        raise InputError(f"No column looks like the time. Choose one of {names} with {flag('time')}.")

    def stream(self, time: Sequence[int]) -> list[int]:
        """The id columns of a long table, or none for a wide one."""
        if self.given["stream"]:
            return self.given["stream"]
        labels = self._labels()
        if named := self._usual_ids():
            self._refuse_partial_id(named[0], labels, time)
            return self._take(named[:1])
        if not labels:
            return []
        if len(labels) == 1 and self._is_id(labels[0], time):
            return self._take(labels)
        if self.sample and all(self._count(i) == self.sample.length > 1 for i in labels):
            return []  # Text that never repeats is no id.
        raise InputError(
            f"Which column names the stream: {self._listed(labels)}? Say with {flag('stream')}. "
            f"If each column of numbers is a stream, leave the text out with {flag('ignore')}."
        )

    def row_labels(self, values: Sequence[int], needed: bool) -> list[int]:
        """The id columns of a transposed table: one that tells the rows apart, or else all its text."""
        if self.given["stream"]:
            return self.given["stream"]
        used = set(values)
        labels = [i for i in dict.fromkeys([*self._usual_ids(), *self._labels()]) if i not in used]
        if self.sample and self.whole:
            labels = [i for i in labels if self._is_complete(i) and self._count(i) == self._count(*labels)][
                :1
            ] or labels
        if needed and not labels and not (labels := [i for i in self.free if i < self.header.indexes]):
            raise InputError(f"The columns are times, but which names the stream? Say with {flag('stream')}.")
        return self._take(sorted(labels))

    def channels(self, stream: Sequence[int]) -> list[int]:
        """The value columns of a long table."""
        if self.given["values"]:
            return self.given["values"]
        values = [i for i in self._data() if self._holds_values(i) or self.keys[i] in usual.VALUES]
        if self.names[stream[0]] != "stream":  # Someone else's export, where numbers also say where and what.
            values = [i for i in values if not self._describes_stream(i)] or values
        if self.whole:
            values = [i for i in values if self.kinds[i] != "empty"] or values
        return values or self._last_resort()

    def wide_streams(self) -> list[int]:
        """The value columns of a wide table."""
        values = [i for i in self._data() if self._holds_values(i) or self.kinds[i] == "numeral"]
        return self.given["values"] or values or self._last_resort()

    def _last_resort(self) -> list[int]:
        """With no column of numbers, read what there is: the error then names a cell."""
        if data := self._data():
            return [i for i in data if self.kinds[i] in ("numeral", "other")] or data
        raise InputError(
            f"There is no column of values: the columns are only {quoted(filter(None, self.names))}."
        )

    def _holds_values(self, i: int) -> bool:
        return self.kinds[i] in NUMERIC and not (self.kinds[i] == "empty" and self.keys[i] in usual.REMARKS)

    def _describes_stream(self, i: int) -> bool:
        return self.keys[i] in usual.PLACES or usual.ends_in_id(self.names[i])

    def _data(self) -> list[int]:
        return [i for i in self.free if i >= self.header.indexes and not usual.is_unnamed(self.names[i])]

    def _labels(self) -> list[int]:
        """The columns of text that could be ids."""
        labels = [i for i in self._of_kind("text") if self.keys[i] not in (*usual.REMARKS, *usual.VALUES)]
        labels += [i for i in self._of_kind("numeral") if i < self.header.indexes]
        return [i for i in labels if i < self.header.indexes or not usual.is_unnamed(self.names[i])]

    def _usual_ids(self) -> list[int]:
        """The columns named like ids, likeliest first. Floats called "server" are a wide table's stream."""
        ranks = {i: usual.stream_rank(self.names[i]) for i in self.free}
        return sorted(
            (i for i, rank in ranks.items() if rank is not None and self._could_be_ids(i)),
            key=lambda i: ranks[i] or 0,
        )

    def _could_be_ids(self, i: int) -> bool:
        if self.kinds[i] != "number" or self.keys[i] == "stream" or usual.ends_in_id(self.names[i]):
            return True
        # In a file, ids such as 1.10 look like numbers, but unlike readings they come again and again.
        return self.sample is not None and self.sample.from_text and 2 * self._count(i) <= self.sample.length

    def _is_id(self, label: int, time: Sequence[int]) -> bool:
        """Whether the only column of text, under a name that we do not know, must be the id."""
        values = self.given["values"] or [i for i in self._data() if self.kinds[i] in NUMERIC]
        if label < self.header.indexes or len(values) == 1:
            return True
        return self.sample is not None and self._count(label, *time) > self._count(*time)

    def _refuse_partial_id(self, stream: int, labels: Sequence[int], time: Sequence[int]) -> None:
        """Refuse an id that would mix rows which another column tells apart."""
        if self.sample is None or self.names[stream] == "stream":
            return
        rows = self.sample.length
        for i in (i for i in labels if i != stream and 1 < self._count(i) <= rows // 2):
            if (self.whole and self._count(stream) == 1) or (
                self._count(stream, i, *time) > _SPLIT * self._count(stream, *time)
            ):
                raise InputError(
                    f"Which columns name the stream: {self._listed([stream, i])}, or both? "
                    f"Say with {flag('stream')}, once for each."
                )

    def _is_complete(self, i: int) -> bool:
        return self.sample is not None and not decoded(self.sample.columns[i]).null_count

    def _count(self, *positions: int) -> int:
        """The number of distinct rows in some columns of the sample."""
        assert self.sample is not None
        table = pa.table({str(i): decoded(self.sample.columns[i]) for i in positions})
        return len(table.group_by(table.column_names, use_threads=False).aggregate([]))

    def _of_kind(self, *kinds: str) -> list[int]:
        return [i for i in self.free if self.kinds[i] in kinds]

    def _called(self, names: Sequence[str]) -> list[int]:
        return sorted(
            (i for i in self.free if self.keys[i] in names), key=lambda i: names.index(self.keys[i])
        )

    def _take(self, positions: list[int]) -> list[int]:
        self.free = [i for i in self.free if i not in positions]
        return positions

    def _listed(self, positions: Iterable[int]) -> str:
        return quoted(self.names_of(positions))
