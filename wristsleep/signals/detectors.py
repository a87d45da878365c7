"""Beat detection in PPG and ECG, by the detector that `signals.detector` names."""

from collections.abc import Iterable

import numpy as np

from wristsleep.core.recording import Beats, Ppg, Segment
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.signals import ecg, neurokit
from wristsleep.signals.neurokit import ElgendiFinder
from wristsleep.signals.pulses import PulseFinder
from wristsleep.signals.screening import screen_beats


def pulse_finder(settings: SignalSettings, threads: int = 1) -> PulseFinder | ElgendiFinder:
    """Return the detector for a PPG that arrives in pieces."""
    return ElgendiFinder() if settings.detector == "neurokit2" else PulseFinder(threads)


def find_pulses(ppg: Ppg, settings: SignalSettings | None = None) -> Beats:
    """Return the pulses of a PPG, unscreened."""
    finder, finite = pulse_finder(settings or SignalSettings()), np.isfinite(ppg.value)
    finder.add(
        *((ppg.time_s, ppg.value) if finite.all() else (ppg.time_s[finite], ppg.value[finite]))
    )
    return finder.finish()


def find_ecg_beats(segments: Iterable[Segment], settings: SignalSettings) -> Beats:
    """Return the screened R peaks of an ECG."""
    detect = neurokit.find_r_peaks if settings.detector == "neurokit2" else ecg.find_r_peaks
    return screen_beats(detect(segments))
