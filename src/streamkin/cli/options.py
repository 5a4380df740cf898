"""Options that several commands share, as bundles."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import streamkin as sk
from streamkin.cli.densities import Probing
from streamkin.cli.groupings import CHOICES, grouping_of
from streamkin.errors import InputError

if TYPE_CHECKING:
    from streamkin.methods import Method
    from streamkin.times import Duration


class By(StrEnum):
    trend = "trend"
    density = "density"


def _option(panel: str, text: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


method_option = functools.partial(_option, "What counts as alike")
output_option = functools.partial(_option, "Outputs")
server_option = functools.partial(_option, "Sources")
service_option = functools.partial(_option, "Running for long")
data_option = functools.partial(_option, "Reading the data (inferred unless given)")


@dataclass
class Alike(Probing):
    by: Annotated[By, method_option("trend: they rise and fall together. density: same distribution.")]
    window: Annotated[str | None, method_option("Trend: ticks (256) or a duration (2h) to compare.", "W")] = (
        None
    )
    step: Annotated[str | None, method_option("The length of a tick, such as 1m or 1d.", "S")] = None
    smoothing: Annotated[float | None, method_option("Trend: the triple EMA's period, in ticks.", "P")] = None
    log: Annotated[bool | None, method_option("Trend: follow the logarithms.", None, "--log")] = None
    half_life: Annotated[str | None, method_option("Density: a reading this old counts half.", "H")] = None
    memory: Annotated[float | None, method_option("Density: bytes for all streams (4e9).", "BYTES")] = None
    groups: Annotated[int | None, method_option("Make exactly this many groups.", "K")] = None
    grouping: Annotated[str | None, method_option(f"Group by {CHOICES}.", "NAME")] = None
    delta: Annotated[float | None, method_option("ctcs: the bar for a split (0.6).", "D")] = None
    sample: Annotated[int | None, method_option("The most streams of a group that it sees.", "N")] = None
    sensitivity: Annotated[float, method_option("Above 1 finds more outliers; below 1, fewer.", "X")] = 1.0

    def method(self, *, drift: bool = False) -> "Method":
        step = duration(self.step)
        if self.by is By.trend:
            others = self.probing()
            own = {
                "smoothing": self.smoothing,
                "distance": others.pop("distance", None),
                "log": bool(self.log),
            }
            self._refuse(half_life=self.half_life, memory=self.memory, drift=drift or None, **others)
            return sk.Trend(duration(self.window), step=step, **own)
        self._refuse(window=self.window, smoothing=self.smoothing, log=self.log)
        memory = sk.Density.memory if self.memory is None else self.memory
        return sk.Density(
            duration(self.half_life), step=step, memory=memory, **self.density_settings(drift=drift)
        )

    def settings(self) -> dict[str, Any]:
        """How to group, for `Fleet` and `cluster`."""
        if self.delta is not None and (self.grouping or "").lower() != "ctcs":
            raise InputError("--delta applies only to --grouping ctcs.")
        if self.grouping is not None:
            grouping = grouping_of(self.grouping, self.groups, self.delta, self.sample)
            return {"grouping": grouping, "sensitivity": self.sensitivity}
        if self.sample is not None:
            raise InputError("--sample applies only with a --grouping.")
        return {"groups": self.groups, "sensitivity": self.sensitivity}

    def _refuse(self, **others: object) -> None:
        for name, given in others.items():
            if given is not None:
                hint = " Density forgets by --half-life." if name == "window" else ""
                raise InputError(f"--{name.replace('_', '-')} does not apply to --by {self.by}.{hint}")


@dataclass
class Reading:
    stream: Annotated[
        list[str] | None, data_option("The column of ids. Repeat it to join several.", "COL")
    ] = None
    time: Annotated[
        list[str] | None, data_option("The column of times. Repeat for date and time.", "COL")
    ] = None
    values: Annotated[list[str] | None, data_option("A column of values. Repeat it for more.", "COL")] = None
    ignore: Annotated[list[str] | None, data_option("A column to leave out.", "COL")] = None
    missing: Annotated[list[str] | None, data_option("Another spelling of a gap, such as -200.", "TEXT")] = (
        None
    )
    day_first: Annotated[
        bool | None, data_option("How to read 01/02/2024.", None, "--day-first/--month-first")
    ] = None
    timezone: Annotated[str | None, data_option("The zone of times that state none (UTC).", "ZONE")] = None
    time_unit: Annotated[str | None, data_option("s, ms, us, ns, excel, yyyymmdd or plain.", "UNIT")] = None
    decimal: Annotated[str | None, data_option("The decimal mark.", "MARK")] = None
    separator: Annotated[str | None, data_option("The character between fields.", "CHAR")] = None
    encoding: Annotated[str | None, data_option("The encoding of text files (utf-8).", "NAME")] = None
    sheet: Annotated[str | None, data_option("The sheet of a workbook.", "NAME")] = None
    per_file: Annotated[bool | None, data_option("Whether each file is one stream.")] = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def duration(text: str | None) -> "Duration | None":
    """A number where the text is one, so that 256 counts ticks as it does in Python."""
    for kind in (int, float):
        try:
            return kind(text or "")
        except ValueError:
            continue
    return text


def with_bundles(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of a command's dataclass parameters as options, and pack them up for the call."""
    own = inspect.signature(command).parameters
    bundles = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(bundle).parameters for name, bundle in bundles.items()}  # type: ignore[arg-type]

    @functools.wraps(command)
    def unpacked(**given: Any) -> None:
        packed = {name: bundles[name](**{f: given.pop(f) for f in fields[name]}) for name in bundles}  # type: ignore[operator]
        command(**given, **packed)

    flat = [p for name in own for p in (fields[name].values() if name in fields else [own[name]])]
    unpacked.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    unpacked.__annotations__ = {p.name: p.annotation for p in flat}
    return unpacked
