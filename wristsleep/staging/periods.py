"""Sleep period detection in a recording of any length, without using the time of day."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Bools, Floats, true_runs
from wristsleep.core.epoch_features import Columns
from wristsleep.core.settings.periods import PeriodSettings
from wristsleep.signals.windows import moving_mean
from wristsleep.staging.rest import NIGHT, Rest, decode_rest
from wristsleep.staging.rest_cues import (
    HOUR,
    MINUTE,
    RestCues,
    absolute_change,
    rest_cues,
    run_totals,
)

_EDGE = 30.0 * MINUTE
"""With less evidence of being up than this before or after it, a device was put on or taken off
in bed. That keeps the sleep latency and the final wake of a night in a laboratory."""
_NAP_STILLNESS = 10 * MINUTE
"""A night may be restless. A short rest is sleep only if it holds this much unbroken stillness."""
_STIRRING_SHARE = 0.75
_CALM_SHARE = 0.15
_WAKING_CHANGE_BPM = 0.8
"""No night in a sleep laboratory came near this `calm_change_bpm`."""
_WAKING_BPM, _FASTEST_SLEEP_BPM = 70, 110


@dataclass(frozen=True, eq=False)
class Detection:
    """The sleep periods of a recording, in order, with what they were found from."""

    cues: RestCues
    rest: Rest
    periods: list[slice]

    def rests_on_heart(self, period: slice) -> bool:
        """Tell whether a rest has a pulse, and too little stillness to stand without it.

        Hours of stillness are enough, and so is any stillness that the person's own days explain.
        """
        if np.isfinite(self.cues.bpm[period]).mean() < 0.25:
            return False
        watched = np.isfinite(self.cues.values[period, 0])
        hours_still = watched.sum() >= NIGHT and not self.cues.of_steps
        return not (watched.mean() > 0.5 and (hours_still or self.rest.personal))


def find_periods(columns: Columns, settings: PeriodSettings) -> list[slice]:
    """Return the epochs of each sleep period, in order. A period is time in bed."""
    return detect_periods(columns, settings).periods


def detect_periods(columns: Columns, settings: PeriodSettings) -> Detection:
    """Decode the rests, and join them into periods within each spell of wear."""
    cues = rest_cues(columns)
    rest, seen = decode_rest(cues), cues.seen
    detection = Detection(cues, rest, [])
    # The prior cannot tell lying awake from being up, so its minutes count as far as it is sure.
    up = seen.astype(float) if rest.personal else -rest.evidence
    up_or_unseen = np.where(seen, up, 1.0)
    for wear in _wear_spells(seen, settings.longest_gap_min * MINUTE):
        joined = _joined(_rests(rest.in_bed, seen, wear), up, seen, settings)
        kept = [period for period in joined if _could_be_sleep(detection, period, settings)]
        if kept and _close_by(up_or_unseen[wear.start : kept[0].start][::-1]):
            kept[0] = slice(wear.start, kept[0].stop)
        if kept and _close_by(up_or_unseen[kept[-1].stop : wear.stop]):
            kept[-1] = slice(kept[-1].start, wear.stop)
        detection.periods.extend(kept)
    return detection


def calm_change_bpm(bpm: Floats) -> float:
    """Return the 15th percentile of heart rate's changes from one 90 s to the next.

    90 s averages out breathing and the cycles of sleep apnoea. It is 0 without heart data.
    """
    changes_bpm = absolute_change(moving_mean(bpm, 3), 3)[np.isfinite(bpm)]
    known_bpm = changes_bpm[np.isfinite(changes_bpm)]
    return float(np.quantile(known_bpm, _CALM_SHARE)) if len(known_bpm) else 0.0


def _wear_spells(seen: Bools, longest_gap: float) -> list[slice]:
    epochs = np.flatnonzero(seen)
    spells = np.split(epochs, np.flatnonzero(np.diff(epochs) - 1 > longest_gap) + 1)
    return [slice(int(spell[0]), int(spell[-1]) + 1) for spell in spells if len(spell)]


def _close_by(up_outwards: Floats) -> bool:
    return bool(np.cumsum(up_outwards).max(initial=0) <= _EDGE)


def _rests(in_bed: Bools, seen: Bools, wear: slice) -> Iterator[slice]:
    """Yield the runs in bed, each starting and ending with data."""
    for start, end in wear.start + np.column_stack(true_runs(in_bed[wear])):
        if len(epochs := start + np.flatnonzero(seen[start:end])):
            yield slice(int(epochs[0]), int(epochs[-1]) + 1)


def _joined(
    rests: Iterable[slice], up: Floats, seen: Bools, settings: PeriodSettings
) -> list[slice]:
    def one_period(first: slice, second: slice) -> bool:
        # A short rest cannot bridge a longer break: a quiet spell on the sofa is not yet the night.
        longest = min(settings.longest_break_min * MINUTE, seen[first].sum(), seen[second].sum())
        return bool(up[first.stop : second.start].sum() <= longest)

    periods: list[slice] = []
    for rest in rests:
        while periods and one_period(periods[-1], rest):
            rest = slice(periods.pop().start, rest.stop)
        periods.append(rest)
    return periods


def _could_be_sleep(detection: Detection, period: slice, settings: PeriodSettings) -> bool:
    """Judge a rest on absolute terms, since every recording has a quietest part."""
    cues = detection.cues
    seen, moved, bpm = cues.seen[period], cues.moved[period], cues.bpm[period]
    if (seen & ~moved).sum() < settings.shortest_min * MINUTE:
        return False
    if seen.sum() < NIGHT and run_totals(~cues.stirred[period], seen).max() < _NAP_STILLNESS:
        return False
    if np.isfinite(bpm).sum() <= seen.sum() / 4:
        # A sleeper has a pulse, or stirs most hours. A device that was put down does neither.
        stirring = cues.values[period, 0][seen | cues.idle[period]] <= np.log(HOUR)
        return bool(moved.any() and stirring.mean() > _STIRRING_SHARE)
    if not detection.rests_on_heart(period):
        return True
    fastest_bpm = _WAKING_BPM if _is_noise(cues.reported_bpm[period]) else _FASTEST_SLEEP_BPM
    return bool(calm_change_bpm(bpm) <= _WAKING_CHANGE_BPM and np.nanmedian(bpm) <= fastest_bpm)


def _is_noise(reported_bpm: Floats) -> bool:
    """Tell readings that scatter at random, and so look calm once they are averaged.

    A heart changes more in 30 s than in 10, or else in cycles.
    """
    if np.isfinite(reported_bpm).mean() < 0.9:
        return False
    changes_bpm = [np.nanmean(absolute_change(reported_bpm.ravel(), lag)) for lag in (2, 4, 6)]
    return bool(max(changes_bpm) < 1.05 * min(changes_bpm))
