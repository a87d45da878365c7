"""Time columns to elapsed seconds."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wristsleep.core.arrays import Floats, runs
from wristsleep.core.clock import TIME_OF_DAY, Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.limits import DAY_S
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.tables.cells import (
    CellError,
    distinct,
    first,
    is_text,
    named_cells,
    to_numbers,
    to_text,
    with_dates,
)
from wristsleep.io.tables.columns import UNITS, per_unit
from wristsleep.io.tables.reader import Cells, Table
from wristsleep.io.timestamps import dates, wall_clock, zones
from wristsleep.io.timestamps.stamps import (
    NO_ZONE,
    are_compact,
    from_any,
    from_iso,
    has_am_or_pm,
    with_separators,
    zone_offset_s,
)

CLOCK_UNIT = "hh:mm:ss"
"""The unit of a column that is known to hold the time on the wall."""

_UNIX_S = (3e8, 1e10)
"""1979 to 2286. Smaller numbers count from some other origin."""
_LARGEST = 1e19
"""Past the last Unix time in nanoseconds."""


@dataclass
class _Runs:
    """A text per row that seldom changes, such as a date."""

    texts: dict[str, int] = field(default_factory=dict)
    codes: list[np.ndarray] = field(default_factory=list)
    lengths: list[np.ndarray] = field(default_factory=list)

    def add(self, cells: pa.Array | str, rows: int) -> None:
        if isinstance(cells, str):
            texts, codes, lengths = [cells], np.zeros(1, int), np.array([rows])
        else:
            texts, each = distinct(cells)
            starts, ends = runs(each)
            codes, lengths = each[starts], ends - starts
        known = np.array([self.texts.setdefault(text, len(self.texts)) for text in texts])
        self.codes.append(known[codes])
        self.lengths.append(lengths)

    def spread(self, values: Any) -> np.ndarray:
        """Return a value for each row, given one for each text."""
        codes, lengths = np.concatenate(self.codes), np.concatenate(self.lengths)
        return np.repeat(np.asarray(values)[codes], lengths)


@dataclass
class TimeColumn:
    """Collects a column's blocks, since units, date order and zones show only in the whole.

    Wrong cells raise `CellError`.
    """

    settings: ReadingSettings
    name: object
    unit: str = ""
    decimal: str = ""
    _numeric: bool | None = None
    _compact: bool = False
    _am_pm: bool = False
    _seconds: bytearray = field(default_factory=bytearray)
    _dates: _Runs = field(default_factory=_Runs)
    _zones: _Runs = field(default_factory=_Runs)

    def add(self, cells: pa.Array) -> None:
        """Take the next rows."""
        if not len(cells):
            return
        if self._numeric is None:
            counted = self.unit in UNITS["time"] or "time" in self.settings.units
            self._compact = not counted and are_compact(cells)
            self._numeric = not self._compact and _is_numeric(cells)
            self._am_pm = is_text(cells) and has_am_or_pm(cells[:1])
        if self._compact:
            cells = with_separators(cells)
        if self._numeric:
            seconds = to_numbers(cells, self.decimal)
        else:
            seconds, date, zone = from_iso(cells) or from_any(cells)
            self._dates.add(date, len(cells))
            self._zones.add(zone, len(cells))
        if not -_LARGEST < seconds.min() <= seconds.max() < _LARGEST:
            wrong = ~(np.abs(seconds) < _LARGEST)
            problem = "stands where a time should. Give that row a time, or remove it"
            raise CellError(first(to_text(cells), wrong), problem)
        self._seconds += np.ascontiguousarray(seconds).data

    def finish(self, log: bool = True) -> tuple[Floats, Clock]:
        """Return the times. Those of a `log` are close enough to show changes of the clock."""
        time_s = np.frombuffer(self._seconds, np.float64)
        if not len(time_s):
            return time_s, Clock()
        if self._numeric:
            return self._numbers(time_s)
        if list(self._dates.texts) == [""]:
            self._check_24_hours(time_s, log)
            return _times_of_day(time_s, self.unit) if log else (time_s, TIME_OF_DAY)
        if "" in self._dates.texts:
            raise WristsleepError(
                f"{self.name}: only some times have a date. Give all of them one."
            )
        midnights_s = dates.midnights_s(list(self._dates.texts), self.settings.date_order)
        if midnights_s.any():
            time_s += self._dates.spread(midnights_s)
        self._check_24_hours(time_s, log)
        if log:
            wall_clock.advance_dates(time_s)
        stated = "UTC" if self.unit == "utc" else ""
        offsets_s = [zone_offset_s(zone or stated) for zone in self._zones.texts]
        if set(offsets_s) == {NO_ZONE}:
            return self._local(time_s, log)
        return self._zoned(time_s, self._zones.spread(np.array(offsets_s, np.int32)), log)

    def _check_24_hours(self, local_s: Floats, log: bool) -> None:
        if log and not self._am_pm:
            wall_clock.check_24_hours(local_s, self.name)

    def _numbers(self, numbers: Floats) -> tuple[Floats, Clock]:
        if not self.unit and "time" not in self.settings.units:
            wall_clock.check_not_clock_digits(numbers, self.name)
        typical = zones.middle(numbers)
        if "time" in self.settings.units:
            scale = per_unit(self.settings.units["time"], "time")
        else:
            unix = [scale for scale in (1e3, 1e6, 1e9) if _UNIX_S[0] < typical / scale < _UNIX_S[1]]
            scale = UNITS["time"].get(self.unit, unix[0] if unix else 1.0)
        if not self.unit and scale == 1 and _are_serial_dates(numbers, typical):
            raise WristsleepError(
                f"{self.name}: its times look like a spreadsheet's count of days, such as "
                f"{typical:.5f}. Format them as 2024-01-31 23:30:00, and save it again."
            )
        if scale != 1:
            numbers /= scale
            numbers.round(6, out=numbers)
        return numbers, Clock("unix" if _UNIX_S[0] < typical / scale < _UNIX_S[1] else "seconds")

    def _local(self, time_s: Floats, log: bool) -> tuple[Floats, Clock]:
        zone = self.settings.timezone
        if log:
            return zones.read_local(time_s, zone, self.name)
        clock = Clock.of_zone(zone, time_s.min(), time_s.max()) if zone else Clock("local")
        return clock.to_unix(time_s), clock

    def _zoned(self, time_s: Floats, offsets_s: np.ndarray, log: bool) -> tuple[Floats, Clock]:
        local = offsets_s == NO_ZONE
        if local.any():
            if not self.settings.timezone:
                raise WristsleepError(
                    f"{self.name}: some times have a zone and some have none. "
                    "Give the zone of the latter, as in --timezone Europe/Paris."
                )
            offsets_s[local] = np.round(time_s[local] - self._local(time_s[local], log)[0])
        time_s -= offsets_s
        starts, _ = runs(offsets_s)
        since_s = np.minimum.reduceat(time_s, starts)
        order = np.argsort(since_s, kind="stable")
        order = order[runs(offsets_s[starts][order])[0]]
        changes = zip(since_s[order].tolist(), offsets_s[starts][order].tolist(), strict=True)
        return time_s, Clock("zoned", tuple(changes))


def parse_times(
    column: Any, settings: ReadingSettings | None = None, name: object = "The table", unit: str = ""
) -> tuple[Floats, Clock]:
    """Return a log's times as elapsed seconds: from ISO 8601 or other dates, or from numbers."""
    times = TimeColumn(settings or ReadingSettings(), name, unit)
    cells = column if isinstance(column, pa.Array) else pa.array(pd.Series(column))
    with named_cells(name):
        times.add(cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells)
        return times.finish()


def with_date_order(settings: ReadingSettings, *columns: pa.Array) -> ReadingSettings:
    """Settle the order of day and month on whole columns, before they are read in parts."""
    written: set[str] = set()
    for cells in filter(is_text, columns):
        odd = pc.unique(cells.filter(pc.match_substring_regex(cells, r"^\D*\d\d?[./-]\d\d?[./-]")))
        if len(odd):
            written.update(distinct(from_any(odd)[1])[0])
    order: Any = dates.date_order(sorted(written - {""}), settings.date_order)
    return replace(settings, date_order=order) if written else settings


def column_times(
    table: Table, cells: Cells, time: str, date: str | None = None
) -> tuple[Floats, Clock]:
    """Return a table's column of times, joined to one of dates if one is named."""
    column = with_dates(cells[date], cells[time]) if date else cells[time]
    return parse_times(column, table.settings, table.name)


def _are_serial_dates(numbers: Floats, typical: float) -> bool:
    """Days since 1900, as seconds, would put the rows less than a millisecond apart."""
    return 30_000 < typical < 60_000 and 0 < float(np.ptp(numbers)) < 0.0009 * (len(numbers) - 1)


def _is_numeric(cells: pa.Array) -> bool:
    if not is_text(cells):
        return not pa.types.is_temporal(cells.type)
    dated = pc.match_substring_regex(cells[:50], r":|\d[/-]\d+[/-]\d|^\d\d?\.\d\d?\.\d{4}$")
    return not pc.any(dated).as_py()


def _times_of_day(time_s: Floats, unit: str) -> tuple[Floats, Clock]:
    """Count on past midnight. Times from 00:00:00 are elapsed, unless headed as a clock's."""
    days = np.cumsum(np.round(-np.diff(time_s, prepend=time_s[0]) / DAY_S))
    elapsed = (time_s.min() == 0 and not days.any() and unit != CLOCK_UNIT) or time_s.max() > DAY_S
    if elapsed:
        return time_s, Clock()
    return time_s + DAY_S * (days - days.min()), TIME_OF_DAY
