"""Raw acceleration to binned motion, by the definitions of the sleep-accel data (Walch 2019)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.recording import Acceleration, Motion, Spans
from wristsleep.signals.sampling import SampleBlock, band_pass, cubic, unbroken
from wristsleep.signals.streaming import OrderedWork, WindowCutter
from wristsleep.signals.wear import merged_spans

BIN_S = 15
SLOWEST_HZ = 8.0
"""Below this rate, too little of the band that counts are made from is left."""

_RATE_HZ = 50
_BAND_HZ = (3.0, 11.0)
_LEVELS, _TOP_G = 128, 5.0
_GAP_S = 1.0
_LEAST_SECONDS = 10
"""A bin with fewer seconds of data is a gap."""
_SAME_TIME_S = 1e-5


class _Bins(NamedTuple):
    """Sums over the seconds of each bin that have data."""

    number: Ints
    seconds: Ints
    """A bit for each of those seconds."""
    sums: Floats
    """Of the level of the band-passed z axis, and of the greatest absolute x, y and z."""


class _WindowSummary(NamedTuple):
    bins: _Bins
    moving_s: Floats
    last_postures: Floats
    """The time, x, y and z of each second that no other follows."""


class MotionBinner:
    """Reduces acceleration to counts and posture for each 15 s, as its samples arrive."""

    def __init__(self, heavy_motion_g: float = np.inf, threads: int = 1) -> None:
        self._heavy_motion_g = heavy_motion_g
        self._cutter = WindowCutter()
        self._work = OrderedWork[_WindowSummary](threads)
        self._idle: list[tuple[float, float]] = []

    def add(self, piece: Acceleration) -> None:
        """Take the next samples, which are finite."""
        self._idle += piece.idle
        for window in self._cutter.add(piece.time_s, piece.xyz_g):
            self._work.submit(partial(_summary, window, self._heavy_motion_g))

    def finish(self) -> tuple[Motion, Floats]:
        """Return the bins, and the seconds in which an axis has an SD over `heavy_motion_g`."""
        for window in self._cutter.finish():
            self._work.submit(partial(_summary, window, self._heavy_motion_g))
        parts = [_summary_of(np.empty((0, 6)), 0), *self._work.finish()]
        bins = _Bins(*map(np.concatenate, zip(*(part.bins for part in parts), strict=True)))
        postures = np.concatenate([part.last_postures for part in parts])
        if self._idle and len(postures):
            bins = _with_idle(bins, merged_spans(tuple(self._idle)), postures)
        size = np.bitwise_count(bins.seconds)
        kept = size >= _LEAST_SECONDS
        means = bins.sums[kept] / size[kept, None]
        counts = np.maximum(np.round(BIN_S * means[:, 0] - 18, 6) * 3.07, 0)
        motion = Motion(bins.number[kept] * float(BIN_S), float(BIN_S), counts, means[:, 1:])
        return motion, np.concatenate([part.moving_s for part in parts])


def binned_motion(acceleration: Acceleration) -> Motion:
    """Return counts and posture for each 15 s, on multiples of 15 s, of finite samples."""
    binner = MotionBinner()
    binner.add(acceleration)
    return binner.finish()[0]


def _summary(window: SampleBlock, heavy_motion_g: float) -> _WindowSummary:
    value = window.value.astype(np.float32, copy=False)
    blocks = unbroken(SampleBlock(window.time_s, value, window.from_s, window.to_s), _GAP_S)
    rows = np.concatenate([np.empty((0, 6)), *map(_second_rows, blocks)])
    return _summary_of(rows[np.unique(rows[:, 0], return_index=True)[1]], heavy_motion_g)


def _summary_of(rows: Floats, heavy_motion_g: float) -> _WindowSummary:
    time_s, band_passed_g, sd_g = rows[:, :3].T
    level = 1 + np.minimum(band_passed_g // (_TOP_G / _LEVELS), _LEVELS)
    last = np.diff(time_s, append=np.inf) > 1
    return _WindowSummary(
        _binned(time_s.astype(np.int64), np.column_stack([level, rows[:, 3:]])),
        time_s[sd_g > heavy_motion_g],
        rows[last][:, [0, 3, 4, 5]],
    )


def _binned(second: Ints, values: Floats) -> _Bins:
    return _summed(_Bins(second // BIN_S, 1 << second % BIN_S, values))


def _summed(bins: _Bins) -> _Bins:
    number, member = np.unique(bins.number, return_inverse=True)
    sums: Floats = np.array([np.bincount(member, column) for column in bins.sums.T], float).T
    return _Bins(number, np.bincount(member, bins.seconds).astype(np.int64), sums)


def _with_idle(bins: _Bins, idle: Spans, postures: Floats) -> _Bins:
    """Add declared idle time, as stillness in the posture last seen."""
    parts = [bins]
    for start_s, end_s in idle:
        second = np.arange(round(start_s), round(end_s))
        at = np.minimum(bins.number.searchsorted(second // BIN_S), len(bins.number) - 1)
        sampled = (bins.number[at] == second // BIN_S) & (
            bins.seconds[at] >> second % BIN_S & 1 > 0
        )
        posture = postures[max(int(postures[:, 0].searchsorted(round(end_s))) - 1, 0), 1:]
        still = np.broadcast_to([1, *posture], (int((~sampled).sum()), 4))
        parts.append(_binned(second[~sampled], still))
    return _summed(_Bins(*map(np.concatenate, zip(*parts, strict=True))))


def _second_rows(block: SampleBlock) -> Floats:
    """Return a row for each second that the block owns.

    It holds the time, the greatest size of the band-passed z axis, the SD of the axis that varied
    most, and the greatest absolute x, y and z.
    """
    first_s, end_s = round(block.time_s[0]), round(block.time_s[-1] + 1 / block.rate_hz)
    if end_s <= first_s:
        return np.empty((0, 6))
    time_s = block.time_s - first_s
    grid_s = np.arange((end_s - first_s) * _RATE_HZ) / _RATE_HZ
    axes_g = _resampled(grid_s, time_s, block.value)
    # Samples go down the rows, since numpy reduces along a long axis much the faster.
    by_second_g = np.ascontiguousarray(axes_g.reshape(3, -1, _RATE_HZ).transpose(2, 0, 1))
    band_passed_g = np.abs(_band_passed_g(block, grid_s, time_s, axes_g[2]))
    seconds = np.arange(first_s, end_s, dtype=float)
    rows = np.column_stack(
        [
            seconds,
            np.maximum.reduceat(band_passed_g, np.arange(0, len(grid_s), _RATE_HZ)),
            by_second_g.std(axis=0).max(axis=0),
            np.abs(by_second_g).max(axis=0).T,
        ]
    )
    return rows[block.owns(seconds)]


def _resampled(grid_s: Floats, time_s: Floats, xyz_g: Floats) -> Floats:
    """Return a row for each axis, interpolated linearly. The three share one search."""
    axes_g = np.ascontiguousarray(xyz_g.T)
    if len(time_s) == len(grid_s) and np.abs(time_s - grid_s).max() < _SAME_TIME_S:
        return axes_g
    position = np.interp(grid_s, time_s, np.arange(float(len(time_s))))
    index = np.minimum(position.astype(np.intp), len(time_s) - 2)
    before_g = axes_g.take(index, axis=1)
    fraction = (position - index).astype(np.float32)
    return np.asarray(before_g + fraction * (axes_g.take(index + 1, axis=1) - before_g))


def _band_passed_g(block: SampleBlock, grid_s: Floats, time_s: Floats, z_g: Floats) -> Floats:
    raw_g = block.value[:, 2]
    if block.rate_hz < SLOWEST_HZ:
        # Movement in the band is aliased into the steps from one sample to the next.
        return np.interp(grid_s, time_s[1:], np.abs(np.diff(raw_g)) / 2)
    if block.rate_hz < 0.9 * _RATE_HZ:
        z_g = cubic(grid_s, time_s, raw_g)
    return band_pass(z_g, _RATE_HZ, _BAND_HZ, order=5)
