"""Beat detection in PPG and ECG, by the detector that `signals.detector` names."""

from collections.abc import Iterable

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.recording import Beats, Ppg, Segment
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.signals import ecg, neurokit, pulses
from wristsleep.signals.screening import screen_beats


def find_ppg_beats(ppg: Ppg, settings: SignalSettings, moving_s: Floats | None = None) -> Beats:
    """Return the screened pulses of a PPG, leaving out any in the whole seconds `moving_s`."""
    detect = neurokit.find_pulses if settings.detector == "neurokit2" else pulses.find_pulses
    beats = detect(ppg)
    return screen_beats(beats if moving_s is None else _outside(beats, moving_s))


def find_ecg_beats(segments: Iterable[Segment], settings: SignalSettings) -> Beats:
    """Return the screened R peaks of an ECG."""
    detect = neurokit.find_r_peaks if settings.detector == "neurokit2" else ecg.find_r_peaks
    return screen_beats(detect(segments))


def _outside(beats: Beats, moving_s: Floats) -> Beats:
    """Drop the beats in these whole seconds, and the intervals that touch them."""
    still = ~np.isin(np.floor(beats.time_s), moving_s)
    follows_still = np.append(True, still)[:-1]
    return Beats(beats.time_s[still], np.where(follows_still, beats.interval_s, np.nan)[still])
