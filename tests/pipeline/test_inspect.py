import json
import shutil

import numpy as np
import pandas as pd
import pytest

from wristsleep.pipeline.inspect import inspect
from wristsleep.pipeline.simulate import simulate


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect") / "study"
    simulate(folder, subjects=2, hours=0.5, seed=3, jobs=1)
    return folder


def test_the_true_rate_the_unit_and_the_gaps_are_reported(tmp_path):
    time_s = np.delete(np.arange(5000) / 24.9, slice(1000, 1249))
    pd.DataFrame({"time": time_s, "x": 0, "y": 600, "z": 800}).to_csv(tmp_path / "accel.csv")
    (found,) = inspect(tmp_path)
    expected = "4,751 samples at 24.9 Hz, 1 gap (10.0 s); usually 1.00 g"
    assert dict(found.facts)["acceleration"] == expected
    assert "accel.csv: acceleration was converted from mg to g." in found.notes
    assert not found.problems


def test_a_sound_study_shows_its_ecg_stages_and_alignment_and_writes_nothing(cli, study):
    before = sorted(study.rglob("*"))
    result = cli("inspect", study, "--jobs", 1)
    assert result.exit_code == 0
    for expected in ("channel 'ECG", "Wake ", "against the PSG", "2 ready, 0 with problems"):
        assert expected in result.stdout
    assert sorted(study.rglob("*")) == before


def test_another_persons_psg_would_stop_a_run(study, tmp_path):
    first, second = sorted(study.glob("*/psg.edf"))
    shutil.copytree(first.parent, tmp_path / "night")
    shutil.copy(second, tmp_path / "night")
    assert inspect(tmp_path / "night")[0].problems
    assert not inspect(tmp_path / "night", quick=True)[0].problems


def test_every_problem_of_a_recording_is_listed_at_once(cli, tmp_path):
    (tmp_path / "ppg.csv").write_text("time,ppg\n0,oops\n")
    (tmp_path / "hypnogram.csv").write_text("time,stage\n0,4\n")
    result = cli("inspect", tmp_path)
    assert result.exit_code == 1
    assert "'oops' is not a number" in result.stdout
    assert "--stage-scheme" in result.stdout


def test_a_hypnogram_is_described_by_itself_under_the_reading_options(cli, tmp_path):
    (tmp_path / "night.txt").write_text("0\n2\n4\n4\n")
    result = cli("inspect", tmp_path / "night.txt", "--stage-scheme", "aasm", "--epoch-s", 20)
    assert result.exit_code == 0
    assert "plain list; 4 epochs of 20 s" in result.stdout
    assert "Wake 1, N2 1, REM 2" in result.stdout
    assert cli("inspect", tmp_path, "--timezone", "Nowhere").exit_code == 2


def test_a_hypnogram_does_not_hide_that_the_wrist_data_were_not_understood(tmp_path):
    (tmp_path / "hypnogram.csv").write_text("time,stage\n0,W\n")
    (tmp_path / "watch.csv").write_text("time,LED1\n0,1\n")
    assert "no wrist data were recognised in watch.csv" in inspect(tmp_path)[0].problems[0]


def test_a_folder_of_results_or_of_hypnograms_is_described_as_such(tmp_path):
    (tmp_path / "recordings.csv").write_text("recording,subject\na,1\n")
    (tmp_path / "a.txt").write_text("W\nN1\n")
    assert dict(inspect(tmp_path)[0].facts)["stages"] == "Wake 1, N1 1"
    (tmp_path / "epochs.csv").write_text("recording,time,stage\na,0,REM\n")
    assert dict(inspect(tmp_path)[0].facts)["stages"] == "REM 1"


def test_steps_beside_heart_rate_are_not_low_coverage(tmp_path):
    minutes = [f"03/14/24 22:{minute:02}:00" for minute in range(60)]
    for name, value in {"heart_rate": {"bpm": 60}, "steps": "0"}.items():
        entries = [{"dateTime": minute, "value": value} for minute in minutes]
        (tmp_path / f"{name}-2024-03-14.json").write_text(json.dumps(entries))
    (found,) = inspect(tmp_path, jobs=1)
    assert "steps per minute" in str(found)
    assert "motion data in" not in str(found)


def test_a_notebook_gets_the_findings_as_text_and_the_gaps_as_a_figure(tmp_path):
    time_s = np.r_[0:3601:5, 7200:10801:5]
    pd.DataFrame({"time": time_s, "bpm": 60}).to_csv(tmp_path / "<b>.csv", index=False)
    inspections = inspect(tmp_path / "<b>.csv", quick=True, timezone="UTC")
    assert "&lt;b&gt;" in inspections._repr_html_()
    (bars,) = inspections.plot().axes[0].collections
    assert [tuple(bar.get_extents().intervalx) for bar in bars.get_paths()] == [(0, 1), (2, 3)]
