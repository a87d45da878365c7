import numpy as np
import pandas as pd
import pytest

from scripts.evaluate_beats import f1, still_f1, times
from wristsleep.io.edf.writing import Channel, write_edf
from wristsleep.pipeline.beats import beats
from wristsleep.pipeline.simulate import simulate
from wristsleep.simulation.night import PSG_START_S
from wristsleep.simulation.sensors import PULSE_TRANSIT_S


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    study = tmp_path_factory.mktemp("study")
    simulate(study, subjects=1, hours=0.5, offset_s=7, drift_ppm=0)
    return study / "night01"


def test_a_log_gives_pulses_on_its_own_clock_and_none_in_the_artefact(cli, night, tmp_path):
    assert cli("beats", night / "left/log.csv", "-o", tmp_path / "beats.csv").exit_code == 0
    found_s = times(tmp_path / "beats.csv") - PSG_START_S - 7 - PULSE_TRANSIT_S
    true_s = times(night / "truth/beats.csv")
    assert f1(found_s, true_s) > 0.9
    assert np.median(np.abs(found_s[:, None] - true_s).min(axis=1)) < 0.02
    _, start_s, end_s = pd.read_csv(night / "truth/artefacts.csv").iloc[0]
    assert np.sum((found_s > start_s + 2) & (found_s < end_s - 2)) == 0


def test_an_edf_gives_r_peaks_from_its_start(night):
    true_s = times(night / "truth/beats.csv")
    found_s = beats(night / "psg.edf")["time"].to_numpy()
    assert f1(found_s, true_s[(true_s > 0) & (true_s < 1800)]) > 0.999


def test_ppg_in_an_edf_is_timed_from_its_start_too(tmp_path):
    phase = np.arange(120 * 50) / 50 % 1
    write_edf(tmp_path / "watch.edf", PSG_START_S, [Channel("PPG", 50, phase * np.exp(-8 * phase))])
    assert f1(beats(tmp_path / "watch.edf")["time"].to_numpy(), np.arange(120.0)) > 0.97


def test_a_recording_with_two_wrists_names_the_device(night):
    assert set(beats(night)["device"]) == {"left", "right"}


def test_the_output_reads_back_as_beats(night, tmp_path):
    first = beats(night / "left/log.csv", tmp_path / "beats.csv")
    again = beats(tmp_path / "beats.csv")
    assert again["time"].to_numpy() == pytest.approx(first["time"].to_numpy(), abs=1e-3, rel=0)
    assert again["interval"].count() > 0.99 * first["interval"].count()


def test_flat_ppg_gives_an_empty_table_and_says_why(cli, tmp_path):
    pd.DataFrame({"time": np.arange(3000) / 25, "ppg": 5}).to_csv(tmp_path / "ppg.csv", index=False)
    result = cli("beats", tmp_path / "ppg.csv", "-o", tmp_path / "beats.csv")
    assert result.exit_code == 0
    assert "flat or noisy" in result.stderr
    assert (tmp_path / "beats.csv").read_text() == "time,interval\n"


def test_input_without_a_heart_signal_is_refused(cli, tmp_path):
    (tmp_path / "heart_rate.csv").write_text("time,bpm\n0,60\n5,61\n10,60\n")
    write_edf(tmp_path / "psg.edf", PSG_START_S, [Channel("EEG C3", 10, np.sin(np.arange(600)))])
    for name, cause in (("heart_rate.csv", "no PPG"), ("psg.edf", "no usable ECG")):
        result = cli("beats", tmp_path / name, "-o", tmp_path / "beats.csv")
        assert (result.exit_code, (tmp_path / "beats.csv").exists()) == (1, False)
        assert name in result.stderr
        assert cause in result.stderr


def test_the_input_is_never_overwritten(cli, night):
    log = night / "right/log.csv"
    before = log.read_bytes()
    assert cli("beats", log, "-o", log).exit_code == 2
    assert log.read_bytes() == before


def test_real_files_give_their_beats(data):
    person, record = data / "signals/galaxyppg/P04", data / "signals/mitdb/105"
    assert still_f1(beats(person / "ppg.csv")["time"].to_numpy(), person) > 0.93
    assert (
        f1(beats(record / "ecg.edf")["time"].to_numpy(), times(record / "expert_beats.csv")) > 0.99
    )
