"""Statistics over sliding windows.

The whole folder uses numpy alone, because importing scipy.signal takes longer than a night's work.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wristsleep.core.arrays import Floats

_ROWS_AT_ONCE = 1 << 14


def running_quantile(values: Floats, reach: int, share: float = 0.5, step: int = 1) -> Floats:
    """Return a quantile of the values up to `reach` places either side of each.

    With a `step`, it is found at every such place and interpolated between them.
    """
    if len(values) == 0:
        return values
    windows = sliding_window_view(np.pad(values, reach, "reflect"), 2 * reach + 1)[::step]
    found = np.empty(len(windows), values.dtype)
    for first in range(0, len(windows), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        found[rows] = np.sort(windows[rows])[:, round(2 * reach * share)]
    return (
        found if step == 1 else np.interp(np.arange(len(values)) / step, range(len(found)), found)
    )


def running_mean(values: Floats, reach: int) -> Floats:
    """Return the mean of the values up to `reach` places either side of each."""
    if len(values) == 0:
        return values
    width = 2 * reach + 1
    total = np.cumsum(np.pad(values, (reach + 1, reach), "reflect"), dtype=np.float64)
    return (total[width:] - total[:-width]) / width


def running_max(values: Floats, reach: int) -> Floats:
    """Return the greatest of the values up to `reach` places either side of each."""
    greatest, covered, width = np.pad(values, reach, constant_values=-np.inf), 1, 2 * reach + 1
    while covered < width:
        shift = min(covered, width - covered)
        greatest, covered = np.maximum(greatest[shift:], greatest[:-shift]), covered + shift
    return greatest


def vertex(before: Floats, at: Floats, after: Floats) -> Floats:
    """Return how far, in samples, the top of a parabola through three lies from the middle one."""
    curvature = before - 2 * at + after
    shift = np.divide(before - after, 2 * curvature, out=np.zeros_like(at), where=curvature < 0)
    return np.clip(shift, -1, 1)
