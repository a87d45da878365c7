"""Wakefulness over time, from an epoch table or from wake minutes per block."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wristsleep.core import limits
from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Night
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import PROBABILITY_COLUMNS, Stage
from wristsleep.io.nights.reader import one_device, read_scored
from wristsleep.io.tables.long_tables import LongTable
from wristsleep.io.tables.reader import IDENTIFIERS, Table, TableSource, open_table, values
from wristsleep.io.timestamps.times import TimeColumn, with_date_order

logger = logging.getLogger(__name__)

TIME_UNITS = {"minute": "min", "minutes": "min", "hour": "h", "hours": "h"}
"""Columns that may stand for `time`, and their units."""
_WAKE = ("wake_min", "wake_minutes")
_TOLERANCE = 0.02
"""Of a block. People round times, and minutes awake."""


@dataclass(frozen=True, eq=False)
class WakeTrace:
    """One recording or sleep period, in even steps."""

    recording: str
    subject: str
    period: int
    start_s: float
    step_s: float
    clock: Clock
    awake: Floats
    """The share of each step; NaN where it is unscored."""
    columns: dict[str, Any]
    """The table's other columns: one value, or an array with one for each step."""
    predicted: bool


@dataclass(frozen=True, eq=False)
class WakeTable:
    """All that was read."""

    name: str
    traces: list[WakeTrace]
    time_unit: str
    """Of times written as numbers."""
    in_blocks: bool
    """Whether it gave minutes per block, which cannot be split further."""


def read_wake(source: TableSource, settings: ReadingSettings) -> WakeTable:
    """Read minutes per block from a table that has them, and otherwise stages."""
    try:
        table = open_table(source, settings, (*IDENTIFIERS, "time", "stage", *_WAKE))
    except (WristsleepError, OSError):  # Hypnograms need not be tables; their reader will say.
        table = None
    unit = time_column(table)[1] if table else ""
    if table and (wake := next(filter(table.find, _WAKE), None)):
        if table.find("stage"):
            logger.info("%s: reading '%s', and not its stages.", table.name, wake)
        return WakeTable(table.name, list(_block_traces(table, wake)), unit, in_blocks=True)
    scored = read_scored(source, settings, False)
    kept = set(one_device([night for night, _ in scored]))
    traces = [_trace(night, changing) for night, changing in scored if night in kept]
    return WakeTable(table.name if table else str(source), traces, unit, in_blocks=False)


def time_column(table: Table) -> tuple[str, str]:
    """Return the name that finds the times, and the unit that the table gives them."""
    name = next(filter(table.find, ("time", *TIME_UNITS)), "time")
    return name, TIME_UNITS.get(name) or table.unit(table.find(name) or name)


def _trace(night: Night, changing: dict[str, Any]) -> WakeTrace:
    scoring = night.hypnogram
    awake = np.where(scoring.stages == Stage.UNSCORED, np.nan, scoring.stages == Stage.WAKE)
    return WakeTrace(
        *(night.recording, night.subject, night.period),
        *(scoring.start_s, scoring.epoch_s, scoring.clock),
        awake,
        {"period": night.period, **night.covariates, **changing},
        predicted=night.probabilities is not None,
    )


def _block_traces(table: Table, wake: str) -> Iterator[WakeTrace]:
    time, unit = time_column(table)
    if not table.find(time) or table.find("tst_min"):
        raise WristsleepError(
            f"{table.name}: needs a row for each block, with its 'time' (or 'minute') beside "
            f"'{wake}'. For the results of `stage`, give epochs.csv."
        )
    rows = LongTable(table, [time, wake, *filter(None, table.headers)], (*IDENTIFIERS, "period"))
    used = {rows.headers[role] for role in (time, wake, *IDENTIFIERS, "period") if role in rows}
    extra = {h: values(rows.cells[h], table.decimal) for h in table.headers if h and h not in used}
    minutes, stamps = rows.numbers(wake), table.stamps(rows.cells, rows.headers[time])
    predicted = all(map(table.find, PROBABILITY_COLUMNS))
    with table.naming_cells():
        settings = with_date_order(table.settings, stamps)
    for (recording, subject, period), own in _recordings(rows).items():
        place = f"{table.name}, recording '{recording}'"
        with table.naming_cells():
            times = TimeColumn(settings, place, unit, table.decimal)
            times.add(stamps.take(pa.array(own)))
            time_s, clock = times.finish()
        if not np.ptp(time_s):
            logger.warning("%s: left out, because all its rows have one time.", place)
            continue
        step_s, at = _grid(place, time_s, minutes[own])
        scoring = np.full(at.max() + 1, -1)
        scoring[at] = own
        awake = np.where(scoring < 0, np.nan, 60 * minutes[scoring] / step_s)
        columns = {"period": period, **{h: _on_grid(cells, scoring) for h, cells in extra.items()}}
        yield WakeTrace(
            recording, subject, period, time_s.min(), step_s, clock, awake, columns, predicted
        )


def _recordings(rows: LongTable) -> dict[tuple[str, str, int], Ints]:
    """Return the rows of each recording and period, as its best-covered device saw them."""
    named = {role: rows.text(role) for role in IDENTIFIERS if role in rows}
    keys = pd.DataFrame(named, index=range(len(rows)))
    keys["recording"] = keys.get("recording", keys.get("subject", Path(rows.name).stem))
    if (keys["recording"] == "").any():
        raise WristsleepError(f"{rows.name}: some rows name no recording. Fill in that column.")
    subjects = keys.get("subject", keys["recording"]).replace("", None).groupby(keys["recording"])
    for recording in subjects.nunique().loc[lambda count: count > 1].index:
        raise WristsleepError(
            f"{rows.name}: recording '{recording}' has several subjects. "
            "Give each recording a name of its own."
        )
    keys["subject"] = subjects.transform("first").fillna(keys["recording"])
    keys["period"] = rows.numbers("period") if "period" in rows else 1
    if "device" in rows:
        wake = next(name for name in _WAKE if name in rows)
        keys.loc[rows.other_devices(keys["recording"], wake), "period"] = np.nan
    groups = keys.groupby(["recording", "subject", "period"], sort=False).indices
    return {(r, s, int(p)): own for (r, s, p), own in groups.items() if np.isfinite(p)}


def _grid(place: str, time_s: Floats, minutes: Floats) -> tuple[float, Ints]:
    """Return the length of a block, and the number of each row's block."""
    elapsed_s = time_s - time_s.min()
    limits.check_duration(place, float(elapsed_s.max()))
    steps_s = np.diff(np.unique(elapsed_s))
    shortest = steps_s[steps_s < 1.1 * steps_s.min()]
    step_s = float(max(np.round(shortest.mean()), limits.MIN_EPOCH_S))
    blocks = np.round(elapsed_s / step_s).astype(int)
    if np.abs(elapsed_s / step_s - blocks).max() > _TOLERANCE:
        raise WristsleepError(f"{place}: its blocks are not evenly spaced. Correct their times.")
    one_of = np.empty(blocks.max() + 1)
    one_of[blocks] = minutes
    if not np.array_equal(one_of[blocks], minutes, equal_nan=True):
        raise WristsleepError(
            f"{place}: has rows that disagree about one block. Give each recording a name of its "
            "own in a 'recording' column."
        )
    for wrong in minutes[(minutes < 0) | (60 * minutes > step_s * (1 + _TOLERANCE))]:
        raise WristsleepError(
            f"{place}: {wrong:g} min awake do not fit in blocks that are {step_s:g} s apart. If "
            "the times are in minutes, call their column 'minute'."
        )
    return step_s, blocks


def _on_grid(column: np.ndarray, scoring: Ints) -> np.ndarray:
    placed = column[scoring].astype(float if column.dtype.kind in "iufb" else object)
    placed[scoring < 0] = np.nan
    return placed
