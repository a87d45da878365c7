"""The series of one recording from which the catalogue computes."""

from functools import cached_property

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.recording import Beats, Wrist
from wristsleep.features import intervals, series, traces
from wristsleep.features.rhythm import Rhythm
from wristsleep.signals.breathing import breathing_rate


class Sources:
    """Regular series over `epochs` epochs from `start_s`, each computed when first needed."""

    def __init__(self, wrist: Wrist, start_s: float, epochs: int) -> None:
        self.epochs = epochs
        self._wrist, self._start_s = wrist, start_s
        given = wrist.beats or Beats(np.empty(0), np.empty(0))
        self._beats = Beats(given.time_s - start_s, given.interval_s)
        self.counts, self.axes = traces.motion_traces(wrist.motion, start_s, epochs)

    @cached_property
    def bpm(self) -> Floats:
        """Heart rate every 5 s, wherever its level is known."""
        return self._rate_trace(traces.LEVEL_GAP_S)

    @cached_property
    def rhythm(self) -> Rhythm:
        """The series that follow from heart rate."""
        return Rhythm(self.bpm, self._rate_trace(traces.DENSE_GAP_S))

    @cached_property
    def tachogram_ms(self) -> Floats:
        """Beat intervals at 2 Hz."""
        return intervals.tachogram_ms(self._beats, self.epochs).astype(np.float32)

    @cached_property
    def interval_sums(self) -> dict[str, Floats]:
        """Sums of beat intervals and of their differences, per 15 s."""
        return intervals.interval_sums(self._beats, self.epochs)

    @cached_property
    def breaths_per_min(self) -> Floats:
        """Breathing rate each second."""
        return breathing_rate(self._beats, 0.0, round(self.epochs * EPOCH_S)).astype(np.float32)

    @cached_property
    def movement(self) -> Floats:
        """Counts per 15 s, in multiples of a typical movement at rest."""
        return series.movement_size(self.counts)

    @cached_property
    def posture_step_g(self) -> Floats:
        """The change of the three axes per 15 s."""
        return series.posture_steps_g(self.axes)

    def _rate_trace(self, gap_s: float) -> Floats:
        """Heart rate from the beats, and from the device's own figure where they give none."""
        known = np.isfinite(self._beats.interval_s)
        interval_s = self._beats.interval_s[known]
        trace = traces.rate_trace(self._beats.time_s[known], 60 / interval_s, self.epochs, gap_s)
        if (given := self._wrist.heart_rate) is None:
            return trace
        reported = traces.rate_trace(given.time_s - self._start_s, given.bpm, self.epochs, gap_s)
        return np.where(np.isnan(trace), reported, trace)
