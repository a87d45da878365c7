"""Make a regular series of a long signal a day at a time, so that temporary arrays stay small."""

from collections.abc import Callable

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.threads import threaded_map

STRETCH_EPOCHS = 3072
"""About a day, and a whole number of the blocks in which breathing rate is found."""
_NEIGHBOURS = 512
"""Samples from beyond each end of a stretch: more than any interpolation reaches."""


def by_stretches(
    lay_out: Callable[[Floats, Floats, int], Floats],
    time_s: Floats,
    values: Floats,
    start_s: float,
    epochs: int,
) -> Floats:
    """Return `lay_out(time_s - start_s, values, epochs)`, whose last axis is time."""

    @np.errstate(invalid="ignore", divide="ignore")  # A thread does not inherit it.
    def stretch(first: int) -> Floats:
        count, from_s = min(STRETCH_EPOCHS, epochs - first), first * EPOCH_S
        low, high = np.searchsorted(time_s, start_s + from_s + np.array([0, count * EPOCH_S]))
        near = slice(max(low - _NEIGHBOURS, 0), high + _NEIGHBOURS)
        return lay_out(time_s[near] - start_s - from_s, values[near], count)

    if epochs <= STRETCH_EPOCHS:
        return stretch(0)
    series, filled = np.empty(0), 0
    for part in threaded_map(stretch, range(0, epochs, STRETCH_EPOCHS)):
        if not filled:
            length = part.shape[-1] // STRETCH_EPOCHS * epochs
            series = np.empty((*part.shape[:-1], length), part.dtype)
        series[..., filled : filled + part.shape[-1]] = part
        filled += part.shape[-1]
    return series
