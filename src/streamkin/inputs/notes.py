"""Tell a person what was inferred."""

from collections.abc import Iterable

from streamkin.inputs.layout import Layout, quoted
from streamkin.inputs.plan import Plan

_UNITS = {
    "s": "epoch seconds",
    "ms": "epoch milliseconds",
    "us": "epoch microseconds",
    "ns": "epoch nanoseconds",
    "excel": "spreadsheet days",
    "yyyymmdd": "yyyymmdd",
    "plain": "plain numbers",
}


def describe(plan: Plan, layout: Layout) -> tuple[str, ...]:
    def named(positions: Iterable[int]) -> str:
        return quoted(plan.names[i] or "(unnamed)" for i in positions)

    order = {True: "day first", False: "month first", None: None}[layout.day_first]
    style = ", ".join(filter(None, (_UNITS.get(layout.time_unit or ""), order, layout.timezone)))
    style = f" ({style})" if style else ""
    time, values = f"time {named(plan.time)}{style}", f"values {quoted(plan.channels)}"
    if plan.per_file:
        notes = [f"one stream per file: {time}, {values}"]
    elif not plan.time:
        span = f"{named(plan.values[0][:1])} to {named(plan.values[0][-1:])}"
        notes = [f"transposed layout: stream {named(plan.stream)}, times {span}{style}"]
    elif plan.stream:
        notes = [f"long layout: stream {named(plan.stream)}, {time}, {values}"]
    else:
        channels = "" if plan.channels == ("value",) else f", {values}"
        notes = [f"wide layout: {time}, a stream per column ({plan.readings_per_row:,}){channels}"]
    if plan.ignored:
        notes.append(f"ignored columns: {named(plan.ignored)}")
    if layout.decimal == ",":
        notes.append("decimal commas")
    return tuple(notes)
