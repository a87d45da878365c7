"""How strongly each epoch speaks for being in bed, from movement and from heart rate.

Evidence is positive for bed, negative for being up and NaN where its signal is missing; an epoch
with movement counts -1. The constants are round numbers chosen on mmash, sleep-accel and slpdb.
"""

from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Bools, Floats, true_runs
from wristsleep.core.epoch_features import Columns
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.features.series import moving_mean, moving_quantile

HOUR = round(3600 / EPOCH_S)
"""The number of epochs in an hour."""

_DAY, _SPANS_A_DAY = 24 * HOUR, 16 * HOUR
"""This much of one day holds waking hours, which show what being up looks like on this device."""
_WAKING_QUANTILE = 0.7
"""The typical waking value, if about a third of the time is spent in bed."""
_LYING_IDLE = 2 * HOUR
_FIDGET_G = 0.01
_MOVED, _FIDGETED = -1.0, -0.25
_NIGHT_RISE = 0.25
"""Within a night, log heart rate rarely stays further than this above its floor."""
_SPOT_CHECKS = 0.3
"""Heart rate in no more of the nearby epochs than this is too little to follow getting up."""
_HEART_WEIGHT = 0.25
"""Heart rate changes slowly, so each epoch of it adds less than an epoch of movement."""


@dataclass(frozen=True, eq=False)
class Rest:
    """The signs of rest in each epoch of a recording. Off-wrist epochs have none."""

    movement: Floats
    heart: Floats
    bpm: Floats
    step_bpm: Floats
    """The change of mean heart rate from one 90 s to the next."""

    @property
    def evidence(self) -> Floats:
        """Movement and heart together; 0 where both are missing."""
        return np.nan_to_num(self.movement) + np.nan_to_num(self.heart)

    @property
    def moved(self) -> Bools:
        """Whether the wrist moved."""
        return np.asarray(self.movement == _MOVED)

    @property
    def still(self) -> Bools:
        """Whether there are data, and no sign of movement in them."""
        return self.seen & ~(self.movement < 0)

    @property
    def seen(self) -> Bools:
        """Whether either signal says anything."""
        return np.isfinite(self.movement) | np.isfinite(self.heart)


def weigh_rest(columns: Columns) -> Rest:
    """Return the signs of rest in a recording's features."""
    worn = np.where(columns["quality_off_wrist"] > 0.5, np.nan, 1.0)
    bpm, counts, rotation_g = (
        worn * columns[name]
        for name in ("heart_rate_mean_30s", "motion_counts_30s", "motion_rotation_30s")
    )
    step_bpm = _heart_steps(bpm)
    return Rest(_movement(counts, rotation_g), _heart(bpm, step_bpm), bpm, step_bpm)


def _movement(counts: Floats, rotation_g: Floats) -> Floats:
    """Weigh whether the wrist moved and never by how much, so that any count scale will do."""
    known = np.isfinite(counts)
    if not known.any():
        return counts
    # A device without a dead band reports noise at rest: a floor far below its large movements.
    low, high = np.quantile(counts[known], [0.05, 0.99])
    moving = counts > min(3 * low, high / 10)
    # Sitting awake can give no counts at all, while the wrist's angle keeps changing.
    fidgeting = rotation_g > _FIDGET_G
    # Bed is where a third as many epochs hold movement as when up. Step counts are mostly 0
    # by day too, so their stillness is worth little.
    even = _waking_share(moving[known & _in_whole_days(known)]) / 3
    evidence = np.select(
        [~known, moving, fidgeting], [np.nan, _MOVED, _FIDGETED], even / (1 - even)
    )
    for start, end in zip(*true_runs(evidence > 0), strict=True):
        if end - start > _LYING_IDLE:
            evidence[start:end] = np.nan  # As likely a bedside table as a sleeper.
    return evidence


def _in_whole_days(known: Bools) -> Bools:
    """Mark the days with data in most of their hours. Nights alone hold no day, however many."""
    worn = np.cumsum(np.pad(known, _DAY))
    whole_until = np.cumsum(worn[_DAY:] - worn[:-_DAY] >= _SPANS_A_DAY)
    return np.asarray(whole_until[_DAY:] > whole_until[:-_DAY])


def _waking_share(moving: Bools) -> float:
    if not len(moving):
        return 1.0
    hourly = moving_mean(moving.astype(float), HOUR + 1)
    return max(float(np.quantile(hourly, _WAKING_QUANTILE)), 0.1)


def _heart(bpm: Floats, step_bpm: Floats) -> Floats:
    """Weigh heart rate's rise above its floor and, given waking hours to compare, its calm."""
    bpm = _without_spot_checks(bpm)
    known = np.isfinite(bpm)
    if not known.any():
        return bpm
    level = np.where(known, moving_quantile(np.log(bpm), 11, 0.5), np.nan)
    rise = level - _floor(level)
    even, calm = _NIGHT_RISE, np.zeros(len(bpm))
    days = known & _in_whole_days(known)
    if days.any():
        even = float(np.clip(0.75 * np.quantile(rise[days], _WAKING_QUANTILE), 0.1, even))
    steps = np.isfinite(step_bpm) & _in_whole_days(np.isfinite(step_bpm))
    if steps.any():
        small = step_bpm[steps] <= np.quantile(step_bpm[steps], 1 - _WAKING_QUANTILE)
        calm[steps] = np.where(small, 1.1, -0.9)
    return _HEART_WEIGHT * (np.clip(1 - rise / even, -1, 0.5) + calm)


def _without_spot_checks(bpm: Floats) -> Floats:
    """Leave out the hours in which a watch only glances at the heart, as many do by day."""
    known = np.isfinite(bpm)
    if not known.any() or np.ptp(np.flatnonzero(known)) < _SPANS_A_DAY:
        return bpm
    bpm = bpm.copy()
    sparse = moving_mean(known.astype(float), 21) <= _SPOT_CHECKS
    for start, end in zip(*true_runs(sparse), strict=True):
        if end - start > 3 * HOUR:
            bpm[start:end] = np.nan
    return bpm


def _floor(level: Floats) -> Floats:
    """Return the lowest tenth of the surrounding 24 h, which follows a fever or a night out."""
    coarse = level[::10]
    return np.repeat(moving_quantile(coarse, _DAY // 10 + 1, 0.1), 10)[: len(level)]


def _heart_steps(bpm: Floats) -> Floats:
    # 90 s averages out breathing and the cycles of sleep apnoea.
    mean = moving_mean(bpm, 3)
    steps = np.full(len(bpm), np.nan)
    steps[2:-1] = np.abs(mean[3:] - mean[:-3])
    return np.where(np.isfinite(bpm), steps, np.nan)
