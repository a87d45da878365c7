"""What the channels of an EDF are, judged by their labels and, where in doubt, by their content."""

import math
import re
import unicodedata

import numpy as np

from wristsleep.core.errors import WristsleepError, suggestion
from wristsleep.io.edf.header import EdfSignal, Header
from wristsleep.io.edf.records import read_samples

_ECG_LABELS = (
    r"^e[ck]g$",
    r"e[ck]g[ _-]*(ii|2)\b|^(lead|ml|d)?[ _]*ii$",
    r"e[ck]g|экг|心电|心電|ele[ck]tro[ck]ardio",
    r"^(lead|ml|d)?[ _]*(i|iii|av[rlf]|m?(cl|v)[1-6])$",
)
"""From the most to the least preferred."""
_DERIVED = r"imp|ohm|\bhr\b|rate|freq|\br-?ri?\b|qual|status|\boff\b|resp|\bedr\b|bpm"
_PPG = r"ppg|pleth|bvp|pulse ?wave"
_BARE_PULSE = r"^(finger[ _-]?)?(pulse?|pouls|pulso)$"
_FROM_PULSE = _DERIVED + r"|amp|pwa|ptt"
_AXIS = r"(acc[a-z]*|axis|achse|\baxe|wrist)[^a-z]*{0}(?![a-z])|^a?{0}($|[^a-z]*(acc|axis|achse))"
_LABORATORY = r"eeg|eog|emg|\b(c[34z]|f[34]|fp[12z]|o[12])\b|flow|thor|chest|abdo|snor|nasal"

_LOWEST_ECG_HZ = 50
_LOWEST_WRIST_HZ = 8
_MOST_LEADS = 12
_PROBES = 24
_PROBE_S = 10
_LEAST_CROSSINGS_HZ = 1
_SPIKY_KURTOSIS = 5
"""QRS complexes make a trace's slope heavy-tailed. Gaussian noise has 3, and mains hum 1.5."""


def choose_ecg(header: Header, wanted: str) -> EdfSignal | None:
    """Return the channel named `wanted`, or else the best of those labelled as an ECG."""
    if wanted:
        return _named(header, wanted)
    candidates = _ecg_leads(header)
    if len(candidates) < 2:
        return next(iter(candidates), None)
    # A less preferred label must be clearly better to win.
    quality = _quality(header, candidates)
    return next(s for s, q in zip(candidates, quality, strict=True) if q >= 0.9 * max(quality))


def _ecg_leads(header: Header) -> list[EdfSignal]:
    usable = [
        signal
        for signal in header.channels
        if header.rate_hz(signal) >= _LOWEST_ECG_HZ and not _matches(_DERIVED, signal)
    ]
    by_label = (signal for label in _ECG_LABELS for signal in usable if _matches(label, signal))
    return list({signal.columns.start: signal for signal in by_label}.values())[:_MOST_LEADS]


def _named(header: Header, wanted: str) -> EdfSignal:
    for signal in header.channels:
        if _folded(signal.label) == _folded(wanted):
            return signal
    advice = suggestion(wanted, (signal.label for signal in header.channels))
    raise WristsleepError(f"{header.source}: it has no channel '{wanted}' for the ECG. {advice}")


def _quality(header: Header, signals: list[EdfSignal]) -> list[float]:
    """Score short stretches across the night: 0 if flat, 1 if spiky like an ECG, else 0.1."""
    scores = [0.0] * len(signals)
    for values in read_samples(header, signals, *_probes(header)):
        for i, value in enumerate(values):
            power = np.diff(value.ravel().astype(np.float64)) ** 2
            # A dead lead that flickers now and then is heavy-tailed too, but is nearly always flat.
            if np.count_nonzero(power) > 0.05 * len(power):
                spiky = np.mean(power**2) > _SPIKY_KURTOSIS * np.mean(power) ** 2
                scores[i] += 1.0 if spiky else 0.1
    return scores


def _oscillates(header: Header, signal: EdfSignal) -> bool:
    """Tell a pulse wave, which crosses its mean twice a beat, from a rate, which drifts."""
    crossings_hz = [
        np.mean(np.diff(value.ravel() > value.mean())) * header.rate_hz(signal)
        for (value,) in read_samples(header, [signal], *_probes(header))
    ]
    return bool(np.median(crossings_hz) > _LEAST_CROSSINGS_HZ)


def _probes(header: Header) -> list[range]:
    """Return the records of short stretches across the night."""
    length = min(header.records, math.ceil(_PROBE_S / header.record_s))
    firsts = np.unique(np.linspace(0, header.records - length, _PROBES).astype(int))
    return [range(at, at + length) for at in firsts]


def wrist_channels(header: Header) -> tuple[EdfSignal | None, list[EdfSignal]]:
    """Return the PPG and the three axes of acceleration, as far as the file has a wrist's.

    In a polysomnogram the pulse wave is a finger's and the axes are the trunk's, unless labelled.
    An ECG patch's acceleration is used.
    """
    fast = [signal for signal in header.channels if header.rate_hz(signal) >= _LOWEST_WRIST_HZ]
    pulse, axes = _pulse_and_axes(fast)
    if _from_laboratory(header) or (_ecg_leads(header) and not axes):
        return _pulse_and_axes([signal for signal in fast if _matches("wrist", signal)])
    return pulse, axes


def choose_pulse(header: Header) -> EdfSignal | None:
    """Return the pulse wave, wherever on the body it was taken."""
    fast = [signal for signal in header.channels if header.rate_hz(signal) >= _LOWEST_WRIST_HZ]
    waves = [signal for signal in fast if not _matches(_FROM_PULSE, signal)]
    # A bare "Pulse" is the wave in some laboratories, and the oximeter's rate in others.
    bare = (s for s in waves if _matches(_BARE_PULSE, s) and _oscillates(header, s))
    return _pulse_and_axes(waves)[0] or next(bare, None)


def holds_psg(header: Header) -> bool:
    """Tell whether a file has signals, and is more than a wearable's PPG and acceleration."""
    wearable = any(wrist_channels(header)) and not (_from_laboratory(header) or _ecg_leads(header))
    return bool(header.channels) and not wearable


def _from_laboratory(header: Header) -> bool:
    return any(_matches(_LABORATORY, signal) for signal in header.channels)


def _pulse_and_axes(signals: list[EdfSignal]) -> tuple[EdfSignal | None, list[EdfSignal]]:
    pulses = [signal for signal in signals if _matches(_PPG, signal)]
    # Green light suffers least from movement.
    pulses.sort(key=lambda signal: not _matches("green", signal))
    linear = [signal for signal in signals if not _matches("gyr|mag", signal)]
    by_axis = ([s for s in linear if _matches(_AXIS.format(axis), s)] for axis in "xyz")
    axes = [matches[0] for matches in by_axis if matches]
    complete = len(axes) == 3 and len({signal.samples for signal in axes}) == 1
    return next(iter(pulses), None), axes if complete else []


def _matches(pattern: str, signal: EdfSignal) -> bool:
    return re.search(pattern, _folded(signal.label)) is not None


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().strip()
