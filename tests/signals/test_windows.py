import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal

from wristsleep.signals.sampling import band_pass, quick_size
from wristsleep.signals.windows import running_max, running_mean, running_quantile

series = st.lists(st.floats(-1e3, 1e3), min_size=12, max_size=60).map(np.array)


@given(series, st.integers(1, 10))
def test_sliding_statistics_agree_with_scipy(values, reach):
    size = 2 * reach + 1
    assert np.array_equal(running_max(values, reach), ndimage.maximum_filter1d(values, size))
    median = ndimage.median_filter(values, size, mode="mirror")
    assert np.array_equal(running_quantile(values, reach), median)
    mean = ndimage.uniform_filter1d(values, size, mode="mirror")
    assert running_mean(values, reach) == pytest.approx(mean, abs=1e-9)


def test_band_pass_is_a_butterworth_filter_run_both_ways():
    noise = np.random.default_rng(0).normal(size=5000).cumsum()
    expected = signal.sosfiltfilt(signal.butter(5, (3, 11), "band", fs=50, output="sos"), noise)
    assert band_pass(noise, 50, (3, 11), 5)[100:-100] == pytest.approx(expected[100:-100], abs=1e-3)


@given(st.integers(1, 10**8))
def test_a_quick_size_wastes_little(least):
    assert least <= quick_size(least) <= max(8, 1.25 * least)
