"""The commands and code in the docs run, and print what the docs say. In what they say, ... is any text."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [
    *sorted((ROOT / "docs/guides").glob("*.md")),
    ROOT / "docs/api.md",
    ROOT / "docs/densities.md",
    ROOT / "examples/README.md",
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_page_is_true(page, run, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)

    def shell(line):
        program, *arguments = shlex.split(line)
        if program == "python":
            monkeypatch.setattr(sys, "argv", arguments)
            runpy.run_path(arguments[0], run_name="__main__")
            return ""
        code, out, err = run(*arguments)
        assert (program, code) == ("streamkin", 0), err
        return out

    printed = ""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if language == "sh":
            printed = "".join(map(shell, block.splitlines()))
        elif language == "python":
            exec(block, {})
            printed = capsys.readouterr().out
        elif language == "text":
            for line in block.splitlines():
                assert re.search(".*".join(map(re.escape, line.split("..."))), printed), (line, printed)
