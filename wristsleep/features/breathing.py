"""Regularity of breathing, from the respiratory sinus arrhythmia in beat intervals.

In NREM sleep people breathe at one steady rate, their own. Awake and in REM sleep the rate wanders.
So each short spectrum of the tachogram is compared with the peak of the half hour around it.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wristsleep.core.arrays import Floats
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.features.intervals import TACHOGRAM_STEP_S
from wristsleep.features.samples import MIN_COVERAGE
from wristsleep.features.series import row_means
from wristsleep.features.traces import BLOCKS
from wristsleep.signals.windows import moving_mean

REGULARITY_COLUMN = "trace_breath_regularity"

_EPOCH_SAMPLES = round(EPOCH_S / TACHOGRAM_STEP_S)
_HOP = _EPOCH_SAMPLES // BLOCKS
_FREQUENCIES_HZ = np.arange(9, 33) / 64
"""8 to 30 breaths a minute."""
_TEMPLATE_SPECTRA = 121
_GAIN_SAMPLES = 21
_FLOOR = 0.05
_LEAST_POWER_MS2 = 1e-4
"""Less is rounding error, as from a pacemaker's fixed rate."""
_CHUNK_EPOCHS = 2000
_MARGIN_EPOCHS = _TEMPLATE_SPECTRA // (2 * BLOCKS) + 2


def breathing_regularity(tachogram_ms: Floats) -> Floats:
    """Return, per epoch, the log ratio of the power at the usual breathing rate to a flat one's.

    It is about 0.5 for white noise and 1.7 for a steady rate, and NaN without beats.
    """
    epochs = len(tachogram_ms) // _EPOCH_SAMPLES
    regularity = np.full(epochs, np.nan)
    for first in range(0, epochs, _CHUNK_EPOCHS):
        start, last = max(first - _MARGIN_EPOCHS, 0), first + _CHUNK_EPOCHS
        stretch = tachogram_ms[start * _EPOCH_SAMPLES : (last + _MARGIN_EPOCHS) * _EPOCH_SAMPLES]
        if np.isfinite(stretch).any():
            regularity[first:last] = _template_match(_spectra(stretch))[
                first - start : last - start
            ]
    return regularity


def _spectra(tachogram_ms: Floats) -> Floats:
    """Return a spectrum of 30 s that sums to 1, every 15 s; NaN where beats are too few."""
    swing = tachogram_ms - moving_mean(moving_mean(tachogram_ms, 3), 3)
    # At constant amplitude, one sigh or arousal cannot decide a window.
    power = moving_mean(swing**2, _GAIN_SAMPLES)
    levelled = swing / np.sqrt(np.where(power > _LEAST_POWER_MS2, power, np.nan))
    padded = np.pad(levelled, _HOP // 2, constant_values=np.nan)
    windows = sliding_window_view(padded, _EPOCH_SAMPLES)[::_HOP]
    phase = 2 * np.pi * np.outer(np.arange(_EPOCH_SAMPLES) * TACHOGRAM_STEP_S, _FREQUENCIES_HZ)
    tapered = np.nan_to_num(windows) * np.hanning(_EPOCH_SAMPLES + 2)[1:-1]
    spectra = (tapered @ np.cos(phase)) ** 2 + (tapered @ np.sin(phase)) ** 2
    spectra[np.isfinite(windows).mean(axis=1) < MIN_COVERAGE] = np.nan
    return np.asarray(spectra / spectra.sum(axis=1, keepdims=True))


def _template_match(spectra: Floats) -> Floats:
    # Squaring lets the sharp peaks of steady breathing set the template.
    template = np.column_stack([moving_mean(power**2, _TEMPLATE_SPECTRA) for power in spectra.T])
    match = len(_FREQUENCIES_HZ) * (spectra * template).sum(axis=1) / template.sum(axis=1)
    return row_means(np.log(match + _FLOOR).reshape(-1, BLOCKS))
