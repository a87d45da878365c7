"""Array type names, and the array arithmetic that several folders need."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)

STRETCH_ROWS, MARGIN_ROWS = 256_000, 1280
"""Both are multiples of every stride that a function of `in_stretches` uses."""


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


def in_stretches(
    function: Callable[..., NDArray[Scalar]], *arrays: NDArray[Any]
) -> NDArray[Scalar]:
    """Return `function(*arrays)`, whose rows each depend only on those within `MARGIN_ROWS`.

    A stretch at a time, its temporary arrays stay small however long the signal is.
    """
    rows = len(arrays[0])
    if rows <= STRETCH_ROWS:
        return function(*arrays)
    result = np.empty(rows, function(*(array[:MARGIN_ROWS] for array in arrays)).dtype)
    for first in range(0, rows, STRETCH_ROWS):
        start, end = max(first - MARGIN_ROWS, 0), first + STRETCH_ROWS
        part = function(*(array[start : end + MARGIN_ROWS] for array in arrays))
        result[first:end] = part[first - start : end - start]
    return result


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
