"""Google Takeout's export of a Fitbit account: its CSV layout, and its JSON layout beside that."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

import numpy as np

from wristsleep.core.arrays import Floats, Ints, runs
from wristsleep.core.clock import Clock
from wristsleep.core.limits import DAY_S
from wristsleep.core.recording import Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.devices.export import Export, has_header, vendor_table
from wristsleep.io.devices.fitbit import json_files
from wristsleep.io.devices.fitbit.common import LEVELS, UTC, heart_piece, steps_piece
from wristsleep.io.devices.origins import from_one_origin
from wristsleep.io.devices.sleep_logs import SleepLog, logs_of_rows, stage_of
from wristsleep.io.tables.columns import plain_name
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import sniff

if TYPE_CHECKING:
    from wristsleep.io.tables.reader import Cells, Table

COMPANIONS = (
    r"/\w+[-_]\d{4}-\d\d-\d\d[^/]*\.json$|/(Takeout|MyFitbitData)/[^/]+/[^/]+/"
    r"|/UserSleep\w+_\d{4}-\d\d-\d\d\.csv$"
)
FOLDERS = r"Global Export Data|Physical Activity|.+_GoogleData"

_HEART, _STEPS, _ORIGIN = "beats per minute", "steps", "data source"
_STAGE, _START, _END = "sleep_stage_type", "sleep_stage_start", "sleep_stage_end"
_OFFSET = "start_utc_offset"
_NOT_WORN = re.compile(r"mobiletrack|phone|healthconnect|healthkit|applehealth")
_LEVELS = LEVELS | dict.fromkeys(("unspecified", "sleep_stage_type_unspecified"), Stage.UNSCORED)


def recognises(source: Source, head: bytes) -> bool:
    """Look for heart rate, steps or sleep in either layout."""
    return bool(_column(source, head)) or json_files.in_takeout(source, head)


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the heart rate or the steps of one file."""
    from wristsleep.io.tables import rows
    from wristsleep.io.tables.cells import distinct

    if _is_of_another_day(source, export.settings):
        return
    column = _column_of(source)
    if not column:
        yield from json_files.read_series(source, export)
    if column not in (_HEART, _STEPS):
        return
    table = vendor_table(source, export.settings, ["timestamp", column, _ORIGIN])
    time, value, origin = table.require("timestamp"), table.require(column), table.find(_ORIGIN)
    cells = rows.whole(table, filter(None, [time, value, origin]), needed=value)
    if len(cells[time]):
        time_s, values = _utc_s(table, cells, time), rows.numbers(table, cells, [value])[:, 0]
        written, codes = distinct(cells[origin]) if origin else ([""], np.zeros(len(time_s), int))
        names, same = np.unique(list(map(plain_name, written)), return_inverse=True)
        order = np.argsort(time_s, kind="stable")
        series = time_s[order], values[order], same[codes[order]]
        yield _heart(*series) if column == _HEART else _steps(*series, names.tolist())


def complete(wrist: Wrist, export: Export) -> Wrist:
    """Add the UTC offsets that the sleep stages state, and the minutes without a step."""
    columns = {source: _column_of(source) for source in export.sources}
    if wrist.motion and wrist.heart_rate and _STEPS in columns.values():
        # The CSV layout leaves out most minutes without steps. A pulse shows that they were worn.
        listed_s, worn_s = wrist.motion.time_s, np.unique(wrist.heart_rate.time_s // 60 * 60)
        worn_s = worn_s[(worn_s > listed_s[0] - DAY_S) & (worn_s < listed_s[-1] + DAY_S)]
        time_s = np.union1d(listed_s, worn_s)
        counts = np.zeros(len(time_s))
        counts[time_s.searchsorted(listed_s)] = wrist.motion.counts
        wrist = replace(wrist, motion=replace(wrist.motion, time_s=time_s, counts=counts))
    if export.settings.timezone:
        return wrist
    staged = (source for source, column in columns.items() if column == _STAGE)
    changes = (c for s in staged for c in _stage_rows(s, export.settings)[3].utc_offsets)
    return replace(wrist, clock=Clock("zoned", tuple(sorted(changes)) or ((0.0, 0),)))


def read_sleep(source: Source, export: Export) -> list[SleepLog]:
    """Return each scoring of each night. A night that was scored again is listed again."""
    from wristsleep.io.tables import rows

    if not (column := _column_of(source)):
        return json_files.read_sleep(source, export)
    if column != _STAGE:
        return []
    table, cells, start_s, clock = _stage_rows(source, export.settings)
    nights, versions, labels = (
        rows.texts(cells[header]) if (header := table.find(name)) else [""] * len(start_s)
        for name in ("sleep_id", "algorithm_version", _STAGE)
    )
    end_s = _utc_s(table, cells, table.require(_END))
    # The leading 0 ranks these below a JSON log, which marks short awakenings.
    ranks = [(0, *map(int, re.findall(r"\d{1,9}", version))) for version in versions]
    stages = (stage_of(source, label.lower(), _LEVELS) for label in labels)
    logs = logs_of_rows(source, (start_s, end_s), stages, zip(nights, ranks, strict=True), clock)
    by_night = groupby(sorted(logs, key=lambda log: log.log_id), lambda log: log.log_id)
    return [log for _, scorings in by_night for log in _as_one_if_apart(list(scorings))]


def _as_one_if_apart(scorings: list[SleepLog]) -> list[SleepLog]:
    """Versions that never cover the same time are parts of one scoring, which was edited."""
    intervals = sorted(interval for log in scorings for interval in log.intervals)
    if any(later[0] < earlier[1] for earlier, later in pairwise(intervals)):
        return scorings
    return [replace(log, version=max(each.version for each in scorings)) for log in scorings]


def _column(source: Source, head: bytes) -> str:
    """Return the column of a CSV that is used. Daily resting heart rate has the same header."""
    name = source.name.lower()
    if has_header(head, "sleep_id", _STAGE, _START, _END):
        return _STAGE
    dated = re.search(r"\d{4}-\d\d-\d\d", name)
    for column, opening in ((_HEART, r"heart_rate_\d"), (_STEPS, r"steps_\d")):
        if dated and re.match(opening, name) and has_header(head, "timestamp", column):
            return column
    return ""


def _column_of(source: Source) -> str:
    return _column(source, sniff(source)[:4096].encode())


def _is_of_another_day(source: Source, settings: ReadingSettings) -> bool:
    """An account holds years of heart rate, in a file named for each day."""
    if not (named := re.match(r"heart_rate[-_](\d{4}-\d\d-\d\d)\.", source.name)):
        return False
    first, last = (
        (date.fromisoformat(day) + timedelta(margin)).isoformat() if day else ""
        for day, margin in ((settings.first_day, -2), (settings.last_day, 2))
    )
    return not first <= named[1] <= (last or named[1])


def _utc_s(table: "Table", cells: "Cells", header: str) -> Floats:
    """The times are in UTC, even if a spreadsheet has dropped the Z."""
    from wristsleep.io.timestamps.times import parse_times

    return parse_times(cells[header], replace(table.settings, timezone="UTC"), table.name)[0]


def _heart(time_s: Floats, bpm: Floats, origin: Ints) -> Wrist:
    read = bpm > 0
    kept = from_one_origin(time_s[read], origin[read])
    return heart_piece(UTC, time_s[read][kept], bpm[read][kept])


def _steps(time_s: Floats, steps: Floats, origin: Ints, names: list[str]) -> Wrist:
    """A phone counts the watch's steps again, so it serves only where there is no watch."""
    worn = np.array([not _NOT_WORN.search(name) for name in names])[origin]
    kept = worn.copy() if worn.any() else ~worn
    kept[kept] = from_one_origin(time_s[kept], origin[kept])
    time_s, first = np.unique(time_s[kept], return_index=True)
    minutes_s, minute = np.unique(time_s // 60 * 60, return_inverse=True)
    return steps_piece(UTC, minutes_s, np.bincount(minute, steps[kept][first]).astype(float))


def _stage_rows(
    source: Source, settings: ReadingSettings
) -> tuple["Table", "Cells", Floats, Clock]:
    """Return the table of stages, each row's start, and the clock of their UTC offsets."""
    from wristsleep.io.tables import rows

    table = vendor_table(source, settings, ["sleep_id", _STAGE, _START, _END])
    cells = rows.whole(table, filter(None, table.headers), needed=table.require(_END))
    start_s = _utc_s(table, cells, table.require(_START))
    if not (offset := table.find(_OFFSET)) or not len(start_s):
        return table, cells, start_s, UTC
    order = np.argsort(start_s, kind="stable")
    offsets_s = np.array([_offset_s(text) for text in rows.texts(cells[offset])])[order]
    first = runs(offsets_s)[0]
    changes = zip(start_s[order][first].tolist(), offsets_s[first].tolist(), strict=True)
    return table, cells, start_s, Clock("zoned", tuple(changes))


def _offset_s(text: str) -> int:
    if not (match := re.fullmatch(r"'?([+-]?)([01]?\d):?([0-5]\d)(?::00)?|Z|", text)):
        raise ValueError("an offset is not in hours and minutes")
    sign, hours, minutes = match.groups("0")
    return (-60 if sign == "-" else 60) * (60 * int(hours) + int(minutes))
