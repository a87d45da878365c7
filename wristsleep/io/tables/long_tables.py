"""Tables whose columns the user names: `nights.csv`, test scores, doses and concentrations."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wristsleep.core.covariates import Column, holds_numbers
from wristsleep.core.errors import UsageError, WristsleepError, suggestion
from wristsleep.io.tables import reader as tables
from wristsleep.io.tables.cells import to_numbers

_LARGEST = 1e100
"""Squares and products of larger numbers would overflow."""
_MISSING_CODES = (-99, -999, -9999)


class LongTable:
    """The columns that an analysis uses, by the names that the user gave or by their roles."""

    def __init__(
        self, table: tables.Table, named: Iterable[str], optional: Iterable[str] = ()
    ) -> None:
        self.name, self.table = table.name, table
        self.headers = {name: header for name in optional if (header := table.find(name))}
        for name in named:
            if not (header := table.find(name)):
                advice = suggestion(name, filter(None, table.headers))
                raise UsageError(f"{table.name}: has no column '{name}'. {advice}")
            self.headers[name] = header
        self.cells = table.read(self.headers.values())

    def __contains__(self, name: str) -> bool:
        return name in self.headers

    def __len__(self) -> int:
        return len(next(iter(self.cells.values())))

    def numbers(self, name: str) -> NDArray[np.float64]:
        """Return a column of numbers, with NaN where a cell is empty."""
        with self.table.naming_cells():
            numbers = to_numbers(self.cells[self.headers[name]], self.table.decimal)
        if (np.abs(numbers) > _LARGEST).any():
            raise WristsleepError(
                f"{self.name}: '{name}' holds {numbers[np.nanargmax(np.abs(numbers))]:g}, which "
                "no measurement can be. Correct it, or empty the cell."
            )
        negative = numbers[numbers < 0]
        if len(negative) and np.isin(negative, _MISSING_CODES).all():
            raise WristsleepError(
                f"{self.name}: '{name}' holds {negative[0]:g} and no other negative number, which "
                "looks like a code for a missing value. Empty those cells."
            )
        return np.asarray(numbers, np.float64)

    def text(self, name: str) -> NDArray[np.str_]:
        """Return a column of names, with "" where a cell is empty."""
        texts, codes = tables.names(self.cells[self.headers[name]])
        return np.array(texts).take(codes)

    def covariate(self, name: str) -> Column:
        """Return a column as numbers, or as text if it holds categories."""
        values = tables.values(self.cells[self.headers[name]], self.table.decimal)
        if values.dtype.kind in "iufb":
            return self.numbers(name)
        texts = np.where(pd.isna(values), "", values.astype(str))
        return self.numbers(name) if holds_numbers(texts.tolist()) else texts
