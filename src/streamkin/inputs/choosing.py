"""Choose the columns for each role, or say which setting would settle it."""

from collections.abc import Hashable, Iterable, Sequence

from streamkin.errors import InputError
from streamkin.inputs import names as usual
from streamkin.inputs.layout import Layout, flag, quoted
from streamkin.inputs.sample import Sample
from streamkin.inputs.table import NUMERIC, Header

_SPLIT = 1.5  # A second part of the id about doubles the distinct (id, time); chance duplicates add few.


class Chooser:
    """Hands out a table's columns, each to one role. Only a file has a `sample` to go by."""

    def __init__(self, header: Header, layout: Layout, sample: Sample | None) -> None:
        self.header, self.layout, self.sample = header, layout, sample
        self.names, self.kinds = header.names, header.kinds
        self.keys = [usual.key(name) for name in header.names]
        # Under a header of two levels, `stream` and `values` name no columns.
        settings = ("time", "ignore") if header.levels else ("time", "ignore", "stream", "values")
        self.given = {name: usual.find(getattr(layout, name), self.names, name) for name in settings}
        self.free = list(range(len(self.names)))
        self._take([i for positions in self.given.values() for i in positions])

    def names_of(self, positions: Iterable[int]) -> list[Hashable]:
        return [self.names[i] for i in positions]

    def left(self, values: Sequence[int]) -> tuple[int, ...]:
        """The columns that got no role and that someone might miss, unless the user chose the values."""
        unused = sorted(set(self.free) - set(values))
        numbers = {i for i in self._of_kind("integer", "number") if i >= self.header.indexes}
        missed = (i for i in unused if i in numbers or not usual.is_unnamed(self.names[i]))
        return () if self.layout.values else tuple(missed)

    # Time

    def time(self) -> list[int]:
        """The time columns, if any is named or typed as one."""
        return self.given["time"] or self._take(self._likely_time())

    def _likely_time(self) -> list[int]:
        dated, clocks = self._of_kind("time"), self._of_kind("clock")
        named = self._called(usual.TIMES)
        named_dates = [i for i in named if i in dated]
        if dated and (self.keys[dated[0]] == "date" or set(clocks) & set(named)):
            clocks = clocks or [i for i in self._called(["hour"]) if self.kinds[i] == "integer"]
            if len(clocks) == 1:
                return [(named_dates or dated)[0], *clocks]
        plain = [i for i in named if self.keys[i] == "time" and self.kinds[i] in ("integer", "number")]
        if plain and named_dates:
            return plain[:1] if "stream" in self.names else self._only([*named_dates, *plain])
        if named:
            return (named_dates or named)[:1]
        if dated:
            return dated[:1] if dated[0] < self.header.indexes else self._only(dated)
        parts = self._called(usual.TIME_PARTS)
        if len(parts) > 1 and tuple(self.keys[i] for i in parts) == usual.TIME_PARTS[: len(parts)]:
            return parts
        return self._only(clocks or self._called(usual.MAYBE_TIMES))

    def _only(self, times: list[int]) -> list[int]:
        if len(times) > 1:
            raise InputError(f"Which column is the time: {self._listed(times)}? Say with {flag('time')}.")
        return times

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

    # Ids

    def stream(self, time: Sequence[int]) -> list[int]:
        """The id columns of a long table, or none for a wide one."""
        if self.given["stream"]:
            return self.given["stream"]
        labels = self._labels()
        if named := self._usual_ids():
            self._refuse_partial_id(named[0], labels, time)
            return self._take(named[:1])
        if len(labels) == 1 and self._must_be_id(labels[0], time):
            return self._take(labels)
        # Text that never repeats is a remark on each row of a wide table.
        doubts = [
            i for i in labels if not (self.sample and self.sample.whole and self.sample.never_repeats(i))
        ]
        if doubts := doubts or self._numeric_labels(time):
            raise InputError(
                f"Which column names the stream: {self._listed(doubts)}? Say with {flag('stream')}. "
                f"If there is a stream per column, leave out what is no stream with {flag('ignore')}."
            )
        return []

    def row_labels(self, values: Sequence[int], needed: bool) -> list[int]:
        """The id columns of a transposed table: one that tells the rows apart, or else all its text."""
        if self.given["stream"]:
            return self.given["stream"]
        labels = sorted({*self._usual_ids(), *self._labels(), *self._called(["id"])} - set(values))
        if (sample := self.sample) and sample.whole:
            enough = (
                i for i in labels if sample.is_full(i) and sample.distinct(i) == sample.distinct(*labels)
            )
            labels = list(enough)[:1] or labels
        if needed and not labels and not (labels := [i for i in self.free if i < self.header.indexes]):
            raise InputError(f"The columns are times, but which names the stream? Say with {flag('stream')}.")
        return self._take(labels)

    def _labels(self) -> list[int]:
        """The columns of text that could be ids."""
        indexes = [i for i in self._of_kind("text", "numeral") if i < self.header.indexes]
        text = [i for i in self._data() if self.kinds[i] == "text"]
        return indexes + [i for i in text if self.keys[i] not in (*usual.REMARKS, *usual.VALUES)]

    def _numeric_labels(self, time: Sequence[int]) -> list[int]:
        """The columns of whole numbers that could be ids, if the table has the look of a long one."""
        whole = [i for i in self._data() if self.kinds[i] == "integer" and self.keys[i] not in usual.VALUES]
        if (sample := self.sample) and sample.repeats(*time):
            return [i for i in whole if not sample.repeats(i, *time)]
        if sample and sample.whole:
            whole = list(filter(sample.repeats, whole))
        return whole if self._has_value_column() and not self.layout.values else []

    def _usual_ids(self) -> list[int]:
        """The columns named like ids, likeliest first."""
        ranks = {i: rank for i in self.free if (rank := usual.stream_rank(self.names[i])) is not None}
        is_blank = {i: self.sample is not None and self.kinds[i] == "empty" for i in ranks}
        return sorted(filter(self._could_be_ids, ranks), key=lambda i: (is_blank[i], ranks[i]))

    def _could_be_ids(self, i: int) -> bool:
        """Numbers called "server" may be ids, or one stream of a wide table; "id" may number its rows."""
        if self.kinds[i] not in ("integer", "number") or self.keys[i] == "stream":
            return True
        if usual.ends_in_id(self.names[i]) and self.keys[i] != "id":
            return True
        if (sample := self.sample) and (sample.whole or self.kinds[i] == "number"):
            return sample.repeats(i) or (not sample.never_repeats(i) and self._has_value_column())
        return self.kinds[i] == "integer" or self._has_value_column()

    def _has_value_column(self) -> bool:
        return any(key in usual.VALUES for key in self.keys)

    def _must_be_id(self, label: int, time: Sequence[int]) -> bool:
        """Whether the only column of text is the id, though its name is none of the usual ones."""
        values = self.given["values"] or [i for i in self._data() if self.kinds[i] in NUMERIC]
        if label < self.header.indexes or len(values) == 1:
            return True
        sample = self.sample
        return sample is not None and sample.distinct(label, *time) > _SPLIT * sample.distinct(*time)

    def _refuse_partial_id(self, stream: int, labels: Sequence[int], time: Sequence[int]) -> None:
        """Refuse an id that would mix rows which another column tells apart."""
        if (sample := self.sample) is None or self.names[stream] == "stream":
            return
        is_constant = sample.whole and sample.distinct(stream) == 1
        for i in labels:
            if i == stream or sample.distinct(i) == 1 or not sample.repeats(i):
                continue
            if is_constant or sample.distinct(stream, i, *time) > _SPLIT * sample.distinct(stream, *time):
                raise InputError(
                    f"Which columns name the stream: {self._listed([stream, i])}, or both? "
                    f"Say with {flag('stream')}, once for each."
                )

    # Values

    def channels(self, stream: Sequence[int]) -> list[int]:
        """The value columns of a long table."""
        if self.given["values"]:
            return self.given["values"]
        values = [i for i in self._data() if self._holds_numbers(i) or self.keys[i] in usual.VALUES]
        if self.names[stream[0]] != "stream":  # Someone else's export, where numbers also say where and what.
            values = [i for i in values if not self._describes_stream(i)] or values
        if self.sample and self.sample.whole:
            values = [i for i in values if self.kinds[i] != "empty"] or values
        return values or self._last_resort()

    def wide_streams(self) -> list[int]:
        """The value columns of a wide table."""
        values = [i for i in self._data() if self._holds_numbers(i) or self.kinds[i] == "numeral"]
        values = [i for i in values if (self.keys[i], self.kinds[i]) != ("id", "integer")]
        return self.given["values"] or values or self._last_resort()

    def _last_resort(self) -> list[int]:
        """With no column of numbers, read what there is: the error then names a cell."""
        if data := self._data():
            return [i for i in data if self.kinds[i] in ("numeral", "other")] or data
        raise InputError(f"There is no column of values among {quoted(filter(None, self.names))}.")

    def _holds_numbers(self, i: int) -> bool:
        return self.kinds[i] in NUMERIC and not (self.kinds[i] == "empty" and self.keys[i] in usual.REMARKS)

    def _describes_stream(self, i: int) -> bool:
        return self.keys[i] in usual.PLACES or usual.ends_in_id(self.names[i])

    # The columns that are still free

    def _data(self) -> list[int]:
        return [i for i in self.free if i >= self.header.indexes and not usual.is_unnamed(self.names[i])]

    def _of_kind(self, *kinds: str) -> list[int]:
        return [i for i in self.free if self.kinds[i] in kinds]

    def _called(self, names: Sequence[str]) -> list[int]:
        found = [i for i in self.free if self.keys[i] in names]
        return sorted(found, key=lambda i: names.index(self.keys[i]))

    def _take(self, positions: list[int]) -> list[int]:
        self.free = sorted(set(self.free) - set(positions))
        return positions

    def _listed(self, positions: Iterable[int]) -> str:
        return quoted(self.names_of(positions))
