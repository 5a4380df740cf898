"""The bodies that a webhook is sent."""

import html
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from streamkin.history import Record

SLACK_LINES = 15  # with LONGEST_LINE, this keeps a message under the 4,000 characters that Slack advises
LONGEST_LINE = 240
_PRESSING = ("outlier", "split", "moved", "drifted", "group_drifted", "stale")


class Form(NamedTuple):
    body: Callable[[Sequence[Record], str], dict[str, Any]]
    """Of some events, and the name of their history."""
    most: int
    """Events in one body."""
    pause: float
    """Seconds between two bodies."""


def _json(records: Sequence[Record], history: str) -> dict[str, Any]:
    events = [r.plain() | {"id": f"{history}-{r.id}", "sentence": r.event.sentence} for r in records]
    return {"events": events}


def _slack(records: Sequence[Record], history: str) -> dict[str, Any]:
    """A storm of events becomes one message, with the most pressing of them."""
    told = sorted(records, key=lambda record: record.event.kind not in _PRESSING)[:SLACK_LINES]
    lines = [" ".join(str(record.event).split())[:LONGEST_LINE] for record in sorted(told)]
    if len(records) > len(told):
        lines.append(f"and {len(records) - len(told):,} more, of events {records[0].id} to {records[-1].id}")
    # Slack reads <...> as a mention or a link. The rest keeps it from reading an id as markup or an address.
    plain = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}
    return {"text": html.escape("\n".join(lines), quote=False)} | plain


FORMS = {
    "json": Form(_json, most=100, pause=0),
    "slack": Form(_slack, most=1000, pause=1),  # Slack allows a message a second
}
