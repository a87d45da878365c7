"""Operations on a whole regular series with gaps."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wristsleep.core.arrays import Bools, Floats

_QUIET_BLOCKS = 41
_QUIET_SHARE = 0.3


def moving_mean(values: Floats, width: int) -> Floats:
    """Return the mean of the finite values among the `width` centred on each (odd width)."""
    known = np.isfinite(values)
    position = np.arange(len(values))
    first = np.maximum(position - width // 2, 0)
    last = np.minimum(position + width // 2 + 1, len(values))
    sums = np.append(0.0, np.cumsum(np.where(known, values, 0.0), dtype=float))
    counts = np.append(0, np.cumsum(known))
    seen = counts[last] - counts[first]
    return (sums[last] - sums[first]) / np.where(seen > 0, seen, np.nan)


def sorted_quantile(ordered: Floats, share: float) -> Floats:
    """Return each row's quantile, from rows sorted with their NaNs last."""
    position = share * np.maximum(np.isfinite(ordered).sum(axis=1) - 1, 0)
    rows, below = np.arange(len(ordered)), position.astype(np.intp)
    low, high = ordered[rows, below], ordered[rows, np.ceil(position).astype(np.intp)]
    return low + (high - low) * (position - below)


def moving_quantile(values: Floats, width: int, share: float) -> Floats:
    """Return a quantile of the finite values among the `width` centred on each (odd width)."""
    padded = np.pad(values.astype(np.float32), width // 2, constant_values=np.nan)
    return sorted_quantile(np.sort(sliding_window_view(padded, width)), share)


def fluctuation(values: Floats, fast: int, slow: int) -> Floats:
    """Return the size of the changes between two time scales, given as widths of moving means."""
    return np.abs(moving_mean(values, fast) - moving_mean(values, slow)) + 0 * values


def row_means(rows: Floats) -> Floats:
    """Return the mean of each row's finite values; NaN for a row that has none."""
    counts = np.isfinite(rows).sum(axis=1)
    return np.nansum(rows, axis=1) / np.where(counts > 0, counts, np.nan)


def bout_means(values: Floats, events: Bools) -> Floats:
    """Return, for each step, the mean of the finite values from one event to the next."""
    bouts, known = np.cumsum(events), np.isfinite(values)
    counts = np.bincount(bouts, known)
    sums = np.bincount(bouts, np.where(known, values, 0))
    return (sums / np.where(counts > 0, counts, np.nan))[bouts] + 0 * values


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
        return counts * 0
    isolated = moving & (moving_mean(moving.astype(float), _QUIET_BLOCKS) < _QUIET_SHARE)
    excess = np.maximum(counts - floor, 0)
    return excess / np.median(excess[isolated if isolated.any() else moving])


def posture_steps_g(axes: Floats) -> Floats:
    """Return the distance that the three axes moved since the block before."""
    return np.linalg.norm(np.diff(axes, axis=0, prepend=axes[:1]), axis=1)
