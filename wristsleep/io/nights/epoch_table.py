"""Split a table with a row for each epoch or bout into nights."""

import contextlib
import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.errors import WristsleepError, naming
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.stages import PROBABILITY_COLUMNS, Stage, Stages, is_scored
from wristsleep.core.validity import VALIDITY_COLUMNS, Validity
from wristsleep.io.hypnograms.grid import Grid, from_labels
from wristsleep.io.hypnograms.separation import separators
from wristsleep.io.hypnograms.tabular import names_events
from wristsleep.io.hypnograms.timing import TimedRows, check_counting, has_spans
from wristsleep.io.tables.cells import filled, to_numbers
from wristsleep.io.tables.columns import plain_name
from wristsleep.io.tables.identifiers import (
    BETWEEN,
    Coded,
    NightKey,
    RowIdentity,
    coded,
    identify_rows,
)
from wristsleep.io.tables.reader import IDENTIFIERS, Cells, Table, covariate
from wristsleep.io.tables.separation import is_occasion, is_person_header, rows_by_code
from wristsleep.io.timestamps.times import with_date_order

logger = logging.getLogger(__name__)

ROLES = (*IDENTIFIERS, "period", "time", "epoch", "stage", "reference", *PROBABILITY_COLUMNS)

Scored = tuple[Night, dict[str, np.ndarray]]
"""A night, and for each extra column that changes during it a value for each epoch."""

_MOST_SLIPS, _MOST_NAMED = 2, 5
_OF_ONE_NIGHT = re.compile(
    "(wrist|side|hand|arm|sensor|tracker|watch|device|source|scorer|rater|annotator|method|"
    "algorithm|model)(id|name)?"
)
"""Columns that tell apart several views of one night. Their values stand for devices."""


@dataclass(frozen=True, eq=False)
class _Columns:
    table: Table
    stages: Stages
    reference: Stages | None
    probabilities: Floats | None
    validity: list[Coded]
    extra: dict[str, Coded]
    spellings: dict[str, Coded]
    """The column of subjects as it was typed, where that names the recordings."""
    used_to_split: set[str] = field(default_factory=set)


def is_epoch_table(table: Table) -> bool:
    """Tell a table of stages from the events of one night, of which stages are only some."""
    if not table.find("stage"):
        return not table.find("event")
    named = any(map(table.find, (*IDENTIFIERS, "reference")))
    return named or not (names_events(table) and has_spans(table))


def table_nights(table: Table, name: str, whole: bool) -> list[Scored]:
    """Return each recording, device and period. `name` serves if the table names no recording."""
    with table.naming_cells():
        table.require("stage")
        if any(map(table.find, IDENTIFIERS)) and not table.find("epoch"):
            table.require("time")
        cells = table.read(numbers=map(table.find, ("time", "period", *PROBABILITY_COLUMNS)))
        check_counting(table, cells)
        identity, columns = identify_rows(table, cells, name), _columns(table, cells)
        nights, missing = [], 0
        references = {} if whole else _whole_references(columns, cells, identity)
        for owner, own in identity.nights(whole):
            for key, rows in _separated(columns, owner, TimedRows(columns.table, cells, own), name):
                nights.append(_night(columns, key, rows, references.get(key[:3])))
                missing += len(nights[-1][0].hypnogram) - len(rows)
                _check_holes(table, missing)
    if not nights:
        raise WristsleepError(
            f"{table.name}: its column 'period' is empty, so it holds no sleep period. "
            "Remove that column to take each recording whole."
        )
    _mention_slips(table, nights)
    if columns.used_to_split:
        headers = " and ".join(map(repr, sorted(columns.used_to_split)))
        logger.info("%s: %s hypnograms, told apart by %s.", table.name, len(nights), headers)
    return nights


def _whole_references(
    columns: _Columns, cells: Cells, identity: RowIdentity
) -> dict[tuple[str, str, str], Hypnogram]:
    """Return the references that go on between sleep periods, by recording, subject and device."""
    if columns.reference is None:
        return {}
    beyond, references = is_scored(columns.reference) & (identity.period == BETWEEN), {}
    for key, own in identity.nights(whole=True):
        if beyond[own].any():
            rows = TimedRows(columns.table, cells, own)
            stages = rows.of(columns.reference)
            with contextlib.suppress(WristsleepError):  # Times may start anew in each period.
                references[key[:3]] = rows.grid(key.recording, stages).hypnogram(stages)
    return references


def _mention_slips(table: Table, nights: list[Scored]) -> None:
    """Name the nights that lose a covariate, since a column that is mostly constant changes."""
    changing = defaultdict(list)
    for night, extra in nights:
        for name, values in extra.items():
            changing[name].append((night.recording, values))
    for name, own in changing.items():
        constant = sum(night.covariates.get(name) is not None for night, _ in nights)
        if len(own) > max(1, constant):
            continue
        for recording, values in own[:_MOST_NAMED]:
            counts = pd.Series(values).value_counts()
            flag = set(counts.index) <= {0, 1, "True", "False"}
            if not flag and 0 < counts.iloc[1:].sum() <= _MOST_SLIPS < counts.max():
                logger.warning(
                    "%s: '%s' changes within %s, as from '%s' to '%s', so it is no covariate "
                    "there. If that is a slip, correct the cell.",
                    *(table.name, name, recording, *counts.index[:2]),
                )


def _check_holes(table: Table, missing: int) -> None:
    if missing > limits.MAX_MISSING_EPOCHS:
        raise WristsleepError(
            f"{table.name}: its holes are over the limit of {limits.MAX_MISSING_EPOCHS:,} "
            "epochs. Correct any stray times, or give each night a name of its own."
        )


def _columns(table: Table, cells: Cells) -> _Columns:
    headers = {role: header for role in ROLES if (header := table.find(role))}
    if "time" in headers:
        stamps = table.stamps(cells, headers["time"])
        table = replace(table, settings=with_date_order(table.settings, stamps))
    probabilities = None
    if headers.keys() >= set(PROBABILITY_COLUMNS):
        shares = [to_numbers(cells[headers[role]], table.decimal) for role in PROBABILITY_COLUMNS]
        probabilities = np.column_stack(shares)
    validity = [header for role in VALIDITY_COLUMNS if (header := table.find(role))]
    validity = validity if len(validity) == len(VALIDITY_COLUMNS) else []
    spans = map(table.find, ("duration", "end")) if has_spans(table) else ()
    used = {*headers.values(), *spans, *validity}
    reference = headers.get("reference")
    spelt = [headers["subject"]] if "subject" in headers and "recording" not in headers else []
    stages = from_labels(cells[headers["stage"]], table.settings)
    if stages.min() == Stage.UNSCORED and not filled(cells[headers["stage"]]).any():
        raise WristsleepError(
            f"{table.name}: its column '{headers['stage']}' is empty. Export it again."
        )
    return _Columns(
        table=table,
        stages=stages,
        reference=from_labels(cells[reference], table.settings) if reference else None,
        probabilities=probabilities,
        validity=[coded(cells[header], table.decimal) for header in validity],
        extra={
            h: coded(cells[h], table.decimal, is_person_header(h)) for h in cells if h not in used
        },
        spellings={header: coded(cells[header], table.decimal) for header in spelt},
    )


def _separated(
    columns: _Columns, key: NightKey, rows: TimedRows, file_name: str
) -> Iterator[tuple[NightKey, TimedRows]]:
    """Yield the rows as they are, or in parts if some column shows them to be several nights."""
    table, candidates = columns.table, columns.extra | columns.spellings
    by_day = not table.find("period")
    if not (headers := separators(rows, columns.stages, candidates, by_day=by_day)):
        yield key, rows
        return
    header = headers[0]
    values, codes = candidates[header].values, rows.of(candidates[header].codes)
    parts = [rows.part(own) for own in rows_by_code(codes)]
    spans_s = sorted((part.starts[0].min(), part.starts[0].max()) for part in parts)
    in_turn = rows.is_timed and spans_s[0][1] < spans_s[1][0]
    if in_turn and table.find("recording") and not is_person_header(header):
        parts.sort(key=lambda part: part.starts[0].min())
        keys = [key._replace(period=number) for number in range(1, len(parts) + 1)]
    else:
        labels = [values[part.of(candidates[header].codes)[0]] for part in parts]
        if any(pd.isna(label) for label in labels):
            raise WristsleepError(
                f"{table.name}: its column '{header}' separates several people or nights, but "
                "some of its cells are empty. Fill in that column."
            )
        keys = [
            _key_of_part(
                table,
                key,
                header,
                f"{label:g}" if isinstance(label, float) else str(label),
                file_name,
            )
            for label in labels
        ]
    columns.used_to_split.add(header)
    for own_key, part in zip(keys, parts, strict=True):
        yield from _separated(columns, own_key, part, file_name)


def _key_of_part(table: Table, key: NightKey, header: str, label: str, file_name: str) -> NightKey:
    """Name the rows that have one value in a separating column."""
    if _OF_ONE_NIGHT.fullmatch(plain_name(header)):
        return key._replace(device="-".join(filter(None, (key.device, label))))
    unnamed = key.recording == file_name and not table.find("recording")
    if is_occasion(header) or table.find("subject"):
        return key._replace(recording=f"{key.recording}-{label}")
    recording = label if unnamed else f"{key.recording}-{label}"
    subject = label if unnamed or is_person_header(header) else key.subject
    return key._replace(recording=recording, subject=subject)


def _night(
    columns: _Columns, key: NightKey, rows: TimedRows, whole_reference: Hypnogram | None
) -> Scored:
    place = f"{columns.table.name}, recording '{key.recording}'"
    stages = rows.of(columns.stages)
    if len(rows) == 1 and stages[0] == Stage.UNSCORED:
        raise WristsleepError(f"{place}: has one row and no stage. If it is a total, remove it.")
    grid = rows.grid(place, stages)
    present = {name: _present(column, rows) for name, column in columns.extra.items()}
    night = Night(
        **key._asdict(),
        hypnogram=grid.hypnogram(stages),
        covariates={
            name: covariate(values[0]) if values else None
            for name, values in present.items()
            if len(values) < 2
        },
        reference=_reference(columns, rows, grid),
        probabilities=_probabilities(columns, rows, grid),
        validity=_validity(columns, rows, place),
        whole_reference=whole_reference,
    )
    changing = {
        name: grid.spread(column.values[rows.of(column.codes)])
        for name, column in columns.extra.items()
        if name not in night.covariates
    }
    return night, changing


def _present(column: Coded, rows: TimedRows) -> list[object]:
    """Return some different values in these rows, the missing one aside: all, if under two."""
    codes = rows.of(column.codes)
    different = np.unique(codes)[:3] if rows.varies(column) else codes[:1]
    return [value for value in column.values[different] if not pd.isna(value)]


def _validity(columns: _Columns, rows: TimedRows, place: str) -> Validity | None:
    """Return what the rows say of their period; None if they say nothing, or are several."""
    present = [_present(column, rows) for column in columns.validity]
    if not any(present) or max(map(len, present)) > 1:
        return None
    with naming(place):
        return Validity.from_cells(*(values[0] if values else "" for values in present))


def _reference(columns: _Columns, rows: TimedRows, grid: Grid) -> Hypnogram | None:
    if columns.reference is None or not is_scored(rows.of(columns.reference)).any():
        return None
    return grid.hypnogram(rows.of(columns.reference))


def _probabilities(columns: _Columns, rows: TimedRows, grid: Grid) -> Floats | None:
    if columns.probabilities is None or np.isnan(shares := rows.of(columns.probabilities)).all():
        return None
    return grid.spread(shares)
