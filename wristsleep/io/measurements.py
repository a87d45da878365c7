"""Repeated measurements of people, from `nights.csv` or any long table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wristsleep.core.arrays import Bools
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.long_tables import LongTable, is_missing
from wristsleep.io.tables import TableSource, open_table

_OF_NIGHTS = ("recording", "device", "stages_source", "tib_min")
_NIGHT_MIN = 180.0
"""A shorter time in bed, in a recording that also has a night, is a nap."""


@dataclass(frozen=True, eq=False)
class Measurements:
    """Complete rows, and a count of the others by cause."""

    name: str
    columns: dict[str, NDArray[Any]]
    left_out: dict[str, int]
    predicted: bool
    """Whether they are measures of stages that a model estimated."""

    def without(self, rows: Bools, cause: str) -> "Measurements":
        """Leave out more rows."""
        if rows.all():
            raise WristsleepError(
                f"{self.name}: no row is left to analyse ({cause}: {rows.sum():,}). "
                "Check the columns and options."
            )
        columns = {name: values[~rows] for name, values in self.columns.items()}
        counted = {cause: int(rows.sum())} if rows.any() else {}
        return replace(self, columns=columns, left_out=self.left_out | counted)


def read_measurements(
    source: TableSource,
    settings: ReadingSettings,
    subject: str,
    numbers: Sequence[str],
    covariates: Sequence[str],
    naps: bool = True,
) -> Measurements:
    """Read the named columns. The first of `numbers` is the measurement."""
    named = [subject, *numbers, *covariates]
    table = LongTable(open_table(source, settings, named), named, _OF_NIGHTS)
    headers = [table.headers[name] for name in named]
    for name, header in zip(named, headers, strict=True):
        if headers.count(header) > 1:
            raise UsageError(f"The column '{name}' is named twice. Give each column one role.")
    columns: dict[str, NDArray[Any]] = {name: table.numbers(name) for name in numbers}
    columns |= {
        subject: table.text(subject),
        **{name: table.covariate(name) for name in covariates},
    }
    predicted = "stages_source" in table and "model" in table.text("stages_source")
    found = Measurements(table.name, columns, {}, predicted)
    if "recording" in table:
        recording = np.char.add(np.char.add(columns[subject], "\n"), table.text("recording"))
        others = np.zeros(len(table), bool)
        if "device" in table:
            others = table.other_devices(recording, numbers[0])
            found = found.without(others, "second device of a recording")
        if "tib_min" in table and not naps:
            in_bed = pd.Series(table.numbers("tib_min")[~others])
            has_night = in_bed.groupby(recording[~others]).transform("max") >= _NIGHT_MIN
            found = found.without((has_night & (in_bed < _NIGHT_MIN)).to_numpy(), "nap")
    for name in columns:
        found = found.without(is_missing(found.columns[name]), f"undefined {name}")
    return found
