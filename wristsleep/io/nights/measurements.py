"""Repeated measurements of people, from `nights.csv` or any long table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wristsleep.core.arrays import Bools
from wristsleep.core.covariates import is_missing
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.measurements import Measurements
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.tables.long_tables import LongTable
from wristsleep.io.tables.reader import TableSource, open_table

_OF_NIGHTS = ("recording", "device", "period", "start", "stages_source", "tib_min")
_NIGHT_MIN = 180.0
"""A shorter time in bed, in a recording that also has a night, is a nap."""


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
    data = Measurements(table.name, columns, {}, predicted)
    if "recording" in table:
        recording = np.char.add(np.char.add(columns[subject], "\n"), table.text("recording"))
        kept = np.ones(len(table), bool)
        if "device" in table:
            kept = ~table.other_devices(recording, numbers[0])
            data = data.without(~kept, "second device of a recording")
        if "tib_min" in table:
            data = _nights(data, table, kept, recording[kept], naps)
    elif "device" in table and table.headers["device"] not in headers:
        _refuse_paired_devices(table, columns[subject])
    for name in columns:
        data = data.without(is_missing(data.columns[name]), f"undefined {name}")
    return data


def _nights(
    data: Measurements, table: LongTable, kept: Bools, recording: NDArray[np.str_], naps: bool
) -> Measurements:
    """Leave out nights that joined tables list twice, and unless they are wanted, naps."""
    in_bed = pd.Series(table.numbers("tib_min")[kept])
    which = [table.text(name)[kept] for name in ("period", "start") if name in table]
    nights = pd.DataFrame(dict(enumerate([recording, in_bed, *which, *data.columns.values()])))
    repeated = nights.duplicated().to_numpy() & bool(which)
    has_night = in_bed.groupby(recording).transform("max") >= _NIGHT_MIN
    nap = (has_night & (in_bed < _NIGHT_MIN)).to_numpy() & (not naps)
    return data.without(repeated, "night listed twice").without(nap[~repeated], "nap")


def _refuse_paired_devices(table: LongTable, subjects: NDArray[np.str_]) -> None:
    """Two devices worn together would pass for two occasions, and make people look constant."""
    counts = pd.crosstab(subjects, table.text("device"))
    if counts.shape[1] > 1 and (counts.nunique(axis="columns") == 1).mean() > 0.5:
        raise WristsleepError(
            f"{table.name}: subjects have as many rows from one device as from another, and "
            "nothing says which were worn together. Add a 'recording' column that names each "
            "occasion, or keep one device."
        )
