"""The series of one recording from which the catalogue computes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.recording import Beats, Wrist
from wristsleep.features import intervals, series, traces
from wristsleep.features.rhythm import Rhythm
from wristsleep.features.stretches import by_stretches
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
    start_s: float = 0.0
    """Where the series start, on the clock of the beats."""

    @classmethod
    def of(cls, wrist: Wrist, start_s: float, epochs: int) -> "Sources":
        """Lay a device's beats, heart rate and binned motion on the epochs from `start_s`."""
        beats = wrist.beats or _no_beats()
        bpm = by_stretches(_beat_rates, beats.time_s, beats.interval_s, start_s, epochs)
        if reported := wrist.heart_rate:  # It stands in where the beats give no rate.
            own = by_stretches(_rates, reported.time_s, reported.bpm, start_s, epochs)
            bpm = np.where(np.isnan(bpm), own, bpm)
        return cls(
            Rhythm(*bpm), *traces.motion_traces(wrist.motion, start_s, epochs), beats, start_s
        )

    @property
    def epochs(self) -> int:
        """The number of epochs."""
        return len(self.counts) // traces.BLOCKS

    @cached_property
    def tachogram_ms(self) -> Floats:
        """Beat intervals at 2 Hz."""
        return self._of_beats(lambda *own: intervals.tachogram_ms(*own).astype(np.float32))

    @cached_property
    def interval_sums(self) -> dict[str, Floats]:
        """Sums of beat intervals and of their differences, per 15 s."""
        return dict(zip(intervals.SUMS, self._of_beats(intervals.interval_sums), strict=True))

    @cached_property
    def breaths_per_min(self) -> Floats:
        """Breathing rate each second."""
        return self._of_beats(
            lambda beats, epochs: breathing_rate(beats, 0, round(epochs * EPOCH_S)).astype(
                np.float32
            )
        )

    @cached_property
    def movement(self) -> Floats:
        """Counts per 15 s, in multiples of a typical movement at rest."""
        return series.movement_size(self.counts)

    @cached_property
    def posture_step_g(self) -> Floats:
        """The change of the three axes per 15 s."""
        return series.posture_steps_g(self.axes)

    def _of_beats(self, lay_out: Callable[[Beats, int], Floats]) -> Floats:
        return by_stretches(
            lambda time_s, interval_s, epochs: lay_out(Beats(time_s, interval_s), epochs),
            self.beats.time_s,
            self.beats.interval_s,
            self.start_s,
            self.epochs,
        )


def _beat_rates(time_s: Floats, interval_s: Floats, epochs: int) -> Floats:
    known = np.isfinite(interval_s)
    return _rates(time_s[known], 60 / interval_s[known], epochs)


def _rates(time_s: Floats, bpm: Floats, epochs: int) -> Floats:
    """Return the two traces of a `Rhythm`."""
    return traces.rate_traces(time_s, bpm, epochs, (traces.LEVEL_GAP_S, traces.DENSE_GAP_S))
