"""Wakefulness over time, from an epoch table or from wake minutes per block."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.device_choice import of_chosen_device
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Night
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import PROBABILITY_COLUMNS, Stage
from wristsleep.io.hypnograms.grid import lay_out_blocks
from wristsleep.io.nights.reader import EpochSource, one_device, read_scored
from wristsleep.io.tables.identifiers import identify_rows
from wristsleep.io.tables.long_tables import LongTable
from wristsleep.io.tables.reader import IDENTIFIERS, Table, open_table, values
from wristsleep.io.timestamps.times import TimeColumn, with_date_order

logger = logging.getLogger(__name__)

TIME_UNITS = {"minute": "min", "minutes": "min", "hour": "h", "hours": "h"}
"""Columns that may stand for `time`, and their units."""
_WAKE = ("wake_min", "wake_minutes")
_TOLERANCE = 0.02
"""Of a block. People round minutes awake."""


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
    night: Night | None = None
    """The hypnogram that it was made from, if any."""


@dataclass(frozen=True, eq=False)
class WakeTable:
    """All that was read."""

    name: str
    traces: list[WakeTrace]
    time_unit: str
    """Of times written as numbers."""
    in_blocks: bool
    """Whether it gave minutes per block, which cannot be split further."""


def read_wake(source: EpochSource, settings: ReadingSettings) -> WakeTable:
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
        night=night,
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
        identity = identify_rows(table, rows.cells, Path(table.name).stem)
    kept = of_chosen_device(identity.recording.codes, identity.device.by_row, ~np.isnan(minutes))
    for key, own in identity.nights():
        if not kept[own[0]]:
            continue
        place = f"{table.name}, recording '{key.recording}'"
        with table.naming_cells():
            times = TimeColumn(settings, place, unit, table.decimal)
            times.add(stamps.take(pa.array(own)))
            time_s, clock = times.finish()
        if not np.ptp(time_s):
            logger.warning("%s: left out, because all its rows have one time.", place)
            continue
        grid = lay_out_blocks(place, time_s, minutes[own], clock)
        columns = {"period": key.period, **{h: grid.spread(extra[h][own]) for h in extra}}
        yield WakeTrace(
            *(key.recording, key.subject, key.period),
            *(grid.start_s, grid.epoch_s, clock),
            _share_awake(place, grid.spread(minutes[own]), grid.epoch_s),
            columns,
            predicted,
        )


def _share_awake(place: str, minutes: Floats, block_s: float) -> Floats:
    wrong = (minutes < 0) | (60 * minutes > block_s * (1 + _TOLERANCE))
    if wrong.any():
        raise WristsleepError(
            f"{place}: {minutes[wrong][0]:g} min awake do not fit in blocks that are {block_s:g} s "
            "apart. If the times are in minutes, call their column 'minute'."
        )
    return 60 * minutes / block_s
