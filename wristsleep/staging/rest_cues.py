"""The cues that tell being in bed from being up: stillness, and heart rate's level and wander."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wristsleep.core.arrays import Bools, Floats, true_runs
from wristsleep.core.epoch_features import Columns
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.features.traces import RATE_STEPS, Traces
from wristsleep.signals.windows import moving_mean, moving_quantile, with_gaps_of
from wristsleep.staging.evidence import off_wrist

MINUTE = round(60 / EPOCH_S)
HOUR = 60 * MINUTE
DAY = 24 * HOUR
"""Lengths of time, in epochs."""

SETTLING_G = 0.01
"""A waking wrist keeps turning by more than this, a sleeping one now and then, a table never."""
TURN_G = 0.087
"""A turn of the wrist by 5 degrees is a movement, although it may give no counts."""
_LYING_IDLE = 2 * HOUR
"""Without a pulse, longer stillness is as likely a bedside table as a sleeper."""
_LEAST_WANDER_PCT = 0.2
_SPOT_CHECKS = 10 * MINUTE
_NEIGHBOURS = 3
"""The bouts around an epoch reach to this many moving epochs before and after it."""


@dataclass(frozen=True, eq=False)
class RestCues:
    """What each epoch shows of rest. Off-wrist epochs show nothing."""

    values: Floats
    """Epochs by stillness, level and wander, each higher at rest; NaN without its signal."""
    moved: Bools
    stirred: Bools
    """Whether the wrist moved or so much as settled."""
    idle: Bools
    """Whether it lay still for so long, without a pulse, that it shows nothing."""
    bpm: Floats
    reported_bpm: Floats
    """Epochs by 5 s steps of a device's own heart rate; NaN where there are beats."""
    of_steps: bool
    """Whether the only motion is a count of steps."""

    @cached_property
    def seen(self) -> Bools:
        """Whether the epoch has any cue."""
        return np.asarray(np.isfinite(self.values).any(axis=1))


def rest_cues(columns: Columns) -> RestCues:
    """Return the cues of a recording's features. None depends on the scale of the counts."""
    worn = ~off_wrist(columns)
    bpm = np.where(worn, _between_spot_checks(columns["heart_rate_mean_30s"]), np.nan)
    counts, pulse = columns["motion_counts_30s"], np.isfinite(bpm)
    moved = worn & moving_epochs(columns, TURN_G)
    # Step counts are the only counts that cover no part of their epochs. Exports leave out the
    # minutes without a step, so it is the pulse that shows the device to be worn.
    of_steps = bool(np.isfinite(counts).any() and not columns["quality_motion"].any())
    watched = pulse if of_steps else worn & np.isfinite(counts)
    bout = run_totals(~moved, watched)
    idle = watched & ~pulse & (bout > _LYING_IDLE)
    watched = watched & ~idle
    stillness = np.where(watched, _stillness(moved, watched, bout), np.nan)
    log_pct = 100 * np.log(bpm)
    values = np.column_stack([stillness, -_level_pct(log_pct), -np.log(_wander_pct(log_pct))])
    reported_bpm = Traces.from_columns(columns).bpm.reshape(-1, RATE_STEPS)
    reported_bpm[columns["quality_beats"] > 0] = np.nan
    stirred = moving_epochs(columns, SETTLING_G)
    return RestCues(values, moved, stirred, idle, bpm, reported_bpm, of_steps)


def moving_epochs(columns: Columns, turn_g: float) -> Bools:
    """Mark the epochs with counts, or with a change of posture by over `turn_g`."""
    counts = columns["motion_counts_30s"]
    known = counts[np.isfinite(counts)]
    # A device without a dead band reports noise at rest: a floor far below its large movements.
    low, high = np.quantile(known, [0.05, 0.999]) if len(known) else (0.0, 0.0)
    return np.asarray(
        (counts > min(3 * low, high / 10)) | (columns["motion_rotation_30s"] > turn_g)
    )


def run_totals(mask: Bools, counted: Bools) -> Floats:
    """Return, for each epoch, how many epochs are `counted` in its run of `mask`; 0 outside one."""
    starts, ends = true_runs(mask)
    cumulative = np.append(0, np.cumsum(counted))
    totals = np.zeros(len(mask))
    totals[mask] = np.repeat(cumulative[ends] - cumulative[starts], ends - starts)
    return totals


def absolute_change(values: Floats, lag: int) -> Floats:
    """Return the size of the change over `lag` values, centred on each."""
    padded = np.pad(values, ((lag + 1) // 2, lag // 2), constant_values=np.nan)
    return np.asarray(np.abs(padded[lag:] - padded[:-lag]))


def _between_spot_checks(bpm: Floats) -> Floats:
    """Interpolate between lone readings, which many watches take only every 5 or 10 min."""
    read, epochs = np.flatnonzero(np.isfinite(bpm)), np.arange(len(bpm))
    if not len(read):
        return bpm.astype(float)
    unread = np.isnan(bpm)
    sparse = moving_mean(unread.astype(float), HOUR + 1) > 0.5
    bridged = sparse & (run_totals(unread, unread) <= _SPOT_CHECKS)
    return np.where(bridged, np.interp(epochs, read, bpm[read], np.nan, np.nan), bpm)


def _stillness(moved: Bools, watched: Bools, bout: Floats) -> Floats:
    """Average the log length of the still bout with that of the bouts around it.

    Alone, the bout would make a night with a few steps in it look like an evening on the sofa.
    """
    position = np.cumsum(watched)
    movements = np.pad(position[moved], _NEIGHBOURS, constant_values=(0, position[-1] + 1))
    bouts, first = 2 * _NEIGHBOURS - 1, np.cumsum(moved)
    around = (movements[first + bouts] - movements[first]) / bouts
    return np.asarray(np.log(np.maximum(bout, 1) * np.maximum(around, 1)) / 2)


def _level_pct(log_pct: Floats) -> Floats:
    """Return the half hour's lower quartile, above the lowest tenth of the surrounding 24 h.

    The quartile passes over arousals, and the floor follows a fever or a night out.
    """
    step = 5 * MINUTE
    medians = moving_quantile(log_pct, step + 1)[::step]
    half = min(DAY // step, len(medians) - 1) // 2
    # The first and last hours take the nearest whole 24 h, which holds a night.
    centres = np.clip(np.arange(len(log_pct)) // step, half, len(medians) - 1 - half)
    floor = moving_quantile(medians, DAY // step + 1, 0.1)[centres]
    return with_gaps_of(log_pct, moving_quantile(log_pct, 30 * MINUTE + 1, 0.25) - floor)


def _wander_pct(log_pct: Floats) -> Floats:
    """Return the median change from one 90 s to the next, over 45 min.

    Medians over 90 s pass over breathing, arousals and the cycles of sleep apnoea.
    """
    changes = absolute_change(moving_quantile(log_pct, 3), 3)
    return with_gaps_of(log_pct, moving_quantile(changes, 45 * MINUTE + 1) + _LEAST_WANDER_PCT)
