"""Polar Sensor Logger: a text file for each stream of a Verity Sense, OH1 or H10."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wristsleep.core.arrays import Floats, runs
from wristsleep.core.clock import Clock
from wristsleep.core.recording import Acceleration, Beats, HeartRate, Ppg, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices.export import Export, vendor_table
from wristsleep.io.tables.sources import Source

if TYPE_CHECKING:
    from wristsleep.io.tables.reader import Table

COMPANIONS = r"(MARKER|_ECG|_GYRO|_MAGN?)[^/]*\.txt$"

_SIGNAL = re.compile(rb"(?i)channel 0|x \[mg\]|(pp|rr)-interval|hr \[bpm\]")
_PHONE = ("phone timestamp", "phone data rx timestamp")
_SENSOR = "sensor timestamp"
_SAME_SESSION_S = 30.0
"""Offsets between the two clocks that differ by less than this differ only by radio delay."""
_BATCH_S = 0.1
"""Rows stamped closer together than this arrived in one batch."""
_LONGEST_BATCH_S = 15.0
_LOOK_AHEAD = 60
"""Among this many beats, one reaches the phone with little delay."""
_LOST_S = 2.0
"""A chain of intervals that falls this far behind its stamps has lost beats."""


def recognises(source: Source, head: bytes) -> bool:
    """Look for the phone's time beside a signal that is used."""
    return (
        any(name.encode() in head.lower() for name in _PHONE) and _SIGNAL.search(head) is not None
    )


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield whichever signal the file holds, on the phone's clock."""
    table = _open(source, export.settings)
    if _is_raw(table):
        yield from _raw(table, export)
    else:
        yield _reported(table)


def _open(source: Source, settings: ReadingSettings) -> "Table":
    return vendor_table(source, settings, _PHONE)


def _phone(table: "Table") -> str:
    return table.find(_PHONE[1]) or table.require(_PHONE[0])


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

    phone, sensor = _phone(table), table.require(_SENSOR)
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

    phone, interval = _phone(table), table.find("interval")
    headers = list(filter(None, [interval or table.require("bpm"), table.find("blocker")]))
    cells = rows.whole(table, [phone, *headers], needed=headers[0])
    if not len(cells[phone]):
        return Wrist()
    time_s, clock = column_times(table, cells, phone)
    value, *blocker = rows.counts(table, cells, headers).T
    if not interval:
        return Wrist(clock=clock, heart_rate=HeartRate(time_s[value > 0], value[value > 0]))
    interval_s = value / 1000
    steps_s = np.diff(time_s)
    ordered = steps_s.min(initial=0) > -5
    if (
        ordered
        and np.sum(steps_s < _BATCH_S) > 0.3 * len(steps_s)
        and np.isfinite(interval_s).all()
    ):
        time_s = _unbatched(time_s, interval_s)
    elif blocker:
        # Where the app spreads out an optical sensor's rows, it stamps each interval's start.
        time_s = time_s + interval_s
    if blocker:
        interval_s[blocker[0] == 1] = np.nan
    # Rows arrive in bursts whose stamps may overlap, but they are in the order of the beats.
    time_s = np.maximum.accumulate(time_s) if ordered else time_s
    known = not np.isnan(interval_s).all()
    return Wrist(clock=clock, beats=Beats(time_s, interval_s) if known else None)


def _unbatched(arrival_s: Floats, interval_s: Floats) -> Floats:
    """Return the times of beats that were stamped in batches, as each batch reached the phone.

    No beat comes after its arrival, so each chain of summed intervals is placed by the least delay.
    """
    summed_s = np.cumsum(interval_s)
    lag_s = np.pad(arrival_s - summed_s, (0, _LOOK_AHEAD - 1), constant_values=np.inf)
    origins_s = sliding_window_view(lag_s, _LOOK_AHEAD).min(axis=1).tolist()
    first, end = runs(np.cumsum(np.diff(arrival_s, prepend=-np.inf) >= _BATCH_S))
    origins_s = [origins_s[at] for at in first]
    for at in range(1, len(origins_s)):
        # The batch that ends a session is short, and so seems late although nothing was lost.
        lasting = at + 1 < len(origins_s) and origins_s[at + 1] - origins_s[at] < _LOST_S
        late_s = origins_s[at] - origins_s[at - 1]
        if -_LOST_S < late_s < (_LOST_S if lasting else _LONGEST_BATCH_S):
            origins_s[at] = origins_s[at - 1]
    return np.asarray(summed_s + np.repeat(origins_s, end - first))
