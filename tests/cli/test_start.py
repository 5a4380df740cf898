"""The command's first moments."""

import signal
import subprocess
import sys

import pytest

AT_IMPORT = """
import os, signal, sys, weakref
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


def test_ctrl_c_within_a_callback_is_not_lost():
    in_a_callback = "weakref.ref(set(), lambda _: signal.raise_signal(signal.SIGINT))"
    done = run_until_import("numba", in_a_callback, "cluster", "a.csv", "--by", "trend")
    assert (done.returncode in (130, -signal.SIGINT), done.stderr) == (True, "")


def test_a_small_file_does_not_wait_for_pandas(tmp_path):
    (path := tmp_path / "a.csv").write_text("time,a,b,c\n1,1,2,3\n2,2,3,1\n3,5,4,2\n")
    assert run_until_import("pandas.core", "os._exit(9)", "cluster", path, "--by", "trend").returncode == 0
