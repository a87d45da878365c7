"""The features of one recording and device."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from wristsleep.core.clock import Clock
from wristsleep.core.hypnogram import Covariates

Columns = dict[str, NDArray[Any]]
"""Named arrays with one value per 30 s epoch, on a grid without holes."""


@dataclass(frozen=True, eq=False)
class EpochFeatures:
    """What `extract` stores, and what every model reads.

    `columns` holds `epoch`, `time` (the epoch's start in seconds on `clock`), `reference`
    (`Stage` values, as finely as they were scored), and all that `compute_features` returns.
    """

    recording: str
    subject: str
    columns: Columns
    device: str = ""
    clock: Clock = field(default_factory=Clock)
    covariates: Covariates = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns["time"])
