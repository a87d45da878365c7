"""Recognise a recording by its content, whatever its name, clock, labels or length."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from wristsleep.core.epoch_features import Columns

Hashes = NDArray[np.uint64]

_STEPS = {"heart_rate_mean_30s": 0.1, "motion_counts_10min": 0.01}
FINGERPRINTED = tuple(_STEPS)
"""The columns that a recording is recognised by."""

_STRETCH_EPOCHS = 40
_MIN_DISTINCT = 6
_KEPT = 8
_SKETCHED = 64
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


def sketch(columns: Columns) -> Hashes:
    """Return enough of the lowest hashes that two overlapping copies of a night share some."""
    return np.concatenate(
        [_hashes(columns[name], step)[:_SKETCHED] for name, step in _STEPS.items()]
    )


def link_copies(keys: Sequence[tuple[str, Iterable[Hashable]]]) -> dict[str, str]:
    """Map each name to the first, by sorting, of those that a chain of shared keys links it to."""
    parent = {name: name for name, _ in keys}

    def root(name: str) -> str:
        while parent[name] != name:
            parent[name] = parent[parent[name]]
            name = parent[name]
        return name

    owners: dict[Hashable, str] = {}
    for name, own in keys:
        for other in {owners.setdefault(key, name) for key in own}:
            first, second = sorted([root(name), root(other)])
            parent[second] = first
    return {name: root(name) for name in parent}


def _hashes(values: NDArray[Any], step: float) -> Hashes:
    if len(values) < _STRETCH_EPOCHS:
        return np.empty(0, np.uint64)
    # The odd offset keeps the round numbers that devices report away from the bins' edges.
    levels = np.floor(np.abs(np.nan_to_num(values)).astype(float) / step + 0.2371).astype(np.uint64)
    stretches = sliding_window_view(levels, _STRETCH_EPOCHS)
    # A stretch that hardly varies could be anyone's.
    distinct = 1 + np.count_nonzero(np.diff(np.sort(stretches)), axis=1)
    return np.unique(stretches[distinct >= _MIN_DISTINCT] @ _WEIGHTS)
