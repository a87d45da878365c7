"""How strongly each epoch speaks for being in bed, from movement and from heart rate.

Evidence is positive for bed, negative for being up and NaN where its signal is missing; an epoch
with movement counts -1. The constants are round numbers chosen on mmash, sleep-accel and slpdb.
"""

from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Bools, Floats, true_runs
from wristsleep.core.epoch_features import Columns
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.features.traces import Traces
from wristsleep.signals.windows import moving_mean, moving_quantile
from wristsleep.staging.evidence import off_wrist

HOUR = round(3600 / EPOCH_S)
"""The number of epochs in an hour."""

_DAY, _SPANS_A_DAY = 24 * HOUR, 16 * HOUR
"""This much of one day holds waking hours, which show what being up looks like on this device."""
_WAKING_QUANTILE = 0.7
"""The typical waking value, if about a third of the time is spent in bed."""
_LYING_IDLE = 2 * HOUR
_FIDGET_G = 0.01
_MOVED, _FIDGETED = -1.0, -0.25
_NIGHT_RISE = 0.2
"""Within a night, log heart rate rarely stays further than this above its floor."""
_WANDER_BPM = 2.0
"""From one 2.5 min to the next, heart rate mostly changes by less asleep, and by more awake."""
_NOISE_SPAN, _WAKING_BPM = 2 * HOUR + 1, 70
_SPOT_CHECKS = 0.3
"""Heart rate in no more of the nearby epochs than this is too little to follow getting up."""
_HEART_WEIGHT = 0.15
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
    worn = np.where(off_wrist(columns), np.nan, 1.0)
    bpm, counts, rotation_g = (
        worn * columns[name]
        for name in ("heart_rate_mean_30s", "motion_counts_30s", "motion_rotation_30s")
    )
    # 90 s averages out breathing and the cycles of sleep apnoea.
    step_bpm = np.where(np.isfinite(bpm), _steps(moving_mean(bpm, 3), 3), np.nan)
    heart = _heart(bpm)
    heart[_is_noise(columns) & np.isfinite(heart)] = -2 * _HEART_WEIGHT
    # Step counts are the only counts that cover no part of their epochs.
    of_steps = not columns["quality_motion"].any()
    return Rest(_movement(counts, rotation_g, of_steps), heart, bpm, step_bpm)


def _movement(counts: Floats, rotation_g: Floats, of_steps: bool) -> Floats:
    """Weigh whether the wrist moved and never by how much, so that any count scale will do."""
    known = np.isfinite(counts)
    if not known.any():
        return counts
    # A device without a dead band reports noise at rest: a floor far below its large movements.
    low, high = np.quantile(counts[known], [0.05, 0.999])
    moving = counts > min(3 * low, high / 10)
    # Sitting awake can give no counts at all, while the wrist's angle keeps changing.
    fidgeting = rotation_g > _FIDGET_G
    # Bed is where a third as many epochs hold movement as when up. Step counts are mostly 0
    # by day too, so their stillness is worth little.
    even = _waking_share(moving[known & _in_whole_days(known)], of_steps) / 3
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


def _waking_share(moving: Bools, of_steps: bool) -> float:
    """Return the share of waking epochs that hold movement; 1 if no waking hours show it."""
    if not len(moving):
        return 1.0
    hourly = moving_mean(moving.astype(float), HOUR + 1)
    share = float(np.quantile(hourly, _WAKING_QUANTILE))
    if of_steps:
        return max(share, 0.1)
    return share if share > 1 / 3 else 1.0  # A day that is stiller than this was spent in bed.


def _heart(bpm: Floats) -> Floats:
    """Weigh heart rate's rise above its floor and its wandering, each from -1 to 1."""
    bpm = _without_spot_checks(bpm)
    known = np.isfinite(bpm)
    if not known.any():
        return bpm
    level = np.where(known, moving_quantile(np.log(bpm), 11, 0.5), np.nan)
    low = np.clip(1 - (level - _floor(level)) / _NIGHT_RISE, -1, 1)
    # Medians pass over the brief surges of arousals.
    wander_bpm = moving_quantile(_steps(moving_quantile(bpm, 5, 0.5), 5), 21, 0.5)
    calm = -np.log(np.clip(wander_bpm / _WANDER_BPM, 1 / np.e, np.e))
    evidence = low + np.nan_to_num(calm)
    return np.asarray(_HEART_WEIGHT * (evidence - _waking_margin(evidence)))


def _waking_margin(evidence: Floats) -> float:
    """Return how much more to ask of a heart whose whole days show both waking and sleep.

    The fixed limits must let a restless night through, and so let calm sitting through as well.
    """
    known = np.isfinite(evidence)
    hourly = moving_mean(evidence, HOUR + 1)[known & _in_whole_days(known)]
    if not len(hourly):
        return 0.0
    up, asleep = np.quantile(hourly, [1 - _WAKING_QUANTILE, 0.9])
    return max(float(up + 2 * asleep) / 3, 0.0) if up < 0 else 0.0


def _is_noise(columns: Columns) -> Bools:
    """Mark hours of readings that scatter evenly and at random about a waking rate.

    Averaged, they look calm. But a heart changes more in 30 s than in 10, or else in cycles, and
    a sleeper's changes swell at each arousal.
    """
    trace_bpm = Traces.from_columns(columns).bpm
    # Measured beats are never noise, although breathing makes them scatter.
    reported = np.where(columns["quality_beats"] > 0, np.nan, 1.0)
    steps_bpm = [reported * _steps(trace_bpm, lag).reshape(-1, 6).mean(1) for lag in (2, 4, 6)]
    usual_bpm = np.array([moving_mean(each, _NOISE_SPAN) for each in steps_bpm])
    known = np.isfinite(steps_bpm[0])
    covered = moving_mean(np.pad(1.0 * known, HOUR), _NOISE_SPAN)[HOUR:-HOUR] > 0.9
    random = covered & (usual_bpm.max(axis=0) < 1.05 * usual_bpm.min(axis=0))
    if not random.any():
        return random
    even = moving_quantile(moving_mean(steps_bpm[0], 5), _NOISE_SPAN, 1.0) < 2 * usual_bpm[0]
    within = moving_mean(1.0 * (random & even), _NOISE_SPAN) > 0
    return np.asarray(within & (moving_mean(columns["heart_rate_mean_30s"], 11) > _WAKING_BPM))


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


def _steps(values: Floats, lag: int) -> Floats:
    """Return the size of the change over `lag` values, centred on each."""
    padded = np.pad(values, ((lag + 1) // 2, lag // 2), constant_values=np.nan)
    return np.asarray(np.abs(padded[lag:] - padded[:-lag]))
