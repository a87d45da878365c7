"""Actiwatch activity counts: .AWD files, and Actiware's CSV export in any language."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from wristsleep.core.arrays import Floats, true_runs
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Motion, Wrist
from wristsleep.io.devices.export import Export
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import whole_text

_AWD_HEADER_LINES = 7
_PADDING = '", ;\t'
"""What a spreadsheet leaves around a line's only cell."""
_AWD_OPENING = re.compile(
    r'[^\n]*\n[" ]*(\d\d?[-/ .]\w{1,9}\.?[-/ .]\d\d(?:\d\d)?|\d{4}-\d\d-\d\d)[", ;\t]*\n'
    r'[" ]*(\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?)[", ;\t]*\n[" ]*(\w{1,3})[", ;\t]*\n'
)
_AWD_EPOCH_S = {"1": 15, "2": 30, "4": 60, "8": 120, "20": 300, "81": 2, "C1": 5, "C2": 10}
_AWD_COUNT = re.compile(r'[" ]*(\d{1,9})(?:[ ,;\t"M][-\d ,.;\t"M]*)?')

_DATE = re.compile(r"\d{1,4} ?[-/.] ?\w{1,9} ?[-/.] ?\d{1,4}\.?")
_TIME = re.compile(r"(?i)\d\d?:\d\d(:\d\d)?\s?([ap]\.?\s?m\.?)?")
_ACTIVITY = re.compile(r"(?i)a[ckt]?tiv|актив|活動|活动|활동")


def is_awd(source: Source, head: bytes) -> bool:
    """Look for a name, a date, a time and an epoch code, each on its own line."""
    lines = head[:400].decode(errors="replace").splitlines()
    return _AWD_OPENING.match("\n".join(lines)) is not None


def read_awd(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the counts. The wearer's name, the light and the event marker are passed over."""
    from wristsleep.io.timestamps.times import parse_times

    text = whole_text(source, export.settings.encoding, "replace")
    if (opening := _AWD_OPENING.match(text)) is None:
        raise ValueError("the header is not text")
    date, time, code = opening.groups()
    if (bin_s := _AWD_EPOCH_S.get(code.upper())) is None:
        raise WristsleepError(
            f"{source}, line 4: {code!r} is not an Actiwatch's code for an epoch length. "
            "Download the file again."
        )
    start_s = parse_times([f"{date} {time}"], replace(export.settings, timezone=""), source)[0]
    lines, counts = text.split("\n"), []
    if re.search(r"\d", lines[_AWD_HEADER_LINES - 1]):
        raise ValueError("a count stands in place of the wearer's sex, so a line has been lost")
    for number, line in enumerate(lines[_AWD_HEADER_LINES:], _AWD_HEADER_LINES + 1):
        if count := _AWD_COUNT.fullmatch(line):
            counts.append(float(count[1]))
        elif line.strip(_PADDING + "\x1a"):
            raise WristsleepError(
                f"{source}, line {number}: is not an activity count. Download the file again."
            )
    motion = Motion(start_s + bin_s * np.arange(len(counts)), float(bin_s), np.array(counts))
    yield Wrist(clock=Clock("local"), motion=motion)


def is_actiware(source: Source, head: bytes) -> bool:
    """Look for the program's name and its version, which open the file in every language."""
    return re.search(rb"(?i)actiware[^\r\n]{0,80}\d\d[.,]\d\d", head[:300]) is not None


def read_actiware(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the counts, and the spans that the watch's own sensor found off the wrist."""
    import pyarrow as pa

    from wristsleep.io.devices.epoch_times import epoch_times

    header, rows, date = _last_table(whole_text(source, export.settings.encoding, "replace"))
    activity = _activity_column(header, rows, date + 2)
    if activity is None:
        raise WristsleepError(
            f"{source}: has no activity counts by epoch. Export it from Actiware with its "
            "epoch-by-epoch data."
        )
    rows = rows if len(rows[-1]) > activity + 1 else rows[:-1]  # The last may be cut short.
    stamps = pa.array([f"{row[date]} {row[date + 1]}" for row in rows])
    time_s, bin_s = epoch_times(source, stamps, export.settings, _numbers(source, rows, 0))
    counts = _numbers(source, rows, activity)
    # Only watches with a wear sensor have a column between the time and the activity.
    off = _numbers(source, rows, date + 2) == 1 if activity > date + 2 else np.zeros(0, bool)
    first, end = true_runs(off)
    known = np.isfinite(counts)
    yield Wrist(
        clock=Clock("local"),
        motion=Motion(time_s[known], bin_s, counts[known]),
        off_wrist=tuple(
            zip(time_s[first].tolist(), (time_s[end - 1] + bin_s).tolist(), strict=True)
        ),
    )


def _last_table(text: str) -> tuple[list[str], list[list[str]], int]:
    """Return the header, the rows and the date's column of the last table of numbered rows.

    The tables are told by their form, since every word in them is translated.
    """
    lines = text.rstrip().split("\n")
    delimiter = max(";\t,", key="".join(lines[-200:]).replace('",', '",,').count)
    header: list[str] = []
    rows: list[list[str]] = []
    above, date = header, 0
    for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
        if cells and cells[0].strip().isdecimal():
            if above is not header and (place := _date_column(cells)):
                header, rows, date = above, [], place
            if above is header:
                rows.append(cells[: date + 8])
        elif sum(map(bool, cells)) > 3:
            above = cells
    return header, rows, date


def _date_column(cells: list[str]) -> int:
    pairs = enumerate(pairwise(cells))
    return next(
        (at for at, (a, b) in pairs if _DATE.fullmatch(a.strip()) and _TIME.fullmatch(b.strip())), 0
    )


def _activity_column(header: list[str], rows: list[list[str]], first: int) -> int | None:
    """The counts follow the time, or else the off-wrist status, which is only ever 0 or 1."""
    places = [at for at in (first, first + 1) if at < len(header) and rows]
    named = (at for at in places if _ACTIVITY.search(header[at]))
    counting = (
        at
        for at in places
        if any(row[at].isdecimal() and int(row[at]) > 1 for row in rows if at < len(row))
    )
    return next(named, None) or next(counting, None)


def _numbers(source: Source, rows: list[list[str]], column: int) -> Floats:
    """Return a column, with NaN for each language's word for a missing value."""
    import pyarrow as pa

    from wristsleep.io.tables.cells import named_cells, to_numbers

    cells = [None if row[column].strip().isalpha() else row[column] for row in rows]
    with named_cells(source):
        return to_numbers(pa.array(cells, pa.string()))
