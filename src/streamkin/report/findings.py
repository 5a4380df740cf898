"""A snapshot in plain words."""

from collections.abc import Iterator, Sequence

import pyarrow.compute as pc

from streamkin.report.picture import Picture, Timeline
from streamkin.report.shapes import described
from streamkin.results import Snapshot

MOST_NAMES = 8  # of streams that could not be placed
MOST_TOLD = 3  # outliers, or groups, that get a sentence of their own
TOLD_KINDS = {
    "split": "split",
    "merged": "merger",
    "moved": "move",
    "outlier": "new outlier",
    "recovered": "return",
    "drifted": "drift",
}


def findings(picture: Picture) -> list[str]:
    """What to know after the summary, most pressing first."""
    return [
        *_outliers(picture),
        *_groups(picture),
        *(_history(picture.timeline) if picture.timeline else ()),
        *(f"{line}." for line in unplaced(picture.snapshot)),
    ]


def unplaced(snapshot: Snapshot) -> Iterator[str]:
    table = snapshot.to_arrow()
    for state, title in (("warming", "Too few readings"), ("stale", "Gone silent")):
        streams = table["stream"].filter(pc.equal(table["state"], state))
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
            name = why.stream if isinstance(why.stream, str) else f"Stream {why.stream}"
            yield f"{name} stands apart: {why.difference.how}."
    if picture.bands and not picture.snapshot.outliers:
        yield "No stream stands apart from its peers."


def _groups(picture: Picture) -> Iterator[str]:
    """The latest to have broken away, and then the largest."""
    splinters = sorted((b for b in picture.bands if b.group.left is not None), key=lambda b: -b.group.id)
    told = {band.group.id: band for band in (*splinters[: MOST_TOLD - 1], *picture.bands)}
    for band in [band for band in told.values() if band.group.alike][:MOST_TOLD]:
        group = band.group
        origin = "" if group.left is None else f" broke away from group {group.left}"
        yield f"Group {group.id} ({names(group.typical[:MOST_TOLD], group.size)}){origin}: {described(band)}."
    if picture.snapshot.structure == "weak":
        yield "A stream near the border between two groups could belong to either."


def _history(timeline: Timeline) -> Iterator[str]:
    told = [
        counted(timeline.counts[kind], noun) for kind, noun in TOLD_KINDS.items() if kind in timeline.counts
    ]
    if told:
        yield f"Along the way: {', '.join(told)}."
