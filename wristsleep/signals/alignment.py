"""Put a wrist device on the PSG's clock, by the heartbeats that both saw (Beattie 2017, 2.4)."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Beats, HeartRate, Psg, Wrist
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.signals import lag_search
from wristsleep.signals.detectors import find_ecg_beats
from wristsleep.signals.lag_search import LEAST_OVERLAP_S, STEP_S, USUAL_DRIFT, ClockMap, RateTrace
from wristsleep.signals.sampling import bridged
from wristsleep.signals.windows import moving_mean, odd_width

Times = TypeVar("Times", float, Floats)

_RATE_Z_SCORE = 7.5
_BEAT_Z_SCORE = 8.0
"""The best of a million lags and drifts reaches 5 or 6 by luck."""
_LEAST_SCORE = 0.25
_LONGEST_ECG_S = 48 * 3600
"""The search grows with the square of the ECG's length, and two days fix the line well enough."""
_READING_S = 5.0
_JUMP_S = 10.0
_DRAWN_STEP_S = 10.0


@dataclass(frozen=True, eq=False)
class Alignment:
    """How a wrist clock differs from the PSG's."""

    offset_s: float
    """The wrist clock minus the PSG's at the PSG's start. It includes the pulse's transit time."""
    drift_ppm: float
    """Positive when the wrist clock runs fast."""
    score: float
    """The correlation of the two detrended heart rates, once aligned."""
    by_beats: bool
    """Whether single beats could be paired, as opposed to heart rates alone."""
    start_s: float
    clock: Clock
    time_s: Floats
    """On the PSG's clock, for drawing the two heart rates, which are NaN where unknown."""
    ecg_bpm: Floats
    wrist_bpm: Floats

    def to_psg(self, time_s: Times) -> Times:
        """Return what the PSG's clock showed at these times on the wrist's."""
        return self.start_s + (time_s - self.start_s - self.offset_s) / self._pace

    @property
    def _pace(self) -> float:
        return 1 + self.drift_ppm / 1e6

    def apply(self, wrist: Wrist) -> Wrist:
        """Return the wrist with all its times on the PSG's clock."""
        moved = wrist.map_times(self.to_psg, self.clock)
        if beats := moved.beats:
            return replace(moved, beats=replace(beats, interval_s=beats.interval_s / self._pace))
        return moved


def align(
    wrist: Wrist, psg: Psg, settings: SignalSettings, reference: Beats | None = None
) -> Alignment:
    """Return the offset and drift of a preprocessed wrist, or raise if the two hearts do not match.

    All lags are searched, so the clocks may say anything. Give `find_ecg_beats(psg.ecg, settings)`
    as `reference` to find the R peaks only once for several wrists.
    """
    reference = reference or find_ecg_beats(psg.ecg, settings)
    early = reference.time_s <= reference.time_s[:1].sum() + _LONGEST_ECG_S
    reference = Beats(reference.time_s[early] - psg.start_s, reference.interval_s[early])
    ecg_rate, wrist_rate = _rate_of(reference), _wrist_rate(wrist, psg.start_s)
    if _covered_s(ecg_rate) < LEAST_OVERLAP_S:
        raise WristsleepError(
            f"The PSG's channel '{psg.ecg_channel}' shows too few heartbeats to set the clock by. "
            "Name a channel that holds a working ECG."
        )
    if _covered_s(wrist_rate) < LEAST_OVERLAP_S:
        raise WristsleepError(
            "The wrist data hold too few heartbeats to be aligned with the PSG's ECG. "
            "Check that the device was worn and its PPG or heart rate recorded."
        )
    spacing_s = max(_spacing_s(wrist_rate), STEP_S)
    ecg, worn = _trace(ecg_rate, spacing_s), _trace(wrist_rate, spacing_s)
    most_drift = settings.max_drift_ppm / 1e6

    readings = _readings(wrist_rate)
    lines = [
        (lag_search.refine_by_rate(ecg_rate, readings, line, most_drift), z_score)
        for line, z_score in _search(ecg, worn, most_drift)
    ]
    (line, rate_z_score), by_beats = lines[0], False
    if wrist.beats:
        pulses = replace(wrist.beats, time_s=wrist.beats.time_s - psg.start_s)
        for candidate, _ in lines:
            paired, z_score = lag_search.refine_by_beats(reference, pulses, candidate, most_drift)
            if z_score >= _BEAT_Z_SCORE:
                line, by_beats = paired, True
                break
    seen = worn.at(line.to_wrist(ecg.time_s))
    score = _correlation(ecg.detrended_rate, seen)
    if not by_beats and (rate_z_score < _RATE_Z_SCORE or score < _LEAST_SCORE):
        raise WristsleepError(
            "The wrist's heart rate does not match the PSG's ECG at any clock offset, so they seem "
            "to be from different people or nights, or to overlap too briefly. "
            "Check that the files belong together. The search allowed for a drift of "
            f"{3600 * most_drift:.3g} s an hour (signals.max_drift_ppm)."
        )
    _refuse_jump(ecg, worn, line)

    time_s = np.arange(0, ecg.time_s[-1], _DRAWN_STEP_S)
    drawn = _bpm_at(ecg_rate, time_s), _bpm_at(wrist_rate, line.to_wrist(time_s))
    clock_error = line.offset_s, line.drift * 1e6
    return Alignment(
        *clock_error, score, by_beats, psg.start_s, psg.clock, psg.start_s + time_s, *drawn
    )


def _search(ecg: RateTrace, wrist: RateTrace, most_drift: float) -> list[tuple[ClockMap, float]]:
    """Return lines with their z-scores, the likelier first.

    Drifts beyond those of ordinary clocks are tried only if no line fits from end to end.
    """
    usual = line, z_score = lag_search.search(ecg, wrist, min(most_drift, USUAL_DRIFT))
    agreement = ecg.detrended_rate * wrist.at(line.to_wrist(ecg.time_s))
    thirds = [third.sum() for third in np.array_split(agreement[agreement != 0], 3)]
    inside = abs(line.drift) < 0.8 * USUAL_DRIFT
    fits = z_score >= _RATE_Z_SCORE and inside and min(thirds) > 0.6 * max(thirds)
    if fits or most_drift <= USUAL_DRIFT:
        return [usual]
    wider = lag_search.search(ecg, wrist, most_drift)
    # Among ten times as many lines, one fits a little better by luck.
    better = wider[1] >= max(_RATE_Z_SCORE, (1.05 if inside else 1) * z_score)
    return [wider, usual] if better and abs(wider[0].drift) > USUAL_DRIFT else [usual, wider]


def _rate_of(beats: Beats) -> HeartRate:
    known = np.isfinite(beats.interval_s)
    interval_s = beats.interval_s[known]
    return HeartRate(np.sort(beats.time_s[known] - interval_s / 2), 60 / interval_s)


def _wrist_rate(wrist: Wrist, start_s: float) -> HeartRate:
    """Return the rate of the beats, unless the device's own heart rate covers much more."""
    nothing = np.empty(0)
    rate = _rate_of(wrist.beats or Beats(nothing, nothing))
    if wrist.heart_rate and _covered_s(wrist.heart_rate) > 2 * _covered_s(rate):
        rate = wrist.heart_rate
    return HeartRate(rate.time_s - start_s, rate.bpm)


def _readings(rate: HeartRate) -> HeartRate:
    """Average a rate that is given more often than every 5 s."""
    if _spacing_s(rate) > 0.8 * _READING_S:
        return rate
    _, slot, size = np.unique(rate.time_s // _READING_S, return_inverse=True, return_counts=True)
    return HeartRate(np.bincount(slot, rate.time_s) / size, np.bincount(slot, rate.bpm) / size)


def _spacing_s(rate: HeartRate) -> float:
    return float(np.median(np.diff(rate.time_s))) if len(rate.time_s) > 1 else 0.0


def _covered_s(rate: HeartRate) -> float:
    return len(rate.time_s) * _spacing_s(rate)


def _bpm_at(rate: HeartRate, time_s: Floats) -> Floats:
    known = bridged(rate.time_s, time_s, 10 + 2 * _spacing_s(rate))
    return np.where(known, np.interp(time_s, rate.time_s, rate.bpm), np.nan)


def _trace(rate: HeartRate, spacing_s: float) -> RateTrace:
    """Detrend: keep the changes of seconds to a minute or two. Slower ones prove nothing."""
    fine = 4
    time_s = np.arange(rate.time_s[0], rate.time_s[-1], STEP_S / fine)
    level = np.log(_bpm_at(rate, time_s))
    known = np.isfinite(level)
    level = moving_mean(
        np.interp(time_s, time_s[known], level[known]), 2 * round(spacing_s) + 1, "mirror"
    )
    # Breathing is too quick for the trace's step, and would be aliased.
    level, known = moving_mean(level, 2 * fine + 1, "mirror")[::fine], known[::fine]
    width = odd_width(max(40, 6 * spacing_s), 1 / STEP_S)
    detrended_rate = np.where(known, level - moving_mean(level, width, "mirror"), 0)
    # Two unrelated arousals always correlate well, so no stretch may outweigh the others.
    size = np.sqrt(np.maximum(moving_mean(detrended_rate**2, width, "mirror"), 0) + 1e-6)
    return RateTrace(time_s[::fine], detrended_rate / size)


def _correlation(first: Floats, second: Floats) -> float:
    shared = (first != 0) & (second != 0)
    first, second = first[shared], second[shared]
    return float(first @ second / np.sqrt((first @ first) * (second @ second) + 1e-12))


def _refuse_jump(ecg: RateTrace, wrist: RateTrace, line: ClockMap) -> None:
    """Raise if the part that does not fit this line fits another: one clock was reset."""
    seen, width = wrist.at(line.to_wrist(ecg.time_s)), odd_width(600, 1 / STEP_S)
    agreement = moving_mean(ecg.detrended_rate * seen, width, "mirror")
    astray = agreement < 0.4 * np.quantile(agreement[seen != 0], 0.9)
    rest = RateTrace(line.to_wrist(ecg.time_s), np.where(astray, ecg.detrended_rate, 0))
    if np.count_nonzero(rest.detrended_rate) * STEP_S < 600:
        return
    other, z_score = lag_search.search(rest, wrist, most_drift=0)
    jump_s = abs(other.offset_s)
    here, there = (
        _correlation(rest.detrended_rate, detrended_rate)
        for detrended_rate in (seen, wrist.at(other.to_wrist(rest.time_s)))
    )
    if z_score >= _RATE_Z_SCORE and jump_s > _JUMP_S and there > 2 * here:
        raise WristsleepError(
            f"The wrist clock jumps by about {jump_s:.0f} s against the PSG's during the night, so "
            "no one offset fits. Give the time zone if the clocks changed that night, or else "
            "split the recording where the clock was reset."
        )
