"""The `streamkin` command: arguments become objects, and results become text."""

import sys

from streamkin.cli import process
from streamkin.cli.text import printable
from streamkin.errors import InputError, WorkerError


def main() -> None:
    try:
        with process.owned():
            from streamkin.cli.commands import app  # here, since Ctrl-C may come during the import

            app()
    except KeyboardInterrupt:
        sys.exit(130)
    except (InputError, WorkerError) as error:
        print(f"streamkin: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError:
        print("streamkin: out of memory. Use a shorter window or fewer channels.", file=sys.stderr)
        sys.exit(2)
