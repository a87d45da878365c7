"""NeuroKit2's default detectors (Makowski 2021): Elgendi 2013 for PPG, and its own for ECG.

They are run as published, on each stretch without a gap. Only the PPG's polarity is set here.
"""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Beats, Segment
from wristsleep.signals.ecg import SLOWEST_HZ
from wristsleep.signals.pulses import polarity, usable_blocks
from wristsleep.signals.sampling import MARGIN_S, SampleBlock
from wristsleep.signals.streaming import WindowCutter

LONGEST_S = 6 * 3600
"""NeuroKit2 holds a dozen copies of its input, so it is given this much at a time."""
_SHORTEST_ECG_S = 5.0
_NYQUIST_LIMIT_HZ = 16.0
"""Elgendi's filter passes up to 8 Hz."""


class ElgendiFinder:
    """Finds the systolic peak of each pulse as the samples arrive."""

    def __init__(self) -> None:
        self._cutter = WindowCutter(LONGEST_S)
        self._parts: list[Floats] = [np.empty((2, 0))]

    def add(self, time_s: Floats, value: Floats) -> None:
        """Take the next samples, which are finite."""
        self._take(self._cutter.add(time_s, value))

    def finish(self) -> Beats:
        """Return the pulses, unscreened."""
        self._take(self._cutter.finish())
        return Beats(*np.concatenate(self._parts, axis=1))

    def _take(self, windows: Iterable[SampleBlock]) -> None:
        self._parts += [_pulses(block) for window in windows for block in usable_blocks(window)]


def _pulses(block: SampleBlock) -> Floats:
    if block.rate_hz <= _NYQUIST_LIMIT_HZ:
        raise WristsleepError(
            f"The PPG is sampled at {block.rate_hz:.3g} Hz, and NeuroKit2's detector needs "
            f"more than {_NYQUIST_LIMIT_HZ:.0f} Hz. Use --detector wristsleep."
        )
    grid_s = np.linspace(block.time_s[0], block.time_s[-1], len(block.time_s))
    upright = polarity(block) * np.interp(grid_s, block.time_s, block.value)
    time_s = grid_s[_peaks("ppg", upright, block.rate_hz)]
    return np.array([time_s, np.diff(time_s, prepend=np.nan)])[:, block.owns(time_s)]


def find_r_peaks(ecg: Iterable[Segment]) -> Beats:
    """Return the R peaks, unscreened."""
    return Beats(*np.concatenate([np.empty((2, 0)), *map(_segment_beats, ecg)], axis=1))


def _segment_beats(segment: Segment) -> Floats:
    size, margin = (round(seconds * segment.rate_hz) for seconds in (LONGEST_S, MARGIN_S))
    parts = [np.empty(0, np.intp)]
    for first in range(0, len(segment.value), size):
        low = max(first - margin, 0)
        value = np.nan_to_num(segment.value[low : first + size + margin].astype(float))
        if len(value) >= _SHORTEST_ECG_S * segment.rate_hz and segment.rate_hz >= SLOWEST_HZ:
            peaks = low + _peaks("ecg", value, segment.rate_hz)
            parts.append(peaks[peaks // size == first // size])
    time_s = segment.start_s + np.concatenate(parts) / segment.rate_hz
    return np.array([time_s, np.diff(time_s, prepend=np.nan)])


def _peaks(kind: Literal["ppg", "ecg"], value: Floats, rate_hz: float) -> Ints:
    import neurokit2 as nk

    if np.ptp(value) == 0:
        return np.empty(0, np.intp)
    # The rate is measured from the stamps, and NeuroKit2 rounds its windows to whole samples.
    rate_hz = round(rate_hz, 3)
    try:
        if kind == "ppg":
            peaks = nk.ppg_findpeaks(nk.ppg_clean(value, rate_hz), rate_hz)["PPG_Peaks"]
        else:
            peaks = nk.ecg_findpeaks(nk.ecg_clean(value, rate_hz), rate_hz)["ECG_R_Peaks"]
    except IndexError:
        # Both detectors index their first wave without checking that there is one.
        peaks = []
    return np.asarray(peaks, np.intp)
