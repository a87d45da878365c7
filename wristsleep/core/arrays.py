"""Array type names, and the run-length arithmetic that most folders need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def runs(values: NDArray[Any]) -> tuple[Ints, Ints]:
    """Return the start and the (exclusive) end of each run of equal values."""
    if len(values) == 0:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    return np.append(0, changes), np.append(changes, len(values))


def true_runs(mask: Bools) -> tuple[Ints, Ints]:
    """Return the start and the (exclusive) end of each run of True."""
    starts, ends = runs(mask)
    return starts[mask[starts]], ends[mask[starts]]
