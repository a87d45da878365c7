"""The downloads are generated here, in the layouts that PhysioNet documents."""

import numpy as np
import pandas as pd
import pytest

from scripts.convert_physionet import convert
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings import Settings
from wristsleep.core.stages import Stage
from wristsleep.io.study.reader import find_recordings, read_recording


@pytest.fixture
def watch(tmp_path):
    """Three minutes of PSG after a minute of daytime wear, with shaking from 60 to 75 s."""
    root = tmp_path / "download" / "sleep-accel-1.0.0"
    for folder in ("labels", "heart_rate", "motion"):
        (root / folder).mkdir(parents=True)
    labels = np.column_stack([np.arange(0, 210, 30), [-1, 0, 1, 2, 3, 4, 5]])
    np.savetxt(root / "labels/007_labeled_sleep.txt", labels, "%d")
    heart = np.column_stack([np.arange(-58.5, 300, 5), 50 + np.arange(72)])
    np.savetxt(root / "heart_rate/007_heartrate.txt", np.tile(heart, (3, 1)), "%g", ",")
    time_s = np.arange(-60, 300, 0.02)
    z = -1 + 0.5 * np.sin(2 * np.pi * 6 * time_s) * ((time_s > 61) & (time_s < 74))
    motion = np.column_stack([time_s, 0 * z + 0.1, 0 * z - 0.2, z])
    np.savetxt(root / "motion/007_acceleration.txt", motion, "%.6f")
    return root


def test_sleep_accel_is_cut_to_the_psg_and_reduced(watch, tmp_path):
    assert convert("sleep-accel", watch.parent, tmp_path / "study") == 1
    (source,) = find_recordings(tmp_path / "study", Settings().reading)
    recording = read_recording(source, Settings().reading)
    (wrist,) = recording.wrists
    assert recording.subject == "007"
    assert [Stage(stage).label for stage in recording.hypnogram.stages[-6:]] == [
        *("Wake", "N1", "N2", "Deep", "Deep", "REM")
    ]
    assert wrist.heart_rate.time_s.tolist() == np.arange(1.5, 210, 5).tolist()
    assert wrist.heart_rate.bpm.tolist() == list(range(62, 104))
    assert wrist.motion.time_s.tolist() == list(range(0, 210, 15))
    assert wrist.motion.time_s[wrist.motion.counts > 0].tolist() == [60]
    assert wrist.motion.xyz_g[0] == pytest.approx([0.1, 0.2, 1])


def test_slpdb_keeps_beats_and_stages_and_joins_one_persons_records(tmp_path):
    wfdb = pytest.importorskip("wfdb")
    download = tmp_path / "download"
    download.mkdir()
    for name in ("slp01a", "slp01b", "slp67x"):
        (download / f"{name}.hea").write_text(
            f"{name} 1 250/0.033333333(94) 45000 23:07:00 19/1/1989\n"
            f"{name}.dat 212 -200/mV 12 0 0 0 0 ECG\n# 40 M 80 x\n"
        )
        notes = {1: "W", 7500: "1 OA LA", 15000: "MT", 22500: "4", 37500: "R H"}
        samples = np.array([25, 275, 300, 500, 3000])
        for marks in (
            wfdb.Annotation(name, "st", np.array([*notes]), ['"'] * 5, aux_note=[*notes.values()]),
            wfdb.Annotation(name, "ecg", samples, list("NV~NN")),
        ):
            wfdb.write_annotations(download / f"{name}.{marks.extension}", marks)
    study = tmp_path / "study"
    assert convert("slpdb", download, study) == 3
    assert pd.read_csv(study / "recordings.csv").subject.tolist() == ["slp01", "slp01", "slp67"]
    assert pd.read_csv(study / "slp01a/beats.csv").time.tolist() == [0.1, 1.1, 2, 12]
    stages = pd.read_csv(study / "slp01a/hypnogram.csv", index_col="time").stage.to_dict()
    assert stages == {0: "W", 30: "N1", 60: "?", 90: "N3", 150: "REM"}


def test_a_damaged_or_wrong_download_writes_nothing(watch, tmp_path):
    with pytest.raises(WristsleepError, match=r"no file named \*\.st"):
        convert("slpdb", watch, tmp_path / "study")
    (watch / "labels/007_labeled_sleep.txt").write_text("0 0\n30 9\n")
    with pytest.raises(WristsleepError, match="unknown stage '9'"):
        convert("sleep-accel", watch, tmp_path / "study")
    assert not list((tmp_path / "study").glob("[!.]*"))
