"""The command's first moments."""

import subprocess
import sys

import pytest

AT_IMPORT = """
import os, signal, sys
from streamkin.cli import main

sys.addaudithook(lambda event, args: event == "import" and args[0] == {module!r} and {action})
main()
"""


def run_until_import(module, action, *arguments):
    script = AT_IMPORT.format(module=module, action=action)
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("arguments", [["--version"], ["--help"], ["watch", "--help"]], ids=" ".join)
def test_help_does_not_wait_for_the_engine(arguments):
    assert run_until_import("numpy", "os._exit(9)", *arguments).returncode == 0


@pytest.mark.parametrize("module", ["typer", "numba"])
def test_ctrl_c_during_the_imports_is_quiet(module):
    done = run_until_import(module, "signal.raise_signal(signal.SIGINT)", "cluster", "a.csv", "--by", "trend")
    assert (done.returncode, done.stderr) == (130, "")
