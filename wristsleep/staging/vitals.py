"""Heart rate, heart rate variability and breathing rate in sleep."""

import math

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.epoch_features import Columns
from wristsleep.core.stages import Stages, is_asleep

VITALS = ("hr_mean_bpm", "hr_lowest_bpm", "rmssd_ms", "breaths_per_min")

LEAST_SHARE = 0.5
"""Of the epochs of sleep, that must have a value: the heart slows and varies through a night."""


def sleep_vitals(period: Columns, stages: Stages) -> tuple[float, ...]:
    """Return the `VITALS` of one sleep period.

    The lowest heart rate and RMSSD use 5 min windows, the standard for short-term variability.
    """
    asleep = is_asleep(stages)
    bpm, steady_bpm, rmssd_ms, breaths = (
        _in_sleep(period[name], asleep)
        for name in (
            "heart_rate_mean_30s",
            "heart_rate_mean_5min",
            "heart_rmssd_5min",
            "breath_rate_mean_2min",
        )
    )
    return tuple(map(float, (bpm.mean(), steady_bpm.min(), rmssd_ms.mean(), np.median(breaths))))


def _in_sleep(values: Floats, asleep: Bools) -> Floats:
    known = values[asleep & np.isfinite(values)].astype(float)
    return known if len(known) >= max(1, LEAST_SHARE * asleep.sum()) else np.array([math.nan])
