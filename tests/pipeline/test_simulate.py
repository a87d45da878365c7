import numpy as np
import pandas as pd
import pyedflib
import pytest

from wristsleep.core.settings import Settings
from wristsleep.core.stages import LABELS
from wristsleep.io.study.reader import find_recordings, read_recording
from wristsleep.pipeline.simulate import simulate
from wristsleep.signals.alignment import align
from wristsleep.signals.preprocessing import preprocess_wrist


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    simulate(folder, subjects=2, hours=0.5, seed=3, jobs=1)
    return folder


def test_the_files_alone_give_back_the_true_clocks_and_stages(study):
    settings = Settings()
    truth = pd.read_csv(study / "truth.csv").set_index(["recording", "device"])
    sources = find_recordings(study, settings.reading)
    assert [source.subject for source in sources] == ["subject01", "subject02"]
    for source in sources:
        recording = read_recording(source, settings.reading)
        stages = pd.read_csv(study / source.name / "truth/stages.csv")["stage"]
        assert [LABELS[stage] for stage in recording.hypnogram.stages] == stages.tolist()
        assert [wrist.device for wrist in recording.wrists] == ["left", "right"]
        for wrist in recording.wrists:
            found = align(
                preprocess_wrist(wrist, settings.signals), recording.psg, settings.signals
            )
            offset_s, drift_ppm, transit_s = truth.loc[source.name, wrist.device]
            assert found.offset_s == pytest.approx(offset_s + transit_s, abs=0.1)
            assert found.drift_ppm == pytest.approx(drift_ppm, abs=5)


def test_the_psg_is_a_valid_edf_plus_scored_throughout(study):
    with pyedflib.EdfReader(str(study / "night01/psg.edf")) as edf:
        assert (edf.getSignalLabels(), edf.file_duration) == (["ECG"], 1800)
        onsets_s, durations_s, _ = edf.readAnnotations()
    assert np.array_equal(np.append(onsets_s, 1800), np.append(0, durations_s.cumsum()))


def test_a_night_depends_on_the_seed_and_not_on_the_number_of_subjects(cli, study, tmp_path):
    log = "night01/left/log.csv"
    for seed in (3, 4):
        result = cli("simulate", "-o", tmp_path, "--subjects", 1, "--hours", 0.5, "--seed", seed)
        assert result.exit_code == 0
        assert ((tmp_path / log).read_bytes() == (study / log).read_bytes()) == (seed == 3)


@pytest.mark.parametrize(
    "option", [("--subjects", 0), ("--hours", "nan"), ("--hours", 1e6), ("--rate-hz", 1)]
)
def test_an_impossible_design_is_wrong_usage(cli, tmp_path, option):
    result = cli("simulate", "-o", tmp_path / "study", *option)
    assert (result.exit_code, (tmp_path / "study").exists()) == (2, False)
    assert "must be from" in result.stderr


def test_a_real_study_is_not_overwritten(cli, tmp_path):
    (tmp_path / "recordings.csv").write_text("mine")
    assert cli("simulate", "-o", tmp_path, "--hours", 0.1).exit_code == 2
    assert (tmp_path / "recordings.csv").read_text() == "mine"
