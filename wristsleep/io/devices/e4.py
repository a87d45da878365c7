"""Empatica E4 sessions: a CSV file for each sensor, opening with its start and its rate."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from wristsleep.core.clock import Clock
from wristsleep.core.recording import Acceleration, Beats, HeartRate, Ppg, Wrist
from wristsleep.io.devices.export import Export
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import head as first_lines

COMPANIONS = r"/(EDA\.csv|TEMP\.csv|IBI\.csv|HR\.csv|tags\.csv|info\.txt)$"

# Some downloads write the start as a date, which is in UTC too.
_START = r'"?(?P<start>1\d{9}(?:[.,]\d+)?|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)"?'
_OPENING = re.compile(
    _START + r'(?:[,;\t" ]+(?P<beats>IBI)|[-\d.:,;\t" ]{0,60}[\r\n][\s,;]*'
    r'"?(?P<rate>1|32|64)(?:[.,]0+)?[,;\t" \r\n])'
)
_UNITS_PER_G = 64


def recognises(source: Source, head: bytes) -> bool:
    """Look for a start, followed by the rate of heart rate, acceleration or PPG, or by IBI."""
    return _OPENING.match(head.decode(errors="replace")) is not None


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield whichever signal the file holds."""
    from wristsleep.io.tables import rows

    opening = _OPENING.match(first_lines(source, export.settings.encoding))
    if opening is None:
        raise ValueError("the start is not text")
    start_s, clock = _seconds(opening["start"]), Clock("unix")
    if opening["beats"]:
        table = rows.below(source, export.settings, lines=1, width=2)
        for cells in table.batches(table.headers):
            since_s, interval_s = rows.numbers(table, rows.filled(cells, "1"), table.headers).T
            yield Wrist(clock=clock, beats=Beats(start_s + since_s, interval_s))
        return
    rate_hz = int(opening["rate"])
    lines = opening[0].strip().count("\n") + 1
    table = rows.below(source, export.settings, lines, width=3 if rate_hz == 32 else 1)
    for time_s, values in rows.evenly(table, table.headers, start_s, 1 / rate_hz):
        if rate_hz == 32:
            yield Wrist(clock=clock, acceleration=Acceleration(time_s, values / _UNITS_PER_G))
        elif rate_hz == 64:
            yield Wrist(clock=clock, ppg=Ppg(time_s, values[:, 0]))
        else:
            yield Wrist(clock=clock, heart_rate=HeartRate(time_s, values[:, 0]))


def _seconds(start: str) -> float:
    if ":" in start:
        return datetime.fromisoformat(start).replace(tzinfo=UTC).timestamp()
    return float(start.replace(",", "."))
