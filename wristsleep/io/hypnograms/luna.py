"""Luna's `.annot` files: class, instance, channel, start, stop and meta, or fewer of them."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import TIME_OF_DAY, Clock
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.limits import DAY_S
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.hypnograms.events import from_events
from wristsleep.io.hypnograms.labels import named_stage
from wristsleep.io.tables.cells import CellError
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import whole_text
from wristsleep.io.timestamps.stamps import from_any
from wristsleep.io.timestamps.times import CLOCK_UNIT, parse_times

_Row = tuple[str, str, str]
"""Class, start and stop."""

_START_COLUMN = {3: 1, 4: 2, 6: 3}
_EPOCH = re.compile(r"e:(\d{1,9})(?::(\d{1,3}))?(?::(\d{1,3}))?", re.ASCII)
_DAY = re.compile(r"d(\d{1,3})[- ](?=\d)", re.ASCII)
"""The day of the recording, as in d2-05:09:00."""
_UNTIL_NEXT = ("...", "-")
_DATED = re.compile(r"^(\d+[-/.]\w+[-/.]\d+)[- ](?=\d+:)")


def read(source: Source, settings: ReadingSettings) -> Hypnogram | None:
    """Read starts and stops in seconds, epochs (`e:1`), or clock times with or without a day."""
    rows = list(filter(None, map(_row, whole_text(source, settings.encoding).split("\n"))))
    rows = [row for row in rows if row[1] != "."]  # Such as start_hms, which describes the file.
    if not rows:
        return None
    # L marks the epochs with lights on.
    settings = replace(settings, stage_labels={"L": Stage.UNSCORED.label, **settings.stage_labels})
    if settings.date_order == "auto":
        settings = replace(settings, date_order="dmy")  # Luna's own default.
    classes, starts, stops = map(list, zip(*_on_the_stages_clock(rows), strict=True))

    def times(texts: list[str], epochs_later: int = 0) -> tuple[Floats, Clock]:
        written = pa.array([_time(text, epochs_later) for text in texts])
        if not all(days := [_DAY.match(text) for text in texts]):
            return parse_times(written, settings, source, CLOCK_UNIT)
        midnights_s = DAY_S * np.array([int(day[1]) - 1 for day in days if day])
        return midnights_s + from_any(written)[0], TIME_OF_DAY

    start_s, clock = times(starts)
    ends = [a if b[0] == "+" or b in _UNTIL_NEXT else b for a, b in zip(starts, stops, strict=True)]
    duration_s = times(ends, 1)[0] - start_s
    for row, stop in enumerate(stops):
        if stop in _UNTIL_NEXT:
            duration_s[row] = start_s[row + 1] - start_s[row] if row + 1 < len(stops) else EPOCH_S
        elif stop[0] == "+":
            duration_s[row] = _seconds(stop)
    duration_s = duration_s % DAY_S if clock == TIME_OF_DAY else duration_s
    return from_events(source, start_s, duration_s, pa.array(classes), clock, settings)


def _on_the_stages_clock(rows: list[_Row]) -> list[_Row]:
    """A file may mix elapsed and clock times. Events timed unlike the stages are of no use."""
    stages = {name for name in {row[0] for row in rows} if named_stage(name) is not None}
    clocked = [":" in _time(row[1]) for row in rows]
    kinds = {kind for kind, row in zip(clocked, rows, strict=True) if row[0] in stages}
    return [row for kind, row in zip(clocked, rows, strict=True) if kind in kinds or not kinds]


def _row(line: str) -> _Row | None:
    line = re.sub(r"(?i)(?<=:\d\d) (?=[ap]m\b)", "", line)
    cells = [cell.strip() for cell in line.strip().split("\t" if "\t" in line else None)]
    if not cells or not cells[0] or cells[0].startswith("#") or cells[0].lower() == "class":
        return None
    at = _START_COLUMN.get(len(cells))
    if at is None or not all(cells):
        raise CellError(line, "is not a row of 3, 4 or 6 columns. Correct it")
    start, stop = cells[at : at + 2]
    return cells[0], start, start if stop == "." else stop


def _time(text: str, epochs_later: int = 0) -> str:
    text = _DAY.sub("", text, count=1) if text.startswith("d") else text
    if epoch := _EPOCH.fullmatch(text):
        length_s = float(epoch[2] or EPOCH_S)
        return str((int(epoch[1]) - 1) * float(epoch[3] or length_s) + epochs_later * length_s)
    if elapsed := re.fullmatch(r"0\+(\d+):(\d+):(\d+(?:\.\d*)?)", text):
        return str(np.dot([float(part) for part in elapsed.groups()], [3600, 60, 1]))
    return _DATED.sub(r"\1 ", re.sub(r"^(\d\d)\.(\d\d)\.(\d\d)", r"\1:\2:\3", text))


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\+\d+(\.\d*)?", text):
        raise CellError(text, "is not a duration in seconds. Correct it")
    return float(text)
