"""Find the times in bed in a recording of any length, without using the time of day.

The evidence of `rest` divides the recording into being in bed and being up. Rests that lie close
together are joined, and one that is too short, or has a waking heart, is dropped.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import zip_longest

import numpy as np

from wristsleep.core.arrays import Bools, Floats, true_runs
from wristsleep.core.epoch_features import Columns
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.recording import Spans
from wristsleep.core.settings.periods import PeriodSettings
from wristsleep.staging.rest import HOUR, Rest, weigh_rest

_MINUTE = HOUR // 60
NIGHT = 3 * HOUR
"""A shorter rest is a nap."""
_CHANGE_COST = 10.0
"""The evidence that it takes to go to bed or get up: 5 min of unbroken movement."""
_LYING_DOWN = 5 * _MINUTE
"""Getting into bed is itself movement, so a period starts this long before its rest."""
_EDGE = 30 * _MINUTE
"""A device that is put on or taken off this close to a rest was put on or taken off in bed."""
_CALM_SHARE = 0.15
_CALM_NIGHT_BPM, _CALM_NAP_BPM = 0.55, 0.45
"""In sleep, at least `_CALM_SHARE` of heart rate's steps are this small."""
_FASTEST_SLEEP_BPM = 110
_METRONOME_BPM = 0.02
"""A pulse that mostly changes by less is a flickering light or a pacemaker, and tells nothing."""


def find_periods(columns: Columns, settings: PeriodSettings) -> list[slice]:
    """Return the epochs of each sleep period, in order. A period is time in bed."""
    rest = weigh_rest(columns)
    seen = rest.seen
    longest_gap = settings.longest_gap_min * _MINUTE
    rests = _rests(_best_path(rest.evidence), seen, longest_gap)
    still = rest.still
    long_enough = (
        period
        for period in _joined(rests, seen, settings)
        if still[period].sum() >= settings.shortest_min * _MINUTE
    )
    periods = [period for period in long_enough if _could_be_sleep(rest, period)]
    return _widened(periods, seen, longest_gap)


def periods_within(spans: Spans, time_s: Floats) -> list[slice]:
    """Return the epochs, starting at `time_s`, whose middles lie in each of a diary's spans."""
    bounds = np.searchsorted(time_s + EPOCH_S / 2, np.reshape(spans, (-1, 2)))
    return [slice(first, last) for first, last in bounds.tolist() if last > first]


def _best_path(evidence: Floats) -> Bools:
    """Mark the epochs that hold the most evidence, less a cost per change (Viterbi, two states).

    `lead` is by how much the best path that ends in bed beats the best that ends up.
    """
    lead, leads = 0.0, []
    for value in evidence.tolist():
        lead = min(max(lead, -_CHANGE_COST), _CHANGE_COST) + value
        leads.append(lead)
    in_bed, path = lead > 0, []
    for lead in reversed(leads):
        in_bed = lead > 0 if abs(lead) > _CHANGE_COST else in_bed
        path.append(in_bed)
    return np.array(path[::-1], bool)


def _rests(in_bed: Bools, seen: Bools, longest_gap: float) -> Iterator[slice]:
    """Yield the runs in bed, cut at long gaps; each starts and ends with data."""
    for start, end in zip(*true_runs(in_bed), strict=True):
        epochs = start + np.flatnonzero(seen[start:end])
        for part in np.split(epochs, np.flatnonzero(np.diff(epochs) - 1 > longest_gap) + 1):
            if len(part):
                yield slice(int(part[0]), int(part[-1]) + 1)


def _joined(rests: Iterable[slice], seen: Bools, settings: PeriodSettings) -> list[slice]:
    periods: list[slice] = []
    for rest in rests:
        while periods and _one_period(periods[-1], rest, seen, settings):
            rest = slice(periods.pop().start, rest.stop)
        periods.append(rest)
    return periods


def _one_period(first: slice, second: slice, seen: Bools, settings: PeriodSettings) -> bool:
    between = seen[first.stop : second.start]
    # A short rest cannot bridge a longer break: a quiet spell on the sofa is not yet the night.
    longest_break = min(settings.longest_break_min * _MINUTE, seen[first].sum(), seen[second].sum())
    return bool(
        between.sum() <= longest_break and (~between).sum() <= settings.longest_gap_min * _MINUTE
    )


def _could_be_sleep(rest: Rest, period: slice) -> bool:
    """Judge a rest on absolute terms, since every recording has a quietest part."""
    epochs = rest.seen[period].sum()
    has_motion = bool(np.isfinite(rest.movement[period]).sum() > epochs / 2)
    steps_bpm = rest.step_bpm[period][np.isfinite(rest.step_bpm[period])]
    metronome = len(steps_bpm) > 0 and np.median(steps_bpm) < _METRONOME_BPM
    if len(steps_bpm) < epochs / 4 or metronome:
        # A sleeper has a pulse, or stirs now and then. A device that was put down does neither.
        alive = (np.isfinite(rest.bpm[period]) & (not metronome)) | (rest.movement[period] < 0)
        return has_motion and bool(alive.any())
    if has_motion and epochs >= NIGHT and rest.moved[period].sum() < epochs / 10:
        return True  # Hours of stillness outweigh a racing or badly measured heart.
    calm_bpm = _CALM_NIGHT_BPM if epochs >= NIGHT else _CALM_NAP_BPM
    return bool(
        np.quantile(steps_bpm, _CALM_SHARE) <= calm_bpm
        and np.nanmedian(rest.bpm[period]) <= _FASTEST_SLEEP_BPM
    )


def _widened(periods: list[slice], seen: Bools, longest_gap: float) -> list[slice]:
    """Add the time of lying down, and the ends of each spell of wear that lie close by."""
    wear = list(_rests(np.ones(len(seen), bool), seen, longest_gap))
    wear_starts = [spell.start for spell in wear]
    widened: list[slice] = []
    for period, following in zip_longest(periods, periods[1:]):
        spell = wear[bisect_right(wear_starts, period.start) - 1]
        before = widened[-1].stop if widened else 0
        earliest = max(period.start - _LYING_DOWN, before)
        start, stop = earliest + int(seen[earliest : period.start + 1].argmax()), period.stop
        if before <= spell.start and start - spell.start <= _EDGE:
            start = min(start, spell.start)
        if not (following and following.start < spell.stop) and spell.stop - stop <= _EDGE:
            stop = spell.stop
        widened.append(slice(start, stop))
    return widened
