import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scripts.evaluate_beats import breathing_errors, screened, times
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Beats, HeartRate
from wristsleep.signals.breathing import breathing_rate
from wristsleep.signals.screening import CONSECUTIVE_S, screen_beats, screen_heart_rate


def heart(seconds=300, mean_s=0.9, swing_s=0.03, per_minute=15.0):
    time_s = [0.0]
    while time_s[-1] < seconds:
        breath = np.sin(2 * np.pi * per_minute / 60 * time_s[-1])
        time_s.append(time_s[-1] + mean_s + swing_s * breath)
    return np.array(time_s)


def dropped(beats):
    return np.flatnonzero(np.isnan(beats.interval_s))[1:].tolist()


def test_a_missed_beat_loses_its_interval():
    assert dropped(screened(np.delete(heart(), 100))) == [100]


@pytest.mark.parametrize("share", [0.15, 0.3, 0.5, 0.7, 0.85])
def test_an_extra_beat_loses_both_parts_of_its_interval(share):
    time_s = heart()
    lost = dropped(screened(np.insert(time_s, 100, time_s[99] + 0.9 * share)))
    assert {100, 101} <= set(lost) <= {99, 100, 101, 102}


@pytest.mark.parametrize("shift_s", [-0.35, -0.22, 0.25])
def test_an_ectopic_or_misplaced_beat_loses_the_intervals_on_both_sides(shift_s):
    time_s = heart()
    time_s[100] += shift_s
    assert {100, 101} <= set(dropped(screened(time_s))) <= {100, 101, 102}


@pytest.mark.parametrize(("swing_s", "per_minute"), [(0.18, 14), (0.1, 20), (0.35, 1.5)])
def test_sinus_arrhythmia_and_apnoea_swings_are_kept(swing_s, per_minute):
    assert dropped(screened(heart(mean_s=1.1, swing_s=swing_s, per_minute=per_minute))) == []


def test_nearly_every_interval_of_the_apnoea_cohort_is_kept(data):
    for path in data.glob("studies/slpdb/*/beats.csv"):
        assert np.isfinite(screened(times(path)).interval_s).mean() > 0.98


def test_no_interval_spans_a_gap():
    time_s = heart()
    assert np.nanmax(screened(time_s[(time_s < 100) | (time_s > 104)]).interval_s) < 0.94


@pytest.mark.parametrize("resolution_s", [1, 5])
def test_coarse_stamps_are_refined_and_lost_stretches_stay_gaps(resolution_s):
    true_s = heart(1800)
    kept = np.flatnonzero(true_s % 70 < 56)[1:]
    stamps_s = true_s[kept] // resolution_s * resolution_s
    beats = screen_beats(Beats(stamps_s, np.diff(true_s)[kept - 1]))
    consecutive = np.abs(np.diff(beats.time_s) - beats.interval_s[1:]) < CONSECUTIVE_S
    assert len(beats.time_s) > 0.99 * len(kept)
    assert consecutive.mean() > 0.97
    assert np.sum(np.diff(beats.time_s) > 8) == np.sum(np.diff(kept) > 1)
    assert np.all(np.diff(beats.time_s) > 0)


def test_whole_second_stamps_without_intervals_are_refused():
    with pytest.raises(WristsleepError, match="whole seconds"):
        screened(np.floor(heart()))


@given(st.lists(st.tuples(st.floats(0, 5), st.floats(-1, 5) | st.just(np.nan)), max_size=25))
def test_any_table_gives_ordered_beats_with_plausible_intervals(rows):
    steps_s, interval_s = np.array(rows).reshape(-1, 2).T
    beats = screen_beats(Beats(steps_s.cumsum(), interval_s))
    assert np.all(np.diff(beats.time_s) >= 0)
    assert not np.any((beats.interval_s < 0.27) | (beats.interval_s > 2.4))
    assert len(breathing_rate(beats, 0, 40)) == 40


def test_stand_ins_for_no_reading_are_dropped():
    rate = screen_heart_rate(HeartRate(np.arange(5.0), np.array([60, 0, 255, np.nan, 38])))
    assert (rate.time_s.tolist(), rate.bpm.tolist()) == ([0, 4], [60, 38])


@pytest.mark.parametrize("per_minute", [9, 12.4, 16, 21, 27])
def test_the_breathing_rate_is_that_of_the_sinus_arrhythmia(per_minute):
    rate = breathing_rate(screened(heart(2400, 0.8, per_minute=per_minute)), 30, 2300)
    assert rate == pytest.approx(per_minute, abs=0.2)


def test_breathing_rate_survives_short_gaps_but_is_not_invented():
    time_s = heart(600)
    rate = breathing_rate(screened(time_s[time_s % 35 < 28]), 0, 900)
    assert np.isfinite(rate[:600]).mean() > 0.85
    assert np.nanmedian(np.abs(rate - 15)) < 0.3
    assert np.isnan(rate[610:]).all()
    assert np.isnan(breathing_rate(screened(heart(swing_s=0)), 0, 300)).all()


def test_breathing_rate_on_bidmc_is_within_one_a_minute(data):
    assert max(breathing_errors(data / "signals/bidmc01").values()) < 1


def test_a_chest_strap_log_gives_consecutive_beats_and_breathing(data):
    table = pd.read_csv(data / "studies/mmash/user_12/beats.csv.gz", parse_dates=["time"])
    time_s = (table["time"] - table["time"][0]).dt.total_seconds().to_numpy()
    beats = screen_beats(Beats(time_s, table["interval"].to_numpy()))
    assert np.mean(np.abs(np.diff(beats.time_s) - beats.interval_s[1:]) < CONSECUTIVE_S) > 0.9
    assert np.isfinite(breathing_rate(beats, 0, int(time_s[-1]))).mean() > 0.8


def test_signal_processing_does_not_wait_for_scipy():
    modules = "sys, wristsleep.signals.preprocessing, wristsleep.signals.alignment"
    code = f"import {modules}; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("step_s", "minutes", "kept"), [(5, 10, True), (5, 25, False), (60, 40, True), (60, 70, False)]
)
def test_a_reading_that_a_sensor_repeats_for_long_is_dropped(step_s, minutes, kept):
    time_s = np.arange(0.0, 3 * 3600, step_s)
    held = (time_s >= 3600) & (time_s < 3600 + 60 * minutes)
    bpm = np.where(held, 72, np.random.default_rng(0).integers(55, 60, len(time_s)))
    found = screen_heart_rate(HeartRate(time_s, bpm.astype(float)))
    assert np.array_equal(found.time_s, time_s[kept | ~held])


def test_screening_does_not_depend_on_where_a_long_run_of_beats_is_cut(monkeypatch):
    random = np.random.default_rng(0)
    interval_s = random.normal(0.9, 0.03, 20_000) * random.choice(
        [1, 0.5, 2], 20_000, p=[0.98, 0.01, 0.01]
    )
    beats = Beats(np.floor(np.cumsum(interval_s)), interval_s)
    whole = screen_beats(beats)
    monkeypatch.setattr("wristsleep.core.arrays.STRETCH_ROWS", 2560)
    np.testing.assert_allclose(screen_beats(beats).time_s, whole.time_s)
    np.testing.assert_array_equal(screen_beats(beats).interval_s, whole.interval_s)
    assert 0.01 < np.isnan(whole.interval_s).mean() < 0.1
