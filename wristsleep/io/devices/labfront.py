"""A Garmin watch through Labfront: beat intervals, heart rate, zero-crossing counts and stages."""

import csv
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.recording import Beats, HeartRate, Motion, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.devices.export import Export, has_header, vendor_table
from wristsleep.io.devices.sleep_logs import SleepLog, logs_of_rows, stage_of
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import sniff

if TYPE_CHECKING:
    from wristsleep.io.tables.reader import Cells, Table

COMPANIONS = r"_garmin-(connect|device)-(?!acc)[^/]*$"
FOLDERS = r"garmin-(connect|device)-[a-z-]+"

_ABOVE_TABLE = 8
_UNIX, _DURATION = "unixTimestampInMs", "durationInMs"
_COLUMNS = {
    "beats": ("bbi",),
    "heart rate": ("beatsPerMinute",),
    "counts": ("count", _DURATION, "energy"),
    "stages": ("type", _DURATION, "sleepSummaryId"),
}
_STAGES = {
    "awake": Stage.WAKE,
    "light": Stage.LIGHT,
    "deep": Stage.DEEP,
    "rem": Stage.REM,
    "unmeasurable": Stage.UNSCORED,
}


def recognises(source: Source, head: bytes) -> bool:
    """Look for Labfront's name for the time, beside the columns of a signal or of stages."""
    return bool(_content(head))


def choose(sources: list[Source]) -> list[Source]:
    """Garmin Connect's heart rate is an average of the watch's own, so it serves only alone."""
    rates = [source for source in sources if _content_of(source) == "heart rate"]
    averaged = {s for s in rates if has_header(sniff(s).encode(), "dailySummaryId")}
    return sources if len(averaged) == len(rates) else [s for s in sources if s not in averaged]


def people(source: Source, settings: ReadingSettings) -> list[str]:
    """Return the participant's id from the lines above the table. The insignia may be a name."""
    lines = sniff(source).split("\n")[:_ABOVE_TABLE]
    for names, values in pairwise(lines):
        if mark := re.search(r'participantId"?([,;\t])', names):
            record = dict(zip(*csv.reader([names, values], delimiter=mark[1]), strict=False))
            return list(filter(None, [record.get("participantId", "").strip()]))
    return []


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield whichever signal the file holds."""
    from wristsleep.io.tables import rows

    content = _content_of(source)
    if content == "stages" or not (opened := _rows(source, export.settings, content)):
        return
    table, cells, time_s, clock = opened
    values = rows.counts(table, cells, [table.require(_COLUMNS[content][0])])[:, 0]
    if content == "beats":
        # Each row is stamped where its interval starts, and the stamps are set anew every 10 s.
        end_s = np.maximum.accumulate(time_s + values / 1000)
        ordered = np.diff(time_s).min(initial=0) > -5
        yield Wrist(
            clock=clock, beats=Beats(end_s if ordered else time_s + values / 1000, values / 1000)
        )
    elif content == "heart rate":
        yield Wrist(clock=clock, heart_rate=HeartRate(time_s[values > 0], values[values > 0]))
    else:
        # Real files give this duration in seconds, whatever its name says.
        duration = float(np.nanmedian(rows.counts(table, cells, [table.require(_DURATION)])))
        if not 1 <= (bin_s := duration / 1000 if duration >= 1000 else duration) <= 3600:
            raise ValueError("the duration of a count is impossible")
        yield Wrist(clock=clock, motion=Motion(time_s, bin_s, values))


def read_sleep(source: Source, export: Export) -> list[SleepLog]:
    """Return each night that Garmin scored."""
    from wristsleep.io.tables import rows

    if _content_of(source) != "stages" or not (opened := _rows(source, export.settings, "stages")):
        return []
    table, cells, start_s, clock = opened
    end_s = start_s + rows.counts(table, cells, [table.require(_DURATION)])[:, 0] / 1000
    labels, nights = (rows.texts(cells[table.require(name)]) for name in ("type", "sleepSummaryId"))
    stages = (stage_of(source, label.lower(), _STAGES) for label in labels)
    return logs_of_rows(source, (start_s, end_s), stages, ((name, ()) for name in nights), clock)


def _content(head: bytes) -> str:
    return next((kind for kind, names in _COLUMNS.items() if has_header(head, _UNIX, *names)), "")


def _content_of(source: Source) -> str:
    return _content(sniff(source)[:4096].encode())


def _rows(
    source: Source, settings: ReadingSettings, content: str
) -> tuple["Table", "Cells", Floats, Clock] | None:
    """Read the times as dates if they are given so too, since those state the UTC offset."""
    from wristsleep.io.tables import rows
    from wristsleep.io.timestamps.times import column_times

    table = vendor_table(source, settings, [_UNIX, "isoDate", *_COLUMNS[content]])
    time = table.find("isoDate") or table.require(_UNIX)
    headers = [table.require(name) for name in _COLUMNS[content]]
    cells = rows.whole(table, [time, *headers], needed=headers[0])
    return (table, cells, *column_times(table, cells, time)) if len(cells[time]) else None
