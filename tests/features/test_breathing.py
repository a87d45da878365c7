import numpy as np
import pytest

from wristsleep.features import breathing
from wristsleep.features.breathing import breathing_regularity


def tachogram(per_min, amplitude_ms=30.0):
    """Intervals at 2 Hz, given the breathing rate in each 10 s."""
    phase = np.cumsum(np.repeat(per_min, 20)) * 0.5 / 60
    return 1000 + amplitude_ms * np.sin(2 * np.pi * phase)


@pytest.mark.parametrize("usual", [11, 15, 22])
def test_a_wandering_or_unusual_rate_is_less_regular_than_the_usual_one(usual):
    per_min = np.full(600, float(usual))
    per_min[150:180] += np.random.default_rng(0).uniform(-3, 7, 30)
    per_min[390:420] += 6
    regularity = breathing_regularity(tachogram(per_min))
    assert regularity[90:110].min() > 1.3
    assert regularity[51:59].mean() < 1
    assert regularity[131:139].max() < 0.5


def test_noise_is_irregular_and_the_depth_of_the_arrhythmia_does_not_matter():
    noise = np.random.default_rng(0).normal(1000, 20, 12_000)
    assert breathing_regularity(noise).mean() == pytest.approx(0.5, abs=0.1)
    deep, shallow = (tachogram(np.full(300, 14.0), size_ms) for size_ms in (80, 4))
    np.testing.assert_allclose(breathing_regularity(deep), breathing_regularity(shallow), atol=1e-6)


def test_a_gap_and_a_paced_heart_have_no_regularity():
    intervals_ms = tachogram(np.full(300, 14.0))
    intervals_ms[1200:1800] = np.nan
    assert np.flatnonzero(np.isnan(breathing_regularity(intervals_ms))).tolist() == [*range(20, 30)]
    assert np.isnan(breathing_regularity(np.full(6000, 857.0))).all()


def test_a_long_recording_is_the_same_in_chunks(monkeypatch):
    intervals_ms = tachogram(np.random.default_rng(0).normal(14, 2, 900))
    whole = breathing_regularity(intervals_ms)
    monkeypatch.setattr(breathing, "_CHUNK_EPOCHS", 70)
    np.testing.assert_allclose(breathing_regularity(intervals_ms), whole, atol=1e-6)
