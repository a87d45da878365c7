"""The series of one recording from which the catalogue computes."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.recording import Beats, HeartRate, Wrist
from wristsleep.features import intervals, series, traces
from wristsleep.features.rhythm import Rhythm
from wristsleep.signals.breathing import breathing_rate


def _no_beats() -> Beats:
    return Beats(np.empty(0), np.empty(0))


@dataclass(frozen=True, eq=False)
class Sources:
    """Regular series over whole epochs from time 0. Each is computed when first needed."""

    rhythm: Rhythm
    counts: Floats
    axes: Floats
    beats: Beats = field(default_factory=_no_beats)

    @classmethod
    def of(cls, wrist: Wrist, start_s: float, epochs: int) -> "Sources":
        """Lay a device's beats, heart rate and binned motion on the epochs from `start_s`."""
        given = wrist.beats or _no_beats()
        beats = Beats(given.time_s - start_s, given.interval_s)
        rate = wrist.heart_rate and HeartRate(
            wrist.heart_rate.time_s - start_s, wrist.heart_rate.bpm
        )
        rhythm = Rhythm(
            _rate_trace(beats, rate, epochs, traces.LEVEL_GAP_S),
            _rate_trace(beats, rate, epochs, traces.DENSE_GAP_S),
        )
        return cls(rhythm, *traces.motion_traces(wrist.motion, start_s, epochs), beats)

    @property
    def epochs(self) -> int:
        """The number of epochs."""
        return len(self.counts) // traces.BLOCKS

    @cached_property
    def tachogram_ms(self) -> Floats:
        """Beat intervals at 2 Hz."""
        return intervals.tachogram_ms(self.beats, self.epochs).astype(np.float32)

    @cached_property
    def interval_sums(self) -> dict[str, Floats]:
        """Sums of beat intervals and of their differences, per 15 s."""
        return intervals.interval_sums(self.beats, self.epochs)

    @cached_property
    def breaths_per_min(self) -> Floats:
        """Breathing rate each second."""
        return breathing_rate(self.beats, 0.0, round(self.epochs * EPOCH_S)).astype(np.float32)

    @cached_property
    def movement(self) -> Floats:
        """Counts per 15 s, in multiples of a typical movement at rest."""
        return series.movement_size(self.counts)

    @cached_property
    def posture_step_g(self) -> Floats:
        """The change of the three axes per 15 s."""
        return series.posture_steps_g(self.axes)


def _rate_trace(beats: Beats, reported: HeartRate | None, epochs: int, gap_s: float) -> Floats:
    """Return heart rate from the beats, and from the device's own figure where they give none."""
    known = np.isfinite(beats.interval_s)
    trace = traces.rate_trace(beats.time_s[known], 60 / beats.interval_s[known], epochs, gap_s)
    if reported is None:
        return trace
    fallback = traces.rate_trace(reported.time_s, reported.bpm, epochs, gap_s)
    return np.where(np.isnan(trace), fallback, trace)
