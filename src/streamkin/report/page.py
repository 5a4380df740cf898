"""The report: one HTML file that needs no network. The live page has the same frame and content.

Users' text reaches the page only as JSON, and the page's script sets it only as text.
"""

import json
from collections.abc import Sequence
from datetime import datetime
from importlib.resources import files
from string import Template

import pyarrow as pa
import pyarrow.compute as pc

from streamkin.report import curves, overview
from streamkin.report.findings import capitalised, counted, findings, names, notes
from streamkin.report.picture import Band, Contrast, FleetMap, Picture
from streamkin.report.shapes import described
from streamkin.report.style import ALARM, MUTED, PALETTE, Json, colour
from streamkin.results import STATES, Event, Snapshot
from streamkin.times import distinct_times, spell_time

MOST_NAMES = 4  # of members under a figure, which mostly fit on one line
UNPLACED = {"outlier": "Outlier", "stale": "Gone silent", "warming": "Too few readings"}


def render(picture: Picture, title: str) -> str:
    whole = content(picture, title) | {
        "columns": columns(picture.snapshot.to_arrow().sort_by([("score", "descending")]))
    }
    # No id can end the script element without a "<".
    data = json.dumps(whole, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    scripts = (
        f'<script type="application/json" id="content">{data}</script>\n'
        f"<script>{plotly_script()}</script>\n<script>{shared_script()}{asset('report.js')}</script>"
    )
    return frame(scripts, allowed="script-src 'unsafe-inline'")


def frame(scripts: str, *, allowed: str, style: str = "", above: str = "") -> str:
    """The empty page. `allowed` adds to a content security policy that lets nothing load or run."""
    parts = {"scripts": scripts, "allowed": allowed, "style": asset("report.css") + style, "above": above}
    return Template(asset("report.html")).substitute(parts)


def asset(name: str, package: str = "streamkin.report") -> str:
    return files(package).joinpath("assets", name).read_text("utf-8")


def shared_script() -> str:
    return asset("table.js") + asset("sections.js")


def plotly_script() -> str:
    return files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8")


def content(picture: Picture, title: str) -> Json:
    """All that the page shows, but for the rows of the streams."""
    snapshot, timeline = picture.snapshot, picture.timeline
    zone = " UTC" if isinstance(snapshot.time, datetime) else ""
    return {
        "title": title,
        "when": "" if snapshot.time is None else f"as of {spell_time(snapshot.time)}{zone}",
        "method": ("trend" if picture.bands[0].axis.over_time else "density") if picture.bands else None,
        "summary": snapshot.summary,
        "findings": findings(picture),
        "outliers": _cards([*map(_outlier_card, picture.outliers)], len(snapshot.outliers), "farthest"),
        "groups": _cards(_group_cards(picture.bands), len(snapshot.groups), "largest"),
        "map": picture.map and _map(picture.map, len(snapshot.to_arrow())),
        "timeline": timeline
        and {"sizes": overview.sizes_figure(timeline), "marks": overview.events_figure(timeline)},
        "events": timeline and _events(timeline.events, sum(timeline.counts.values())),
        "streams": {"choices": _choices(snapshot)},
        "unplaced": UNPLACED,
        "palette": PALETTE,
        "alarm": ALARM,
        "notes": list(notes(snapshot)),
    }


def _outlier_card(contrast: Contrast) -> Json:
    why = contrast.explanation
    peers = names(why.peers[: MOST_NAMES - 1], contrast.peers.group.size)
    return {
        "name": str(why.stream),
        "detail": f"score {why.score:.2f}",
        "colour": ALARM,
        "caption": f"{capitalised(why.difference.how)}." if why.difference else "",
        "footnote": f"Against group {why.compared_with}: {peers}",
        "figure": curves.contrast_figure(contrast),
    }


def event_row(event: Event) -> Json:
    alarming = event.kind in overview.LANES["Outliers"]
    return {
        "time": spell_time(event.time),
        "sentence": event.sentence,
        "stream": None if event.stream is None else str(event.stream),
        "colour": ALARM if alarming else MUTED if event.group is None else colour(event.group),
    }


def columns(table: pa.Table) -> Json:
    """A snapshot's rows by column. States and times repeat, so they are given as places in a list."""
    times, places = distinct_times(table["since"])
    numbers: Json = table.drop_columns(["stream", "state", "since"]).to_pydict()
    return numbers | {
        "stream": table["stream"].cast(pa.string()).to_pylist(),  # JavaScript would round a large integer
        "state": pc.index_in(table["state"], pa.array(STATES)).to_pylist(),
        "since": places,
        "states": STATES,
        "times": list(map(spell_time, times)),
    }


def _cards(cards: Sequence[Json], total: int, which: str) -> Json | None:
    rest = (
        f"These are the {len(cards)} {which} of {total:,}. The table lists all." if total > len(cards) else ""
    )
    return {"cards": cards, "total": total, "rest": rest} if cards else None


def _group_cards(bands: Sequence[Band]) -> list[Json]:
    """Those that broke away come first."""
    by_id: dict[int | None, Band] = {band.group.id: band for band in bands}
    ordered = sorted(bands, key=lambda band: band.group.left is None)
    return [_group_card(band, by_id.get(band.group.left)) for band in ordered]


def _group_card(band: Band, home: Band | None) -> Json:
    group = band.group
    origin = "" if group.left is None else f" It left group {group.left}{' (dotted)' if home else ''}."
    return {
        "name": f"Group {group.id}",
        "detail": counted(group.size, "stream"),
        "colour": colour(group.id),
        "caption": f"{capitalised(described(band))}.{origin}",
        "footnote": names(group.typical[:MOST_NAMES], group.size),
        "figure": curves.group_figure(band, home),
        "group": group.id,
        "parted": group.left is not None,
    }


def _map(fleet: FleetMap, total: int) -> Json:
    rest = f"It shows {len(fleet.streams):,} of {total:,} streams." if len(fleet.streams) < total else ""
    return {"figure": overview.map_figure(fleet), "rest": rest}


def _events(events: Sequence[Event], total: int) -> Json:
    rest = f"The list and the marks hold {len(events):,} of {total:,}." if total > len(events) else ""
    return {"rows": [event_row(event) for event in reversed(events)], "rest": rest}


def _choices(snapshot: Snapshot) -> list[tuple[str, str]]:
    """What the table of streams can be narrowed to."""
    present = pc.unique(snapshot.to_arrow()["state"]).to_pylist()
    return [
        ("", "All streams"),
        *((f"state={state}", name) for state, name in UNPLACED.items() if state in present),
        *((f"group={group.id}", f"Group {group.id}") for group in snapshot.groups),
    ]
