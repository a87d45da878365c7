"""Recognise a recording by its content, whatever its name, clock, labels or length."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from wristsleep.core.epoch_features import Columns

Hashes = NDArray[np.uint64]

_STEPS = {"heart_rate_mean_30s": 0.1, "motion_counts_10min": 0.01}
_STRETCH_EPOCHS = 40
_MIN_DISTINCT = 6
_KEPT = 8
_WEIGHTS = np.cumprod(np.full(_STRETCH_EPOCHS, 0x9E3779B97F4A7C15, np.uint64))


def fingerprint(columns: Columns) -> Hashes:
    """Return a few hashes of 20 min stretches. No signal can be recovered from them.

    The lowest hashes are kept, so they fall anywhere, and a cropped copy still holds some.
    """
    return np.concatenate([_hashes(columns[name], step)[:_KEPT] for name, step in _STEPS.items()])


def is_among(columns: Columns, fingerprints: Hashes) -> bool:
    """Return whether the recording is one of those whose fingerprints are given."""
    return any(
        np.isin(fingerprints, _hashes(columns[name], step)).any() for name, step in _STEPS.items()
    )


def _hashes(values: NDArray[Any], step: float) -> Hashes:
    if len(values) < _STRETCH_EPOCHS:
        return np.empty(0, np.uint64)
    # The odd offset keeps the round numbers that devices report away from the bins' edges.
    levels = np.floor(np.abs(np.nan_to_num(values)).astype(float) / step + 0.2371).astype(np.uint64)
    stretches = sliding_window_view(levels, _STRETCH_EPOCHS)
    # A stretch that hardly varies could be anyone's.
    distinct = 1 + np.count_nonzero(np.diff(np.sort(stretches)), axis=1)
    return np.unique(stretches[distinct >= _MIN_DISTINCT] @ _WEIGHTS)
