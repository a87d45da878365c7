"""Polar Sensor Logger: a text file for each stream of a Verity Sense, OH1 or H10."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from wristsleep.core.clock import Clock
from wristsleep.core.recording import Acceleration, Beats, HeartRate, Ppg, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices.export import Export
from wristsleep.io.tables.sources import Source

if TYPE_CHECKING:
    from wristsleep.io.tables.reader import Table

COMPANIONS = r"(MARKER|_ECG|_GYRO|_MAGN?)[^/]*\.txt$"

_SIGNAL = re.compile(rb"(?i)channel 0|x \[mg\]|(pp|rr)-interval|hr \[bpm\]")
_PHONE, _SENSOR = "phone timestamp", "sensor timestamp"
_SAME_SESSION_S = 30.0
"""Offsets between the two clocks that differ by less than this differ only by radio delay."""


def recognises(source: Source, head: bytes) -> bool:
    """Look for the phone's time beside a signal that is used."""
    return _PHONE.encode() in head.lower() and _SIGNAL.search(head) is not None


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield whichever signal the file holds, on the phone's clock."""
    table = _open(source, export.settings)
    if _is_raw(table):
        yield from _raw(table, export)
    else:
        yield _reported(table)


def _open(source: Source, settings: ReadingSettings) -> "Table":
    from wristsleep.io.tables.reader import open_table

    # The app's own column names hold, whatever the configuration maps for other tables.
    return open_table(source, replace(settings, columns={}, units={}), [_PHONE])


def _is_raw(table: "Table") -> bool:
    return bool(table.find("channel 0") or table.find("x"))


def _raw(table: "Table", export: Export) -> Iterator[Wrist]:
    """Time the samples by the sensor, whose clock the streams share; the phone's stamps lag."""
    from wristsleep.io.tables import rows

    if (own := _phone_less_sensor(table)) is None:
        return
    offset_s, clock = own
    tables = (_open(source, export.settings) for source in export.sources)
    others = filter(None, (_phone_less_sensor(other) for other in tables if _is_raw(other)))
    offset_s = min(other_s for other_s, _ in others if other_s > offset_s - _SAME_SESSION_S)
    lights = list(filter(None, (table.find(f"channel {number}") for number in range(3))))
    ambient = list(filter(None, [table.find("ambient")]))
    headers = [table.require(_SENSOR), *(lights + ambient if lights else map(table.require, "xyz"))]
    for cells in table.batches(headers):
        values = rows.numbers(table, rows.filled(cells, headers[-1]), headers)
        time_s, values = values[:, 0] / 1e9 + offset_s, values[:, 1:]
        if lights:
            light = values[:, : len(lights)].mean(axis=1) - values[:, len(lights) :].sum(axis=1)
            yield Wrist(clock=clock, ppg=Ppg(time_s, light))
        else:
            yield Wrist(clock=clock, acceleration=Acceleration(time_s, values / 1000))


def _phone_less_sensor(table: "Table") -> tuple[float, Clock] | None:
    """Compare the clocks in the first row; None if there is none."""
    from wristsleep.io.tables import rows
    from wristsleep.io.timestamps.times import column_times

    phone, sensor = table.require(_PHONE), table.require(_SENSOR)
    for cells in table.batches([phone, sensor]):
        first = {name: column[:1] for name, column in rows.filled(cells, sensor).items()}
        if len(first[sensor]):
            time_s, clock = column_times(table, first, phone)
            return time_s[0] - rows.numbers(table, first, [sensor])[0, 0] / 1e9, clock
    return None


def _reported(table: "Table") -> Wrist:
    """Read the sensor's own intervals or heart rate, which carry only the phone's time."""
    from wristsleep.io.tables import rows
    from wristsleep.io.timestamps.times import column_times

    phone, interval = table.require(_PHONE), table.find("interval")
    headers = list(filter(None, [interval or table.require("bpm"), table.find("blocker")]))
    blocks = [rows.filled(cells, headers[0]) for cells in table.batches([phone, *headers])]
    if not any(len(cells[phone]) for cells in blocks):
        return Wrist()
    cells = rows.filled(table.read([phone, *headers]), headers[0])
    time_s, clock = column_times(table, cells, phone)
    value, *blocker = rows.numbers(table, cells, headers).T
    if not interval:
        return Wrist(clock=clock, heart_rate=HeartRate(time_s[value > 0], value[value > 0]))
    interval_s = value / 1000
    if blocker:
        # An optical sensor's rows are stamped where the interval starts.
        time_s = time_s + interval_s
        interval_s[blocker[0] == 1] = np.nan
    # Rows arrive in bursts whose stamps may overlap, but they are in the order of the beats.
    time_s = np.where(-np.diff(time_s).min(initial=0) < 5, np.maximum.accumulate(time_s), time_s)
    known = not np.isnan(interval_s).all()
    return Wrist(clock=clock, beats=Beats(time_s, interval_s) if known else None)
