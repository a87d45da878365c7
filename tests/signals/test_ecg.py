import neurokit2 as nk
import numpy as np
import pytest

from scripts.evaluate_beats import ecg_f1, f1
from wristsleep.core.recording import Segment
from wristsleep.signals.ecg import find_r_peaks
from wristsleep.simulation.night import Design, simulate_night


@pytest.fixture(scope="module")
def night():
    return simulate_night(Design(hours=0.5, rate_hz=10), seed=0)


def beats_between(night, start_s, end_s):
    beats_s = night.physiology.beats_s
    return beats_s[(beats_s > start_s) & (beats_s < end_s)]


@pytest.mark.parametrize("gain", [1e-3, -1e3])
@pytest.mark.parametrize("step", [1, 2])
def test_r_peaks_are_timed_to_a_millisecond_either_way_up(night, gain, step):
    (ecg,) = night.psg.ecg
    found_s = find_r_peaks([Segment(0, ecg.rate_hz / step, gain * ecg.value[::step])]).time_s
    inside = (found_s > 1) & (found_s < 1799)
    assert found_s[inside] == pytest.approx(beats_between(night, 1, 1799), abs=0.0015)


@pytest.mark.parametrize("rate_hz", [64, 250, 1000])
def test_r_peaks_agree_with_neurokits_on_its_own_synthetic_ecg(rate_hz):
    ecg = nk.ecg_simulate(30, sampling_rate=rate_hz, method="simple", random_state=0)
    peer_s = nk.ecg_findpeaks(nk.ecg_clean(ecg, rate_hz), rate_hz)["ECG_R_Peaks"] / rate_hz
    assert f1(find_r_peaks([Segment(0, rate_hz, ecg)]).time_s, peer_s) > 0.97


@pytest.mark.parametrize("noise_mv", [0, 0.01, 0.5])
def test_a_lead_that_is_off_gives_no_beats(night, noise_mv):
    (ecg,) = night.psg.ecg
    value, off = ecg.value.copy(), slice(600 * 200, 900 * 200)
    value[off] = np.random.default_rng(0).normal(0, noise_mv, 300 * 200)
    found_s = find_r_peaks([Segment(0, 200, value)]).time_s
    assert not np.any((found_s > 605) & (found_s < 895))
    assert (
        f1(found_s, np.append(beats_between(night, 0, 600), beats_between(night, 900, 1800))) > 0.99
    )


def test_no_interval_joins_two_segments(night):
    value = night.psg.ecg[0].value
    pieces = [
        Segment(0, 200, value[:4000]),
        Segment(20.2, 200, value[:9]),
        Segment(21, 200, value[4200:8000]),
    ]
    beats = find_r_peaks(pieces)
    assert np.isnan(beats.interval_s[beats.time_s > 20][0])
    assert f1(beats.time_s, beats_between(night, 0, 40)) > 0.97


def test_a_flat_or_empty_ecg_gives_no_beats():
    assert (
        len(find_r_peaks([Segment(0, 256, np.ones(9999)), Segment(99, 256, np.empty(0))]).time_s)
        == 0
    )


def test_mitdb_f1_is_no_worse_than_neurokits_on_any_record(data):
    scores = np.array([ecg_f1(record) for record in (data / "signals/mitdb").iterdir()])
    assert np.all(scores[:, 0] >= scores[:, 1])
    assert scores[:, 0].mean() > 0.98
