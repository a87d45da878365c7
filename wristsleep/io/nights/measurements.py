"""Repeated measurements of people, from `nights.csv` or any long table."""

import functools
import logging
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wristsleep.core.arrays import Bools
from wristsleep.core.covariates import header_for, is_missing
from wristsleep.core.device_choice import of_chosen_device
from wristsleep.core.errors import UsageError, WristsleepError, naming
from wristsleep.core.fidelity import STAGER
from wristsleep.core.measurements import Measurements
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.validity import VALIDITY_COLUMNS, Validity
from wristsleep.io.tables.long_tables import LongTable
from wristsleep.io.tables.reader import TableSource, open_table
from wristsleep.io.tables.separation import same_people
from wristsleep.io.tables.totals import summary_rows

logger = logging.getLogger(__name__)

OF_NIGHTS = (
    *("recording", "device", "period", "start", "stages_source", "tib_min", STAGER),
    *VALIDITY_COLUMNS,
)
"""The columns of `nights.csv` that say which rows count, and where they came from."""

_WORDS = {"kind": {"main", "nap"}, "valid": {"true", "false"}}
_NIGHT_MIN = 180.0
"""Without a column `kind`, a shorter time in bed in a recording that also has a night is a nap."""


def read_measurements(
    source: TableSource,
    settings: ReadingSettings,
    subject: str,
    numbers: Sequence[str],
    covariates: Sequence[str],
    naps: bool = False,
) -> Measurements:
    """Read the complete rows of the named columns. The first of `numbers` is the measurement."""
    opened = open_table(source, settings, [subject, *numbers, *covariates])
    headers = {name: header_for(name, opened.headers) for name in covariates}
    named = [subject, *numbers, *headers.values()]
    table = LongTable(opened, named, OF_NIGHTS)
    require_one_role(table, named)
    columns: dict[str, NDArray[Any]] = {name: table.numbers(name) for name in numbers}
    columns[subject] = subject_names(table, subject)
    columns |= {name: table.covariate(header) for name, header in headers.items()}
    data = counted_nights(table, columns, subject, numbers[0], naps=naps, apart=headers.values())
    for name in columns:
        data = data.without(is_missing(data.columns[name]), f"undefined {name}")
    return data


def subject_names(table: LongTable, subject: str) -> NDArray[np.str_]:
    """Return each row's subject. "S01" and "s 01" are one person, but "a" and "A" may be two."""
    written, index = np.unique(table.text(subject), return_inverse=True)
    same = same_people(name for name in written.tolist() if len(name) > 1)
    if respelt := [name for name, first in same.items() if name != first]:
        logger.info(
            "Names that differ only in case or spaces are one subject: %d, such as '%s' and '%s'.",
            *(len(respelt), same[respelt[0]], respelt[0]),
        )
    return np.array([same.get(name, name) for name in written.tolist()], np.str_)[index]


def require_one_role(table: LongTable, names: Sequence[str]) -> None:
    """Refuse a column that is named for two roles."""
    headers = [table.headers[name] for name in names]
    if twice := [name for name in names if headers.count(table.headers[name]) > 1]:
        raise UsageError(f"The column '{twice[0]}' is named twice. Give each column one role.")


def counted_nights(
    table: LongTable,
    columns: dict[str, NDArray[Any]],
    subject: str,
    value: str,
    *,
    naps: bool = False,
    apart: Collection[str] = (),
) -> Measurements:
    """Leave out totals, second devices, repeats, nights that are not valid, and naps.

    If the device is among the columns `apart`, devices are being compared and all are kept.
    """
    causes = np.full(len(table), "", object)
    causes[summary_rows(columns[subject], columns[value])] = "a row of totals"
    _mark(causes, columns[subject] == "", f"undefined {subject}")
    validity = _exclusions(table, causes == "", naps)
    if "recording" in table:
        recording = np.char.add(np.char.add(columns[subject], "\n"), table.text("recording"))
        compared = table.headers.get("device") in [table.headers[name] for name in apart]
        if "device" in table and not compared:
            usable = np.isfinite(columns[value]) & (validity == "")
            chosen = of_chosen_device(recording, table.text("device"), usable)
            _mark(causes, ~chosen, "second device of a recording")
        _mark(causes, _repeats(table, recording, columns), "night listed twice")
        if "tib_min" in table and not (naps or "kind" in _validity_columns(table)):
            in_bed = pd.Series(np.where(causes == "", table.numbers("tib_min"), np.nan))
            has_night = in_bed.groupby(recording).transform("max") >= _NIGHT_MIN
            _mark(causes, (has_night & (in_bed < _NIGHT_MIN)).to_numpy(), "nap")
    elif "device" in table and table.headers["device"] not in map(table.headers.get, columns):
        _refuse_paired_devices(table, columns[subject])
    causes = np.where(causes == "", validity, causes)
    stagers = _stagers(table)
    data = Measurements(table.name, columns, {}, stagers)
    for cause in filter(None, pd.unique(causes)):
        data, causes = data.without(causes == cause, cause), causes[causes != cause]
    return data


def _mark(causes: NDArray[np.object_], rows: Bools, cause: str) -> None:
    causes[rows & (causes == "")] = cause


def _validity_columns(table: LongTable) -> list[str]:
    """Someone may keep only `kind` or `valid`: each counts alone if it holds only its own words."""
    present = [name for name in VALIDITY_COLUMNS if name in table]
    if len(present) == len(VALIDITY_COLUMNS):
        return present
    words = {name: set(np.char.lower(np.unique(table.text(name)))) - {""} for name in present}
    return [name for name in present if words[name] and words[name] <= _WORDS.get(name, set())]


def _exclusions(table: LongTable, rows: Bools, naps: bool) -> NDArray[np.object_]:
    """Return why `stage` or `summarize` would not count each of these rows; "" if it would."""

    @functools.cache
    def cause(*cells: str) -> str:
        validity = Validity.from_cells(*cells)
        if not validity.valid:
            return f"not valid ({validity.exclusion})" if validity.flags else "not valid"
        return "" if naps else validity.exclusion

    causes = np.full(len(table), "", object)
    if known := _validity_columns(table):
        cells = [
            table.text(name)[rows].tolist() if name in known else [str(usual)] * rows.sum()
            for name, usual in zip(VALIDITY_COLUMNS, Validity().cells, strict=True)
        ]
        with naming(table.name):
            causes[rows] = list(map(cause, *cells))
    return causes


def _repeats(
    table: LongTable, recording: NDArray[np.str_], columns: dict[str, NDArray[Any]]
) -> Bools:
    """Mark the second copy of a night that joined tables list twice."""
    which = [table.text(name) for name in ("period", "start") if name in table]
    if not which or "tib_min" not in table:
        return np.zeros(len(table), bool)
    device = [table.text("device")] if "device" in table else []
    keys = pd.DataFrame(dict(enumerate([recording, *device, *which])))
    if not keys.duplicated().any():
        return np.zeros(len(table), bool)
    values = pd.DataFrame(dict(enumerate([table.numbers("tib_min"), *columns.values()])))
    return pd.concat([keys, values], axis="columns", ignore_index=True).duplicated().to_numpy()


def _stagers(table: LongTable) -> NDArray[np.str_]:
    """Return what predicted each row's stages: "" for scored ones, and "model" if unnamed."""
    blank = np.full(len(table), "")
    named = table.text(STAGER) if STAGER in table else blank
    if "stages_source" not in table:
        return named
    predicted = table.text("stages_source") == "model"
    return np.where(named != "", named, np.where(predicted, "model", ""))


def _refuse_paired_devices(table: LongTable, subjects: NDArray[np.str_]) -> None:
    """Two devices worn together would pass for two occasions, and make people look constant."""
    counts = pd.crosstab(subjects, table.text("device"))
    if counts.shape[1] > 1 and (counts.nunique(axis="columns") == 1).mean() > 0.5:
        raise WristsleepError(
            f"{table.name}: subjects have as many rows from one device as from another, and "
            "nothing says which were worn together. Add a 'recording' column that names each "
            "occasion, or keep one device."
        )
