"""With `--detector neurokit2`, the beats are those of NeuroKit2 called directly."""

import subprocess
import sys

import neurokit2 as nk
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.recording import Ppg, Segment
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.io.edf.writing import Channel, write_edf
from wristsleep.signals import neurokit
from wristsleep.signals.detectors import find_ecg_beats, find_pulses

NEUROKIT = SignalSettings(detector="neurokit2")
TIME_S = np.arange(120 * 100) / 100
PHASE = (1.1 * TIME_S + 0.3 * np.sin(TIME_S / 3)) % 1
NOISE = np.random.default_rng(0).normal(0, 0.01, len(TIME_S))
PPG = PHASE**2 * np.exp(-9 * PHASE) * 150 + NOISE
ECG = np.exp(-(((PHASE - 0.5) / 0.02) ** 2)) + NOISE


def ppg_peaks_s(value):
    return nk.ppg_peaks(nk.ppg_clean(value, 100), 100)[1]["PPG_Peaks"] / 100


def r_peaks_s(value):
    return nk.ecg_peaks(nk.ecg_clean(value, 100), 100)[1]["ECG_R_Peaks"] / 100


@pytest.mark.parametrize("sign", [1, -1])
def test_pulses_are_neurokits_in_either_polarity(sign):
    expected_s = ppg_peaks_s(PPG)
    assert len(expected_s) > 125
    assert_allclose(find_pulses(Ppg(TIME_S, sign * PPG), NEUROKIT).time_s, expected_s)


def test_no_interval_spans_a_gap_and_flat_signal_has_no_beats():
    beats = find_ecg_beats([Segment(0, 100, ECG), Segment(120.5, 100, ECG)], NEUROKIT)
    assert_allclose(beats.time_s, np.append(r_peaks_s(ECG), 120.5 + r_peaks_s(ECG)))
    assert np.isnan(beats.interval_s[len(beats.time_s) // 2])
    assert len(find_ecg_beats([Segment(0, 100, np.ones(1000))], NEUROKIT).time_s) == 0
    assert len(find_pulses(Ppg(TIME_S, np.ones(len(TIME_S))), NEUROKIT).time_s) == 0


def test_a_long_signal_has_the_same_beats_although_it_is_given_in_parts(monkeypatch):
    monkeypatch.setattr(neurokit, "LONGEST_S", 50)
    assert_allclose(find_ecg_beats([Segment(0, 100, ECG)], NEUROKIT).time_s, r_peaks_s(ECG))
    assert_allclose(find_pulses(Ppg(TIME_S, PPG), NEUROKIT).time_s, ppg_peaks_s(PPG))


def test_the_option_chooses_the_detector_for_a_log_and_for_an_edf(cli, tmp_path):
    pd.DataFrame({"time": TIME_S, "ppg": PPG}).to_csv(tmp_path / "ppg.csv", index=False)
    write_edf(tmp_path / "psg.edf", 1.7e9, [Channel("ECG", 100, ECG)])
    for name, expected_s in (("ppg.csv", ppg_peaks_s(PPG)), ("psg.edf", r_peaks_s(ECG))):
        output = tmp_path / f"beats of {name}.csv"
        assert cli("beats", tmp_path / name, "-o", output, "--detector", "neurokit2").exit_code == 0
        assert_allclose(pd.read_csv(output)["time"], expected_s, atol=1e-4)


def test_a_slow_ppg_and_an_unknown_detector_are_refused():
    with pytest.raises(WristsleepError, match="more than 16 Hz"):
        find_pulses(Ppg(TIME_S[::10], PPG[::10]), NEUROKIT)
    with pytest.raises(UsageError, match=r"signals\.detector"):
        SignalSettings(detector="pan")


def test_neurokit_is_imported_only_when_chosen():
    script = "import sys, wristsleep.signals.detectors; print('neurokit2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
