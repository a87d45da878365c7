"""Raw acceleration to binned motion, by the definitions of the sleep-accel data (Walch 2019)."""

from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.recording import Acceleration, Motion
from wristsleep.signals.sampling import Block, band_pass, blocks, cubic

BIN_S = 15
SLOWEST_HZ = 8.0
"""Below this rate, too little of the band that counts are made from is left."""

_RATE_HZ = 50
_BAND_HZ = (3.0, 11.0)
_LEVELS, _TOP_G = 128, 5.0
_LEAST_SECONDS = 10
"""A bin with fewer seconds of data is a gap."""


@dataclass(frozen=True, eq=False)
class SecondSummaries:
    """What happened in each whole second that has data."""

    time_s: Floats
    band_passed_g: Floats
    """The greatest size of the band-passed z axis."""
    sd_g: Floats
    """The standard deviation of the axis that varied most."""
    greatest_g: Floats
    """The greatest absolute acceleration, by x, y, z."""


def per_second(acceleration: Acceleration) -> SecondSummaries:
    """Summarise each second. Declared idle time is stillness in the posture last seen."""
    parts = [_block_rows(block) for block in blocks(acceleration.time_s, acceleration.xyz_g, 1.0)]
    rows = np.concatenate([np.empty((0, 6)), *parts])
    if acceleration.idle and len(rows):
        rows = np.concatenate([rows, *(_idle_rows(rows, *span) for span in acceleration.idle)])
    rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
    return SecondSummaries(rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3:])


def binned_motion(seconds: SecondSummaries) -> Motion:
    """Return counts and posture for each 15 s, on multiples of 15 s."""
    bins, member, size = np.unique(seconds.time_s // BIN_S, return_inverse=True, return_counts=True)

    def mean(values: Floats) -> Floats:
        return (np.bincount(member, values) / size)[size >= _LEAST_SECONDS]

    level = 1 + np.minimum(seconds.band_passed_g // (_TOP_G / _LEVELS), _LEVELS)
    counts = np.maximum(np.round(BIN_S * mean(level) - 18, 6) * 3.07, 0)
    xyz_g = np.column_stack([mean(axis) for axis in seconds.greatest_g.T])
    return Motion(BIN_S * bins[size >= _LEAST_SECONDS], float(BIN_S), counts, xyz_g)


def _block_rows(block: Block) -> Floats:
    """Return a row for each second that the block owns, with the fields of `SecondSummaries`."""
    first_s, end_s = round(block.time_s[0]), round(block.time_s[-1] + 1 / block.rate_hz)
    if end_s <= first_s:
        return np.empty((0, 6))
    time_s = block.time_s - first_s
    grid_s = np.arange((end_s - first_s) * _RATE_HZ) / _RATE_HZ
    axes_g = np.array([np.interp(grid_s, time_s, axis) for axis in block.value.T], np.float32)
    # Samples go down the rows, since numpy reduces along a long axis much the faster.
    by_second_g = np.ascontiguousarray(axes_g.reshape(3, -1, _RATE_HZ).transpose(2, 0, 1))
    seconds = np.arange(first_s, end_s, dtype=float)
    rows = np.column_stack(
        [
            seconds,
            np.abs(_band_passed_g(block, grid_s, time_s, axes_g[2]))
            .reshape(-1, _RATE_HZ)
            .max(axis=1),
            by_second_g.std(axis=0).max(axis=0),
            np.abs(by_second_g).max(axis=0).T,
        ]
    )
    return rows[block.owns(seconds)]


def _band_passed_g(block: Block, grid_s: Floats, time_s: Floats, z_g: Floats) -> Floats:
    raw_g = block.value[:, 2]
    if block.rate_hz < SLOWEST_HZ:
        # Movement in the band is aliased into the steps from one sample to the next.
        return np.interp(grid_s, time_s[1:], np.abs(np.diff(raw_g)) / 2)
    if block.rate_hz < 0.9 * _RATE_HZ:
        z_g = cubic(grid_s, time_s, raw_g)
    return band_pass(z_g, _RATE_HZ, _BAND_HZ, order=5)


def _idle_rows(rows: Floats, start_s: float, end_s: float) -> Floats:
    seconds = np.arange(round(start_s), round(end_s))
    idle = np.zeros((len(seconds), 6))
    idle[:, 0] = seconds
    idle[:, 3:] = rows[max(int(np.searchsorted(rows[:, 0], start_s)) - 1, 0), 3:]
    return idle
