"""Sleep diaries: a row for each time in bed, as `recording,start,end`."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.clock import TIME_OF_DAY, Clock, place
from wristsleep.core.errors import WristsleepError
from wristsleep.core.limits import DAY_S
from wristsleep.core.recording import Spans
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.study.typed_times import with_colons
from wristsleep.io.tables.cells import distinct, to_text, with_dates
from wristsleep.io.tables.columns import plain_name
from wristsleep.io.tables.reader import Cells, Table, TableSource, names, open_table
from wristsleep.io.tables.separation import is_person_header
from wristsleep.io.timestamps.times import TimeColumn, with_date_order

logger = logging.getLogger(__name__)

ANY_RECORDING = ""
"""The key of a diary that names no recording."""

_HOUR_S = 3600.0
_LONGEST_UNDATED_S = 15 * _HOUR_S
_EARLIEST_DAY_SLEEP_S, _NOON_S, _LONGEST_NAP_S = 6 * _HOUR_S, 12 * _HOUR_S, 3 * _HOUR_S
_ROLES = ("recording", "subject", "date", "start", "end")
_NIGHT_OF = ("night of", "night date", "evening of")
_MORNING_OF = ("morning of", "wake date", "end date")
_DATE_OF_START = ("start date", "bed date")
_OTHER_NAMES = {
    "start": ("went to bed", "to bed", "time to bed", "sleep start", "sleep onset", "onset"),
    "end": ("got up", "wake up", "wake", "final awakening", "sleep end", "sleep offset"),
}
_NOT_IN_BED = ("nowear", "nonwear", "offwrist", "active", "excluded")


@dataclass(frozen=True)
class Diary:
    """One recording's times in bed, in order."""

    spans: Spans
    clock: Clock
    naps: tuple[int, ...] = ()
    """The positions of the spans that the diary calls naps."""
    as_dated: "Diary | None" = None
    """The other reading of a column of dates: with bedtimes after midnight on their own date."""
    zone: str = ""
    """The zone of local times, beside a recording that does not show its own."""

    def on(self, clock: Clock, first_s: float, last_s: float, own_zone: str = "") -> Spans:
        """Return the times in bed on the clock of a recording that lasts from first to last.

        Local times are the wearer's: the recording's UTC offset or `own_zone` outranks `zone`.
        """
        near, names = (first_s, last_s), ("diary", "recording")
        zone = own_zone or self.zone
        if zone and self.clock.kind == "local" and clock.kind in ("unix", "zoned"):
            spans_s = np.array(self.spans)
            placed = list(clock.shown_in(zone, spans_s.min(), spans_s.max()).to_unix(spans_s))
        else:
            local = clock.shown_in(zone, *near)
            placed = [place(span, self.clock, local, near, names) for span in self.spans]
        return tuple((float(start_s), float(end_s)) for start_s, end_s in placed)


def read_diary(source: TableSource, settings: ReadingSettings | None = None) -> dict[str, Diary]:
    """Return the diary of each recording. A row with an empty cell is named and passed over."""
    table = open_table(source, settings or ReadingSettings(), _ROLES)
    with table.naming_cells():
        cells = table.read()
        date = _date_header(table, cells)
        rows, owners = _complete_rows(table, cells, date)
        passed_over = dict.fromkeys(owners, Diary((), Clock()))
        if not len(rows["start"]):
            return passed_over
        dated = {role: with_dates(rows["date"], rows[role]) for role in ("start", "end") if date}
        # A column of dates has no part where the times have their own.
        dates = date if dated and dated["start"] is not rows["start"] else None
        rows |= dated
        table = replace(table, settings=with_date_order(table.settings, rows["start"], rows["end"]))
        recordings, which = names(rows["owner"])
        return passed_over | {
            name: _diary(
                table, name, {role: rows[role].filter(which == at) for role in rows}, dates
            )
            for at, name in enumerate(recordings)
        }


def _first_of(table: Table, *names: str) -> str | None:
    return next(filter(None, map(table.find, names)), None)


def _owner_header(table: Table, cells: Cells) -> str | None:
    """A column `id` may name people, or only number the rows."""
    named = (
        header
        for header, column in cells.items()
        if is_person_header(header)
        and distinct(column)[0] != [str(row + 1) for row in range(len(column))]
    )
    return _first_of(table, "recording", "subject") or next(named, None)


def _date_header(table: Table, cells: Cells) -> str | None:
    """A column `night` may hold dates, or only number the nights."""
    if header := _first_of(table, *_NIGHT_OF, *_MORNING_OF, *_DATE_OF_START, "date"):
        return header
    night = table.find("night")
    return night if night and any(len(text) > 5 for text in distinct(cells[night])[0]) else None


def _complete_rows(table: Table, cells: Cells, date: str | None) -> tuple[Cells, list[str]]:
    """Return a row for each time in bed, by role, and whose other rows were passed over.

    Columns for a nap become rows of their own.
    """
    owner = _owner_header(table, cells)
    headers = {role: _time_header(table, role) for role in ("start", "end")}
    optional = {"owner": owner, "date": date, "kind": _first_of(table, "type", "kind")}
    headers |= {role: name for role, name in optional.items() if name}
    length = len(cells[headers["start"]])
    rows = {"owner": pa.repeat(ANY_RECORDING, length), "kind": pa.repeat("", length)}
    rows |= {role: cells[header] for role, header in headers.items()}
    naps = [
        rows | {"start": cells[first], "end": cells[last], "kind": pa.repeat("nap", length)}
        for nap in ("nap", "nap 1", "nap 2", "nap 3", "nap 4")
        if (first := table.find(f"{nap} start")) and (last := table.find(f"{nap} end"))
    ]
    if naps:
        rows = {
            role: pa.concat_arrays(
                [to_text(part[role]).cast(pa.string()) for part in (rows, *naps)]
            )
            for role in rows
        }
    rows["start"], rows["end"] = with_colons(rows["start"], rows["end"], numbers=bool(date))
    start, end = _given(rows["start"]), _given(rows["end"])
    begun = (start | end) & ~_is_kind(rows["kind"], _NOT_IN_BED)
    complete = begun & start & end
    if owner:
        texts, codes = distinct(rows["owner"])
        complete &= np.array([bool(text) for text in texts])[codes]
    starts = rows["start"].filter(complete)
    if date and with_dates(rows["date"].filter(complete), starts) is not starts:
        complete &= _given(rows["date"])
    for row in np.unique(np.flatnonzero(begun & ~complete) % length).tolist():
        written = ",".join(
            to_text(column[row : row + 1])[0].as_py() or "" for column in cells.values()
        )
        logger.warning(
            "%s: row %d (%s) has an empty cell, and is passed over.",
            table.name,
            row + 1,
            written[:80],
        )
    owners = names(rows["owner"].filter(begun & ~complete))[0]
    kept = {role: column.filter(complete) for role, column in rows.items()}
    return kept, [name for name in owners if name or not owner]


def _time_header(table: Table, role: str) -> str:
    return _first_of(table, role, *_OTHER_NAMES[role]) or table.require(role)


def _given(cells: pa.Array) -> Bools:
    """A cell without a digit, such as "forgot" or "?", is as good as empty."""
    texts, codes = distinct(cells)
    return np.take([any(map(str.isdigit, text)) for text in texts], codes)


def _is_kind(cells: pa.Array, kinds: tuple[str, ...]) -> Bools:
    texts, codes = distinct(cells)
    return np.take([plain_name(text) in kinds for text in texts], codes)


def _diary(table: Table, recording: str, rows: Cells, dates: str | None) -> Diary:
    """Read one recording's rows. `dates` is the header of the column that dates their times."""
    where = f"{table.name}, recording '{recording}'" if recording else table.name
    time_s, clock = _times(table, where, rows)
    spans_s, naps = time_s.reshape(2, -1).T.copy(), _is_kind(rows["kind"], ("nap",))
    if dates or clock == TIME_OF_DAY:
        spans_s[:, 1] += DAY_S * (spans_s[:, 1] < spans_s[:, 0])
        hour_s = (spans_s[:, 0] + clock.offset_at(spans_s[:, 0])) % DAY_S
        suspect = (hour_s < 13 * _HOUR_S) & (np.diff(spans_s).ravel() > _LONGEST_UNDATED_S)
        problem = "is so long that it may be on a 12-hour clock without AM or PM"
        _refuse(where, clock, spans_s[suspect], problem)
    zone = table.settings.timezone
    if dates and clock.kind == "local":
        moved_s = spans_s + DAY_S * _days_later(table, dates, spans_s, naps)[:, None]
        as_dated, moved = (_in_order(each, naps, clock) for each in (spans_s, moved_s))
        if _overlapping(as_dated).size or moved == as_dated:
            spans_s = moved_s
        # Two nights of one date would show that the dates are those of the bedtimes themselves.
        elif not _overlapping(moved).size:
            other = replace(as_dated, zone=zone)
            return replace(_checked(where, moved_s, naps, clock), as_dated=other, zone=zone)
    return replace(_checked(where, spans_s, naps, clock), zone=zone)


def _times(table: Table, where: str, rows: Cells) -> tuple[Floats, Clock]:
    """Return the starts, then the ends. Local times stay local, until their recording is known."""

    def parsed(zone: str) -> tuple[Floats, Clock]:
        settings = replace(table.settings, timezone=zone)
        times = TimeColumn(settings, where, table.unit(_time_header(table, "start")), table.decimal)
        times.add(rows["start"])
        times.add(rows["end"])
        return times.finish(log=False)

    try:
        return parsed("")
    except WristsleepError:  # Local times among zoned ones need their zone at once.
        return parsed(table.settings.timezone)


def _days_later(table: Table, dates: str, spans_s: Floats, naps: Bools) -> Floats:
    """Return the days from each row's date to its start.

    A date is that of the evening before the night, unless its header says otherwise. Under a
    plain `date`, a sleep from 06:00 is a day sleeper's, and has its own date. So has a nap.
    """
    start_s = spans_s[:, 0] % DAY_S
    if dates in map(table.find, _DATE_OF_START):
        return np.zeros(len(spans_s))
    if dates in map(table.find, _MORNING_OF):
        return np.asarray(spans_s[:, 0] // DAY_S - spans_s[:, 1] // DAY_S)
    night = ~naps & (np.diff(spans_s).ravel() >= _LONGEST_NAP_S) & (dates != table.find("date"))
    return np.where(start_s < np.where(night, _NOON_S, _EARLIEST_DAY_SLEEP_S), 1.0, 0.0)


def _in_order(spans_s: Floats, naps: Bools, clock: Clock) -> Diary:
    """A row that is repeated counts once."""
    spans_s, first = np.unique(spans_s, axis=0, return_index=True)
    spans = tuple((start_s, end_s) for start_s, end_s in spans_s.tolist())
    return Diary(spans, clock, tuple(np.flatnonzero(naps[first]).tolist()))


def _overlapping(diary: Diary) -> Floats:
    spans_s = np.array(diary.spans)
    return np.asarray(spans_s[1:][spans_s[1:, 0] < spans_s[:-1, 1]])


def _checked(where: str, spans_s: Floats, naps: Bools, clock: Clock) -> Diary:
    diary, length_s = _in_order(spans_s, naps, clock), np.diff(spans_s).ravel()
    _refuse(where, clock, spans_s[length_s <= 0], "does not end after it begins")
    wrong = (length_s < 60) | (length_s > DAY_S)
    _refuse(where, clock, spans_s[wrong], "lasts under a minute or over a day")
    _refuse(where, clock, _overlapping(diary), "overlaps the one before")
    return diary


def _refuse(where: str, clock: Clock, spans_s: Floats, problem: str) -> None:
    if len(spans_s):
        (when,) = clock.format(spans_s[:1, 0])
        raise WristsleepError(f"{where}: the time in bed from {when} {problem}. Correct it.")
