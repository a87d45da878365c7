"""Keep the normal-to-normal intervals of a run of beats, and the plausible heart rates."""

from functools import partial

import numpy as np

from wristsleep.core.arrays import Bools, Floats, in_stretches, runs
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Beats, HeartRate
from wristsleep.signals.windows import moving_mean, moving_quantile

SLOWEST_BPM = 25.0
FASTEST_BPM = 220.0
CONSECUTIVE_S = 0.01
"""A beat follows the one before if its interval is this close to the time between them."""

_STUCK_S, _STUCK_SAMPLES = 1200.0, 60
"""A sensor that repeats one reading so long and so often has lost the pulse. The longest run in
sleep-accel lasts 5 min."""

_SAMPLED_BEATS = 500_000
_CHAIN_BEATS = 256
"""Summed intervals are tied to their stamps again this often, so that errors cannot build up."""


def screen_beats(beats: Beats) -> Beats:
    """Return the beats with NaN for each interval that a missed, extra or ectopic beat spoils.

    Coarse or jittery stamps are refined from the intervals. Where no interval is given at all,
    they are the times between the beats.
    """
    if np.isnan(beats.interval_s).all():
        beats = Beats(beats.time_s, np.diff(beats.time_s, prepend=np.nan))
    _refuse_whole_seconds(beats.interval_s)
    time_s, interval_s = _retimed(beats)
    normal = (interval_s >= 60 / FASTEST_BPM) & (interval_s <= 60 / SLOWEST_BPM)
    judged = (interval_s > 0) & (interval_s <= 60 / SLOWEST_BPM)
    if judged.sum() > 2:
        normal[judged] &= ~in_stretches(
            lambda at: _abnormal(time_s[at], interval_s[at]), np.flatnonzero(judged)
        )
    interval_s[~normal] = np.nan
    return Beats(time_s, interval_s)


def screen_heart_rate(heart_rate: HeartRate) -> HeartRate:
    """Drop the samples that no heart gives: the 0 and 255 of "no reading", and a stuck value."""
    plausible = (heart_rate.bpm >= SLOWEST_BPM) & (heart_rate.bpm <= FASTEST_BPM)
    plausible &= ~_stuck(heart_rate.time_s, heart_rate.bpm)
    return HeartRate(heart_rate.time_s[plausible], heart_rate.bpm[plausible])


def _stuck(time_s: Floats, values: Floats) -> Bools:
    starts, ends = runs(values)
    stuck = (ends - starts >= _STUCK_SAMPLES) & (time_s[ends - 1] - time_s[starts] >= _STUCK_S)
    return np.repeat(stuck, ends - starts)


def _refuse_whole_seconds(interval_s: Floats) -> None:
    short = interval_s[interval_s < 3]
    if len(short) > 30 and not np.any(short % 1) and np.mean(short != np.median(short)) > 0.01:
        raise WristsleepError(
            "The beats are timed in whole seconds, which is too coarse for a heartbeat. "
            "Give times with fractions of a second, or add an 'interval' column."
        )


def _retimed(beats: Beats) -> tuple[Floats, Floats]:
    """Return the times, refined if they are coarse, and a copy of the intervals."""
    slack_s = _stamp_error_s(beats.time_s, beats.interval_s)
    if slack_s <= CONSECUTIVE_S:
        return beats.time_s, beats.interval_s.copy()
    time_s = in_stretches(partial(_chained, slack_s), beats.time_s, beats.interval_s)
    rising = np.append(True, time_s[1:] > np.maximum.accumulate(time_s[:-1]))
    time_s = time_s[rising]
    return time_s, beats.interval_s[rising]


def _chained(slack_s: float, time_s: Floats, interval_s: Floats) -> Floats:
    """Place each unbroken chain of intervals where it best fits its stamps."""
    starts = ~(np.abs(np.diff(time_s, prepend=np.nan) - interval_s) <= slack_s)
    starts[::_CHAIN_BEATS] = True
    chain = np.cumsum(starts) - 1
    summed_s = np.cumsum(np.where(starts, 0, interval_s))
    origin_s = np.bincount(chain, time_s - summed_s) / np.bincount(chain)
    return np.asarray(origin_s[chain] + summed_s)


def _stamp_error_s(time_s: Floats, interval_s: Floats) -> float:
    """Return how far stamps and intervals can disagree although no beat was lost."""
    at = np.arange(1, len(time_s), len(time_s) // _SAMPLED_BEATS + 1)
    steps_s = time_s[at] - time_s[at - 1]
    slip_s = steps_s - interval_s[at]
    known = slip_s[np.isfinite(slip_s)]
    if len(known) == 0 or np.median(np.abs(known)) < CONSECUTIVE_S / 10:
        return 0.0
    # Lost beats make a stamp late and never early, so the early ones show the stamps' own error.
    error_s = -1.1 * float(np.quantile(known, 0.005))
    if np.mean(steps_s == 0) > 0.1 and steps_s.any():
        return max(error_s, 1.05 * float(np.median(steps_s[steps_s > 0])))
    return error_s if np.any(steps_s % 1) else max(error_s, 1.05)


def _abnormal(time_s: Floats, interval_s: Floats) -> Bools:
    """Mark intervals by their pattern, against a threshold that follows the local variability.

    Sinus arrhythmia and the swings of apnoea are large but gradual, or else regular. A fixed
    limit on the change from beat to beat would remove them.
    """
    usual_s = moving_quantile(interval_s, 15, 0.5, "mirror")
    change_s = np.diff(interval_s, prepend=interval_s[0])
    variability_s = moving_quantile(np.abs(change_s), 61, 0.5, "mirror", step=10)
    jump_s = np.clip(5 * variability_s, 0.1 * usual_s, 0.3 * usual_s)
    adjacent = np.diff(time_s, prepend=-np.inf) < 1.5 * interval_s
    falls, rises = adjacent & (change_s < -jump_s), adjacent & (change_s > jump_s)

    missed = (interval_s > 1.8 * usual_s) | (
        (interval_s > 1.5 * usual_s) & rises & _next(change_s < -0.5 * usual_s)
    )
    extra = interval_s < 0.58 * usual_s
    premature = falls & _next(rises) & (interval_s < usual_s - jump_s / 2)
    short = extra | premature
    # A beat out of place spoils the interval that it ends and the one that it starts.
    spoilt = missed | short | (_previous(short) & adjacent) | _next(extra & adjacent)
    spoilt |= rises & _next(premature)
    return spoilt | (moving_mean(spoilt.astype(float), 15, "mirror") > 0.65)


def _next(marks: Bools) -> Bools:
    return np.append(marks[1:], False)


def _previous(marks: Bools) -> Bools:
    return np.append(False, marks[:-1])
