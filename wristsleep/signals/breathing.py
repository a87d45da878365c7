"""Breathing rate from the sinus arrhythmia in beat intervals (Beattie 2017, section 2.5)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.recording import Beats
from wristsleep.signals.sampling import bridged, parabolic_offset
from wristsleep.signals.windows import moving_mean, triangular_mean

_RATE_HZ = 2
_HALF_WINDOW_S = 16
_PER_MINUTE = np.arange(7.0, 32.0)
"""The rates tried. The first and last only show whether their neighbours are peaks."""
_BRIDGED_S = 3.5
"""Long enough to pass over the two intervals that one ectopic beat spoils."""
_LEAST_COVERAGE = 0.5
_BLOCK_S = 2048


def breathing_rate(beats: Beats, start_s: float, seconds: int) -> Floats:
    """Return breaths per minute at each second from `start_s`, given screened beats.

    The rate is the highest peak, from 8 to 30 a minute, in the spectrum of the surrounding 32 s
    of intervals. It is NaN where intervals cover under half of that window, or show no peak.
    """
    rate = np.full(seconds, np.nan)
    known = np.isfinite(beats.interval_s)
    time_s, interval_s = beats.time_s[known] - start_s, beats.interval_s[known]
    margin_s = 2 * _HALF_WINDOW_S
    for first in range(0, seconds, _BLOCK_S):
        last = min(first + _BLOCK_S, seconds)
        near = slice(*np.searchsorted(time_s, [first - margin_s, last + margin_s]))
        if near.stop - near.start > 2:
            grid_s = np.arange(
                (first - _HALF_WINDOW_S) * _RATE_HZ, (last + _HALF_WINDOW_S) * _RATE_HZ
            )
            arrhythmia = _respiratory_arrhythmia(time_s[near], interval_s[near], grid_s / _RATE_HZ)
            rate[first:last] = _strongest_rate(*arrhythmia)
    return rate


def _respiratory_arrhythmia(
    time_s: Floats, interval_s: Floats, grid_s: Floats
) -> tuple[Floats, Bools]:
    """Return the intervals on the grid without their slow waves, and where they are known."""
    covered = bridged(time_s, grid_s, _BRIDGED_S)
    level = np.interp(grid_s, time_s, interval_s)
    # The 0.1 Hz blood-pressure wave is often stronger than breathing, and must not leak upwards.
    arrhythmia = np.where(covered, level - triangular_mean(level, 7), 0)
    # Without a limit, one sigh or arousal would decide every window that holds it.
    limit = 2 * moving_mean(np.abs(arrhythmia), 2 * _HALF_WINDOW_S * _RATE_HZ + 1, "mirror")
    return np.clip(arrhythmia, -limit, limit), covered


def _strongest_rate(arrhythmia: Floats, covered: Bools) -> Floats:
    lag_s = np.arange(-_HALF_WINDOW_S * _RATE_HZ, _HALF_WINDOW_S * _RATE_HZ + 1) / _RATE_HZ
    taper = np.hanning(len(lag_s) + 2)[1:-1]
    phase = 2 * np.pi * np.outer(_PER_MINUTE / 60, lag_s)
    waves = (np.stack([np.cos(phase), np.sin(phase)]) * taper).astype(np.float32)
    windows = sliding_window_view(arrhythmia.astype(np.float32), len(lag_s))[::_RATE_HZ]
    power = np.square(waves @ np.ascontiguousarray(windows).T).sum(axis=0)

    inner = power[1:-1]
    peaks = np.where((inner > power[:-2]) & (inner >= power[2:]), inner, 0)
    best, column = peaks.argmax(axis=0), np.arange(len(windows))
    shift = parabolic_offset(power[best, column], inner[best, column], power[best + 2, column])
    coverage = np.convolve(covered, taper / taper.sum(), "valid")[::_RATE_HZ]
    # A change of a microsecond is rounding error, as from a pacemaker's fixed rate.
    supported = (coverage >= _LEAST_COVERAGE) & (peaks[best, column] > 1e-10)
    return np.where(supported, _PER_MINUTE[1 + best] + shift, np.nan)
