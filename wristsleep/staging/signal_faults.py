"""Signals that look like data and cannot show sleep: a device on a table, and faulty hearts.

A stuck or missing heart rate, and stillness without any pulse, are dealt with in `signals`.
"""

import numpy as np

from wristsleep.core.arrays import Bools, Floats, true_runs
from wristsleep.core.epoch_features import Columns
from wristsleep.signals.windows import moving_mean, moving_quantile
from wristsleep.staging.rest_cues import HOUR, MINUTE, SETTLING_G, moving_epochs, run_totals

_PACED_BPM = 0.35
"""From its 10th to its 90th percentile, a sinus rhythm spans more than this in any half hour."""
_IRREGULAR = 0.10
"""In fibrillation, intervals differ from the one before by more than this share on average."""
_BREATHING_PEAK = 0.45
"""Sinus arrhythmia can be as large, but has this share of its power at the breathing rate."""
_TURNING_SHARE = 0.12
"""Measured heart rate changes direction in about half of the epochs, and a filled-in one only at
some of its readings."""
_ROUNDING_BPM = 0.01
_WINDOW = 30 * MINUTE + 1


def lying_on_a_table(columns: Columns, least_epochs: float) -> Bools:
    """Mark stillness that lasts longer than a sleeper's can, whatever rate the sensor reports.

    Counts without posture miss a sleeper's smallest movements, and so need twice as long. A knock
    on the table of a minute or less does not end a long stillness.
    """
    watched = columns["quality_motion"] > 0
    least = least_epochs * (1 if np.isfinite(columns["trace_axes_0"]).any() else 2)
    moved = moving_epochs(columns, SETTLING_G)
    bouts = np.pad(run_totals(~moved, watched), 1)
    for start, end in zip(*true_runs(moved), strict=True):
        moved[start:end] = end - start > MINUTE or min(bouts[start], bouts[end + 1]) < least / 2
    return np.asarray(run_totals(~moved, watched) > least)


def heart_faults(columns: Columns) -> dict[str, Bools]:
    """Mark, by flag, the epochs whose heart data cannot show stages. Each has one flag at most."""
    bpm = columns["heart_rate_mean_30s"].astype(float)
    # Spot checks are too few to judge a rhythm by, and are sparse whatever it is.
    dense = np.isfinite(bpm) & (moving_mean(np.isfinite(bpm).astype(float), _WINDOW) > 0.5)
    spread_bpm = moving_quantile(bpm, _WINDOW, 0.9) - moving_quantile(bpm, _WINDOW, 0.1)
    paced = dense & (spread_bpm < _PACED_BPM)
    fibrillation = dense & _is_irregular(columns, bpm)
    filled = dense & (_turning_share(bpm) < _TURNING_SHARE) & (columns["quality_beats"] == 0)
    return {"paced": paced, "fibrillation": fibrillation, "sparse_heart": filled & ~paced}


def _is_irregular(columns: Columns, bpm: Floats) -> Bools:
    change = moving_quantile(columns["heart_delta_rr_30s"] * bpm / 60_000, _WINDOW)
    peak = moving_quantile(columns["heart_hf_peak_5min"], _WINDOW)
    return np.asarray((change > _IRREGULAR) & ~(peak > _BREATHING_PEAK))


def _turning_share(bpm: Floats) -> Floats:
    """Return the share of the hour's epochs at which heart rate turns from rising to falling or
    back. Carrying a reading forward adds no turning point, and nor does interpolation."""
    known = np.flatnonzero(np.isfinite(bpm))
    change_bpm = np.diff(bpm[known])
    changing = np.flatnonzero(np.abs(change_bpm) > _ROUNDING_BPM)
    turns = np.where(np.isfinite(bpm), 0.0, np.nan)
    turns[known[changing[1:][np.diff(np.sign(change_bpm[changing])) != 0]]] = 1
    return moving_mean(turns, HOUR + 1)
