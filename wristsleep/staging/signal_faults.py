"""Signals that look like data and cannot show sleep: a device on a table, and faulty hearts.

A stuck or missing heart rate, and stillness without any pulse, are dealt with in `signals`.
"""

import numpy as np

from wristsleep.core.arrays import Bools, Floats, true_runs
from wristsleep.core.epoch_features import Columns
from wristsleep.signals.windows import moving_mean, moving_quantile, with_gaps_of
from wristsleep.staging.rest_cues import (
    HOUR,
    MINUTE,
    SETTLING_G,
    TURN_G,
    moving_epochs,
    run_totals,
)

_PACED_BPM = 0.35
"""In any hour, a sinus rhythm's 5 min means span more than this from the 10th percentile to the
80th. The means pass over a sensor's jitter, and the 80th over beats that outrun the pacemaker."""
_LEAST_PACED = 15 * MINUTE
"""With less of the hour than this, the 5 min means overlap too much to differ in any heart."""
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

    A sleeper's smallest movements are missed without posture, or in a noisy sensor's, so stillness
    in counts and turns alone needs twice as long.
    """
    watched = columns["quality_motion"] > 0
    table = _motionless(moving_epochs(columns, TURN_G), watched, 2 * least_epochs)
    if np.isfinite(columns["trace_axes_0"]).any():
        table |= _motionless(moving_epochs(columns, SETTLING_G), watched, least_epochs)
    return table


def _motionless(moved: Bools, watched: Bools, least: float) -> Bools:
    """A knock on the table of a minute or less does not end a long stillness."""
    bouts = np.pad(run_totals(~moved, watched), 1)
    for start, end in zip(*true_runs(moved), strict=True):
        moved[start:end] = end - start > MINUTE or min(bouts[start], bouts[end + 1]) < least / 2
    return np.asarray(run_totals(~moved, watched) > least)


def heart_faults(columns: Columns) -> dict[str, Bools]:
    """Mark, by flag, the epochs whose heart data cannot show stages. Each has one flag at most."""
    bpm = columns["heart_rate_mean_30s"].astype(float)
    # Spot checks are too few to judge a rhythm by, and are sparse whatever it is.
    dense = np.isfinite(bpm) & (moving_mean(np.isfinite(bpm).astype(float), _WINDOW) > 0.5)
    steady_bpm = with_gaps_of(bpm, moving_mean(bpm, 5 * MINUTE + 1))
    low_bpm, high_bpm = (moving_quantile(steady_bpm, HOUR + 1, at, step=4) for at in (0.1, 0.8))
    heard = moving_mean(np.pad(np.isfinite(bpm), HOUR).astype(float), HOUR + 1)[HOUR:-HOUR]
    paced = dense & (heard * HOUR >= _LEAST_PACED) & (high_bpm - low_bpm < _PACED_BPM)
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
