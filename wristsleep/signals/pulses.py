"""Pulses in a photoplethysmogram of any scale, rate and polarity."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wristsleep.core.arrays import Floats, loses_detail
from wristsleep.core.recording import Beats
from wristsleep.signals.pulse_train import accept_pulses, best_chain, clear_peaks
from wristsleep.signals.sampling import (
    BLOCK_S,
    SampleBlock,
    band_pass,
    block_means,
    cubic,
    parabolic_offset,
    unbroken,
)
from wristsleep.signals.streaming import OrderedWork, WindowCutter
from wristsleep.signals.windows import moving_mean, moving_quantile, odd_width, triangular_mean

SLOWEST_HZ = 8.0

_WORKING_HZ = 24
_BAND_HZ = (0.9, 4.5)
_GAP_S = 0.25
_SHORTEST_S = 5.0
_PERIODS_S = (0.3, 2.0)
_HOP_S = 4
_PERIODIC = 0.35
_POLARITY_S = 43_200
"""Slopes are held in memory for this long, so that all of them vote on the polarity."""


class _Hops(NamedTuple):
    """The slope's character, every few seconds."""

    period: Floats
    """In samples."""
    periodicity: Floats
    skew: Floats
    """Positive where the waves rise faster than they fall, as upright pulses do."""
    size: Floats


@dataclass(frozen=True, eq=False)
class _Slope:
    """A block's rate of change, evenly sampled."""

    owned_s: tuple[float, float]
    """Pulses outside this belong to a neighbouring block."""
    start_s: float
    rate_hz: float
    value: Floats
    size: Floats
    scaled: Floats
    """In units of its local size, so that weak pulses count as much as artefacts."""
    hops: _Hops


class PulseFinder:
    """Finds the steepest rise of each pulse as the samples arrive; none in flat or noisy signal.

    An interval is NaN where it spans a gap or a rejected stretch, or either pulse is misshapen.
    """

    def __init__(self, threads: int = 1) -> None:
        self._cutter = WindowCutter()
        self._slopes = OrderedWork[list[_Slope]](threads)
        # A whole group may wait, so that reading goes on while its pulses are chosen.
        self._pulses = OrderedWork[Floats](min(threads, 2), _POLARITY_S // BLOCK_S)
        self._first_s: float | None = None
        self._group = self._skew = 0.0

    def add(self, time_s: Floats, value: Floats) -> None:
        """Take the next samples, which are finite."""
        if self._first_s is None and len(time_s):
            self._first_s = float(time_s[0])
        for window in self._cutter.add(time_s, value):
            self._take(window)

    def finish(self) -> Beats:
        """Return the pulses, unscreened."""
        for window in self._cutter.finish():
            self._take(window)
        self._choose_pulses(self._slopes.finish())
        time_s, interval_s = np.concatenate([np.empty((2, 0)), *self._pulses.finish()], axis=1)
        # Two blocks can each claim a pulse that lies on their seam.
        distinct = np.diff(time_s, prepend=-np.inf) > _PERIODS_S[0] / 2
        return Beats(time_s[distinct], interval_s[distinct])

    def _take(self, window: SampleBlock) -> None:
        group = (window.to_s - (self._first_s or 0)) // _POLARITY_S
        if group != self._group:
            self._choose_pulses(self._slopes.results())
            self._group = group
        self._slopes.submit(lambda: [_slope(block) for block in usable_blocks(window)])

    def _choose_pulses(self, by_window: list[list[_Slope]]) -> None:
        if slopes := list(chain.from_iterable(by_window)):
            vote, loud = _polarity_vote(slopes)
            self._skew += vote
            for slope in slopes:
                self._pulses.submit(partial(_pulses, slope, 1 if self._skew >= 0 else -1, loud))


def usable_blocks(window: SampleBlock) -> Iterator[SampleBlock]:
    """Yield the blocks that are long enough, and sampled fast enough, to hold pulses."""
    # Signals that are held whole are kept so, and both routes must give the same beats.
    single = window.value.astype(np.float32, copy=False)
    if single is not window.value and not loses_detail(window.value, single):
        window = replace(window, value=single)
    for block in unbroken(window, _GAP_S):
        if block.time_s[-1] - block.time_s[0] >= _SHORTEST_S and block.rate_hz >= SLOWEST_HZ:
            yield block


def polarity(block: SampleBlock) -> int:
    """Return 1 where the pulses point up, and -1 where they point down."""
    return 1 if _polarity_vote([_slope(block)])[0] >= 0 else -1


def _polarity_vote(slopes: list[_Slope]) -> tuple[float, float]:
    """Return the weighted skewness of the slopes, and the size above which they are movement."""
    hops = _Hops(*np.concatenate([slope.hops for slope in slopes], axis=1))
    periodic = hops.periodicity > _PERIODIC
    loud = 2 * float(np.median(hops.size[periodic])) if periodic.any() else np.inf
    # Walking and running are periodic too, and often lean the other way, but they are louder.
    return float((np.minimum(hops.periodicity, 0.5) ** 2 * hops.skew)[hops.size < loud].sum()), loud


def _slope(block: SampleBlock) -> _Slope:
    time_s, raw = block.time_s - block.time_s[0], block.value.astype(float)
    grid_s = np.linspace(0, time_s[-1], len(time_s))
    factor = max(1, int(block.rate_hz // _WORKING_HZ))
    if np.abs(time_s - grid_s).max() > 0.001:
        raw = cubic(grid_s, time_s, raw) if factor < 3 else np.interp(grid_s, time_s, raw)
    rate_hz = block.rate_hz / factor
    steps = np.diff(block_means(raw, factor))
    value = band_pass(steps, rate_hz, _BAND_HZ, order=2)
    size = triangular_mean(np.abs(value), odd_width(1.2, rate_hz))
    # Of a flat or evenly drifting stretch, the filter leaves only ringing and rounding error.
    bends = np.abs(np.diff(steps, prepend=steps[0])) > 1e-12 * np.abs(raw).max()
    alive = moving_mean(bends.astype(float), odd_width(1.6, rate_hz), "mirror") > 0.25
    scaled = np.divide(value, size, out=np.zeros_like(value), where=alive & (size > 0))
    start_s = block.time_s[0] + (factor - 0.5) / block.rate_hz
    owned_s = block.from_s, block.to_s
    return _Slope(owned_s, start_s, rate_hz, value, size, scaled, _hops(scaled, size, rate_hz))


def _hops(scaled: Floats, size: Floats, rate_hz: float) -> _Hops:
    """The period is the best lag of the autocorrelation over five hops."""
    hop = round(_HOP_S * rate_hz)
    shortest, longest = (int(period_s * rate_hz) for period_s in _PERIODS_S)
    hops = -(-len(scaled) // hop)
    padded = np.pad(scaled, (0, hops * hop + longest + 1 - len(scaled)))
    own = padded[: hops * hop].reshape(hops, hop)
    lagged = sliding_window_view(sliding_window_view(padded, hop + longest + 1)[::hop], hop, axis=1)
    products = np.pad(np.einsum("hs,hls->hl", own, lagged), ((2, 2), (0, 0)))
    products = sliding_window_view(products, 5, axis=0) @ np.array([1, 2, 2, 2, 1], np.float32)
    autocorrelation = products / np.maximum(products[:, :1], 1e-9)
    inner = autocorrelation[:, shortest:-1]
    is_peak = (inner > autocorrelation[:, shortest - 1 : -2]) & (
        inner >= autocorrelation[:, shortest + 1 :]
    )
    # A pulse repeats at twice its period too, so the shorter lag must win a near tie.
    lags = np.arange(shortest, longest + 1)
    heights = np.where(is_peak, np.maximum(inner, 0), 0)
    best = (heights * lags**-0.25).argmax(axis=1)
    return _Hops(
        moving_quantile(lags[best].astype(float), 7, 0.5, "mirror"),
        heights[np.arange(hops), best],
        moving_mean((own * own * own).mean(axis=1), 3, "mirror"),
        size[::hop],
    )


def _pulses(slope: _Slope, sign: int, loud: float) -> Floats:
    """Return two rows: the time of each pulse that the block owns, and its interval."""
    rise = sign * slope.scaled
    peaks = 1 + np.flatnonzero((rise[1:-1] > np.maximum(rise[:-2], 0)) & (rise[1:-1] >= rise[2:]))
    if len(peaks) < 4:
        return np.empty((2, 0))
    position = peaks + parabolic_offset(*(sign * slope.value[peaks + step] for step in (-1, 0, 1)))
    hop = peaks // round(_HOP_S * slope.rate_hz)
    period = slope.hops.period[hop]
    clear = clear_peaks(rise, slope.rate_hz, position)
    if clear.sum() > 1:
        # Strong sinus arrhythmia blurs the autocorrelation, but clear pulses give their own period.
        spacing = moving_quantile(np.diff(position[clear]), 9, 0.5, "mirror")
        among_clear = moving_mean(clear.astype(float), 5, "mirror") > 0
        period = np.where(among_clear, np.interp(position, position[clear][1:], spacing), period)
    chosen = best_chain(position, np.minimum(rise[peaks], 3) / 2 + clear, period)
    size = slope.size[peaks[chosen]]
    pulse, timed = accept_pulses(
        rise, slope.rate_hz, position[chosen], period[chosen], size, clear[chosen]
    )
    pulse &= ~((sign * slope.hops.skew[hop[chosen]] < 0) & (size > loud))
    time_s = slope.start_s + position[chosen] / slope.rate_hz
    interval_s = np.diff(np.where(pulse & timed, time_s, np.nan), prepend=np.nan)
    owned = (time_s >= slope.owned_s[0]) & (time_s < slope.owned_s[1])
    return np.array([time_s, interval_s])[:, pulse & owned]
