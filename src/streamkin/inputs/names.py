"""The usual names of columns, recognised in any letter case and with a unit after them."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from functools import lru_cache

from streamkin.errors import InputError
from streamkin.inputs.layout import flag, listed, quoted

# In each list, an earlier name wins over a later one.
TIMES = ("time", "timestamp", "datetime", "ts", "date", "epoch", "unixtime", "ds")
MAYBE_TIMES = (
    "t",
    "tick",
    "step",
    "timestep",
    "period",
    "elapsed",
    "seconds",
    "day",
    "week",
    "month",
    "year",
)
"""These are times only if nothing else is: T may be a temperature."""
TIME_PARTS = ("year", "month", "day", "hour", "minute", "second")
STREAMS = (
    *("stream", "series", "unique", "entity", "sensor", "device", "ticker", "symbol", "pod", "container"),
    *("host", "hostname", "instance", "server", "node", "machine", "vm", "meter", "station", "asset"),
    *("item", "store", "site", "city", "country", "location"),
)
VALUES = ("value", "values", "reading")
PLACES = ("lat", "latitude", "lon", "long", "lng", "longitude", "location")
REMARKS = (
    *("note", "notes", "comment", "comments", "remark", "remarks", "description"),
    *("status", "quality", "flag", "unit", "units"),
)

_UNIT = re.compile(r"\s*[(\[].*[)\]]$|(?<=.)[ _](s|ms|us|ns|sec|seconds|utc)$")
_ID = re.compile(r"(?i:(^|[ _.-])id)$|[a-z]I[dD]$")


@lru_cache(maxsize=1 << 12)  # JSON repeats its keys in every record.
def tidy(name: str) -> str:
    """Names that look the same become the same: no outer spaces, and one way to write each accent."""
    return unicodedata.normalize("NFC", name).strip("\0").strip()  # Fixed-width exports pad with NUL.


def key(name: Hashable) -> str:
    """A name reduced for comparison: "Time (UTC)" and "_time" are both "time"."""
    return re.sub(r"[\W_]", "", _UNIT.sub("", str(name).lower()))


def is_unnamed(name: Hashable) -> bool:
    return (
        isinstance(name, str) and re.fullmatch(r"[\s,;]*|Unnamed: \d+|__index_level_\d+__", name) is not None
    )


def ends_in_id(name: Hashable) -> bool:
    return isinstance(name, str) and _ID.search(name) is not None


def stream_rank(name: Hashable) -> int | None:
    """How usual a name is for the column of ids; lower is likelier, and None is not usual."""
    if not isinstance(name, str):
        return None
    stem = key(name.rpartition(".")[2])
    for form in (stem, stem.removesuffix("id"), stem.removesuffix("name")):
        if form in STREAMS:
            return STREAMS.index(form)
    if stem in ("id", "name"):
        return len(STREAMS) + 1
    return len(STREAMS) if ends_in_id(name) else None


def find(wanted: object, names: Sequence[Hashable], setting: str) -> list[int]:
    """The positions of the columns that a setting names: as spelled, or else in any letter case."""
    if not (wanted := listed(wanted)):
        return []
    positions = {str(name).strip().casefold(): i for i, name in enumerate(names)}
    exact = {str(name): i for i, name in enumerate(names)}
    found = [exact.get(name, positions.get(name.strip().casefold(), -1)) for name in wanted]
    if -1 in found:
        raise InputError(
            f'There is no column "{wanted[found.index(-1)]}" for {flag(setting)}. '
            f"The columns are {quoted(name for name in names if name != '')}."
        )
    return list(dict.fromkeys(found))
