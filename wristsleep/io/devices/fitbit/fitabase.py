"""Fitabase's tables of Fitbit data, each of one person or merged with an `Id` column."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.recording import Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.devices.export import Export, has_header, vendor_table
from wristsleep.io.devices.fitbit.common import LEVELS, from_wall_clock, heart_piece, steps_piece
from wristsleep.io.devices.sleep_logs import SleepLog, logs_of_rows, stage_of
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import sniff

if TYPE_CHECKING:
    from wristsleep.io.tables.reader import Cells, Table

COMPANIONS = (
    r"(?i:[/_](daily|hourly|minute|sleep|weightLog|battery|syncEvents|activitylogs|heartRateZones)"
    r"[a-z]*_(merged|\d{8}_\d{8})\.csv$)"
)

_COLUMNS = {
    "stages": ("Time", "SleepStage", "LogId"),
    "classic": ("date", "value", "logId"),
    "steps": ("ActivityMinute", "Steps"),
    "heart rate": ("Time", "Value"),
}
"""The time, the value, and for sleep the night."""
_CLASSIC = {"1": Stage.SLEEP, "2": Stage.WAKE, "3": Stage.WAKE}
"""Asleep, restless and awake."""
_ITS_STAMP = rb"\d\d?/\d\d?/\d{4} \d\d?:\d\d:\d\d [AP]M"


def recognises(source: Source, head: bytes) -> bool:
    """Look for the header of heart rate, steps per minute or a sleep log."""
    return bool(_content(source, head))


def choose(sources: list[Source]) -> list[Source]:
    """Heart rate is exported by the second and as means over minutes. The finest is read."""
    minutes = {
        source: int(mean[1]) if (mean := re.search(r"heartrate_(\d+)min", source.name)) else 0
        for source in sources
        if _content_of(source) == "heart rate"
    }
    finest = min(minutes.values(), default=0)
    return [source for source in sources if minutes.get(source, finest) == finest]


def people(source: Source, settings: ReadingSettings) -> list[str]:
    """Return the ids in a merged table, or else the one that opens the file's name."""
    from wristsleep.io.tables.shared import once

    table = _open(source, settings)
    if header := table.find("Id"):
        time = table.require(_COLUMNS[_content_of(source)][0])
        return once(source, ("people", settings.encoding), lambda: _ids(table, header, time))
    named = re.fullmatch(r"(.+)_(heartrate_\w+|[A-Za-z0-9]+)_\d{8}_\d{8}\.csv", source.name)
    return [named[1].removesuffix("_heartrate")] if named else []


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield one person's heart rate or steps."""
    from wristsleep.io.tables import rows

    content = _content_of(source)
    if content in ("heart rate", "steps"):
        table, cells, local_s = _rows(source, export)
        values = rows.numbers(table, cells, [table.require(_COLUMNS[content][1])])[:, 0]
        series = from_wall_clock(source, export.settings, local_s, values)
        yield steps_piece(*series) if content == "steps" else heart_piece(*series)


def read_sleep(source: Source, export: Export) -> list[SleepLog]:
    """Return one person's nights, by the half minute in stages or by the minute in classic logs."""
    from wristsleep.io.tables import rows

    content = _content_of(source)
    if content not in ("stages", "classic"):
        return []
    table, cells, start_s = _rows(source, export)
    labels, nights = (rows.texts(cells[table.require(name)]) for name in _COLUMNS[content][1:])
    known, epoch_s = (LEVELS, 30) if content == "stages" else (_CLASSIC, 60)
    stages = (stage_of(source, label.lower(), known) for label in labels)
    keys = ((f"{content} {night}", ()) for night in nights)
    return logs_of_rows(source, (start_s, start_s + epoch_s), stages, keys, Clock("local"))


def _ids(table: "Table", header: str, time: str) -> list[str]:
    """A row of totals has no time, and is nobody."""
    from wristsleep.io.tables import rows
    from wristsleep.io.tables.cells import distinct
    from wristsleep.io.tables.separation import same_people

    timed = (rows.filled(cells, time)[header] for cells in table.batches([header, time]))
    spellings = same_people(name for ids in timed for name in distinct(ids)[0] if name)
    return list(dict.fromkeys(spellings.values()))


def _content(source: Source, head: bytes) -> str:
    content = next((kind for kind, names in _COLUMNS.items() if has_header(head, *names)), "")
    if content != "heart rate" or re.search(r"heartrate_(seconds|\d+min)", source.name):
        return content
    # Any table may have a time and a value, so these must be all that it has, in Fitabase's form.
    return content if re.match(rb"Id,Time,Value\s+[^,\n]+," + _ITS_STAMP, head) else ""


def _content_of(source: Source) -> str:
    return _content(source, sniff(source)[:4096].encode())


def _open(source: Source, settings: ReadingSettings) -> "Table":
    if settings.date_order == "auto" and re.search(_ITS_STAMP.decode(), sniff(source)):
        settings = replace(settings, date_order="mdy")
    return vendor_table(source, settings, ["Id", *_COLUMNS[_content_of(source)]])


def _rows(source: Source, export: Export) -> tuple["Table", "Cells", Floats]:
    """Return the chosen person's rows, and their local times."""
    from wristsleep.io.tables import rows
    from wristsleep.io.timestamps.times import TimeColumn

    table = _open(source, replace(export.settings, timezone=""))
    headers = [table.require(name) for name in _COLUMNS[_content_of(source)]]
    whose = ((header, export.person),) if export.person and (header := table.find("Id")) else ()
    cells = rows.whole(table, headers, needed=headers[1], choice=whose)
    times = TimeColumn(table.settings, source)
    with table.naming_cells():
        times.add(cells[headers[0]])
        local_s, clock = times.finish(log=False)
    if len(local_s) and clock.kind != "local":
        raise ValueError("the times are not local dates")
    return table, cells, local_s
