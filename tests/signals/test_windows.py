import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage, signal

from wristsleep.signals.sampling import band_pass, fast_fft_size
from wristsleep.signals.windows import moving_max, moving_mean, moving_quantile

series = st.lists(st.floats(-1e3, 1e3), min_size=12, max_size=60).map(np.array)


@given(series, st.integers(1, 10))
def test_mirrored_windows_agree_with_scipy(values, half_width):
    width = 2 * half_width + 1
    assert np.array_equal(moving_max(values, width), ndimage.maximum_filter1d(values, width))
    median = ndimage.median_filter(values, width, mode="mirror")
    assert np.array_equal(moving_quantile(values, width, 0.5, "mirror"), median)
    mean = ndimage.uniform_filter1d(values, width, mode="mirror")
    assert moving_mean(values, width, "mirror") == pytest.approx(mean, abs=1e-9)


@given(series, st.integers(1, 10), st.sets(st.integers(0, 11)), st.floats(0, 1))
def test_shrinking_windows_agree_with_pandas(values, half_width, gaps, quantile):
    values[list(gaps)], width = np.nan, 2 * half_width + 1
    rolling = pd.Series(values).rolling(width, center=True, min_periods=1)
    assert_allclose(moving_mean(values, width), rolling.mean(), atol=1e-9)
    assert_allclose(moving_quantile(values, width, quantile), rolling.quantile(quantile), atol=1e-3)


@given(series, st.integers(1, 5))
def test_the_two_rules_for_edges_differ_only_at_the_edges(values, half_width):
    width, inner = 2 * half_width + 1, slice(half_width, -half_width)
    for statistic in (moving_mean, moving_quantile):
        mirrored = statistic(values, width, edges="mirror")
        assert_allclose(statistic(values, width)[inner], mirrored[inner], atol=1e-3)


def test_band_pass_is_a_butterworth_filter_run_both_ways():
    noise = np.random.default_rng(0).normal(size=5000).cumsum()
    expected = signal.sosfiltfilt(signal.butter(5, (3, 11), "band", fs=50, output="sos"), noise)
    assert band_pass(noise, 50, (3, 11), 5)[100:-100] == pytest.approx(expected[100:-100], abs=1e-3)


@given(st.integers(1, 10**8))
def test_a_quick_size_wastes_little(least):
    assert least <= fast_fft_size(least) <= max(8, 1.25 * least)
