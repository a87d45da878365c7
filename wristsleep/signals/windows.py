"""Moving-window statistics, centred on each value, over an odd `width` of samples.

There are two rules for the edges. With "shrink", a window holds only the finite values within the
series, so gaps and ends are treated alike. With "mirror", the series is reflected about its ends
and must have no gaps. The folder uses numpy alone, because importing scipy.signal takes longer than
a night's work.
"""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wristsleep.core.arrays import Floats

Edges = Literal["shrink", "mirror"]

_ROWS_AT_ONCE = 1 << 14


def odd_width(length_s: float, rate_hz: float) -> int:
    """Return the width of a centred window that spans about `length_s`."""
    return 2 * round(length_s * rate_hz / 2) + 1


def moving_mean(values: Floats, width: int, edges: Edges = "shrink") -> Floats:
    """Return the mean of each window; NaN where it holds no value."""
    half = width // 2
    if edges == "mirror" and len(values):
        return _window_sums(np.pad(values, (half + 1, half), "reflect"), half) / (2 * half + 1)
    known = np.pad(np.isfinite(values), (half + 1, half))
    counts = _window_sums(known.astype(float), half)
    sums = _window_sums(np.where(known, np.pad(values, (half + 1, half)), 0), half)
    return sums / np.where(counts > 0, counts, np.nan)


def triangular_mean(values: Floats, width: int) -> Floats:
    """Return the mirrored moving mean of the mirrored moving mean."""
    return moving_mean(moving_mean(values, width, "mirror"), width, "mirror")


def _window_sums(padded: Floats, half: int) -> Floats:
    total = np.cumsum(padded, dtype=np.float64)
    return total[2 * half + 1 :] - total[: -2 * half - 1]


def moving_quantile(
    values: Floats, width: int, quantile: float = 0.5, edges: Edges = "shrink", step: int = 1
) -> Floats:
    """Return a quantile of each window: interpolated with "shrink", the nearest rank with "mirror".

    With a `step`, it is computed at every such place, and interpolated between them.
    """
    if len(values) == 0:
        return values
    if edges == "mirror":
        padded = np.pad(values, width // 2, "reflect")
    else:
        padded = np.pad(values.astype(np.float32), width // 2, constant_values=np.nan)
    windows = sliding_window_view(padded, width)[::step]
    result = np.empty(len(windows), values.dtype if edges == "mirror" else float)
    for first in range(0, len(windows), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        ordered = np.sort(windows[rows])
        if edges == "mirror":
            result[rows] = ordered[:, round((width - 1) * quantile)]
        else:
            result[rows] = sorted_quantile(ordered, quantile)
    if step == 1:
        return result
    return np.interp(np.arange(len(values)) / step, np.arange(len(result)), result)


def sorted_quantile(ordered: Floats, quantile: float) -> Floats:
    """Return each row's quantile, from rows sorted with their NaNs last."""
    position = quantile * np.maximum(np.isfinite(ordered).sum(axis=1) - 1, 0)
    rows, below = np.arange(len(ordered)), position.astype(np.intp)
    low, high = ordered[rows, below], ordered[rows, np.ceil(position).astype(np.intp)]
    return np.asarray(low + (high - low) * (position - below))


def moving_max(values: Floats, width: int) -> Floats:
    """Return the greatest value of each window, on which the two rules for edges agree."""
    greatest, covered = np.pad(values, width // 2, constant_values=-np.inf), 1
    while covered < width:
        shift = min(covered, width - covered)
        greatest, covered = np.maximum(greatest[shift:], greatest[:-shift]), covered + shift
    return greatest


def with_gaps_of(original: Floats, derived: Floats) -> Floats:
    """Return `derived`, with NaN wherever `original` has no finite value."""
    return np.where(np.isfinite(original), derived, np.nan)
