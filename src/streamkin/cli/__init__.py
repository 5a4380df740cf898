"""The `streamkin` command: arguments become objects, and results become text."""

import io
import os
import sys

from streamkin.cli.text import printable
from streamkin.errors import InputError


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # an id may hold letters that the output's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        from streamkin.cli.commands import app  # here, since Ctrl-C may come during the import

        app()
    except KeyboardInterrupt:
        sys.exit(130)
    except InputError as error:
        print(f"streamkin: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("streamkin: out of memory. Use a shorter window or fewer channels.", file=sys.stderr)
        sys.exit(2)
    finally:
        _flush_quietly()


def _flush_quietly() -> None:
    """A reader such as `head` may have closed the pipe, and Python would complain of it on the way out."""
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
