"""Reduce whatever a device recorded to beats, heart rate and binned motion."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.recording import Beats, Motion, Wrist
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.signals import motion, pulses
from wristsleep.signals.detectors import find_ecg_beats
from wristsleep.signals.reduction import reduce_raw
from wristsleep.signals.screening import screen_beats, screen_heart_rate
from wristsleep.signals.wear import merged_spans, off_wrist_spans

_FROZEN_S = 3600.0
_GOOD_ECG_SHARE = 0.8


def preprocess_wrist(wrist: Wrist, settings: SignalSettings) -> Wrist:
    """Return the wrist with screened beats, binned motion and off-wrist spans, and no raw signal.

    Raw acceleration outranks a device's own counts. Pulses outrank a device's own beats, unless
    those give over twice as many intervals. Beats or heart rate with nothing usable become None.
    """
    wrist = reduce_raw(_with_r_peaks(wrist, settings), settings)
    acceleration, ppg = wrist.reduced_acceleration, wrist.reduced_ppg
    binned = (
        acceleration.motion if acceleration and len(acceleration.motion.time_s) else wrist.motion
    )

    beats = wrist.beats and screen_beats(wrist.beats)
    if ppg:
        detected = screen_beats(
            _outside(ppg.pulses, acceleration.moving_s) if acceleration else ppg.pulses
        )
        if 2 * _intervals(detected) >= _intervals(beats):
            beats = detected
    if beats and len(beats.time_s) == 0:
        beats = None
    heart_rate = wrist.heart_rate and screen_heart_rate(wrist.heart_rate)
    if heart_rate and len(heart_rate.time_s) == 0:
        heart_rate = None

    off_wrist = wrist.off_wrist
    if binned:
        heart_s = beats.time_s if beats else np.empty(0)
        if heart_rate:
            heart_s = np.sort(np.append(heart_s, heart_rate.time_s))
        off_wrist += off_wrist_spans(binned, heart_s, ppg, 60 * settings.off_wrist_min)
    notes = wrist.notes
    if binned and (beats or heart_rate) and _frozen(binned):
        binned = None
        notes += ("The motion data never change although a heart beats, and are left out.",)
    reduced = replace(
        wrist,
        reduced_acceleration=None,
        reduced_ppg=None,
        motion=binned,
        beats=beats,
        heart_rate=heart_rate,
        off_wrist=merged_spans(off_wrist),
    )
    return replace(reduced, notes=(*notes, *_notes(wrist, reduced)))


def _with_r_peaks(wrist: Wrist, settings: SignalSettings) -> Wrist:
    """Replace an ECG by its beats. A pulse wave is kept only if it gives clearly more."""
    if (ecg := wrist.ecg) is None:
        return wrist
    peaks = find_ecg_beats(ecg.segments, settings)
    beats = replace(peaks, time_s=peaks.time_s + ecg.time_s[0])
    covered_s = np.nansum(beats.interval_s)
    if wrist.ppg and covered_s < _GOOD_ECG_SHARE * np.ptp(ecg.time_s):
        from_pulses = preprocess_wrist(Wrist(ppg=wrist.ppg), settings).beats
        if from_pulses and _GOOD_ECG_SHARE * np.nansum(from_pulses.interval_s) > covered_s:
            note = "That ECG is poor, so the pulse channel is used instead."
            return replace(wrist, ecg=None, notes=(*wrist.notes, note))
    return replace(wrist, ecg=None, ppg=None, beats=beats)


def _frozen(binned: Motion) -> bool:
    """Tell a dead accelerometer, which would pass for a sleeper who never stirs."""
    if binned.steps or len(binned.counts) * binned.bin_s < _FROZEN_S:
        return False
    columns = [binned.counts, *(() if binned.xyz_g is None else binned.xyz_g.T)]
    return all(np.ptp(column) < 1e-6 for column in columns)


def _intervals(beats: Beats | None) -> int:
    return int(np.isfinite(beats.interval_s).sum()) if beats else 0


def _outside(beats: Beats, moving_s: Floats) -> Beats:
    """Drop the beats in the seconds from these times, and the intervals that touch them."""
    latest_s = np.append(-np.inf, moving_s)[moving_s.searchsorted(beats.time_s, "right")]
    still = beats.time_s >= latest_s + 1
    follows_still = np.append(True, still)[:-1]
    return Beats(beats.time_s[still], np.where(follows_still, beats.interval_s, np.nan)[still])


def _notes(raw: Wrist, reduced: Wrist) -> Iterator[str]:
    if raw.reduced_ppg and not reduced.beats:
        yield (
            "No pulse was found in the PPG: it is flat, noisy, broken by gaps every few seconds, "
            f"or sampled below {pulses.SLOWEST_HZ:.0f} Hz."
        )
    if raw.heart_rate and not reduced.heart_rate:
        yield "No heart rate is plausible: it must be in beats per minute, and not stuck."
    if raw.beats and reduced.beats and np.isfinite(reduced.beats.interval_s).mean() < 0.5:
        yield "Over half of the beat intervals are irregular or implausible, and are left out."
    if raw.reduced_acceleration and raw.reduced_acceleration.slow:
        yield f"Acceleration below {motion.SLOWEST_HZ:.0f} Hz gives only rough activity counts."
