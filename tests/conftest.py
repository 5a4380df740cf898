import os
import sys
from typing import NamedTuple

import browsers
import pytest

from streamkin.cli import main


class Run(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs the command in this process, which saves a second of imports each time."""

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["streamkin", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return Run(exit_.value.code, *capsys.readouterr())

    return command


@pytest.fixture(scope="session")
def require():
    """Skips a test whose program was not found, but never in CI."""

    def check(program, name):
        if program is None:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not on the PATH.")
        return program

    return check


@pytest.fixture(scope="module")
def browser(require):
    require(browsers.PROGRAM, "Chromium")
    with browsers.chromium() as launched:
        yield launched
