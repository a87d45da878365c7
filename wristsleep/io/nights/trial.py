"""A trial's table of nights: its arms, its sleep measures, and the same measures by PSG."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wristsleep.core.arrays import Floats
from wristsleep.core.covariates import header_for
from wristsleep.core.errors import UsageError, WristsleepError, suggestion
from wristsleep.core.measurements import Measurements
from wristsleep.core.trial import CLOCK_MEASURES, TrialColumns, reference_of
from wristsleep.io.nights.baseline_nights import with_baseline
from wristsleep.io.nights.measurements import (
    OF_NIGHTS,
    counted_nights,
    require_one_role,
    subject_names,
)
from wristsleep.io.tables.cells import MISSING, distinct
from wristsleep.io.tables.columns import plain_name
from wristsleep.io.tables.long_tables import LongTable
from wristsleep.io.tables.reader import Table
from wristsleep.io.tables.separation import is_person_header

_OF_PSG = ("reference", "psg")
_TIME_OF_DAY = r"(?i)(?:^|[ T])(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*(?:([ap])\.?m)?"


def read_trial(
    table: Table, asked: TrialColumns, known: Sequence[str], baseline: str | None
) -> tuple[Measurements, TrialColumns]:
    """Return the nights that count, and their columns. An empty role is filled from the table.

    `known` lists the measures to look for. `baseline` is the option as the user wrote it.
    """
    asked = _as_headed(asked, table)
    subject = asked.subject
    factors = [asked.by, *([asked.period] if asked.period else []), *asked.covariates]
    measures = _measure_headers(table, asked.measures, known, factors)
    primary = _primary(table, asked.primary, measures)
    references = {
        reference_of(name): header for name in measures if (header := _psg_header(table, name))
    }
    measured = {*measures.values(), *references.values()}
    others = [header for header in table.headers if header and header not in measured]
    others = [header for header in others if table.headers.count(header) == 1]
    named = [subject, *factors, *measures.values()]
    rows = LongTable(table, [*named, *references.values()], [*OF_NIGHTS, *others])
    require_one_role(rows, named)
    columns: dict[str, NDArray[Any]] = {
        name: _minutes_of_day(rows, header) if name in CLOCK_MEASURES else rows.numbers(header)
        for name, header in measures.items()
    }
    for name in measures:
        if header := references.get(reference_of(name)):
            read = _minutes_of_day if name in CLOCK_MEASURES else LongTable.numbers
            columns[reference_of(name)] = read(rows, header)
    columns[subject] = subject_names(rows, subject)
    columns |= {name: rows.covariate(name) for name in factors}
    roles = replace(asked, measures=tuple(measures), primary=primary)
    roles = with_baseline(roles, rows, [h for h in others if h != rows.headers[subject]], baseline)
    added = [*roles.covariates, *(roles.baseline or ())[:1]]
    columns |= {name: rows.covariate(name) for name in added if name not in columns}
    fullest = max(measures, key=lambda name: (name == "tst_min", np.isfinite(columns[name]).sum()))
    return counted_nights(rows, columns, subject, fullest, apart=[asked.by]), roles


def _as_headed(asked: TrialColumns, table: Table) -> TrialColumns:
    """A study's own `period` or `device` is `covariate_period` or `covariate_device` here."""
    return replace(
        asked,
        subject=asked.subject or _subject_header(table),
        by=header_for(asked.by, table.headers),
        period=asked.period and header_for(asked.period, table.headers),
        covariates=tuple(header_for(name, table.headers) for name in asked.covariates),
    )


def _primary(table: Table, asked: str | None, measures: dict[str, str]) -> str | None:
    """Return its name among the measures, to which any other column that is asked for is added."""
    if asked is None or asked in measures:
        return asked
    if header := table.find(asked):
        name = next((name for name in measures if measures[name] == header), header)
        measures[name] = header
        return name
    raise UsageError(
        f"The primary measure '{asked}' is not among the measures. {suggestion(asked, measures)}"
    )


def _subject_header(table: Table) -> str:
    """Without a column of people, each recording is its own subject, as in an epoch table."""
    people = [header for header in table.headers if is_person_header(header)]
    if header := table.find("subject") or next(iter(people), None) or table.find("recording"):
        return header
    raise UsageError(
        f"{table.name}: has no column 'subject' among {table.listing()}. Name the column that "
        "says whose each night is, with --subject."
    )


def _measure_headers(
    table: Table, asked: Sequence[str], known: Sequence[str], factors: Sequence[str]
) -> dict[str, str]:
    """Return the header of each measure. That of `evaluate`'s tables ends in `_estimate`."""
    plain = {plain_name(header): header for header in reversed(table.headers)}
    taken = set(map(table.find, factors))
    headers = {
        name: header
        for name in known
        if (header := plain.get(plain_name(name)) or plain.get(plain_name(name) + "estimate"))
    }
    if asked:
        names = {header: name for name, header in headers.items()}
        given = [headers.get(name) or table.find(name) or name for name in asked]
        return {names.get(header, header): header for header in given}
    if headers := {name: header for name, header in headers.items() if header not in taken}:
        return headers
    raise UsageError(
        f"{table.name}: has neither a column 'stage' nor a sleep measure such as 'tst_min' among "
        f"{table.listing()}. Name the columns to compare, with --measures."
    )


def _psg_header(table: Table, measure: str) -> str | None:
    name = plain_name(measure)
    names = {form for word in _OF_PSG for form in (name + word, word + name)}
    return next((header for header in table.headers if plain_name(header) in names), None)


def _minutes_of_day(rows: LongTable, header: str) -> Floats:
    """Read the wall-clock time of "23:15", "11:15 PM" or a whole date and time."""
    cells = rows.cells[rows.headers[header]]
    texts, codes = distinct(cells)
    parts = pd.Series(texts, dtype=object).str.extract(_TIME_OF_DAY)
    hour, minute, second = (parts[at].to_numpy(float, na_value=np.nan) for at in range(3))
    afternoon = parts[3].isin(["p", "P"]).to_numpy()
    hour = np.where(parts[3].notna(), hour % 12 + 12 * afternoon, hour)
    minutes = 60 * hour + minute + np.nan_to_num(second) / 60
    wrong = [text for text in compress(texts, np.isnan(minutes)) if text.lower() not in MISSING]
    if wrong:
        raise WristsleepError(
            f"{rows.name}: '{wrong[0]}' in '{header}' is not a time of day. Write it as 23:15, "
            "or leave that column out with --measures."
        )
    return np.asarray(minutes[codes] % 1440)
