import sys
from typing import NamedTuple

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
