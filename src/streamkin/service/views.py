"""What the live page shows: the report's content, with what only a running service knows."""

from collections import Counter
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from streamkin.engine.gallery import gallery_of
from streamkin.history import History
from streamkin.report import curves, page
from streamkin.report.findings import names, unplaced
from streamkin.report.picture import Picture
from streamkin.report.style import ALARM, MUTED, Json, colour
from streamkin.results import Neighbour
from streamkin.runner import Runner
from streamkin.service.api import STREAM_EVENTS, fleet_of
from streamkin.service.lookout import Lookout, Standing

CARDS = 24  # of groups, and as many of outliers
FEED = 500  # of the latest events, which the page can search
CLOSE_UP = 240  # pixels: the height of one stream's figure


def of_fleet(runner: Runner, standing: Standing, part: str) -> Json:
    with runner.looking():
        picture = gallery_of(standing.snapshots[part]).picture(CARDS, mapped=False)
    rows = standing.table.filter(pc.field("within") == part)
    content = page.content(picture, runner.health().source or "Posted readings")
    content["streams"]["choices"].insert(1, ("left=true", "Left their peers"))
    _steady_footnotes(content, picture, standing)
    return content | {
        "findings": list(_findings(picture, rows)),
        "tiles": _tiles(rows, len(picture.snapshot.groups)),
        "events": _feed(runner.history, part),
        "within": part,
        "parts": _parts(standing),
    }


def of_stream(lookout: Lookout, name: str) -> Json:
    (row,) = lookout.standing().row(name).to_pylist()
    stream, left = row["stream"], row["left"]
    with fleet_of(lookout.runner, stream) as fleet:
        why, near, gallery = fleet.explain(stream), fleet.neighbours(stream), gallery_of(fleet.snapshot())
        contrast = gallery.contrast(stream)
        home = None if left in (None, why.compared_with) else gallery.band(left)
    records = lookout.runner.history.of_stream(stream, STREAM_EVENTS)
    dotted = f" Dotted: group {left}, which it left." if home else ""
    return {
        "sentence": why.sentence,
        "colour": ALARM if why.state == "outlier" else MUTED if why.group is None else colour(why.group),
        "figure": contrast and curves.contrast_figure(contrast, home, CLOSE_UP),
        "footnote": contrast and f"The stream is drawn over the band of group {why.compared_with}.{dotted}",
        "neighbours": [*map(_neighbour, near)],
        "events": [page.event_row(record.event) for record in reversed(records)],
    }


def _steady_footnotes(content: Json, picture: Picture, standing: Standing) -> None:
    """The most typical members change at every look. The first by id do not, and nor do shared labels."""
    for card in content["groups"]["cards"] if content["groups"] else ():
        members = picture.snapshot.members(card["group"])
        card["footnote"] = names(members[: page.MOST_NAMES - 1], len(members))
        card["labels"] = ", ".join(map("=".join, standing.kinds.get(card["group"], {}).items()))
    for card, contrast in zip((content["outliers"] or {}).get("cards", ()), picture.outliers, strict=True):
        card["footnote"] = f"Against group {contrast.peers.group.id}"


def _findings(picture: Picture, rows: pa.Table) -> Iterator[str]:
    """Only what no card tells, so that the outliers are in sight."""
    away = rows.filter(pc.field("left").is_valid() & pc.field("group").is_valid())["stream"].sort()
    if len(away):
        yield f"Left their peers for another group: {names(away[: page.MOST_NAMES].to_pylist(), len(away))}"
    yield from unplaced(picture.snapshot)


def _tiles(rows: pa.Table, groups: int) -> list[Json]:
    states = Counter(rows["state"].to_pylist())
    tiles = (
        ("Streams", len(rows), "", False),
        ("Groups", groups, None, False),
        ("Outliers", states["outlier"], "state=outlier", True),
        ("Left their peers", pc.count(rows["left"]).as_py(), "left=true", True),
        ("Gone silent", states["stale"], "state=stale", True),
    )
    return [dict(zip(("name", "count", "choice", "alarm"), tile, strict=True)) for tile in tiles]


def _feed(history: History, part: str) -> Json:
    events = [record.event for record in reversed(history.after(history.last - FEED, FEED))]
    return {"rows": [page.event_row(e) for e in events if e.details.get("within", "") == part], "rest": ""}


def _parts(standing: Standing) -> list[tuple[str, str]]:
    away = standing.table.filter((pc.field("state") == "outlier") | pc.field("left").is_valid())
    counts = Counter(away["within"].to_pylist())
    return [
        (part, (part or "(none)") + (f" ({counts[part]:,} apart)" if counts[part] else ""))
        for part in sorted(standing.snapshots)
    ]


def _neighbour(near: Neighbour) -> Json:
    return {
        "stream": str(near.stream),
        "place": "In no group" if near.group is None else f"Group {near.group}",
        "colour": ALARM if near.group is None else colour(near.group),
        "distance": f"{near.distance:.2f}",
    }
