"""Which signals a plain table holds, by its header and its name."""

import re
from dataclasses import dataclass, replace
from typing import NoReturn

import pandas as pd

from wristsleep.core.errors import UsageError, WristsleepError, suggestion
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.tables.columns import plain_name
from wristsleep.io.tables.reader import Table, open_table
from wristsleep.io.tables.shared import RowChoice
from wristsleep.io.tables.sources import Source
from wristsleep.io.wrist.headerless import with_headers
from wristsleep.io.wrist.names import mentioned_signal, usual_signal

SignalColumns = dict[str, tuple[str, ...]]
"""The headers of each signal's values."""

FRAME_KEYS = ("accel", "motion", "ppg", "beats", "heart_rate")
_AXES = ("x", "y", "z")
_COLUMN = {"motion": "counts", "ppg": "ppg", "beats": "interval", "heart_rate": "bpm"}
_ROLES = ("time", "date", *_AXES, *_COLUMN.values())
_OTHER_SENSORS = re.compile("(?i)gyro|magn")
"""Their tables also have x, y and z."""


@dataclass(frozen=True, eq=False)
class WristTable:
    """An open table, and the columns that hold each of its signals."""

    origin: Source | str
    label: str
    """The name of its file, or its key among data frames."""
    table: Table
    columns: SignalColumns
    named: str | None = None
    """The signal that its name stands for or mentions."""
    choice: RowChoice = ()
    """The rows of one recording, where it holds several."""

    @property
    def main_signal(self) -> str:
        """The signal that the table is there for."""
        if self.named in self.columns:
            return self.named
        order = ("acceleration", "ppg", "heart_rate", "beats", "motion")
        return next(signal for signal in order if signal in self.columns)

    def is_incidental(self, signal: str) -> bool:
        """Tell whether only a header speaks for a signal, which must then behave like one."""
        if signal == self.main_signal or _COLUMN.get(signal, "x") in self.table.settings.columns:
            return False
        return self.named in self.columns or signal != "ppg"


def open_wrist_table(
    source: Source, settings: ReadingSettings, alone: bool = False
) -> WristTable | None:
    """Read a table's header; None if it shows no signal. Bare times are beats if it is `alone`."""
    if not alone and _OTHER_SENSORS.search(source.name):
        return None
    table, usual = open_table(source, settings, _ROLES), usual_signal(source.name)
    named, bare = usual or mentioned_signal(source.name), False
    if not any(map(table.find, _ROLES)):
        headed = with_headers(table)
        table, bare = headed, headed is not table
    columns = _signal_columns(table, usual, named, alone or bare)
    if not columns and (usual or (alone and any(map(table.find, _AXES)))):
        _refuse(table, usual)
    # A table of participants may well have a heart rate, but it has no times.
    timed = table.find("time") or settings.sample_rate_hz or list(columns) == ["beats"]
    if columns and (usual or alone or timed):
        return WristTable(source, source.name, table, columns, named)
    return None


def open_wrist_frame(key: object, frame: object, settings: ReadingSettings) -> WristTable:
    """Open a data frame as if it were a file of that name; with no name, as a file given alone."""
    usual = usual_signal(f"{key}.csv") or usual_signal(str(key))
    if not usual and key is not None:
        raise UsageError(f"There is no signal {key!r}. {suggestion(str(key), FRAME_KEYS)}")
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise UsageError(f"{key!r} must be a pandas DataFrame, not {type(frame).__name__}.")
    table = open_table(frame, settings, _ROLES)
    table = replace(table, name=f"{table.name} '{key}'") if usual else table
    columns = _signal_columns(table, usual, usual, alone=True)
    if not (columns or usual):
        raise UsageError(
            f"{table.name}: has no signal among {table.listing() or 'its columns'}. Give 'time' "
            f"with any of: {', '.join([*_AXES, *_COLUMN.values()])}."
        )
    label = str(key) if usual else "table"
    return WristTable(table.name, label, table, columns or _refuse(table, usual), usual)


def _signal_columns(
    table: Table, usual: str | None, named: str | None, alone: bool
) -> SignalColumns:
    columns: SignalColumns = {
        signal: (header,) for signal, role in _COLUMN.items() if (header := table.find(role))
    }
    timed = table.find("time")
    if timed and named in _COLUMN and named not in columns and (value := table.find("value")):
        columns[named] = (value,)
    axes = tuple(filter(None, map(table.find, _AXES)))
    if len(axes) == len(_AXES):
        counts = columns.pop("motion", ())
        # Beside raw axes, a column called `activity` or `count` is a label or a row number.
        stated = usual == "motion" or "counts" in table.settings.columns
        unnamed = usual != "acceleration"
        binned = counts and (stated or (unnamed and "counts" in plain_name(counts[0])))
        columns |= {"motion": counts + axes} if binned else {"acceleration": axes}
    elif usual == "acceleration" or (axes and not usual and columns.keys() <= {"ppg"}):
        return {}
    if timed and usual == "beats":
        columns.setdefault("beats", ())
    elif "ppg" in columns:
        columns.pop("beats", None)  # Held from sample to sample, so not one row for each beat.
    if timed and alone and not usual and set(table.headers) <= {timed, table.find("date"), ""}:
        return {"beats": ()}
    return columns


def _refuse(table: Table, usual: str | None) -> NoReturn:
    for role in ("time", _COLUMN[usual]) if usual in _COLUMN else ("time", *_AXES):
        table.require(role)
    raise WristsleepError(f"{table.name}: has no signal among {table.listing()}.")
