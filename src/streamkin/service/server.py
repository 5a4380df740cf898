"""Put the app together, and serve it on a thread beside the runner."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse

from streamkin.errors import InputError, WorkerError
from streamkin.runner import Runner
from streamkin.service import api, live, posting
from streamkin.service.guard import Guard
from streamkin.service.lookout import Lookout
from streamkin.service.settings import MOST_BYTES, Serving
from streamkin.threads import beside

MOST_CONNECTIONS = 1000  # about the files that a process may have open
GRACE = 2  # seconds in which the requests under way may finish


@contextmanager
def serving(runner: Runner, settings: Serving) -> Iterator[str]:
    """Gives the URL of the live page. The port is taken before anything else happens."""
    with _listening(settings) as listener, (lookout := Lookout(runner)).following():
        config = uvicorn.Config(
            Guard(_app(lookout, settings), settings.token),
            log_config=None,
            log_level="error",
            lifespan="off",
            ws="none",
            server_header=False,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=GRACE,
        )
        server, (host, port) = uvicorn.Server(config), listener.getsockname()[:2]

        def stop() -> None:
            lookout.closing.set()
            server.should_exit = True

        with beside(lambda: server.run([listener]), "server", stop=stop):
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}/"


def _listening(settings: Serving) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "that host is not known"
        raise InputError(f"Cannot listen on {settings.host}, port {settings.port}: {reason}.") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _app(lookout: Lookout, settings: Serving) -> FastAPI:
    app = FastAPI(
        title="streamkin",
        summary="Which streams behave alike, and which one has left its peers.",
        version=version("streamkin"),
        docs_url=None,  # these two pages load their scripts from a CDN
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        max_body_size=MOST_BYTES,
    )
    app.state.lookout, app.state.pages = lookout, live.Pages(lookout)
    app.state.reception = posting.Reception(lookout, settings)
    app.add_middleware(GZipMiddleware, compresslevel=1)  # a fifth of the size, for next to no time
    app.add_exception_handler(WorkerError, lambda _, error: JSONResponse({"detail": str(error)}, 503))
    for routes in (api, posting, live):
        app.include_router(routes.router)
    return app
