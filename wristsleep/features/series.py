"""Bouts, fluctuations and movement sizes of a whole regular series with gaps."""

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.signals.windows import moving_mean, with_gaps_of

_QUIET_BLOCKS = 41
_QUIET_SHARE = 0.3


def fluctuation(values: Floats, fast: int, slow: int) -> Floats:
    """Return the size of the changes between two time scales, given as widths of moving means."""
    return with_gaps_of(values, np.abs(moving_mean(values, fast) - moving_mean(values, slow)))


def row_means(rows: Floats) -> Floats:
    """Return the mean of each row's finite values; NaN for a row that has none."""
    counts = np.isfinite(rows).sum(axis=1)
    return np.asarray(np.nansum(rows, axis=1) / np.where(counts > 0, counts, np.nan))


def bout_means(values: Floats, events: Bools) -> Floats:
    """Return, for each step, the mean of the finite values from one event to the next."""
    bouts, known = np.cumsum(events), np.isfinite(values)
    counts = np.bincount(bouts, known)
    sums = np.bincount(bouts, np.where(known, values, 0))
    return with_gaps_of(values, (sums / np.where(counts > 0, counts, np.nan))[bouts])


def steps_since(events: Bools) -> Floats:
    """Return the number of steps since the last event; the series' start counts as one."""
    position = np.arange(len(events))
    return (position - np.maximum.accumulate(np.where(events, position, 0))).astype(float)


def movement_size(counts: Floats) -> Floats:
    """Return counts per 15 s as multiples of a typical movement at rest; 0 is stillness.

    The unit is the median movement in quiet surroundings, so it depends neither on the device's
    count scale nor on how much daytime the recording holds.
    """
    if not np.isfinite(counts).any():
        return counts
    # Some devices have no dead band: their floor is sensor noise, not movement.
    floor = 2 * np.nanquantile(counts, 0.15)
    moving = counts > floor
    if not moving.any():
        return with_gaps_of(counts, np.zeros_like(counts))
    isolated = moving & (moving_mean(moving.astype(float), _QUIET_BLOCKS) < _QUIET_SHARE)
    excess = np.maximum(counts - floor, 0)
    return np.asarray(excess / np.median(excess[isolated if isolated.any() else moving]))


def posture_steps_g(axes: Floats) -> Floats:
    """Return the distance that the three axes moved since the block before."""
    return np.asarray(np.linalg.norm(np.diff(axes, axis=0, prepend=axes[:1]), axis=1))
