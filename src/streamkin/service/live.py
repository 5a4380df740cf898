"""The live page, and what its script asks for. These routes are no part of the API."""

import json
import threading
import time
from typing import NamedTuple

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response

from streamkin.report import page
from streamkin.service import views
from streamkin.service.lookout import Lookout, TheLookout
from streamkin.service.schema import Selected

REST = 8  # times as long as it took to draw the page, so that watching it costs the loop little

router = APIRouter(include_in_schema=False)


@router.get("/")
def frame() -> HTMLResponse:
    scripts = '<script src="page/plotly.js"></script>\n<script src="page/live.js"></script>'
    allowed = "script-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'"
    return HTMLResponse(
        page.frame(scripts, allowed=allowed, style=_asset("live.css"), above=_asset("live.html"))
    )


@router.get("/page/plotly.js")
def plotly_script() -> Response:
    return Response(page.plotly_script(), 200, {"Cache-Control": "private, max-age=86400"}, "text/javascript")


@router.get("/page/live.js")
def live_script() -> Response:
    return Response(page.shared_script() + _asset("live.js"), media_type="text/javascript")


@router.get("/page/fleet")
def fleet(request: Request, within: str = "", have: str = "") -> Response:
    edition = request.app.state.pages.edition(within)
    return Response("{}" if have == edition.name else edition.content, media_type="application/json")


@router.get("/page/streams")
def streams(lookout: TheLookout, selection: Selected) -> JSONResponse:
    total, found = selection.of(lookout.standing().table)
    return JSONResponse({"total": total, "columns": page.columns(found)})


@router.get("/page/stream")
def stream(lookout: TheLookout, id: str) -> JSONResponse:
    return JSONResponse(views.of_stream(lookout, id))


class Edition(NamedTuple):
    name: str
    content: str
    stamp: tuple[int, int]
    fresh_until: float


class Pages:
    """Draws each part of the fleet once for all who watch it."""

    def __init__(self, lookout: Lookout) -> None:
        self._lookout = lookout
        self._editions: dict[str, Edition] = {}
        self._lock = threading.Lock()

    def edition(self, within: str) -> Edition:
        """Of that part, or else of the first."""
        with self._lock:
            stamp, kept = self._lookout.stamp, self._editions.get(within)
            if kept and (kept.stamp == stamp or time.monotonic() < kept.fresh_until):
                return kept
            started, name = time.thread_time(), str(time.time_ns())
            standing = self._lookout.standing()
            part = standing.part(within if within in standing.snapshots else None)
            content = views.of_fleet(self._lookout.runner, standing, part) | {"edition": name}
            text = json.dumps(content, separators=(",", ":"))
            fresh_until = time.monotonic() + REST * (time.thread_time() - started)
            self._editions[part] = Edition(name, text, stamp, fresh_until)
            return self._editions[part]


def _asset(name: str) -> str:
    return page.asset(name, "streamkin.service")
