"""Reduce whatever a device recorded to beats, heart rate and binned motion."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wristsleep.core.recording import Beats, Motion, Spans, Wrist
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.signals import motion, pulses
from wristsleep.signals.detectors import find_ppg_beats
from wristsleep.signals.screening import screen_beats, screen_heart_rate
from wristsleep.signals.wear import off_wrist_spans

_FROZEN_S = 3600.0


def preprocess_wrist(wrist: Wrist, settings: SignalSettings) -> Wrist:
    """Return the wrist with screened beats, binned motion and off-wrist spans, and no raw signal.

    Raw acceleration outranks a device's own counts. Pulses outrank a device's own beats, unless
    those give over twice as many intervals. Beats or heart rate with nothing usable become None.
    """
    seconds = wrist.acceleration and motion.per_second(wrist.acceleration)
    binned = motion.binned_motion(seconds) if seconds else None
    if binned is None or len(binned.time_s) == 0:
        binned = wrist.motion

    beats = wrist.beats and screen_beats(wrist.beats)
    if wrist.ppg:
        moving_s = seconds.time_s[seconds.sd_g > settings.heavy_motion_g] if seconds else ()
        detected = find_ppg_beats(wrist.ppg, settings, np.asarray(moving_s))
        if 2 * _intervals(detected) >= _intervals(beats):
            beats = detected
    if beats and len(beats.time_s) == 0:
        beats = None
    heart_rate = wrist.heart_rate and screen_heart_rate(wrist.heart_rate)
    if heart_rate and len(heart_rate.time_s) == 0:
        heart_rate = None

    off_wrist = wrist.off_wrist
    if binned:
        heart_s = np.sort(np.concatenate([[], *(s.time_s for s in (beats, heart_rate) if s)]))
        ppg_s = wrist.ppg.time_s if wrist.ppg else np.empty(0)
        off_wrist += off_wrist_spans(binned, heart_s, ppg_s, 60 * settings.off_wrist_min)
    notes = wrist.notes
    if binned and (beats or heart_rate) and _frozen(binned):
        binned = None
        notes += ("The motion data never change although a heart beats, and are left out.",)
    reduced = replace(
        wrist,
        acceleration=None,
        ppg=None,
        motion=binned,
        beats=beats,
        heart_rate=heart_rate,
        off_wrist=_merged(off_wrist),
    )
    return replace(reduced, notes=(*notes, *_notes(wrist, reduced)))


def _frozen(binned: Motion) -> bool:
    """Tell a dead accelerometer, which would pass for a sleeper who never stirs."""
    if binned.steps or len(binned.counts) * binned.bin_s < _FROZEN_S:
        return False
    columns = [binned.counts, *(() if binned.xyz_g is None else binned.xyz_g.T)]
    return all(np.ptp(column) < 1e-6 for column in columns)


def _intervals(beats: Beats | None) -> int:
    return int(np.isfinite(beats.interval_s).sum()) if beats else 0


def _merged(spans: Spans) -> Spans:
    merged: list[tuple[float, float]] = []
    for start_s, end_s in sorted(spans):
        if merged and start_s <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end_s, merged[-1][1]))
        else:
            merged.append((start_s, end_s))
    return tuple(merged)


def _notes(raw: Wrist, reduced: Wrist) -> Iterator[str]:
    if raw.ppg and not reduced.beats:
        yield (
            "No pulse was found in the PPG: it is flat, noisy, broken by gaps every few seconds, "
            f"or sampled below {pulses.SLOWEST_HZ:.0f} Hz."
        )
    if raw.heart_rate and not reduced.heart_rate:
        yield "No heart rate is plausible: it must be in beats per minute, and not stuck."
    if raw.beats and reduced.beats and np.isfinite(reduced.beats.interval_s).mean() < 0.5:
        yield "Over half of the beat intervals are irregular or implausible, and are left out."
    if raw.acceleration and len(first_s := raw.acceleration.time_s[:1000]) > 1:
        step_s = np.diff(first_s)
        if np.median(step_s) > 1 / motion.SLOWEST_HZ and step_s.all():
            yield f"Acceleration below {motion.SLOWEST_HZ:.0f} Hz gives only rough activity counts."
