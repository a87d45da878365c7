"""Cut raw samples into blocks without gaps, and resample and filter them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wristsleep.core.arrays import Bools, Floats
from wristsleep.signals.windows import triangular_mean

BLOCK_S = 1200
"""Working on this much at a time keeps memory flat, however long the recording."""
MARGIN_S = 30
"""Blocks overlap by this much, so that filters and sliding windows see past the seams."""


@dataclass(frozen=True, eq=False)
class SampleBlock:
    """Consecutive samples. Results outside `from_s` to `to_s` belong to a neighbouring block."""

    time_s: Floats
    value: Floats
    from_s: float
    to_s: float

    @property
    def rate_hz(self) -> float:
        """The true mean rate, whatever the nominal one."""
        return float((len(self.time_s) - 1) / (self.time_s[-1] - self.time_s[0]))

    def owns(self, time_s: Floats) -> Bools:
        """Return which times lie outside the margins."""
        return (time_s >= self.from_s) & (time_s < self.to_s)


def unbroken(window: SampleBlock, gap_s: float) -> Iterator[SampleBlock]:
    """Yield a window's samples in blocks, split wherever more than `gap_s` is missing."""
    for time_s, value in _unbroken(window.time_s, window.value, gap_s):
        yield SampleBlock(time_s, value, window.from_s, window.to_s)


def _unbroken(time_s: Floats, value: Floats, gap_s: float) -> Iterator[tuple[Floats, Floats]]:
    if len(time_s) < 4:
        return
    steps_s = np.diff(time_s)
    if 0 < steps_s.max() < 1.15 * steps_s.min():
        yield time_s, value
        return
    # Some loggers stamp a whole packet of samples at once, or in whole seconds.
    packets = np.mean(steps_s < 0.1 * np.mean(np.minimum(steps_s, 1))) > 0.4 and steps_s.any()
    usual_s = np.median(steps_s[steps_s > 0.1 * min(steps_s.mean(), 1)] if packets else steps_s)
    edges = np.flatnonzero(steps_s > max(gap_s, (1.75 if packets else 2.5) * float(usual_s))) + 1
    for stamps_s, samples in zip(np.split(time_s, edges), np.split(value, edges), strict=True):
        if len(stamps_s) >= 4 and stamps_s[-1] > stamps_s[0]:
            yield _sample_times(stamps_s, samples, bool(packets)), samples


def _sample_times(stamps_s: Floats, value: Floats, packets: bool) -> Floats:
    """Return the stamps, or a steady clock through them if that makes the signal smoother.

    Uneven stamps are either when the samples were taken or only when they were logged.
    """
    line_s = np.linspace(stamps_s[0], stamps_s[-1], len(stamps_s))
    steady_s = line_s + triangular_mean(stamps_s - line_s, min(513, len(stamps_s) | 1))
    if packets:
        leading = np.diff(stamps_s, prepend=-np.inf) > 0.1 * (line_s[1] - line_s[0])
        return np.asarray(steady_s + np.median((stamps_s - steady_s)[leading]))
    signal = value.reshape(len(value), -1)[:, -1].astype(float)
    if np.any(np.diff(stamps_s) <= 0):
        return steady_s
    return min(stamps_s, steady_s, key=lambda time_s: _roughness(time_s, signal))


def _roughness(time_s: Floats, value: Floats) -> float:
    fraction = (time_s[1:-1] - time_s[:-2]) / (time_s[2:] - time_s[:-2])
    return float(np.abs(value[:-2] + fraction * (value[2:] - value[:-2]) - value[1:-1]).mean())


def bridged(time_s: Floats, at_s: Floats, gap_s: float | Floats) -> Bools:
    """Return True where `at_s` lies between two samples no further apart than `gap_s`."""
    gaps = np.diff(time_s, prepend=-np.inf, append=np.inf)
    return gaps[np.searchsorted(time_s, at_s)] <= gap_s


def cubic(at: Floats, time: Floats, value: Floats) -> Floats:
    """Interpolate with cubics, which unlike straight lines keep the height of brief waves."""
    position = np.interp(at, time, np.arange(len(time)))
    index = np.minimum(position.astype(np.intp), len(time) - 2)
    fraction = position - index
    steps, rises = np.diff(time), np.diff(value)
    slope = np.gradient(value) / np.gradient(time)
    slope[1:-1] -= np.diff(slope, 2) / 6  # Central differences alone flatten quick waves.
    early, late = slope[:-1] * steps - rises, rises - slope[1:] * steps
    bend = early[index] + fraction * (late - early)[index]
    return value[index] + fraction * (rises[index] + (1 - fraction) * bend)


def block_means(value: Floats, factor: int) -> Floats:
    """Return the mean of each `factor` samples."""
    whole = len(value) // factor * factor
    return reduce(np.add, (value[first:whole:factor] for first in range(factor))) / factor


def band_pass(value: Floats, rate_hz: float, band_hz: tuple[float, float], order: int) -> Floats:
    """Apply a digital Butterworth filter forwards and backwards, so that nothing is delayed.

    This is overlap-save convolution: numpy transforms many short rows far faster than one long one.
    """
    margin = int(3 * rate_hz / band_hz[0])
    overlap = 4 * margin  # The filter has stopped ringing by then.
    size = fast_fft_size(min(len(value), 10 * overlap) + 2 * overlap)
    step = size - 2 * overlap
    level = (value - value[len(value) // 2]).astype(np.float32)
    mirrored = np.pad(level, margin, "reflect", reflect_type="odd")
    padded = np.pad(mirrored, (overlap - margin, overlap - margin + -len(value) % step), "edge")
    # With the default norm, numpy would transform single precision as double.
    spectra = np.fft.rfft(sliding_window_view(padded, size)[::step], norm="ortho")
    spectra *= _gain(size, round(rate_hz, 2), band_hz, order)
    return np.fft.irfft(spectra, size, norm="ortho")[:, overlap:-overlap].ravel()[: len(value)]


@lru_cache(maxsize=16)
def _gain(size: int, rate_hz: float, band_hz: tuple[float, float], order: int) -> Floats:
    low, high = np.tan(np.pi * np.minimum(np.array(band_hz) / rate_hz, 0.45))
    warped = np.tan(np.pi * np.clip(np.fft.rfftfreq(size), 1e-9, 0.5 - 1e-9))
    distance = (warped**2 - low * high) / (warped * (high - low))
    return np.asarray(1 / (1 + distance ** (2 * order)), np.float32)


def fast_fft_size(least: int) -> int:
    """Return a length with only small prime factors, which a Fourier transform needs for speed."""
    unit = 1 << max(least.bit_length() - 4, 0)
    return next(factor * unit for factor in (8, 9, 10, 12, 15, 16) if factor * unit >= least)


def parabolic_offset(before: Floats, at: Floats, after: Floats) -> Floats:
    """Return how far, in samples, the top of a parabola through three lies from the middle one."""
    curvature = before - 2 * at + after
    shift = np.divide(before - after, 2 * curvature, out=np.zeros_like(at), where=curvature < 0)
    return np.clip(shift, -1, 1)
