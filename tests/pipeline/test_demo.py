import json

import pandas as pd

from wristsleep.pipeline import demo


def test_the_demo_runs_every_step_and_says_that_its_score_is_synthetic(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_HOURS", 1.5)
    result = cli("demo", "-o", tmp_path, "--jobs", 1, "--quiet")
    assert (result.exit_code, result.stderr) == (0, "")
    assert "synthetic data" in result.stdout
    assert "synthetic data" in (tmp_path / "evaluation/report.html").read_text()
    kappa = json.loads((tmp_path / "evaluation/metrics.json").read_text())["kappa_pooled"]
    assert f"{kappa:.3f}" in result.stdout
    assert kappa > 0.3
    assert set(pd.read_csv(tmp_path / "features/recordings.csv")["status"]) == {"ok"}
    assert pd.read_csv(tmp_path / "staged/epochs.csv")["stage"].nunique() > 2


def test_the_demo_does_not_replace_real_results_of_the_same_name(cli, tmp_path):
    (tmp_path / "features").mkdir()
    result = cli("demo", "-o", tmp_path)
    assert result.exit_code == 2
    assert [path.name for path in tmp_path.iterdir()] == ["features"]
