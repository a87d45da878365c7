"""Statistics of many windows at once."""

from functools import cached_property

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.signals.windows import sorted_quantile, with_gaps_of

MIN_COVERAGE = 0.5
"""A window with less than this share of its samples gives no value."""


class Samples:
    """A row of evenly spaced samples per window, NaN in gaps. Each statistic has one per row."""

    def __init__(self, rows: Floats, step_s: float) -> None:
        self.rows = rows
        self.step_s = step_s

    @cached_property
    def coverage(self) -> Floats:
        """The share of the window that has samples."""
        return np.asarray(1 - np.isnan(self.rows).sum(axis=1) / self.rows.shape[1])

    @cached_property
    def total(self) -> Floats:
        """The sum of the samples that there are."""
        return np.asarray(np.nansum(self.rows, axis=1))

    @cached_property
    def level(self) -> Floats:
        """The mean of the samples that there are, however few."""
        return np.asarray(self.total / (self.coverage * self.rows.shape[1]))

    @cached_property
    def mean(self) -> Floats:
        """The mean."""
        return self._supported(self.level)

    @cached_property
    def sd(self) -> Floats:
        """The standard deviation."""
        return np.sqrt(self._moment(self._centred, self._centred))

    @cached_property
    def slope_per_min(self) -> Floats:
        """The least-squares slope against time."""
        minutes = np.arange(self.rows.shape[1]) * self.step_s / 60
        time = Samples(with_gaps_of(self.rows, minutes), self.step_s)
        return self._moment(self._centred, time._centred) / time.sd**2

    @cached_property
    def shift(self) -> Floats:
        """The mean of the second half minus that of the first."""
        before, after = (Samples(half, self.step_s) for half in np.hsplit(self.rows, 2))
        return after.mean - before.mean

    def quantile(self, quantile: float) -> Floats:
        """Return a quantile, interpolated linearly."""
        return self._supported(sorted_quantile(self._sorted, quantile))

    def spread(self, low: float, high: float) -> Floats:
        """Return the distance between two quantiles."""
        return self.quantile(high) - self.quantile(low)

    def changes(self, lag: int = 1) -> "Samples":
        """Return the differences between samples `lag` steps apart."""
        return Samples(self.rows[:, lag:] - self.rows[:, :-lag], self.step_s)

    @cached_property
    def steps(self) -> "Samples":
        """The absolute differences between neighbours."""
        return Samples(np.abs(self.changes().rows), self.step_s)

    def autocorrelation(self, lag: int) -> Floats:
        """Return the correlation of samples `lag` steps apart."""
        return self._moment(self._centred[:, lag:], self._centred[:, :-lag]) / self.sd**2

    def power(self, band_hz: tuple[float, float]) -> Floats:
        """Return the variance within a band, from a Hann-tapered periodogram."""
        return self._supported(self._band(band_hz).sum(axis=1))

    def peak_share(self, band_hz: tuple[float, float], width_hz: float) -> Floats:
        """Return the greatest share of a band's power that lies within `width_hz`."""
        running = np.cumsum(np.pad(self._band(band_hz), ((0, 0), (1, 0))), axis=1)
        bins = round(width_hz * self.step_s * self.rows.shape[1])
        return np.asarray(
            (running[:, bins:] - running[:, :-bins]).max(axis=1) / self.power(band_hz)
        )

    def _supported(self, values: Floats) -> Floats:
        return np.where(self.coverage >= MIN_COVERAGE, values, np.nan)

    def _moment(self, first: Floats, second: Floats) -> Floats:
        count = self.coverage * self.rows.shape[1]
        return self._supported(np.einsum("ij,ij->i", first, second) / count)

    def _band(self, band_hz: tuple[float, float]) -> Floats:
        duration_s = self.step_s * self.rows.shape[1]
        first, last = (int(np.ceil(edge * duration_s - 1e-9)) for edge in band_hz)
        return self._periodogram[:, first:last]

    @cached_property
    def _sorted(self) -> Floats:
        return np.sort(self.rows, axis=1)

    @cached_property
    def _centred(self) -> Floats:
        centred = self.rows - self.level[:, None].astype(self.rows.dtype)
        centred[np.isnan(centred)] = 0
        return centred

    @cached_property
    def _periodogram(self) -> Floats:
        length = self.rows.shape[1]
        taper = np.hanning(length + 2)[1:-1].astype(self.rows.dtype)
        spectrum = np.fft.rfft(self._centred * taper, axis=1)
        # A gap holds no variance, so only the taper's energy over real samples counts. Where the
        # samples lie at the window's ends that energy is tiny, and the estimate is not supported.
        energy = np.isfinite(self.rows) @ taper**2
        energy[energy < MIN_COVERAGE * np.sum(taper**2)] = np.nan
        return np.asarray((spectrum.real**2 + spectrum.imag**2) * (2 / length / energy)[:, None])
