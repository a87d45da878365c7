"""Diaries of times in bed: `recording,start,end`."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from wristsleep.core.clock import TIME_OF_DAY, Clock, place
from wristsleep.core.errors import WristsleepError
from wristsleep.core.limits import DAY_S
from wristsleep.core.recording import Spans
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.tables.cells import filled
from wristsleep.io.tables.reader import Table, TableSource, names, open_table
from wristsleep.io.timestamps.times import TimeColumn, with_date_order

ANY_RECORDING = ""
"""The key of a diary that names no recording."""

_LONGEST_UNDATED_S = 15 * 3600
_ROLES = ("recording", "subject", "date", "start", "end")


@dataclass(frozen=True)
class Diary:
    """One recording's times in bed, in order."""

    spans: Spans
    clock: Clock

    def on(self, clock: Clock, first_s: float, last_s: float) -> Spans:
        """Return the times in bed on the clock of a recording that lasts from first to last."""
        near, names = (first_s, last_s), ("diary", "recording")
        placed = (place(span, self.clock, clock, near, names) for span in self.spans)
        return tuple(sorted((float(start_s), float(end_s)) for start_s, end_s in placed))


def read_diary(source: TableSource, settings: ReadingSettings | None = None) -> dict[str, Diary]:
    """Return the diary of each recording. A row with neither time is a night that was skipped."""
    table = open_table(source, settings or ReadingSettings(), _ROLES)
    bounds = table.require("start"), table.require("end")
    owner = table.find("recording") or table.find("subject")
    with table.naming_cells():
        cells = table.read([*bounds, *filter(None, [owner, table.find("date")])])
        starts, ends = (table.stamps(cells, header) for header in bounds)
        written = np.logical_or(*(filled(cells[header]) for header in bounds))
        recordings, which = (
            names(cells[owner]) if owner else ([ANY_RECORDING], np.zeros(len(written)))
        )
        if owner and "" in recordings and written[which == recordings.index("")].any():
            raise WristsleepError(
                f"{table.name}: some rows name no recording. Fill in that column."
            )
        settings = with_date_order(table.settings, starts, ends)
        return {
            recording: _diary(table, settings, recording, starts.filter(rows), ends.filter(rows))
            for code, recording in enumerate(recordings)
            if (rows := written & (which == code)).any()
        }


def _diary(
    table: Table, settings: ReadingSettings, recording: str, starts: pa.Array, ends: pa.Array
) -> Diary:
    where = f"{table.name}, recording '{recording}'" if recording else table.name
    times = TimeColumn(settings, where, table.unit(table.require("start")), table.decimal)
    times.add(starts)
    times.add(_next_morning(starts, ends, settings, where) if table.find("date") else ends)
    time_s, clock = times.finish(log=False)
    start_s, end_s = time_s.reshape(2, -1)
    if clock == TIME_OF_DAY:
        end_s += DAY_S * (end_s < start_s)
    spans = tuple(sorted(set(zip(start_s.tolist(), end_s.tolist(), strict=True))))

    def refuse(at_s: float, problem: str) -> WristsleepError:
        (when,) = clock.format(np.array([at_s]))
        return WristsleepError(f"{where}: the time in bed from {when} {problem}. Correct it.")

    for from_s, to_s in spans:
        if to_s <= from_s:
            raise refuse(from_s, "does not end after it begins")
        if not 60 <= to_s - from_s <= DAY_S:
            raise refuse(from_s, "lasts under a minute or over a day")
        undated = clock == TIME_OF_DAY or table.find("date")
        hour = (from_s + clock.offset_at(from_s)) % DAY_S / 3600
        if undated and hour < 13 and to_s - from_s > _LONGEST_UNDATED_S:
            raise refuse(from_s, "is so long that it may be on a 12-hour clock without AM or PM")
    for (_, to_s), (from_s, _) in itertools.pairwise(spans):
        if from_s < to_s:
            raise refuse(from_s, "overlaps the one before")
    return Diary(spans, clock)


def _next_morning(
    starts: pa.Array, ends: pa.Array, settings: ReadingSettings, where: str
) -> pa.Array:
    """A column of dates is the start's, so an end that seems earlier is a day later."""
    local = replace(settings, timezone="")
    times = TimeColumn(local, where)
    times.add(starts)
    times.add(ends)
    time_s, clock = times.finish(log=False)
    start_s, end_s = time_s.reshape(2, -1)
    return (
        pa.array(clock.format(end_s + DAY_S * (end_s < start_s))) if clock.kind == "local" else ends
    )
