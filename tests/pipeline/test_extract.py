import json
import os
import shutil
import sys
import unicodedata

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from wristsleep.core.settings import Settings
from wristsleep.core.settings.staging import ModelSettings
from wristsleep.core.version import __version__
from wristsleep.io.results.feature_store import open_features
from wristsleep.pipeline import extract as module
from wristsleep.pipeline.extract import extract
from wristsleep.pipeline.simulate import simulate


def night(folder, time_s=None, stages=None, first_stage_s=0):
    """Write a recording of heart rate, which is 60 until 300 s and 80 afterwards."""
    time_s = np.arange(0, 600, 5) if time_s is None else time_s
    folder.mkdir(parents=True, exist_ok=True)
    bpm = np.where(time_s < 300, 60, 80)
    pd.DataFrame({"time": time_s, "bpm": bpm}).to_csv(folder / "heart_rate.csv", index=False)
    if stages:
        table = pd.DataFrame({"time": first_stage_s + 30 * np.arange(len(stages)), "stage": stages})
        table.to_csv(folder / "hypnogram.csv", index=False)
    return folder


def parquets(folder):
    return sorted(path.name for path in folder.glob("*.parquet"))


@pytest.fixture
def study(tmp_path):
    for name in "ab":
        night(tmp_path / "study" / name)
    return tmp_path / "study"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "features"


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    return folder, simulate(folder, 2, hours=1, seed=5, offset_s=7217, drift_ppm=300, jobs=1)


def test_raw_logs_hours_off_the_psgs_clock_get_the_right_stages_and_beats(raw, out):
    study, truth = raw
    table = extract(study, out, jobs=1)
    assert table["status"].tolist() == ["ok"] * 4
    assert np.allclose(table["offset_s"], truth["offset_s"] + truth["pulse_transit_s"], atol=0.1)
    assert np.allclose(table["drift_ppm"], 300, atol=20)

    record = json.loads(pq.read_metadata(out / "night01.left.parquet").metadata[b"wristsleep"])
    assert (record["format_version"], record["wristsleep_version"]) == (1, __version__)
    assert list(record["settings"]) == ["reading", "signals"]

    found = pd.read_parquet(out / "night01.left.parquet")
    assert len(found.filter(regex="^(motion|heart|breath)_").columns) == 180
    scored = found[found["reference"] != "Unscored"]
    stages = pd.read_csv(study / "night01/truth/stages.csv")["stage"]
    assert scored["time"].iloc[0] == "2024-03-01T23:00:00"
    assert scored["reference_scored"].tolist() == stages.tolist()
    assert scored["reference"].tolist() == stages.replace(["N1", "N2"], "Light").tolist()
    beats_s = pd.read_csv(study / "night01/truth/beats.csv")["time"]
    true_bpm = (60 / beats_s.diff()).groupby(beats_s // 30).mean().loc[0 : len(scored) - 1]
    assert np.nanmedian(np.abs(scored["heart_rate_mean_30s"] - true_bpm.to_numpy())) < 0.3


def test_another_persons_wrist_fails_and_the_right_one_does_not(raw, tmp_path, out):
    recording = shutil.copytree(raw[0] / "night01", tmp_path / "night")
    shutil.copy(raw[0] / "night02/right/log.csv", recording / "right")
    table = extract(recording, out).set_index("device")
    assert table["status"].to_dict() == {"left": "ok", "right": "failed"}
    assert "does not match" in table.loc["right", "message"]
    assert str(recording) in table.loc["right", "message"]
    assert parquets(out) == ["night.left.parquet"]


def test_an_unreadable_device_does_not_fail_the_other(tmp_path, out):
    night(tmp_path / "a/left")
    (night(tmp_path / "a/right") / "heart_rate.csv").write_text("time,bpm\n")
    (tmp_path / "a/hypnogram.csv").write_text("time,stage\n0,W\n30,N1\n")
    table = extract(tmp_path / "a", out)
    assert table.set_index("device")["status"].to_dict() == {"left": "ok", "right": "failed"}


def test_epochs_follow_the_hypnograms_grid_over_all_the_wrist_data(tmp_path, out):
    table = extract(night(tmp_path / "a", stages=["W", "N2", "N3"], first_stage_s=277), out)
    found = pd.read_parquet(out / "a.parquet").set_index("time")
    assert found.index.tolist() == list(range(-23, 600, 30))
    assert found["reference"].loc[247:367].tolist() == [
        "Unscored",
        "Wake",
        "Light",
        "Deep",
        "Unscored",
    ]
    assert found["heart_rate_mean_30s"].loc[[247, 307]].tolist() == [60, 80]
    assert "matched by its timestamps" in table["message"][0]


def test_without_a_hypnogram_epochs_are_multiples_of_30_s(tmp_path, out):
    table = extract(night(tmp_path / "a", np.arange(100, 400, 5)), out)
    assert pd.read_parquet(out / "a.parquet")["time"].tolist() == list(range(90, 400, 30))
    assert table["message"].tolist() == [""]


def test_scored_epochs_without_wrist_data_are_kept_and_lower_the_coverage(tmp_path, out):
    (row,) = extract(night(tmp_path / "a", stages=["N2"] * 80), out).itertuples()
    assert (row.status, row.epochs, row.coverage) == ("ok", 80, pytest.approx(0.25, abs=0.02))
    assert "Low coverage" in row.message


@pytest.mark.parametrize("start_s", [7800, -3660, -300])
def test_a_hypnogram_of_another_time_fails(tmp_path, out, start_s):
    table = extract(night(tmp_path / "a", stages=["W", *"?" * 20], first_stage_s=start_s), out)
    assert table["status"].tolist() == ["failed"]
    assert "do not overlap" in table["message"][0]


@pytest.mark.parametrize("stray_s", [0, 4_070_908_800])
def test_a_stray_time_in_1970_or_2099_does_not_fill_the_years_between(tmp_path, out, stray_s):
    time_s = np.append(1_700_000_010 + np.arange(0, 600, 5), stray_s)
    assert extract(night(tmp_path / "a", time_s), out)["epochs"].max() <= 20


def test_a_broken_recording_gets_a_failed_row_and_loses_its_old_features(study, out, cli):
    assert cli("extract", study, "-o", out, "--jobs", 1).exit_code == 0
    (study / "a/heart_rate.csv").write_bytes(b"\x00\x01\x02" * 100)
    result = cli("extract", study, "-o", out, "--quiet")
    table = pd.read_csv(out / "recordings.csv")
    assert (result.exit_code, table["status"].tolist()) == (1, ["failed", "ok"])
    assert "heart_rate.csv" in table["message"][0]
    assert result.stderr == f"a failed: {table['message'][0]}\n"
    assert parquets(out) == ["b.parquet"]


def test_subjects_covariates_and_other_steps_settings_recompute_nothing(study, out, monkeypatch):
    extract(study, out, jobs=1)
    monkeypatch.setattr(module, "read_reduced", pytest.fail)
    (study / "recordings.csv").write_text("recording,subject,age,status\na,007,30,=x\nb,007,,y\n")
    extract(study, out, Settings(model=ModelSettings(features=5)), jobs=1)
    assert [(each.subject, each.covariates) for each in open_features(out)] == [
        ("007", {"age": 30, "status": "=x"}),
        ("007", {"age": None, "status": "y"}),
    ]


def test_an_output_inside_the_study_is_not_a_recording(study):
    for name in ("features", "features", "more/features"):
        assert extract(study, study / name, jobs=1)["recording"].tolist() == ["a", "b"]


@pytest.mark.parametrize("place", [".", "a"])
def test_an_output_on_top_of_the_input_is_wrong_usage(study, cli, place):
    before = set(study.rglob("*"))
    assert cli("extract", study, "-o", study / place).exit_code == 2
    assert set(study.rglob("*")) == before


def test_a_foreign_file_in_the_way_stops_the_run(study, out, cli):
    out.mkdir()
    (out / "b.parquet").write_text("mine")
    assert cli("extract", study, "-o", out, "--jobs", 1).exit_code == 2
    assert (out / "b.parquet").read_text() == "mine"


def test_no_report_removes_the_report_of_an_earlier_run(study, out, cli):
    cli("extract", study, "-o", out, "--jobs", 1)
    assert (out / "report.html").exists()
    cli("extract", study, "-o", out, "--no-report")
    assert not (out / "report.html").exists()


@pytest.mark.parametrize("name", ["NA", "007", "-a", "#1", "a,b;c", "x ", "Zoe\u0308", "a.b"])
def test_any_folder_name_finds_its_features_again(study, out, name):
    (study / "a").rename(study / name)
    extract(study, out, jobs=1)
    found = {each.recording: len(each.load()) for each in open_features(out)}
    assert found == {unicodedata.normalize("NFC", name.strip()): 20, "b": 20}


def test_two_recordings_never_share_a_file(tmp_path, out):
    for place in ("a/left", "a/right", "a.left"):
        night(tmp_path / "study" / place)
    table = extract(tmp_path / "study", out, jobs=1)
    failed = table[table["status"] == "failed"]
    assert failed[["recording", "device"]].to_numpy().tolist() == [["a", "left"]]
    assert parquets(out) == ["a.left.parquet", "a.right.parquet"]


def test_every_real_sleep_accel_night_keeps_all_its_scored_epochs(data, out):
    study = data / "studies/sleep-accel"
    table = extract(study, out, jobs=1, report=False).set_index("recording")
    assert set(table["status"]) == {"ok"}
    assert "Low coverage" in table.loc["7749105", "message"]
    for each in open_features(out):
        scored = pd.read_csv(next((study / each.recording).glob("hypnogram.*")))["stage"]
        found = pd.read_parquet(each.path)["reference"]
        assert (found != "Unscored").sum() == (~scored.isin(["?", "Unscored"])).sum()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_folder_name_that_is_not_unicode_is_no_obstacle(study, out):
    (study / "a").rename(study / os.fsdecode(b"caf\xe9"))
    (study / os.fsdecode(b"vid\xe9")).mkdir()
    assert extract(study, out, jobs=1)["status"].tolist() == ["ok", "ok", "failed"]
    assert len(open_features(out)) == 2
