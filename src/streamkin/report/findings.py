"""A snapshot in plain words."""

from collections.abc import Iterator, Sequence

import pyarrow.compute as pc

from streamkin.report.picture import Picture, Timeline
from streamkin.report.shapes import described
from streamkin.results import Group, Snapshot

MOST_NAMES = 8  # of streams that could not be placed
MOST_TOLD = 3  # outliers, or groups, that get a sentence of their own
TOLD_KINDS = {
    "split": "split",
    "merged": "merger",
    "moved": "move",
    "outlier": "new outlier",
    "recovered": "return",
    "drifted": "drift",
    "stale": "silence",
}


def findings(picture: Picture) -> list[str]:
    """What to know after the summary, most pressing first."""
    snapshot = picture.snapshot
    splinters = [group for group in snapshot.groups if group.left is not None][-MOST_TOLD:]
    return [
        *_outliers(picture),
        *(f"Group {g.id} ({_members(g)}) broke away from group {g.left}." for g in splinters),
        *_groups(picture),
        *(_history(picture.timeline) if picture.timeline else ()),
        *(f"{line}." for line in unplaced(snapshot)),
    ]


def unplaced(snapshot: Snapshot) -> Iterator[str]:
    for state, title in (("warming", "Too few readings"), ("stale", "Gone silent")):
        streams = snapshot.to_arrow().filter(pc.field("state") == state)["stream"]
        if len(streams) and snapshot.groups:
            yield f"{title}: {names(streams[:MOST_NAMES].to_pylist(), len(streams))}"


def notes(snapshot: Snapshot) -> Iterator[str]:
    """What was inferred, and where every reading went."""
    counts = snapshot.counts
    yield from map(capitalised, snapshot.notes)
    waiting = f", {counts.pending:,} not reached" if counts.pending else ""
    yield f"Readings: {counts.received:,} read, {counts.absorbed:,} used{waiting}"
    for reason in dict.fromkeys([*counts.dropped, *counts.named]):
        count = f"{counts.dropped[reason]:,}" if reason in counts.dropped else "some"
        streams = f", in {names(counts.named[reason])}" if reason in counts.named else ""
        yield f"Left out: {count} ({reason}){streams}"


def names(streams: Sequence[object], total: int = 0) -> str:
    rest = total - len(streams)
    return ", ".join(map(str, streams)) + (f" and {rest:,} more" if rest > 0 else "")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _outliers(picture: Picture) -> Iterator[str]:
    for contrast in picture.outliers[:MOST_TOLD]:
        why = contrast.explanation
        if why.difference:
            yield f"{why.stream} stands apart from group {why.compared_with}: {why.difference.how}."
    if picture.bands and not picture.snapshot.outliers:
        yield "No stream stands apart from its peers."


def _groups(picture: Picture) -> Iterator[str]:
    for band in picture.bands[:MOST_TOLD] if picture.snapshot.structure != "unrelated" else ():
        yield f"Group {band.group.id} ({_members(band.group)}): {described(band)}."
    if picture.snapshot.structure == "weak":
        yield "A stream near the border between two groups could belong to either."


def _history(timeline: Timeline) -> Iterator[str]:
    told = [
        counted(timeline.counts[kind], noun) for kind, noun in TOLD_KINDS.items() if kind in timeline.counts
    ]
    if told:
        yield f"Along the way: {', '.join(told)}."


def _members(group: Group) -> str:
    return names(group.typical[:MOST_TOLD], group.size)
