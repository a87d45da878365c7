"""Beat-to-beat intervals as regular series."""

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.recording import Beats
from wristsleep.features.traces import BLOCK_S, BLOCKS, bin_sums
from wristsleep.signals.sampling import bridged

SUMS = (
    *("intervals", "interval", "interval_squared"),
    *("steps", "step", "step_squared", "steps_over_50", "steps_over_20"),
)
TACHOGRAM_STEP_S = 0.5
_TACHOGRAM_GAP_S = 4.0
_CONSECUTIVE_S = 0.02


def successive_differences_ms(beats: Beats) -> Floats:
    """Return each interval minus the one before; NaN unless the beats were consecutive."""
    elapsed_s = np.diff(beats.time_s, prepend=np.nan)
    consecutive = np.abs(elapsed_s - beats.interval_s) < _CONSECUTIVE_S
    return np.where(consecutive, 1000 * np.diff(beats.interval_s, prepend=np.nan), np.nan)


def interval_sums(beats: Beats, epochs: int) -> Floats:
    """Return `SUMS` by 15 s blocks: those from which any window's time-domain HRV follows."""
    interval_ms = 1000 * beats.interval_s
    # Rounding keeps a difference of exactly 50 ms on one side of pNN50's threshold.
    step_ms = np.abs(successive_differences_ms(beats)).round(2)
    terms = {
        "intervals": np.isfinite(interval_ms),
        "interval": interval_ms,
        "interval_squared": interval_ms**2,
        "steps": np.isfinite(step_ms),
        "step": step_ms,
        "step_squared": step_ms**2,
        "steps_over_50": step_ms > 50,
        "steps_over_20": step_ms > 20,
    }
    sums = (bin_sums(beats.time_s, terms[n].astype(float), BLOCK_S, epochs * BLOCKS) for n in SUMS)
    return np.stack(list(sums))


def tachogram_ms(beats: Beats, epochs: int) -> Floats:
    """Return the intervals at 2 Hz, NaN in gaps.

    The interpolation is cubic (Hermite), because straight lines lose a third of the HF power.
    """
    grid_s = (np.arange(round(epochs * EPOCH_S / TACHOGRAM_STEP_S)) + 0.5) * TACHOGRAM_STEP_S
    known = np.isfinite(beats.interval_s)
    time_s, first = np.unique(beats.time_s[known], return_index=True)
    if len(time_s) < 3:
        return np.full(len(grid_s), np.nan)
    value = 1000 * beats.interval_s[known][first]
    slope = np.gradient(value, time_s)
    slope[1:-1] -= np.diff(slope, 2) / 6  # Central differences flatten; this is the next order.
    left = np.clip(np.searchsorted(time_s, grid_s) - 1, 0, len(time_s) - 2)
    width, rise = np.diff(time_s)[left], np.diff(value)[left]
    part = (grid_s - time_s[left]) / width
    bend = (1 - part) * (slope[left] * width - rise) + part * (rise - slope[left + 1] * width)
    cubic = value[left] + part * (rise + (1 - part) * bend)
    return np.where(bridged(time_s, grid_s, _TACHOGRAM_GAP_S), cubic, np.nan)
