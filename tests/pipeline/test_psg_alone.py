"""Recordings that have a PSG or an ECG patch, and no wrist device."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from wristsleep import Settings, extract, inspect, stage
from wristsleep.io.edf.psg import read_pulse_wave
from wristsleep.io.edf.writing import Channel, write_edf
from wristsleep.io.study.reader import read_wrists
from wristsleep.signals.preprocessing import preprocess_wrist

START_S = pd.Timestamp("2024-03-01 23:00:10").timestamp()
SECONDS = 600
RANDOM = np.random.default_rng(0)


def wave(rate_hz, bpm, width_s):
    """Peaks at a rate that breathes and drifts a little, unlike a pacemaker's, around `bpm`."""
    time_s = np.arange(SECONDS * rate_hz) / rate_hz
    phase = (time_s + 0.03 * np.sin(1.5 * time_s) + 1.2 * np.sin(0.01 * time_s)) * bpm / 60
    return np.exp(-(((phase % 1 - 0.5) * 60 / bpm / width_s) ** 2)) + noise(rate_hz, 0.01)


def noise(rate_hz, sd=1.0):
    return RANDOM.normal(0, sd, SECONDS * rate_hz)


EEG = Channel("EEG C3", 100, noise(100))
ECG = Channel("ECG II", 200, wave(200, 60, 0.012))
PULSE = Channel("Pleth", 100, wave(100, 75, 0.15))
AXES = [Channel(f"Accelerometer_{axis}", 25, noise(25, 0.01) + 0.58, "g") for axis in "XYZ"]


def recording(folder, channels, start_s=START_S):
    folder.mkdir(parents=True)
    write_edf(folder / "psg.edf", start_s, channels)
    stages = ["Wake"] * 5 + ["N2"] * 15
    pd.DataFrame({"time": 30 * np.arange(20), "stage": stages}).to_csv(
        folder / "hypnogram.csv", index=False
    )
    return folder


@pytest.mark.parametrize("start_s", [START_S, 83_000.0], ids=["dated", "undated"])
@pytest.mark.parametrize(
    ("channels", "bpm", "moves", "said"),
    [
        ([EEG, ECG, PULSE, *AXES], 60, False, "ECG channel 'ECG II'."),
        ([EEG, PULSE], 75, False, "pulse channel 'Pleth'"),
        ([EEG, replace(PULSE, label="Pulse")], 75, False, "pulse channel 'Pulse'"),
        ([EEG, Channel("ECG", 200, noise(200)), PULSE], 75, False, "pulse channel is used"),
        ([ECG, *AXES], 60, True, "accelerometer"),
    ],
    ids=["psg", "no ecg", "bare label", "lead off", "patch"],
)
def test_beats_come_from_the_ecg_or_else_the_pulse(tmp_path, channels, bpm, moves, said, start_s):
    night = recording(tmp_path / "night", channels, start_s)
    (row,) = extract(night, tmp_path / "out", report=False).to_dict("records")
    assert said in row["message"]
    features = pd.read_parquet(tmp_path / "out/night.parquet")
    assert features["reference"].tolist() == ["Wake"] * 5 + ["Light"] * 15
    np.testing.assert_allclose(features["heart_rate_mean_30s"], bpm, atol=1.5)
    assert (features["quality_motion"].mean() > 0.9) == moves
    staged = stage(night, in_bed=True)
    assert said in staged.recordings["message"][0]
    assert staged.epochs["stage"].ne("Unscored").all()


def test_an_oximeters_rate_is_not_taken_for_a_pulse_wave(tmp_path):
    rate = Channel("Pulse", 100, np.repeat(RANDOM.integers(58, 63, SECONDS), 100).astype(float))
    assert read_pulse_wave(recording(tmp_path / "night", [EEG, rate]) / "psg.edf") is None


def test_a_wrist_that_only_moves_never_borrows_the_psgs_heart(tmp_path):
    night = recording(tmp_path / "night", [EEG, ECG])
    motion = pd.DataFrame({"time": 15 * np.arange(40), "counts": np.arange(40) % 7 * 10})
    motion.to_csv(night / "motion.csv", index=False)
    extract(night, tmp_path / "out", report=False)
    assert not pd.read_parquet(tmp_path / "out/night.parquet")["quality_heart"].any()


def test_a_wrist_file_that_cannot_be_read_is_not_passed_over_for_the_ecg(tmp_path):
    night = recording(tmp_path / "night", [EEG, ECG])
    (night / "heart_rate.csv").write_text("time,bpm\n")
    assert extract(night, tmp_path / "out", report=False)["status"].tolist() == ["failed"]


def test_a_psg_without_a_heart_signal_is_told_what_it_lacks(tmp_path):
    table = extract(recording(tmp_path / "night", [EEG]), tmp_path / "out", report=False)
    assert "a PSG with an ECG or a pulse wave" in table["message"][0]


def test_a_real_patch_gives_its_motion_and_few_beats_from_mains_hum(data, tmp_path):
    assert not inspect(data / "devices/faros")[0].problems
    table = extract(data / "devices/faros", tmp_path, report=False)
    features = pd.read_parquet(next(tmp_path.glob("*.parquet")))
    assert features["quality_motion"].max() == 1
    assert features["quality_beats"].max() < 0.2
    assert "irregular or implausible" in table["message"][0]


def test_the_ecg_and_the_pulse_wave_of_a_real_psg_give_one_heart_rate(data):
    (wrist,) = read_wrists(data / "edf/nox-a1-utf8-labels.edf", Settings().reading)
    ecg, pulse = (
        preprocess_wrist(each, Settings().signals).beats
        for each in (wrist, replace(wrist, ecg=None))
    )
    assert np.nanmedian(ecg.interval_s) == pytest.approx(np.nanmedian(pulse.interval_s), abs=0.02)
