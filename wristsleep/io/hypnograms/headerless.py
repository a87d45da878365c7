"""Tables of times and stages that have no header, such as PhysioNet's `0 0`, `30 0`, `60 1`."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.hypnograms import labels
from wristsleep.io.tables import delimited
from wristsleep.io.tables.cells import decimal_mark
from wristsleep.io.tables.reader import Table, text_table
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import head

_NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE][+-]?\d+)?")
_CLOCK = re.compile(r".*\d:\d\d.*|\d{8}[T_]\d{6}")
_DATE = re.compile(r"\d{1,4}([./-])\w{1,3}\1\d{1,4}")
_CODE = re.compile(r"-?\d([.,]0*)?")
_MOST_COLUMNS = 6
_MOST_TITLES = 12
_MOST_ROWS = 2000


def open_headerless(source: Source, settings: ReadingSettings, certain: bool) -> Table | None:
    """Name the columns by what they hold. `certain` says that the file is known to hold stages."""
    lines = head(source, settings.encoding, "replace").split("\n")[:_MOST_ROWS]
    written = [at for at, line in enumerate(lines) if line.strip() and not line.startswith("#")]
    usual = lines[written[len(written) // 2]] if written else ""
    for delimiter in (mark for mark in "\t;,| " if mark in usual):
        width = sum(map(bool, delimited.cells_of(usual, delimiter)))
        tops = (at for at in written if not delimited.is_title(lines[at], delimiter, width))
        skipped = next(tops, 0)
        skipped = skipped if skipped <= _MOST_TITLES else 0
        rows = [delimited.cells_of(lines[at], delimiter) for at in written if at >= skipped]
        columns = list(itertools.zip_longest(*(row for row in rows if any(row)), fillvalue=""))
        if len(columns) <= _MOST_COLUMNS and (headers := _headers(columns, settings, certain)):
            layout = delimited.TextLayout(
                source=source,
                encoding=settings.encoding,
                delimiter=delimiter,
                headers=headers,
                units=(),
                decimal=decimal_mark([cell for row in rows for cell in row], delimiter),
                numeric=frozenset(),
                header_line="no header",
                skipped_lines=skipped,
            )
            return text_table(layout, settings)
    return None


def _headers(
    columns: Sequence[Sequence[str]], settings: ReadingSettings, certain: bool
) -> tuple[str, ...]:
    """Return `time`, `stage` and the rest; nothing unless one column of each is beyond doubt."""

    def those(pattern: re.Pattern[str]) -> list[int]:
        return [at for at, cells in enumerate(columns) if all(map(pattern.fullmatch, cells))]

    rising = [at for at in those(_NUMBER) if np.mean(_steps(columns[at]) > 0) > 0.9]
    counters = [at for at in rising if np.median(_steps(columns[at])) == 1]
    time = next(iter(those(_CLOCK) or [at for at in rising if at not in counters] or rising), None)
    if time is None:
        return ()
    stages = [at for at, cells in enumerate(columns) if _are_labels(cells, settings)]
    if not stages:
        stages = [at for at in those(_CODE) if at != time]
        if not certain and not (len(columns) == 2 and stages and _is_scoring(columns, stages[0])):
            return ()
    if len(stages) != 1:
        return ()
    roles = {**dict.fromkeys(those(_DATE)[:1], "date"), time: "time", stages[0]: "stage"}
    return tuple(
        roles.get(at, f"column {at + 1}" if any(c) else "") for at, c in enumerate(columns)
    )


def _are_labels(cells: Sequence[str], settings: ReadingSettings) -> bool:
    added = labels.configured_stages(settings)

    def is_label(text: str) -> bool:
        return bool(text) and (labels.named_stage(text) is not None or text.casefold() in added)

    if not (is_label(cells[0]) or _CODE.fullmatch(cells[0])):
        return False  # A header, or no stages.
    known = set(filter(is_label, set(cells)))
    usable = sum(cell in known or bool(_CODE.fullmatch(cell)) for cell in cells)
    return bool(known) and usable > len(cells) / 2


def _is_scoring(columns: Sequence[Sequence[str]], stage: int) -> bool:
    """Tell stages from small counts: they come every 20 or 30 s, and last."""
    times, codes = columns[1 - stage], np.array(columns[stage])
    even = all(map(_NUMBER.fullmatch, times)) and np.median(_steps(times)) in (20, 30)
    lasting = [np.mean(codes[1:][codes[:-1] == code] == code) for code in np.unique(codes[:-1])]
    return bool(even and np.count_nonzero(np.array(lasting) > 0.6) >= 2)


def _steps(cells: Sequence[str]) -> np.ndarray:
    numbers = [float(cell.replace(",", ".")) for cell in cells]
    return np.diff(numbers) if len(numbers) > 1 else np.zeros(1)
