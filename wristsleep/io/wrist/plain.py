"""Plain tables of acceleration, motion, PPG, beats and heart rate, alone or in one log."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from wristsleep.core import limits
from wristsleep.core.errors import UsageError, WristsleepError, suggestion
from wristsleep.core.recording import Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.tables.columns import find_column, name_and_unit, plain_name
from wristsleep.io.tables.reader import Table, open_table
from wristsleep.io.tables.sources import Source
from wristsleep.io.wrist.assembly import ReducerFactory, assemble
from wristsleep.io.wrist.rows import RowChunk, SignalColumns, read_chunks
from wristsleep.io.wrist.signals import BUILDERS, SignalRows, implied_times
from wristsleep.io.wrist.streams import NotInOrderError

USUAL_FILES = {
    **dict.fromkeys(("accel", "acc", "acceleration", "accelerometer"), "acceleration"),
    "motion": "motion",
    "ppg": "ppg",
    "beats": "beats",
    "heartrate": "heart_rate",
}
"""The signal that a file of each name holds, by `plain_name`."""

_KEYS = ("accel", "motion", "ppg", "beats", "heart_rate")
_AXES = ("x", "y", "z")
_COLUMN = {"motion": "counts", "ppg": "ppg", "beats": "interval", "heart_rate": "bpm"}
_ROLES = ("time", "date", *_AXES, *_COLUMN.values())
_OTHER_SENSORS = re.compile("(?i)gyro|magn")
"""Their tables also have x, y and z."""
_TABLE = re.compile(r"(?i)(.*?)[\d_ -]*\.(csv|tsv|txt|parquet|xlsx?)(\.gz)?")
_CLOCK_CHANGE_S = 1500.0
"""A shorter gap is no change to daylight saving."""


@dataclass(frozen=True, eq=False)
class WristTable:
    """An open table, and the columns that hold each of its signals."""

    origin: Source | str
    label: str
    """The name of its file, or its key among data frames."""
    table: Table
    columns: SignalColumns

    def pieces(self, whole: bool) -> Iterator[Wrist]:
        """Yield the signals: a long raw log in pieces, unless `whole`.

        Units, dates and zones may show only in all the rows, so where a piece is refused or does
        not follow on from the last, `NotInOrderError` asks for the whole.
        """
        previous: Wrist | None = None
        with self.table.naming_cells():
            for chunk in read_chunks(self.table, self.columns, whole):
                try:
                    with self.table.naming_cells():
                        piece = self._piece(chunk)
                except WristsleepError:
                    if chunk.is_whole_table:
                        raise
                    raise NotInOrderError from None
                if not (chunk.is_whole_table or self._follows(previous, piece)):
                    raise NotInOrderError
                previous = piece
                yield piece

    def _piece(self, chunk: RowChunk) -> Wrist:
        table = self.table
        notes = [f"rows without a time were left out ({chunk.untimed})."] if chunk.untimed else []
        time_s, clock = chunk.times.finish()
        if not table.find("time"):
            time_s = implied_times(table, self.columns, chunk, notes)
        signals: dict[str, Any] = {
            signal: BUILDERS[signal](
                SignalRows(table, headers, time_s, chunk.values.pop(signal).array(), notes)
            )
            for signal, headers in self.columns.items()
        }
        return Wrist(clock=clock, notes=tuple(f"{self.label}: {n}" for n in notes), **signals)

    def _follows(self, previous: Wrist | None, piece: Wrist) -> bool:
        if previous is None:
            return True
        offsets_s = {offset for each in (previous, piece) for _, offset in each.clock.utc_offsets}
        if self.table.settings.timezone and len(offsets_s) > 1:
            return False
        gap_s = piece.span_s[0] - previous.span_s[1]
        longest_s = _CLOCK_CHANGE_S if piece.clock.kind == "local" else limits.DAY_S
        alike = (previous.clock.kind, previous.notes) == (piece.clock.kind, piece.notes)
        return alike and 0 < gap_s < longest_s


def is_table(name: str) -> bool:
    """Tell whether a file is named as tables are."""
    return bool(_TABLE.fullmatch(name))


def usual_signal(name: str) -> str | None:
    """Return the signal that a name such as `ppg.csv.gz` or `ppg_2.csv` stands for."""
    table = _TABLE.fullmatch(name)
    return USUAL_FILES.get(plain_name(table[1])) if table else None


def open_wrist_table(
    source: Source, settings: ReadingSettings, alone: bool = False
) -> WristTable | None:
    """Read a table's header; None if it shows no signal. Bare times are beats if it is `alone`."""
    if not alone and _OTHER_SENSORS.search(source.name):
        return None
    table, usual = open_table(source, settings, _ROLES), usual_signal(source.name)
    columns = _signal_columns(table, usual, alone)
    if not columns and (usual or (alone and any(map(table.find, _AXES)))):
        _refuse(table, usual)
    # A table of participants may well have a heart rate, but it has no times.
    timed = table.find("time") or settings.sample_rate_hz or list(columns) == ["beats"]
    if columns and (usual or alone or timed):
        return WristTable(source, source.name, table, columns)
    return None


def wrist_from_frames(
    frames: Mapping[str, pd.DataFrame],
    settings: ReadingSettings,
    reducer: ReducerFactory | None = None,
) -> Wrist:
    """Return the wrist in data frames whose keys and columns are those of a recording's files."""
    if not frames:
        raise UsageError(f"There are no tables. Give some of: {', '.join(_KEYS)}.")
    tables = [_open_frame(key, frame, settings) for key, frame in frames.items()]
    return wrist_from_tables("The tables", tables, settings, reducer)


def wrist_from_tables(
    name: str,
    tables: Sequence[WristTable],
    settings: ReadingSettings,
    reducer: ReducerFactory | None = None,
) -> Wrist:
    """Return one device's tables as a wrist."""

    def assembled(whole: bool) -> Wrist:
        pieces = ((table.origin, piece) for table in tables for piece in table.pieces(whole))
        return assemble(name, pieces, settings, None if whole else reducer, export=False)

    try:
        wrist = assembled(whole=False)
    except NotInOrderError:
        wrist = assembled(whole=True)
    if wrist.has_signal:
        _check_together(f"{name} ({', '.join(table.label for table in tables[:5])})", wrist)
    return replace(wrist, formats=tuple(f"table {table.label}" for table in tables))


def _open_frame(key: object, frame: object, settings: ReadingSettings) -> WristTable:
    usual = usual_signal(f"{key}.csv") or usual_signal(str(key))
    if not usual:
        raise UsageError(f"There is no signal {key!r}. {suggestion(str(key), _KEYS)}")
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise UsageError(f"{key!r} must be a pandas DataFrame, not {type(frame).__name__}.")
    if find_column([str(header) for header in frame.columns], "time", settings.columns):
        frame = frame.reset_index(drop=not set(frame.index.names).isdisjoint(frame.columns))
    elif isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex):
        frame = frame.rename_axis("time")
    table = replace(open_table(frame, settings, _ROLES), name=f"The table '{key}'")
    columns = _signal_columns(table, usual, alone=True) or _refuse(table, usual)
    return WristTable(table.name, str(key), table, columns)


def _check_together(name: str, wrist: Wrist) -> None:
    ends_s = [signal.time_s[[0, -1]] for signal in wrist.signals.values() if len(signal.time_s)]
    firsts_s, lasts_s = np.array(ends_s).T
    if (apart_s := firsts_s.max() - lasts_s.min()) > limits.DAY_S / 2:
        raise WristsleepError(
            f"{name}: the signals are {apart_s / 3600:,.0f} h apart. "
            "Check that they are of one night and on one clock."
        )
    limits.check_duration(name, lasts_s.max() - firsts_s.min())


def _signal_columns(table: Table, usual: str | None, alone: bool) -> SignalColumns:
    columns: SignalColumns = {
        signal: (header,) for signal, role in _COLUMN.items() if (header := table.find(role))
    }
    axes = tuple(filter(None, map(table.find, _AXES)))
    if len(axes) == len(_AXES):
        counts = columns.pop("motion", ())
        # Beside raw axes, a column called `activity` or `count` is a label or a row number.
        named = usual == "motion" or "counts" in table.settings.columns
        binned = counts and (named or "counts" in plain_name(counts[0]))
        columns |= {"motion": counts + axes} if binned else {"acceleration": axes}
    elif usual == "acceleration" or (axes and not usual and "motion" not in columns):
        return {}
    if "ppg" in columns:
        columns.pop("beats", None)  # Held from sample to sample, so not one row for each beat.
    return columns or _by_file_name(table, usual, alone)


def _by_file_name(table: Table, usual: str | None, alone: bool) -> SignalColumns:
    """Take `time,value` for what the file is called, and bare times for beats."""
    if not table.find("time"):
        return {}
    timing = {table.find("time"), table.find("date"), ""}
    others = tuple(header for header in table.headers if header not in timing)
    if usual in _COLUMN and [name_and_unit(header)[0] for header in others] == ["value"]:
        return {usual: others}
    return {"beats": ()} if usual == "beats" or (alone and not usual and not others) else {}


def _refuse(table: Table, usual: str | None) -> NoReturn:
    for role in ("time", _COLUMN[usual]) if usual in _COLUMN else ("time", *_AXES):
        table.require(role)
    raise WristsleepError(f"{table.name}: has no signal among {table.listing()}.")
