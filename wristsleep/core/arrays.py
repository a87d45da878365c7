"""Array type names, and the array arithmetic that several folders need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def runs(values: NDArray[Any]) -> tuple[Ints, Ints]:
    """Return the start and the (exclusive) end of each run of equal values."""
    is_edge = np.ones(len(values) + 1, bool)
    is_edge[1:-1] = values[1:] != values[:-1]
    (edges,) = is_edge.nonzero()
    return edges[:-1], edges[1:].copy()


def true_runs(mask: Bools) -> tuple[Ints, Ints]:
    """Return the start and the (exclusive) end of each run of True."""
    starts, ends = runs(mask)
    return starts[mask[starts]], ends[mask[starts]]


def softmax(scores: Floats) -> Floats:
    """Return probabilities proportional to exp(score) along the last axis."""
    odds: Floats = np.exp(scores - scores.max(axis=-1, keepdims=True))
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def loses_detail(block: Floats, stored: Floats) -> bool:
    """Tell whether fewer digits would make steps of a pulse: a tiny ripple on a large offset."""
    if block.size > len(block):  # Acceleration has no such offset.
        return False
    finite = np.isfinite(block)
    error = np.abs(stored - block)[finite].max(initial=0)
    return bool(error * finite.sum() > 1e-3 * np.abs(np.diff(block[finite])).sum())
