"""Reduce raw acceleration and PPG piece by piece, so that they are never held whole."""

from dataclasses import replace

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.recording import Acceleration, Ppg, ReducedAcceleration, ReducedPpg, Wrist
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.signals import motion
from wristsleep.signals.detectors import pulse_finder

_SAMPLES_AT_ONCE = 1 << 20
_FIRST_SAMPLES = 1000
"""These show whether acceleration is sampled too slowly."""


class StreamReducer:
    """The `RawReducer` that makes binned motion of acceleration, and pulses of PPG."""

    def __init__(self, settings: SignalSettings, threads: int = 1) -> None:
        self._binner = motion.MotionBinner(settings.heavy_motion_g, threads)
        self._finder = pulse_finder(settings, threads)
        self._spans_s: dict[type, Floats] = {}
        self._first_s: Floats = np.empty(0)
        self._ppg_samples: list[Floats] = []

    def add(self, piece: Acceleration | Ppg) -> None:
        """Take the next samples of either signal. Those that are not finite are a gap."""
        value = piece.value if isinstance(piece, Ppg) else piece.xyz_g
        if isinstance(piece, Acceleration) and piece.idle:
            self._binner.add(Acceleration(piece.time_s[:0], value[:0], piece.idle))
        for first in range(0, len(value), _SAMPLES_AT_ONCE):
            rows = slice(first, first + _SAMPLES_AT_ONCE)
            self._add(type(piece), piece.time_s[rows], value[rows])

    def finish(self, wrist: Wrist) -> Wrist:
        """Return the wrist with what its raw signals were reduced to, in place of them."""
        binned, moving_s = self._binner.finish()
        pulses = self._finder.finish()
        if Acceleration in self._spans_s:
            steps_s = np.diff(self._first_s)
            slow = len(steps_s) > 0 and steps_s.all() and np.median(steps_s) > 1 / motion.SLOWEST_HZ
            reduced = ReducedAcceleration(self._spans_s[Acceleration], binned, moving_s, bool(slow))
            wrist = replace(wrist, reduced_acceleration=reduced)
        if Ppg in self._spans_s:
            bin_s, samples = np.concatenate(self._ppg_samples, axis=1)
            bin_s, member = np.unique(bin_s, return_inverse=True)
            counted = bin_s, np.bincount(member, samples).astype(float)
            wrist = replace(wrist, reduced_ppg=ReducedPpg(self._spans_s[Ppg], pulses, *counted))
        return replace(wrist, acceleration=None, ppg=None)

    def _add(self, kind: type, time_s: Floats, value: Floats) -> None:
        if not (finite := np.isfinite(value)).all():
            whole = finite.reshape(len(value), -1).all(axis=1)
            time_s, value = time_s[whole], value[whole]
        if len(time_s) == 0:
            return
        self._spans_s[kind] = np.array([self._spans_s.get(kind, time_s)[0], time_s[-1]])
        if kind is Ppg:
            self._finder.add(time_s, value)
            self._ppg_samples.append(_samples_by_bin(time_s))
        else:
            self._binner.add(Acceleration(time_s, value))
            self._first_s = np.append(self._first_s, time_s[: _FIRST_SAMPLES - len(self._first_s)])


def reduce_raw(wrist: Wrist, settings: SignalSettings) -> Wrist:
    """Reduce the raw signals that a wrist holds whole, just as if they were being read."""
    if not (wrist.acceleration or wrist.ppg):
        return wrist
    reducer = StreamReducer(settings)
    for raw in (wrist.acceleration, wrist.ppg):
        if raw:
            reducer.add(raw)
    return reducer.finish(wrist)


def _samples_by_bin(time_s: Floats) -> Floats:
    """Return two rows: the start of each bin that has samples, and how many."""
    number = np.floor(time_s / motion.BIN_S)
    first = np.flatnonzero(np.diff(number, prepend=-np.inf))
    return np.array([motion.BIN_S * number[first], np.diff(first, append=len(time_s))])
