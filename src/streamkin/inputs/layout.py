"""What the user says about their data."""

import codecs
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from streamkin.errors import InputError

TIME_UNITS = ("s", "ms", "us", "ns", "excel", "yyyymmdd", "plain")


@dataclass(frozen=True)
class Layout:
    """Settings for reading data. Whatever is left out is inferred, or asked for if it is ambiguous."""

    stream: str | Sequence[str] | None = None
    """The column of stream ids. Several columns make one id."""
    time: str | Sequence[str] | None = None
    """The column of times. Or a date and a time of day; or year, month, day, hour and so on."""
    values: str | Sequence[str] | None = None
    """The channels of a long table, or the streams of a wide one."""
    ignore: str | Sequence[str] | None = None
    """Columns to leave out."""
    missing: Sequence[str] = ()
    """More spellings of a gap, such as "offline" or "-200"."""
    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February."""
    timezone: str | None = None
    """The zone of times that state none, such as "Europe/Berlin". UTC by default."""
    time_unit: str | None = None
    """What numeric times count: s, ms, us or ns since 1970, excel, yyyymmdd or plain."""
    decimal: str | None = None
    """The decimal mark, "." or ","."""
    separator: str | None = None
    """The character between the fields of a text file."""
    encoding: str = "utf-8"
    """The encoding of a text file."""
    sheet: str | None = None
    """The sheet of a workbook."""
    per_file: bool | None = None
    """Whether each file is one stream, named after the file."""

    def __post_init__(self) -> None:
        # Tuples make a layout hashable, so that the plan for a live table is made only once.
        for setting in ("stream", "time", "values", "ignore", "missing"):
            given = getattr(self, setting)
            if given is not None:
                object.__setattr__(self, setting, listed(given))
        if self.separator in ("\\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        self._check()

    def _check(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'{flag("decimal")} must be "." or ",", not "{self.decimal}".')
        if self.time_unit not in (None, *TIME_UNITS):
            raise InputError(f"{flag('time_unit')} must be one of {quoted(TIME_UNITS)}.")
        if self.separator is not None and not _is_separator(self.separator):
            raise InputError(f'{flag("separator")} must be one character, such as ";", or "tab".')
        if self.encoding != "utf-8" and not _is_encoding(self.encoding):
            raise InputError(f'{flag("encoding")} names no known encoding: "{self.encoding}".')


def listed(setting: object) -> tuple[str, ...]:
    """A setting that takes one name or several, as a tuple."""
    if setting is None:
        return ()
    if isinstance(setting, str) or not isinstance(setting, Iterable):
        return (str(setting),)
    return tuple(map(str, setting))


def flag(setting: str) -> str:
    """How messages name a setting."""
    return f"--{setting.replace('_', '-')} ({setting}= in Python)"


def quoted(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short if there are many."""
    names = list(names)
    shown = ", ".join(f'"{name}"' for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def _is_separator(text: object) -> bool:
    return isinstance(text, str) and len(text) == 1 and text.isascii() and text not in '"\r\n\0'


def _is_encoding(name: str) -> bool:
    try:
        return isinstance(codecs.decode(b"", name), str)
    except (LookupError, TypeError, ValueError):
        return False


DEFAULTS = Layout()
