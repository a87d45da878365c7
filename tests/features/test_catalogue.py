import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scripts import document_features
from tests.nights import night, stages_of, wrist_of
from wristsleep.core.recording import Beats, HeartRate, Motion, Wrist
from wristsleep.features import compute
from wristsleep.features.catalogue import FEATURES
from wristsleep.features.compute import compute_features


def beats_at(time_s):
    return Beats(time_s, np.diff(time_s, prepend=np.nan))


def modulated_beats(hz, amplitude_s, duration_s=1800):
    time_s = [0.0]
    while time_s[-1] < duration_s:
        time_s.append(time_s[-1] + 0.9 + amplitude_s * np.sin(2 * np.pi * hz * time_s[-1]))
    return beats_at(np.array(time_s))


def test_there_are_180_features_in_the_papers_three_groups():
    assert len(FEATURES) == 180
    assert {feature.group for feature in FEATURES.values()} == {"motion", "heart", "breath"}
    assert {
        name for name in night(0) if name.split("_")[0] in ("motion", "heart", "breath")
    } == set(FEATURES)


def test_the_docs_page_is_the_catalogue():
    assert document_features.PAGE.read_text("utf-8") == document_features.page()


def test_a_band_is_left_out_where_its_window_cannot_resolve_it():
    assert {"heart_hf_30s", "heart_lf_2min", "heart_vlf_5min"} <= set(FEATURES)
    assert not {"heart_lf_30s", "heart_vlf_30s", "heart_vlf_2min"} & set(FEATURES)


@pytest.mark.parametrize(
    ("without", "missing"),
    [
        ({}, set()),
        ({"beats": None}, {"beats"}),
        ({"motion": None}, {"counts", "axes"}),
        ({"beats": None, "heart_rate": None}, {"beats", "rate"}),
    ],
)
def test_exactly_the_features_that_the_input_cannot_support_are_missing(without, missing):
    columns = night(1, **without)
    for name, feature in FEATURES.items():
        present = np.isfinite(columns[name]).mean()
        assert present == 0 if feature.needs in missing else present > 0.85, name


def test_heart_rate_once_a_minute_has_a_level_and_no_variation():
    time_s = 60.0 * np.arange(60)
    columns = compute_features(Wrist(heart_rate=HeartRate(time_s, 60 + time_s % 7)), 0, 118)
    assert np.isfinite(columns["heart_rate_mean_30s"]).all()
    assert np.isnan(columns["heart_rate_step_5min"]).all()


def test_hrv_agrees_with_neurokit2_on_real_beats(data):
    with warnings.catch_warnings(action="ignore"):
        import neurokit2
    time_s = np.loadtxt(data / "studies/slpdb/slp01a/beats.csv", skiprows=1)
    columns = compute_features(Wrist(beats=beats_at(time_s)), 0, 240)
    ratios = []
    for epoch in range(10, 230, 20):
        first, last = np.searchsorted(time_s, 30 * epoch + 15 + np.array([-150, 150]))
        peaks = np.round(1000 * time_s[first - 1 : last]).astype(int)
        with warnings.catch_warnings(action="ignore"):
            peer = neurokit2.hrv_time(peaks, 1000).iloc[0]
            bands = neurokit2.hrv_frequency(peaks, 1000, normalize=False).iloc[0]
        assert columns["heart_sdnn_5min"][epoch] == pytest.approx(peer["HRV_SDNN"], rel=1e-4)
        # The window's first difference reaches one interval further back than the peer's.
        assert columns["heart_rmssd_5min"][epoch] == pytest.approx(peer["HRV_RMSSD"], rel=0.01)
        assert columns["heart_pnn50_5min"][epoch] == pytest.approx(peer["HRV_pNN50"], abs=0.4)
        assert columns["heart_rate_mean_5min"][epoch] == pytest.approx(
            60_000 / peer["HRV_MeanNN"], rel=0.003
        )
        ratios.append(
            [columns[f"heart_{b.lower()}_5min"][epoch] / bands[f"HRV_{b}"] for b in BANDS]
        )
    # One taper against Welch's several: single windows differ, but not on average.
    assert np.median(ratios, axis=0) == pytest.approx([1, 1], abs=0.15)


BANDS = ("LF", "HF")


@pytest.mark.parametrize(("hz", "band"), [(0.25, "hf"), (0.1, "lf"), (0.027, "vlf")])
def test_a_sinusoid_puts_its_variance_in_its_band(hz, band):
    columns = compute_features(Wrist(beats=modulated_beats(hz, 0.04)), 0, 60)
    power = {name: columns[f"heart_{name}_10min"][30] for name in ("hf", "lf", "vlf")}
    assert power.pop(band) == pytest.approx(40**2 / 2, rel=0.08)
    assert max(power.values()) < 10


def test_breathing_rate_is_that_of_the_sinus_arrhythmia():
    columns = compute_features(Wrist(beats=modulated_beats(0.25, 0.04)), 0, 60)
    assert columns["breath_rate_mean_2min"][30] == pytest.approx(15, abs=0.2)


def test_no_difference_is_taken_across_a_gap():
    time_s = np.concatenate([np.arange(0, 300, 0.75), np.arange(310, 600, 1.25)])
    interval_s = np.where(time_s < 300, 0.75, 1.25)
    columns = compute_features(Wrist(beats=Beats(time_s, interval_s)), 0, 20)
    assert columns["heart_rmssd_5min"][10] == 0


def test_motion_features_of_one_turn_in_bed():
    counts, axes = np.zeros(80), np.tile([0.0, 0, 1], (80, 1))
    counts[41], axes[41:] = 50, [0, 1, 0]
    columns = compute_features(Wrist(motion=Motion(15.0 * np.arange(80), 15, counts, axes)), 0, 40)
    assert columns["motion_counts_30s"][19:22].tolist() == [0, 50, 0]
    assert columns["motion_rotation_30s"][19:22] == pytest.approx([0, 2**0.5, 0])
    assert (columns["motion_since_movement"][26], columns["motion_till_movement"][16]) == (3, 2)


@pytest.mark.parametrize("bin_s", [1, 5, 10, 30, 60])
def test_counts_per_epoch_do_not_depend_on_the_bin(bin_s):
    time_s = np.arange(0, 600, bin_s, dtype=float)
    columns = compute_features(Wrist(motion=Motion(time_s, bin_s, 0 * time_s + 2 * bin_s)), 0, 20)
    assert columns["motion_counts_30s"] == pytest.approx(60)


def test_steps_are_not_evidence_of_stillness():
    motion = Motion(60.0 * np.arange(10), 60, np.zeros(10), steps=True)
    columns = compute_features(Wrist(motion=motion), 0, 20)
    assert (columns["motion_counts_30s"] == 0).all()
    assert np.isnan(columns["trace_counts_0"]).all()
    assert not columns["quality_motion"].any()


def test_features_do_not_depend_on_how_the_epochs_are_chunked(monkeypatch):
    whole = night(2)
    monkeypatch.setattr(compute, "_CHUNK_EPOCHS", 47)
    for name, values in night(2).items():
        np.testing.assert_allclose(values, whole[name], rtol=1e-4, atol=1e-6, err_msg=name)


@settings(max_examples=15)
@given(st.integers(0, 2**16), st.integers(1, 50), st.floats(-4000, 4000), st.integers(0, 400))
def test_any_stretch_of_any_input_gives_values_or_nan(seed, epochs, start_s, samples):
    random = np.random.default_rng(seed)
    wrist = wrist_of(stages_of(random, 1), random)
    few = Beats(wrist.beats.time_s[:samples], wrist.beats.interval_s[:samples])
    for values in compute_features(replace(wrist, beats=few), start_s, epochs).values():
        assert len(values) == epochs
        assert not np.isinf(values).any()


def test_features_do_not_depend_on_where_a_long_recording_is_cut(monkeypatch):
    random = np.random.default_rng(0)
    stages = np.tile(stages_of(random), 4)
    wrist = wrist_of(stages, random)
    kept = wrist.beats.time_s % 5000 < 4700
    wrist = replace(wrist, beats=Beats(wrist.beats.time_s[kept], wrist.beats.interval_s[kept]))
    whole = compute_features(wrist, 0.0, len(stages))
    monkeypatch.setattr("wristsleep.features.stretches.STRETCH_EPOCHS", 1024)
    assert len(stages) > 1100
    for name, values in compute_features(wrist, 0.0, len(stages)).items():
        np.testing.assert_allclose(values, whole[name], 1e-4, 1e-5, err_msg=name)
