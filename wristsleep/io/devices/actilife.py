"""ActiLife's CSV exports of an ActiGraph: raw acceleration, or counts per epoch."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Acceleration, Motion, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices.export import Export, has_header, vendor_table
from wristsleep.io.tables.columns import plain_name
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import head as first_lines

_TITLE = r"(?i)---+ Data (Table )?File Created By ActiGraph"
_HEADER_LINES = 10
_FIRST_ROW = r'(?i)axis|accelerometer|activity|magnitude|^[\s"]*[-+]?\d'
_TIME = r"\D*(\d\d?):(\d\d):(\d\d)"
_COUNT_NAMES = (("axis1", "axis2", "axis3"), ("vectormagnitude",), ("axis1",), ("activity",))
_RAW_NAMES = (("accelerometerx", "accelerometery", "accelerometerz"), ("axis2", "axis1", "axis3"))
_THREE_AXES = 0b1100
"""The bits of the header's mode that say that counts were kept for the second and third axes."""


def recognises(source: Source, head: bytes) -> bool:
    """Look for ActiLife's title line, or for its columns of dated counts without that header."""
    dated = has_header(head, "axis1", "timestamp") or has_header(head, "axis1", "date", "time")
    return dated or re.search(_TITLE.encode(), head[:400]) is not None


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield acceleration, or the vector magnitude of the counts."""
    lines = first_lines(source, export.settings.encoding).split("\n")
    top = next((at for at, line in enumerate(lines) if re.search(_TITLE, line)), None)
    if top is None:
        yield from _without_header(source, export.settings)
        return
    header = "\n".join(lines[top : top + _HEADER_LINES])
    if "-----" not in "".join(lines[top + 1 : top + _HEADER_LINES + 2]) or "\0" in header:
        raise ValueError("the header has lost the rule that ends it")
    hours, minutes, seconds = map(int, _field(source, header, r"(?:Epoch|Cycle) \w+" + _TIME))
    bin_s = float(3600 * hours + 60 * minutes + seconds)
    step_s = bin_s or 1 / int(_field(source, header, r" at (\d+) Hz")[0])
    limits.check_rate(source, 1 / step_s)
    # The device's clock runs straight through a change of daylight saving.
    order = _date_order(source, header, export.settings)
    settings = replace(export.settings, date_order=order, timezone="")
    below = (
        at for at in range(top + _HEADER_LINES, len(lines)) if re.search(_FIRST_ROW, lines[at])
    )
    if (first := next(below, None)) is None:
        return
    names = _names(source, header, lines[first], raw=not bin_s)
    start_s = partial(_start_s, source, header, order)
    first += _has_names(lines[first])
    for time_s, values in _rows(source, settings, first, names, start_s, step_s):
        if bin_s:
            counts = np.linalg.norm(values.astype(float), axis=1)
            yield Wrist(clock=Clock("local"), motion=Motion(time_s, bin_s, counts))
        else:
            # ActiLife writes 0,0,0 where the device recorded nothing.
            real = values.any(axis=1)
            yield Wrist(clock=Clock("local"), acceleration=Acceleration(time_s[real], values[real]))


def _without_header(source: Source, settings: ReadingSettings) -> Iterator[Wrist]:
    """Yield the counts of a table whose stamps must give the epoch length."""
    from wristsleep.io.devices.epoch_times import epoch_times
    from wristsleep.io.tables import rows
    from wristsleep.io.tables.cells import with_dates

    table = vendor_table(source, settings, ["date", "time", "axis1", "axis2", "axis3"])
    names = next(names for names in _COUNT_NAMES if all(map(table.find, names)))
    axes, time, date = list(map(table.require, names)), table.require("time"), table.find("date")
    cells = rows.whole(table, filter(None, [time, date, *axes]), needed=axes[-1])
    if len(cells[time]):
        stamps = with_dates(cells[date], cells[time]) if date else cells[time]
        time_s, bin_s = epoch_times(source, stamps, settings)
        counts = np.linalg.norm(rows.counts(table, cells, axes), axis=1)
        yield Wrist(clock=Clock("local"), motion=Motion(time_s, bin_s, counts))


def _field(source: Source, header: str, pattern: str) -> tuple[str, ...]:
    if match := re.search(pattern, header):
        return match.groups()
    raise WristsleepError(
        f"{source}: its ten lines of header lack the start, the epoch period or the sampling rate. "
        "Export it from ActiLife again."
    )


def _date_order(source: Source, header: str, settings: ReadingSettings) -> Any:
    stated = re.search(r"date format ([dMy])\1*\W+([dMy])\2*\W+([dMy])", header)
    order = "".join(stated.groups()).lower() if stated else settings.date_order
    if order not in ("dmy", "mdy", "ymd"):
        raise WristsleepError(f"{source}: does not state its date format. Give --date-order.")
    return order


def _start_s(source: Source, header: str, order: str) -> float:
    numbers = _field(source, header, r"Start Date\D*(\d+)\D+(\d+)\D+(\d+)")
    date = dict(zip(order, map(int, numbers), strict=True))
    hour, minute, second = map(int, _field(source, header, "Start Time" + _TIME))
    year = date["y"] + (2000 if date["y"] < 100 else 0)
    return datetime(year, date["m"], date["d"], hour, minute, second, tzinfo=UTC).timestamp()


def _has_names(line: str) -> bool:
    return re.search(r"[A-Za-z]{3}", line) is not None


def _names(source: Source, header: str, line: str, raw: bool) -> dict[str, str]:
    """Return the positions, as text, of the columns that are used, by their plain names."""
    from wristsleep.io.tables.rows import delimiter_of

    cells = line.split(delimiter_of(line))
    if _has_names(line):
        found = {plain_name(cell): str(at) for at, cell in enumerate(cells)}
    else:
        three = raw or int(_field(source, header, r"Mode = (\d+)")[0]) & _THREE_AXES == _THREE_AXES
        numeric = [
            str(at) for at, cell in enumerate(cells) if not re.search(r":|\d\D\d+\D\d", cell)
        ]
        found = dict(
            zip(
                (_RAW_NAMES if raw else _COUNT_NAMES)[0][: 3 if three else 1], numeric, strict=False
            )
        )
    for names in _RAW_NAMES if raw else _COUNT_NAMES:
        if all(name in found for name in names):
            used = ("timestamp", "date", "time", *names)
            return {name: found[name] for name in used if name in found}
    raise WristsleepError(f"{source}: has no columns of axes. Export it from ActiLife with them.")


def _rows(
    source: Source,
    settings: ReadingSettings,
    first_line: int,
    names: dict[str, str],
    start_s: Callable[[], float],
    step_s: float,
) -> Iterator[tuple[Floats, Floats]]:
    from wristsleep.io.tables import rows
    from wristsleep.io.timestamps.times import column_times

    table = rows.below(source, settings, first_line)
    axes = [at for name, at in names.items() if name not in ("timestamp", "date", "time")]
    date = names.get("date")
    time = names.get("timestamp") or (names.get("time") if date else None)
    if time is None:
        yield from rows.evenly(table, axes, start_s(), step_s, whole_numbers=step_s >= 1)
        return
    parsed = rows.counts if step_s >= 1 else rows.numbers
    for cells in table.batches(names.values()):
        cells = rows.filled(cells, axes[-1])
        yield column_times(table, cells, time, date)[0], parsed(table, cells, axes)
