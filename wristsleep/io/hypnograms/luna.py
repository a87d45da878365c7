"""Luna's `.annot` files: class, instance, channel, start, stop and meta, or fewer of them."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.limits import DAY_S
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.cells import CellError
from wristsleep.io.hypnograms.grid import from_events
from wristsleep.io.sources import Source
from wristsleep.io.text import whole_text
from wristsleep.io.times import parse_times

_START_COLUMN = {3: 1, 4: 2, 6: 3}
_EPOCH = re.compile(r"e:(\d{1,9})(?::(\d{1,3}))?(?::\d+)?", re.ASCII)
_DATED = re.compile(r"(\d+[-/.]\w+[-/.]\d+)[- ](?=\d+:)")


def read(source: Source, settings: ReadingSettings) -> Hypnogram | None:
    """Read starts and stops in seconds, clock times or epochs (`e:1`)."""
    rows = [
        row for line in whole_text(source, settings.encoding).split("\n") if (row := _row(line))
    ]
    if not rows:
        return None
    classes, starts, stops = map(list, zip(*rows, strict=True))
    if settings.date_order == "auto":
        settings = replace(settings, date_order="dmy")  # Luna's own default.
    start_s, clock = parse_times(pa.array([_time(start) for start in starts]), settings, source)
    ends = [
        start if stop[0] == "+" or stop == "..." else stop
        for start, stop in zip(starts, stops, strict=True)
    ]
    end_s, _ = parse_times(pa.array([_time(end, 1) for end in ends]), settings, source)
    duration_s = end_s - start_s if clock.kind != "seconds" else (end_s - start_s) % DAY_S
    for row, stop in enumerate(stops):
        if stop == "...":
            duration_s[row] = start_s[row + 1] - start_s[row] if row + 1 < len(stops) else 0
        elif stop[0] == "+":
            duration_s[row] = _seconds(stop)
    # L marks the epochs with lights on.
    settings = replace(settings, stage_labels={"L": Stage.UNSCORED.label, **settings.stage_labels})
    return from_events(source, start_s, duration_s, pa.array(classes), clock, settings)


def _row(line: str) -> tuple[str, str, str] | None:
    cells = [cell.strip() for cell in line.strip().split("\t" if "\t" in line else None)]
    if not cells or not cells[0] or cells[0].startswith("#") or cells[0].lower() == "class":
        return None
    at = _START_COLUMN.get(len(cells))
    if at is None or not all(cells):
        raise CellError(line, "is not a row of 3, 4 or 6 columns. Correct it")
    start, stop = cells[at : at + 2]
    return cells[0], start, start if stop == "." else stop


def _time(text: str, epochs_later: int = 0) -> str:
    if epoch := _EPOCH.fullmatch(text):
        return str((int(epoch[1]) - 1 + epochs_later) * float(epoch[2] or EPOCH_S))
    if elapsed := re.fullmatch(r"0\+(\d+):(\d+):(\d+(?:\.\d*)?)", text):
        return str(np.dot([float(part) for part in elapsed.groups()], [3600, 60, 1]))
    return _DATED.sub(r"\1 ", re.sub(r"^(\d\d)\.(\d\d)\.(\d\d)", r"\1:\2:\3", text))


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\+\d+(\.\d*)?", text):
        raise CellError(text, "is not a duration in seconds. Correct it")
    return float(text)
