"""A recording as the model sees it: minutes awake in each block, with its doses and covariates."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock

Doses = tuple[tuple[float, float], ...]
"""Each as (minutes from the recording's start, amount), in order of time. Placebo is amount 0."""

CONCENTRATION = "concentration"
ROUNDING = 1e-6
"""Minutes, or blocks, by which sums of epoch lengths may miss a whole number."""


@dataclass(frozen=True, eq=False)
class Occasion:
    """One recording, or one sleep period of it."""

    recording: str
    subject: str
    wake_min: Floats
    """Per block; NaN where the block is unscored."""
    doses: Doses = ()
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Covariates, and perhaps `CONCENTRATION`, at the start of each block."""
    period: int = 1
    start_s: float = 0.0
    clock: Clock = field(default_factory=Clock)

    def __len__(self) -> int:
        return len(self.wake_min)

    @property
    def dose(self) -> float:
        """The total amount, which names the treatment group."""
        return sum(amount for _, amount in self.doses)


def wake_per_block(awake: Floats, epoch_min: float, block_min: float) -> Floats:
    """Sum the share of each epoch spent awake (NaN if unscored) into minutes per block.

    An epoch that straddles two blocks is split between them, and a last partial block is dropped.
    Unscored time counts as not awake, unless it fills half of a block: that block is unscored.
    """
    epoch_edges = epoch_min * np.arange(len(awake) + 1)
    block_edges = block_min * np.arange(int(epoch_edges[-1] / block_min + ROUNDING) + 1)

    def minutes(share: NDArray[Any]) -> Floats:
        so_far = epoch_min * np.append(0, np.cumsum(share))
        return np.asarray(np.diff(np.interp(block_edges, epoch_edges, so_far)))

    unscored = minutes(np.isnan(awake)) > block_min / 2 - ROUNDING
    return np.where(unscored, np.nan, minutes(np.nan_to_num(awake)))
