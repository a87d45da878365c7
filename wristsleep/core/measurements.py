"""A long table of measurements in memory, with an account of the rows that were left out."""

import logging
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.arrays import Bools, Ints
from wristsleep.core.errors import WristsleepError

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Measurements:
    """Columns of equal length, by the names that the user gave them."""

    name: str
    columns: dict[str, NDArray[Any]]
    left_out: dict[str, int]
    """Rows, by cause."""
    stagers: NDArray[np.str_]
    """The model that predicted each row's stages; "" if none did."""

    @property
    def predicted(self) -> bool:
        """Whether any row is a measure of stages that a model estimated."""
        return bool((self.stagers != "").any())

    def take(self, rows: Bools | Ints) -> Self:
        """Return these rows, without counting the others as left out."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, columns=columns, stagers=self.stagers[rows])

    def without(self, rows: Bools, cause: str) -> Self:
        """Leave out more rows."""
        if rows.all():
            raise WristsleepError(
                f"{self.name}: no row is left to analyse ({cause}: {rows.sum():,}). "
                "Check the columns and options."
            )
        if not rows.any():
            return self
        logger.info("Left out %s of the rows: %s.", f"{rows.sum():,}", cause)
        return replace(self.take(~rows), left_out=self.left_out | {cause: int(rows.sum())})
