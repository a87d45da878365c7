"""The features of one recording and device."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.clock import Clock
from wristsleep.core.hypnogram import Covariates
from wristsleep.core.stages import LABELS, Stage

if TYPE_CHECKING:
    import pandas as pd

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

    @property
    def has_reference(self) -> bool:
        """Whether any epoch was scored."""
        return bool((self.columns["reference"] != Stage.UNSCORED).any())

    def to_frame(self) -> "pd.DataFrame":
        """Return a row per epoch, with `time` as `stage` gives it and `reference` in words."""
        import pandas as pd

        from wristsleep.core.datetimes import with_datetimes

        columns = {name: values for name, values in self.columns.items() if values.ndim == 1}
        columns["time"] = self.clock.format(columns["time"])
        columns["reference"] = np.array(LABELS)[columns["reference"]]
        return with_datetimes(pd.DataFrame(columns))

    def __repr__(self) -> str:
        return f"<EpochFeatures of '{self.recording}': {len(self):,} epochs>"
