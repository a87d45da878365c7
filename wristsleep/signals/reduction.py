"""Reduce whatever a device recorded to beats, heart rate and binned motion."""

from dataclasses import replace

from wristsleep.core.recording import Wrist
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.signals.screening import screen_beats, screen_heart_rate


def reduce_wrist(wrist: Wrist, settings: SignalSettings) -> Wrist:
    """Return the wrist with its beats and heart rate screened."""
    return replace(
        wrist,
        beats=wrist.beats and screen_beats(wrist.beats),
        heart_rate=wrist.heart_rate and screen_heart_rate(wrist.heart_rate),
    )
