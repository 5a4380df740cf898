"""Where the service listens, who may ask, and how much they may send."""

import ipaddress
import re
from dataclasses import dataclass, field

from streamkin.errors import InputError
from streamkin.inputs.layout import Layout

MOST_BYTES = 16 << 20  # of a body: some 400,000 readings of CSV, read in well under a second
MOST_CELLS = 8_000_000  # of an Arrow table, whose bytes may be compressed
LONGEST_ID = 512  # bytes: room for a series' labels, and little enough for a metric's label
SHORTEST_TOKEN = 16  # characters; fewer could be guessed


@dataclass(frozen=True)
class Serving:
    host: str
    port: int
    token: str | None = field(repr=False)
    most_streams: int
    layout: Layout
    """How to read what is posted."""

    def __post_init__(self) -> None:
        if self.token is None and not is_loopback(self.host):
            raise InputError(
                f"Others could reach {self.host}, so it takes a token. Set STREAMKIN_TOKEN to a long random "
                f"text, or listen on this machine alone with --serve {self.port}."
            )
        if self.token is not None and not re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},}}", self.token):
            raise InputError(
                f"The token must have at least {SHORTEST_TOKEN} characters, all ASCII and none a space."
            )


def host_and_port(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:(?:\[([0-9a-fA-F:.]+)\]|([\w.-]*)):)?(\d{1,5})", address, re.ASCII)
    if not found or int(found[3]) > 65_535:
        raise InputError(f"--serve takes a port or HOST:PORT, such as 8700 or 0.0.0.0:8700, not {address!r}.")
    return found[1] or found[2] or "127.0.0.1", int(found[3])


def is_loopback(host: str) -> bool:
    """By its spelling alone: what any other name resolves to is up to whoever owns it."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
