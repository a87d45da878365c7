"""Name the columns of a table that has no header, where its name or its values show them."""

import csv
import functools
import re
from dataclasses import replace

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.io.tables import delimited
from wristsleep.io.tables.cells import decimal_mark
from wristsleep.io.tables.columns import UNITS
from wristsleep.io.tables.reader import Table
from wristsleep.io.tables.text import head
from wristsleep.io.wrist.names import mentioned_signal

_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATA = re.compile(rf"""(?i)(?:[-+−\d\s.,;:/|"']|(?<=\d)[etz]|{_MONTH}|[ap]m|n/?an?|inf)+""")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{2,4}")
_LONGEST = 4096
_MOST_TITLES = 12
_AXES = ("x", "y", "z")
_VALUE = {"heart_rate": "bpm", "beats": "interval", "ppg": "ppg", "motion": "counts"}


def with_headers(table: Table) -> Table:
    """Return a table of bare numbers under the usual headers; any other table as it is."""
    if not (layout := table.layout):
        return table
    lines = [
        line[:_LONGEST].strip() for line in head(layout.source, layout.encoding).split("\n")[:200]
    ]
    written = [at for at, line in enumerate(lines) if line.strip(",;") and line[0] != "#"]
    skipped = next((at for at in written[:_MOST_TITLES] if _is_data(lines[at])), None)
    if skipped is None:
        return table
    titles = [lines[at] for at in written if at < skipped]
    lines = [lines[at] for at in written if at >= skipped]
    delimiter = _delimiter(lines)
    rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    rows = [[cell.strip() for cell in row] for row in rows if len(row) == len(rows[0])]
    while rows[0][1:] and not any(row[-1] for row in rows):
        rows = [row[:-1] for row in rows]
    decimal = decimal_mark([cell for row in rows for cell in row], delimiter)
    numbers = np.array([[_number(cell, decimal) for cell in row] for row in rows])
    signal, dated = mentioned_signal(layout.source.name), bool(_DATE.fullmatch(rows[0][0]))
    # Above a single column, only the file's name can show that a line is not its header.
    lone = len(rows[0]) == 1 and signal
    if not (lone or all(delimited.is_title(line, delimiter, len(rows[0])) for line in titles)):
        return table
    if not (named := _headers(numbers[:, dated:], signal, table.settings.sample_rate_hz)):
        return table
    headers = ("date", *named) if dated else named
    headers += ("",) * (len(rows[0]) - len(headers))
    layout = replace(
        layout,
        delimiter=delimiter,
        headers=headers,
        units=(),
        decimal=decimal,
        numeric=frozenset(np.flatnonzero(np.isfinite(numbers).all(axis=0)).tolist()),
        header_line="no header",
        skipped_lines=skipped,
    )
    blocks = functools.partial(delimited.read_blocks, layout)
    return Table(table.name, headers, table.settings, blocks, layout)


def _is_data(line: str) -> bool:
    return bool(_DATA.fullmatch(line)) and any(map(str.isdigit, line))


def _delimiter(lines: list[str]) -> str:
    if all(re.fullmatch(r'"?[0-2],\d+"?|[12]', line) for line in lines):
        return ";"  # Intervals in seconds, with a decimal comma.
    spaced = re.fullmatch(r'((-?\d+(,\d+)?|"[^"]*") +)+-?\d+(,\d+)?', lines[0])
    marks = "\t;| ," if spaced else "\t;|, "
    return next((mark for mark in marks if mark in lines[0]), ";")


def _number(cell: str, decimal: str) -> float:
    try:
        return float(cell.replace(decimal or ".", ".").replace("−", "-"))
    except ValueError:
        return np.nan


def _headers(numbers: Floats, signal: str | None, rate_hz: float) -> tuple[str, ...]:
    """A time and one value could be a temperature as well as a rate, so that takes a name."""
    width = numbers.shape[1]
    if not width or not np.isfinite(numbers[:, -1]).any():
        return ()
    first = numbers[:, 0]
    rises = bool(len(first) > 1 and np.mean(first[1:] > first[:-1]) > 0.9)
    if width == 1 and signal == "ppg":
        return ("ppg",)
    if width == 1 and signal in ("beats", None):
        if rises:
            return ("time",) if signal or _are_intervals(np.diff(first)) else ()
        return ("interval",) if signal or _are_intervals(first) else ()
    if width == 2 and signal in _VALUE:
        return "time", _VALUE[signal]
    if width == 2 and rises and _are_intervals(numbers[:, 1]):
        ratio = np.nanmedian(numbers[1:, 1]) / np.nanmedian(np.diff(first))
        return ("time", "interval") if np.isclose(ratio, [1e-3, 1, 1e3], 0.02, 0).any() else ()
    if width == 3 and (signal == "acceleration" or (rate_hz and _is_gravity(numbers))):
        return _AXES
    if width == 5 and signal == "motion":
        return "time", "counts", *_AXES
    timed = np.isnan(first).all() or np.mean(first[1:] >= first[:-1]) > 0.9
    if width >= 4 and timed and (signal == "acceleration" or _is_gravity(numbers[:, 1:4])):
        return "time", *_AXES
    return ()


def _are_intervals(values: Floats) -> bool:
    """Whole numbers of seconds are sleep stages, and a constant is a sampling interval."""
    values = values[np.abs(values) < 1e9]
    if len(np.unique(values)) < 3:
        return False
    usual, steps = np.median(values), np.diff(values)
    if len(steps) > 50 and steps[1:] @ steps[:-1] > 0.7 * (steps @ steps):  # A sampled wave.
        return False
    return bool(300 <= usual <= 2000 or (0.3 <= usual <= 2 and (values % 1).any()))


def _is_gravity(xyz: Floats) -> bool:
    size = np.median(np.nan_to_num(np.linalg.norm(np.clip(xyz, -1e9, 1e9), axis=1)))
    return any(0.8 < size / per_g < 1.3 for per_g in UNITS["acceleration"].values())
