"""The trend paper's experiments run, at a tiny size."""

import pandas as pd

from benchmarks.papers.__main__ import main
from streamkin.datasets import synth


def test_the_experiments_print_their_tables_and_draw_their_figures(tmp_path, capsys):
    pd.DataFrame(synth(20, groups=[2, 2]).table()).to_csv(prices := tmp_path / "prices.csv", index=False)
    main(["--only", "trend", "--smoke", "--prices", str(prices), "--out", str(tmp_path)])
    printed = capsys.readouterr().out
    assert "| true | 2 | 3 |" in printed
    assert printed.count("CPU milliseconds") == 4
    assert len(list(tmp_path.glob("trend-*.png"))) == 4
