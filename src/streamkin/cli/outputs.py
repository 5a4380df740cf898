"""Where `watch` sends its findings, besides standard output."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from streamkin.cli.options import output_option
from streamkin.errors import needs_extra

if TYPE_CHECKING:
    from streamkin.runner import Runner

MOST_STREAMS = 100_000  # a few hundred megabytes of state, should a sender put a counter in its ids


class WebhookFormat(StrEnum):
    json = "json"
    slack = "slack"


@dataclass(repr=False)  # it holds secrets
class Outputs:
    serve: Annotated[
        str | None, output_option("Serve the live page, the API, /metrics and POST /readings.", "[HOST:]PORT")
    ] = None
    token: Annotated[
        str | None, output_option("What each request must carry. Best set as STREAMKIN_TOKEN.", "TEXT")
    ] = None
    max_streams: Annotated[
        int, output_option("Refuse posts that add streams beyond this (100,000).", "N")
    ] = MOST_STREAMS
    webhook: Annotated[list[str] | None, output_option("Post events here. Repeat it for more.", "URL")] = None
    webhook_format: Annotated[WebhookFormat | None, output_option("json, but slack for Slack's URLs.")] = None

    @property
    def serves(self) -> bool:
        """Whether readings can be posted, so that `watch` needs no source and outlasts one that ends."""
        return self.serve is not None

    @contextmanager
    def attached(self, runner: "Runner", **layout: Any) -> Iterator[str | None]:
        """From before the runner's first reading until after its last. Gives the live page's URL."""
        with ExitStack() as stack:
            self._send(stack, runner)
            yield None if self.serve is None else self._serve(stack, runner, self.serve, layout)

    def _send(self, stack: ExitStack, runner: "Runner") -> None:
        urls = dict.fromkeys(self.webhook or ())
        for number, url in enumerate(urls, 1):
            with needs_extra("serve", "A webhook"):
                from streamkin.sinks.webhook import Webhook

            name = f"webhook {number}" if len(urls) > 1 else "webhook"
            stack.enter_context(Webhook(runner, url, self.webhook_format, name).delivering())

    def _serve(self, stack: ExitStack, runner: "Runner", address: str, layout: dict[str, Any]) -> str:
        from streamkin.inputs import Layout
        from streamkin.service.settings import Serving, host_and_port

        with needs_extra("serve", "The live page"):
            from streamkin.service.server import serving

        settings = Serving(*host_and_port(address), self.token, self.max_streams, Layout(**layout))
        url = stack.enter_context(serving(runner, settings))
        print(f"The live page is at {url}", file=sys.stderr, flush=True)
        return url
