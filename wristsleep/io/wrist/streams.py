"""Put a stream's rows in order, without gaps in values, stray times or repeats."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wristsleep.core import limits
from wristsleep.core.arrays import Bools, Floats, loses_detail, runs
from wristsleep.core.errors import WristsleepError

RAW = ("acceleration", "ppg")

_STRAY_SHARE = 0.02
"""More rows than this far from the rest are not stray times, but another recording."""
_STRAY_ROWS = 2
_STRAY_GAP_S, _STRAY_SPAN_S = 6 * 3600.0, 600.0
"""Rows are stray if they are further than this from the rest, and last less than that."""
_LONE_GAP_S, _LONE_STEPS = 1800.0, 60
"""A row or two are stray if they are as far as both this and so many usual steps."""
_COARSE_SHARE = 0.02
"""More rows than this that differ under one stamp show stamps coarser than the samples."""


class NotInOrderError(Exception):
    """A signal cannot be taken piece by piece, and must be read again as a whole."""


class SampleBuffer:
    """Rows of samples. A bytearray grows in place, where joining arrays would need them twice.

    A `compact` buffer holds float32 for as long as that loses no detail.
    """

    def __init__(self, compact: bool = False) -> None:
        self._type = np.dtype(np.float32 if compact else np.float64)
        self._shape: tuple[int, ...] = ()
        self._bytes = bytearray()

    def __len__(self) -> int:
        return len(self.array())

    def add(self, block: Floats) -> None:
        """Append rows."""
        self._shape = block.shape[1:]
        with np.errstate(all="ignore"):
            stored = block.astype(self._type, copy=False)
            if stored.itemsize < block.itemsize and loses_detail(block, stored):
                self._bytes = bytearray(self.array().astype(np.float64).tobytes())
                self._type, stored = np.dtype(np.float64), block
        self._bytes += stored.ravel().data

    def halve(self) -> None:
        """Keep every second row."""
        self._bytes = bytearray(self.array()[::2].tobytes())

    def array(self) -> Floats:
        """Return the rows, without copying them."""
        return np.frombuffer(self._bytes, self._type).reshape(-1, *self._shape)


def tidy(
    name: object, time_s: Floats, *columns: NDArray[Any], keep_repeats: bool = False
) -> tuple[Floats, list[NDArray[Any]], tuple[str, ...]]:
    """Return the times, the columns and notes. Of rows with one time, the first is kept.

    Nothing is copied where the rows are already in order.
    """
    arrays = [time_s, *columns]
    whole = np.ones(len(time_s), bool)
    for array in arrays:
        for column in array.T if array.ndim > 1 else [array]:
            whole &= np.isfinite(column)
    arrays = select(arrays, whole)
    if not len(arrays[0]):
        raise WristsleepError(f"{name}: holds no samples. Export or copy it again.")
    if (arrays[0][1:] < arrays[0][:-1]).any():
        order = np.argsort(arrays[0], kind="stable")
        arrays = [array[order] for array in arrays]
    kept = _without_strays(name, arrays[0])
    strays = len(arrays[0]) - (kept.stop - kept.start)
    arrays = [array[kept] for array in arrays]
    if not keep_repeats:
        arrays = select(arrays, first_of_each(arrays[0]))
    note = f"Stray times far from all the others were left out of {name} ({strays} rows)."
    return arrays[0], arrays[1:], (note,) if strays else ()


def select(arrays: list[Floats], rows: Bools) -> list[Floats]:
    """Return the chosen rows of each array."""
    return arrays if rows.all() else [array[rows] for array in arrays]


def first_of_each(time_s: Floats) -> Bools:
    """Mark the first row of each time."""
    return np.append(True, time_s[1:] != time_s[:-1])


def is_coarse(time_s: Floats, values: Floats) -> bool:
    """Tell whether rows that share a time are different samples, rather than repeats."""
    shared = np.flatnonzero(time_s[1:] == time_s[:-1])
    sample = shared[:: max(1, len(shared) // 100_000)]
    differ = values[sample] != values[sample + 1]
    share = (differ.any(axis=1) if differ.ndim > 1 else differ).sum() / max(len(sample), 1)
    return bool(share * len(shared) > _COARSE_SHARE * len(time_s))


def spread(time_s: Floats) -> Floats:
    """Space the samples under each stamp evenly up to the next, but never across a gap."""
    starts, ends = runs(time_s)
    if len(starts) < 2:
        return time_s
    counts, ticks_s = ends - starts, np.diff(time_s[starts])
    usual_s = np.median(ticks_s / counts[:-1])
    steps_s = np.append(ticks_s, np.inf) / counts
    steps_s[steps_s > 1.5 * usual_s] = usual_s
    offsets_s = np.repeat(steps_s, counts)
    offsets_s *= np.arange(len(time_s)) - np.repeat(starts, counts)
    offsets_s += time_s
    return offsets_s


def usual_step_s(time_s: Floats) -> float:
    """Return the median time from one row to the next; NaN for a single row."""
    rows = np.arange(0, len(time_s) - 1, max(1, len(time_s) // 5_000) | 1)
    return float(np.median(time_s[rows + 1] - time_s[rows])) if len(rows) else np.nan


def _without_strays(name: object, time_s: Floats) -> slice:
    middle_s = time_s[len(time_s) // 2]
    start = int(np.searchsorted(time_s, middle_s - limits.MAX_DURATION_S))
    stop = int(np.searchsorted(time_s, middle_s + limits.MAX_DURATION_S, "right"))
    if len(time_s) - (stop - start) > max(_STRAY_SHARE * len(time_s), _STRAY_ROWS):
        start, stop = 0, len(time_s)
    start, stop = _without_far_ends(time_s, start, stop)
    limits.check_duration(name, float(time_s[stop - 1]) - float(time_s[start]))
    return slice(start, stop)


def _without_far_ends(time_s: Floats, start: int, stop: int) -> tuple[int, int]:
    """Leave out a few moments long before or after the rest, which would cost days of epochs."""
    spare = int(_STRAY_SHARE * (stop - start))
    first, last = time_s[start : start + spare + 1], time_s[stop - spare - 1 : stop]
    lone_s = max(_LONE_GAP_S, _LONE_STEPS * usual_step_s(time_s))
    early, late = _stray_rows(np.diff(first), lone_s), _stray_rows(np.diff(last)[::-1], lone_s)
    return start + early, stop - late


def _stray_rows(steps_s: Floats, lone_s: float) -> int:
    far = steps_s > _STRAY_GAP_S
    far[:_STRAY_ROWS] |= steps_s[:_STRAY_ROWS] > lone_s
    (ends,) = np.nonzero(far & (np.cumsum(np.where(far, 0, steps_s)) < _STRAY_SPAN_S))
    return int(ends[-1]) + 1 if len(ends) else 0
