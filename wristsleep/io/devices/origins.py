"""One stream from the several watches, rings and apps that write to a health account."""

import numpy as np

from wristsleep.core.arrays import Bools, Floats, Ints, runs

_HANDOVER_S = 60.0
_BUSIER = 1.25
"""The usual origin gives way in an hour only to one with this many times its samples."""


def from_one_origin(time_s: Floats, origin: Ints) -> Bools:
    """Mark the samples to keep, given in order of time. Two sensors in turn would look like HRV.

    In each hour the origin with most samples is kept, and another only before or after it.
    """
    kept = np.ones(len(time_s), bool)
    if len(time_s) == 0 or origin.min() == origin.max():
        return kept
    usual = np.bincount(origin).argmax()
    for first, end in zip(*runs(time_s // 3600), strict=True):
        hour_s, own = time_s[first:end], origin[first:end]
        present, samples = np.unique(own, return_counts=True)
        from_s, to_s = np.inf, -np.inf
        for each in present[np.argsort(-samples * np.where(present == usual, _BUSIER, 1))]:
            taken = (own == each) & ((hour_s < from_s) | (hour_s > to_s))
            kept[first:end][own == each] = taken[own == each]
            from_s = min(from_s, hour_s[own == each][0] - _HANDOVER_S)
            to_s = max(to_s, hour_s[own == each][-1] + _HANDOVER_S)
    return kept
