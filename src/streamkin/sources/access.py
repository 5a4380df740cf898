"""Where a server is and how to get in. Secrets stay in here, out of names, messages and stored state."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import unquote

from streamkin.errors import InputError


class Address(NamedTuple):
    scheme: str
    hosts: str
    path: str
    """As it was typed, since # and + mean something in a topic."""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.hosts}/{self.path}".removesuffix("/")


@dataclass(frozen=True, repr=False)
class Access:
    username: str | None = None
    password: str | None = None
    bearer_token: str | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    kafka: Mapping[str, str] = field(default_factory=dict)
    """Further settings for librdkafka."""

    def split(self, url: str) -> tuple[Address, Self]:
        """The address without its user and password, and this access with them."""
        scheme, _, rest = url.partition("://")
        authority, _, path = rest.partition("/")
        user, _, hosts = authority.rpartition("@")
        if not all(_is_host(host) for host in hosts.split(",")) or (
            "@" in path and not user and ":" in hosts
        ):
            raise InputError(
                f"Write the address as {scheme}://HOST[:PORT]/... In a password, write / as %2F, and in a "
                "path, write @ as %40."
            )
        name, _, password = map(unquote, user.partition(":"))
        access = replace(self, username=name or self.username, password=password or self.password)
        return Address(scheme.lower(), hosts, path), access

    def tls(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file)
        except OSError as error:
            raise InputError(f"Cannot use --ca-file, --cert-file or --key-file: {error}.") from error
        return context


def _is_host(host: str) -> bool:
    name, colon, port = host.rpartition("]")[2].partition(":")
    return bool(name or host.startswith("[")) and (not colon or (port.isdecimal() and int(port) < 1 << 16))
