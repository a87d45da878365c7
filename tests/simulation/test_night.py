import numpy as np
import pandas as pd
import pytest

from wristsleep.core.settings.signals import SignalSettings
from wristsleep.core.stages import Stage
from wristsleep.signals.breathing import breathing_rate
from wristsleep.signals.preprocessing import preprocess_wrist
from wristsleep.simulation.night import PSG_START_S, Design, simulate_night


@pytest.fixture(scope="module")
def night():
    return simulate_night(Design(hours=7, waking_hours=1, rate_hz=20, offset_s=0, drift_ppm=0))


@pytest.fixture(scope="module")
def wrist(night):
    return preprocess_wrist(night.wrists[0].wrist, SignalSettings())


def by_stage(night, time_s, values):
    return pd.Series(values).groupby(night.hypnogram.at(time_s - PSG_START_S))


def test_the_wrist_moves_most_out_of_bed_then_awake_and_hardly_in_sleep(night, wrist):
    moving = by_stage(night, wrist.motion.time_s, wrist.motion.counts > 0).mean()
    assert moving[Stage.UNSCORED] > moving[Stage.WAKE] > 0.1 > moving[Stage.N2] > 0
    assert wrist.off_wrist == ()


def test_the_heart_is_faster_and_less_even_in_rem_than_in_deep_sleep(night, wrist):
    slow_s = pd.Series(wrist.beats.interval_s).rolling(10).mean()
    intervals = by_stage(night, wrist.beats.time_s, slow_s)
    assert intervals.mean()[Stage.REM] < intervals.mean()[Stage.DEEP]
    assert intervals.std()[Stage.REM] > 1.3 * intervals.std()[Stage.DEEP]


def test_the_true_breathing_rate_shows_in_the_pulses(night, wrist):
    body = night.physiology
    true = np.interp(np.arange(7 * 3600), body.time_s, body.breaths_per_minute)
    assert np.nanmedian(np.abs(breathing_rate(wrist.beats, PSG_START_S, len(true)) - true)) < 0.7


def test_the_ectopic_beats_are_screened_out(night, wrist):
    ectopic_s = PSG_START_S + night.physiology.beats_s[night.physiology.ectopic]
    kept_s = wrist.beats.time_s[np.isfinite(wrist.beats.interval_s)] - 0.25
    assert len(ectopic_s) > 5
    assert np.mean(np.abs(kept_s[:, None] - ectopic_s).min(axis=0) > 0.1) > 0.8
