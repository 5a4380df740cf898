"""Keep users' text as text, in a terminal and in a spreadsheet."""

import re

# Control characters, and the marks that reorder the text around them.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def printable(text: object) -> str:
    """With anything that a terminal would act on spelled out, as in `\\x1b`."""
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def inert_cell(text: str) -> str:
    """Printable, and behind an apostrophe if a spreadsheet would run it as a formula."""
    text = printable(text)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
