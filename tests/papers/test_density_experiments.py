from benchmarks.papers.__main__ import main


def test_the_density_experiments_print_their_tables_and_draw_their_figures(tmp_path, capsys):
    main(["--only", "density", "--smoke", "--out", str(tmp_path)])
    assert capsys.readouterr().out.count("\nDensity") == 7
    assert {path.stem for path in tmp_path.iterdir()} == {"density-sets", "density-streams", "density-burst"}
