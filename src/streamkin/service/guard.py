"""Turn away requests without the token, and those that another site makes through the user's browser."""

import base64
import hmac
import re

from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streamkin.service.settings import is_loopback

# No other site may frame an answer, or load it as a script or an image.
_HEADERS = [
    (b"content-security-policy", b"frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]
# Basic makes a browser ask for the token and keep it for this origin, so it is in no address and no page.
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="streamkin: any name, and the token as the password"'}


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if _is_from_another_site(headers) and not _follows_a_link(scope, headers):
            return JSONResponse({"detail": "Other sites may not use this service."}, 403)
        if self._token is None:
            # A site can point its own name at 127.0.0.1, and is then no other site to the browser.
            if is_loopback(re.sub(r":\d+$", "", headers.get("host", "")).strip("[]")):
                return None
            detail = "Without a token, this service answers only to localhost. Set STREAMKIN_TOKEN."
            return JSONResponse({"detail": detail}, 403)
        if hmac.compare_digest(_offered_token(headers), self._token.encode()):
            return None
        return JSONResponse({"detail": "Send the token as `Authorization: Bearer TOKEN`."}, 401, _CHALLENGE)


def _is_from_another_site(headers: Headers) -> bool:
    """Browsers say so, except over plain HTTP to another machine. There they still name a post's origin."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


def _follows_a_link(scope: Scope, headers: Headers) -> bool:
    """As from a chat message or a dashboard to the live page."""
    return (scope["method"], scope["path"], headers.get("sec-fetch-dest")) == ("GET", "/", "document")


def _offered_token(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return credentials.encode() if scheme.lower() == "bearer" else b""
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""
