"""Split a table with a row for each epoch into nights."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from wristsleep.core import limits
from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.stages import PROBABILITY_COLUMNS, Stage, Stages
from wristsleep.io.hypnograms.grid import Grid, from_labels, lay_out
from wristsleep.io.hypnograms.tabular import check_timing, row_durations, row_times
from wristsleep.io.tables.cells import to_numbers
from wristsleep.io.tables.columns import name_and_unit
from wristsleep.io.tables.identifiers import Coded, NightKey, identify_rows
from wristsleep.io.tables.reader import IDENTIFIERS, Cells, Table, covariate, values
from wristsleep.io.timestamps.times import with_date_order

ROLES = (*IDENTIFIERS, "period", "time", "epoch", "stage", "reference", *PROBABILITY_COLUMNS)

Scored = tuple[Night, dict[str, np.ndarray]]
"""A night, and for each extra column that changes during it a value for each epoch."""


@dataclass(frozen=True, eq=False)
class _Columns:
    table: Table
    timing: Cells
    stages: Stages
    reference: Stages | None
    probabilities: Floats | None
    extra: dict[str, Coded]


def is_epoch_table(table: Table) -> bool:
    """Tell an epoch table from the events of one night."""
    named = any(map(table.find, (*IDENTIFIERS, "reference")))
    return named or not (_has_spans(table) or table.find("event") or not table.find("stage"))


def table_nights(table: Table, name: str, whole: bool) -> list[Scored]:
    """Return each recording, device and period. `name` serves if the table names no recording."""
    with table.naming_cells():
        table.require("stage")
        if not any(map(table.find, IDENTIFIERS)):
            check_timing(table)
        elif not table.find("epoch"):
            table.require("time")
        cells = table.read(numbers=map(table.find, ("time", "period", *PROBABILITY_COLUMNS)))
        identity, columns = identify_rows(table, cells, name), _columns(table, cells)
        del cells
        nights, missing = [], 0
        for key, rows in identity.nights(whole):
            nights.append(_night(columns, key, rows))
            missing += len(nights[-1][0].hypnogram) - len(rows)
            if missing > limits.MAX_MISSING_EPOCHS:
                raise WristsleepError(
                    f"{table.name}: its holes are over the limit of {limits.MAX_MISSING_EPOCHS:,} "
                    "epochs. Correct any stray times, or give each night a name of its own."
                )
    if not nights:
        raise WristsleepError(
            f"{table.name}: its column 'period' is empty, so it holds no sleep period. "
            "Remove that column to take each recording whole."
        )
    return nights


def _has_spans(table: Table) -> bool:
    """Beside `time`, a `duration` is a covariate like any other; beside `onset` it is not."""
    start = table.find("time")
    spanned = start and (name_and_unit(start)[0] != "time" or not table.find("recording"))
    return bool(spanned and (table.find("duration") or table.find("end")))


def _columns(table: Table, cells: Cells) -> _Columns:
    headers = {role: header for role in ROLES if (header := table.find(role))}
    spans = ("duration", "end") if _has_spans(table) else ()
    timing = [*filter(None, map(table.find, ("time", "epoch", "date", *spans)))] or [
        headers["stage"]
    ]
    if "time" in headers:
        stamps = table.stamps(cells, headers["time"])
        table = replace(table, settings=with_date_order(table.settings, stamps))
    probabilities = None
    if headers.keys() >= set(PROBABILITY_COLUMNS):
        shares = [to_numbers(cells[headers[role]], table.decimal) for role in PROBABILITY_COLUMNS]
        probabilities = np.column_stack(shares)
    used = {*headers.values(), *filter(None, map(table.find, spans)), ""}
    reference = headers.get("reference")
    return _Columns(
        table=table,
        timing={header: cells[header] for header in timing},
        stages=from_labels(cells[headers["stage"]], table.settings),
        reference=from_labels(cells[reference], table.settings) if reference else None,
        probabilities=probabilities,
        extra={h: _coded(cells[h], table.decimal) for h in table.headers if h not in used},
    )


def _coded(cells: pa.Array, decimal: str) -> Coded:
    if pa.types.is_null(cells.type):
        cells = cells.cast(pa.string())
    encoded = cells.dictionary_encode(null_encoding="encode")
    # Texts that differ may be one value, as 1 and 1.0 are.
    codes, different = pd.factorize(values(encoded.dictionary, decimal), use_na_sentinel=False)
    return Coded(different, codes.astype(np.int32)[encoded.indices.to_numpy()])


def _night(columns: _Columns, key: NightKey, rows: Ints) -> Scored:
    table = columns.table
    place = f"{table.name}, recording '{key.recording}'"
    taken = pa.array(rows)
    cells = {header: column.take(taken) for header, column in columns.timing.items()}
    time_s, clock = row_times(table, cells)
    duration_s = row_durations(table, cells, time_s, clock) if _has_spans(table) else None
    stages = columns.stages[rows]
    if len(rows) == 1 and stages[0] == Stage.UNSCORED:
        raise WristsleepError(f"{place}: has one row and no stage. If it is a total, remove it.")
    grid = lay_out(place, time_s, stages, clock, duration_s)
    present = {name: _present(coded, rows) for name, coded in columns.extra.items()}
    night = Night(
        **key._asdict(),
        hypnogram=grid.hypnogram(stages),
        covariates={
            name: covariate(headers[0]) if len(headers) else None
            for name, headers in present.items()
            if len(headers) < 2
        },
        reference=_reference(columns, rows, grid),
        probabilities=_probabilities(columns, rows, grid),
    )
    changing = {
        name: grid.spread(different[codes[rows]])
        for name, (different, codes) in columns.extra.items()
        if name not in night.covariates
    }
    return night, changing


def _present(coded: Coded, rows: Ints) -> np.ndarray:
    """Return the different values in these rows, the missing one aside."""
    different, codes = coded[0], coded[1][rows]
    headers = different[codes[:1] if (codes == codes[0]).all() else np.unique(codes)]
    return headers[~pd.isna(headers)]


def _reference(columns: _Columns, rows: Ints, grid: Grid) -> Hypnogram | None:
    if columns.reference is None or (columns.reference[rows] == Stage.UNSCORED).all():
        return None
    return grid.hypnogram(columns.reference[rows])


def _probabilities(columns: _Columns, rows: Ints, grid: Grid) -> Floats | None:
    if columns.probabilities is None or np.isnan(shares := columns.probabilities[rows]).all():
        return None
    return grid.spread(shares)
