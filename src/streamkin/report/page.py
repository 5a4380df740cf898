"""The report: one HTML file that needs no network.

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
from streamkin.report.picture import Band, Contrast, Picture, Timeline
from streamkin.report.shapes import described
from streamkin.report.style import ALARM, PALETTE, Json, colour
from streamkin.results import STATES, Snapshot
from streamkin.times import public_time, spell_time

MOST_NAMES = 4  # of members under a figure, which mostly fit on one line


def render(picture: Picture, title: str) -> str:
    content = json.dumps(_content(picture, title), separators=(",", ":"), allow_nan=False)
    return Template(asset("report.html")).substitute(
        style=asset("report.css"),
        content=content.replace("<", "\\u003c"),  # so that no id can end the script element
        plotly=plotly_script(),
        script=asset("table.js") + asset("report.js"),
    )


def asset(name: str) -> str:
    return files("streamkin.report").joinpath("assets", name).read_text("utf-8")


def plotly_script() -> str:
    return files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8")


def _content(picture: Picture, title: str) -> Json:
    snapshot, fleet = picture.snapshot, picture.map
    zone = " UTC" if isinstance(snapshot.time, datetime) else ""
    return {
        "title": title,
        "when": "" if snapshot.time is None else f"as of {spell_time(snapshot.time)}{zone}",
        "method": ("trend" if picture.bands[0].axis.over_time else "density") if picture.bands else None,
        "summary": snapshot.summary,
        "findings": findings(picture),
        "outliers": _cards([*map(_outlier, picture.outliers)], len(snapshot.outliers), "farthest"),
        "groups": _cards([*map(_group, picture.bands)], len(snapshot.groups), "largest"),
        "map": fleet and {"figure": overview.map_figure(fleet), "shown": len(fleet.streams)},
        "timeline": picture.timeline and _timeline(picture.timeline),
        "streams": _streams(snapshot),
        "palette": PALETTE,
        "alarm": ALARM,
        "notes": list(notes(snapshot)),
    }


def _cards(cards: Sequence[Json], total: int, which: str) -> Json | None:
    rest = (
        f"These are the {len(cards)} {which} of {total:,}. The table lists all." if total > len(cards) else ""
    )
    return {"cards": cards, "total": total, "rest": rest} if cards else None


def _group(band: Band) -> Json:
    group = band.group
    origin = "" if group.left is None else f" It left group {group.left}."
    return {
        "name": f"Group {group.id}",
        "detail": counted(group.size, "stream"),
        "colour": colour(group.id),
        "caption": f"{capitalised(described(band))}.{origin}",
        "footnote": names(group.typical[:MOST_NAMES], group.size),
        "figure": curves.group_figure(band),
        "group": group.id,
    }


def _outlier(contrast: Contrast) -> Json:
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


def _timeline(timeline: Timeline) -> Json:
    total, kept = sum(timeline.counts.values()), len(timeline.events)
    return {
        "sizes": overview.sizes_figure(timeline),
        "marks": overview.events_figure(timeline),
        "events": [[spell_time(event.time), event.sentence] for event in reversed(timeline.events)],
        "rest": f"The marks and the list hold the latest {kept:,} of {total:,} events."
        if total > kept
        else "",
    }


def _streams(snapshot: Snapshot) -> Json:
    """By column, farthest first. States and times repeat, so they are given as places in a list."""
    table = snapshot.to_arrow().sort_by([("score", "descending")])
    dated = pa.types.is_timestamp(table["since"].type)
    since = table["since"].combine_chunks().cast(pa.int64() if dated else pa.float64()).dictionary_encode()
    return {
        "stream": table["stream"].cast(pa.string()).to_pylist(),  # JavaScript would round a large integer
        "group": table["group"].to_pylist(),
        "state": pc.index_in(table["state"], pa.array(STATES)).to_pylist(),
        "score": table["score"].to_pylist(),
        "since": since.indices.to_pylist(),
        "states": STATES,
        "times": [spell_time(public_time(time, dated)) for time in since.dictionary.to_pylist()],
    }
