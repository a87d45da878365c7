"""Tables of acceleration, motion, PPG, beats and heart rate, alone or combined in one log."""

import re
from typing import Any, NoReturn

from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.tables.columns import name_and_unit, plain_name
from wristsleep.io.tables.reader import Table, open_table
from wristsleep.io.tables.sources import Source
from wristsleep.io.wrist.rows import Wanted, read_rows
from wristsleep.io.wrist.signals import BUILDERS, Rows, implied_times

USUAL_FILES = {
    **dict.fromkeys(("accel", "acc", "acceleration", "accelerometer"), "acceleration"),
    "motion": "motion",
    "ppg": "ppg",
    "beats": "beats",
    "heartrate": "heart_rate",
}
"""The signal that a file of each name holds, by `plain_name`."""

_AXES = ("x", "y", "z")
_COLUMN = {"motion": "counts", "ppg": "ppg", "beats": "interval", "heart_rate": "bpm"}
_ROLES = ("time", "date", *_AXES, *_COLUMN.values())
_OTHER_SENSORS = re.compile("(?i)gyro|magn")
"""Their tables also have x, y and z."""
_TABLE = re.compile(r"(?i)(.*?)[\d_ -]*\.(csv|tsv|txt|parquet|xlsx?)(\.gz)?")


def is_table(name: str) -> bool:
    """Tell whether a file is named as tables are."""
    return bool(_TABLE.fullmatch(name))


def usual_signal(name: str) -> str | None:
    """Return the signal that a name such as `ppg.csv.gz` or `ppg_2.csv` stands for."""
    table = _TABLE.fullmatch(name)
    return USUAL_FILES.get(plain_name(table[1])) if table else None


def signals_in(source: Source, settings: ReadingSettings, alone: bool = False) -> list[str]:
    """Return the signals that a table's header shows. Bare times are beats if it stands `alone`."""
    if not alone and _OTHER_SENSORS.search(source.name):
        return []
    table = open_table(source, settings, _ROLES)
    signals = list(_wanted(table, usual_signal(source.name), alone))
    # A table of participants may well have a heart rate, but it has no times.
    timed = table.find("time") or settings.sample_rate_hz or signals == ["beats"]
    return signals if alone or timed else []


def read_wrist_table(source: Source, settings: ReadingSettings) -> Wrist:
    """Return the signals of one table."""
    table, usual = open_table(source, settings, _ROLES), usual_signal(source.name)
    wanted = _wanted(table, usual, alone=True) or _refuse(table, usual)
    with table.naming_cells():
        log = read_rows(table, wanted)
    time_s = log.time_s if table.find("time") else implied_times(table, wanted, log)
    signals: dict[str, Any] = {
        signal: BUILDERS[signal](Rows(table, headers, time_s, log.values.pop(signal), log.notes))
        for signal, headers in wanted.items()
    }
    notes = tuple(f"{source.name}: {note}" for note in dict.fromkeys(log.notes))
    return Wrist(clock=log.clock, formats=(f"table {source.name}",), notes=notes, **signals)


def _wanted(table: Table, usual: str | None, alone: bool) -> Wanted:
    found: Wanted = {signal: (h,) for signal, role in _COLUMN.items() if (h := table.find(role))}
    axes = tuple(filter(None, map(table.find, _AXES)))
    if len(axes) == len(_AXES):
        counts = found.pop("motion", ())
        # Beside raw axes, a column called `activity` or `count` is a label or a row number.
        named = usual == "motion" or "counts" in table.settings.columns
        binned = counts and (named or "counts" in plain_name(counts[0]))
        found |= {"motion": counts + axes} if binned else {"acceleration": axes}
    elif usual == "acceleration" or (axes and not usual and "motion" not in found):
        return {}
    if "ppg" in found:
        found.pop("beats", None)  # Held from sample to sample, so not one row for each beat.
    return found or _by_file_name(table, usual, alone)


def _by_file_name(table: Table, usual: str | None, alone: bool) -> Wanted:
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
