"""Centred windows onto the series of one recording."""

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.features import series, traces
from wristsleep.features.samples import MIN_COVERAGE, Samples
from wristsleep.features.sources import Sources

LONGEST_WAIT_MIN = 60.0
"""Times since and till an event stop counting here."""

_MIN_STEPS = 5


class Windows:
    """Windows of one length, centred on each of a stretch of epochs."""

    def __init__(self, sources: Sources, length_s: float, epochs: slice) -> None:
        self.sources, self.length_s, self._epochs = sources, length_s, epochs
        self._sums: dict[str, Floats] = {}

    def of(self, values: Floats) -> Samples:
        """Return the windows onto a series that spans all the epochs."""
        per_epoch = len(values) // self.sources.epochs
        width = round(self.length_s / EPOCH_S * per_epoch)
        margin = (width - per_epoch) // 2
        first = self._epochs.start * per_epoch - margin
        last = self._epochs.stop * per_epoch + margin
        outside = (max(-first, 0), max(last - len(values), 0))
        padded = np.pad(values[max(first, 0) : last], outside, constant_values=np.nan)
        return Samples(sliding_window_view(padded, width)[::per_epoch], EPOCH_S / per_epoch)

    @cached_property
    def rate(self) -> Samples:
        """Heart rate, where it is sampled densely."""
        return self.of(self.sources.rhythm.dense_bpm)

    @cached_property
    def tachogram(self) -> Samples:
        """Beat intervals at 2 Hz."""
        return self.of(self.sources.tachogram_ms)

    @cached_property
    def breathing(self) -> Samples:
        """Breathing rate."""
        return self.of(self.sources.breaths_per_min)

    @cached_property
    def counts(self) -> Samples:
        """Activity counts."""
        return self.of(self.sources.counts)

    @cached_property
    def posture_steps(self) -> Samples:
        """Changes of the three axes."""
        return self.of(self.sources.posture_step_g)

    @cached_property
    def axes(self) -> list[Samples]:
        """Each of the three axes."""
        return [self.of(axis) for axis in self.sources.axes.T]

    def own(self, per_epoch: Floats) -> Floats:
        """Return these epochs' values of a series that has one per epoch."""
        return per_epoch[self._epochs]

    def share_above(self, values: Floats, threshold: float) -> Floats:
        """Return the share of each window in which a series exceeds a threshold."""
        return Samples(np.heaviside(self.of(values).rows - threshold, 0), traces.BLOCK_S).mean

    def minutes_since(self, values: Floats, threshold: float) -> Floats:
        """Return the time since a series last exceeded a threshold."""
        return self._wait_min(values, threshold, 1)

    def minutes_till(self, values: Floats, threshold: float) -> Floats:
        """Return the time till a series next exceeds a threshold."""
        return self._wait_min(values, threshold, -1)

    def per_interval(self, term: str) -> Floats:
        """Return the mean of a term of `interval_sums` over each window's intervals."""
        return np.where(self._has_beats, self._sum(term) / self._sum("intervals"), np.nan)

    def per_step(self, term: str) -> Floats:
        """Return the mean of a term of `interval_sums` over each window's differences."""
        steps = self._sum("steps")
        return np.where(self._has_beats & (steps >= _MIN_STEPS), self._sum(term) / steps, np.nan)

    @cached_property
    def sdnn_ms(self) -> Floats:
        """The sample standard deviation of the intervals."""
        variance = self.per_interval("interval_squared") - self.per_interval("interval") ** 2
        count = self._sum("intervals")
        return np.sqrt(np.maximum(variance, 0) * count / (count - 1))

    @cached_property
    def rmssd_ms(self) -> Floats:
        """The root mean square of successive differences."""
        return np.sqrt(self.per_step("step_squared"))

    @cached_property
    def _has_beats(self) -> Bools:
        return self._sum("interval") >= MIN_COVERAGE * 1000 * self.length_s

    def _sum(self, term: str) -> Floats:
        if term not in self._sums:
            self._sums[term] = self.of(self.sources.interval_sums[term]).total
        return self._sums[term]

    def _wait_min(self, values: Floats, threshold: float, direction: int) -> Floats:
        reach = round(LONGEST_WAIT_MIN * 60 / EPOCH_S)
        first = max(self._epochs.start - reach, 0)
        rows = values.reshape(self.sources.epochs, -1)[first : self._epochs.stop + reach]
        steps = series.steps_since(((rows > threshold).sum(axis=1) > 0)[::direction])[::direction]
        minutes = np.minimum(steps * EPOCH_S / 60, LONGEST_WAIT_MIN)
        minutes[np.isnan(rows).all(axis=1)] = np.nan
        return minutes[self._epochs.start - first : self._epochs.stop - first]
