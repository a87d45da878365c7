"""Stream the rows of a long log into arrays, without ever holding its text or a second copy."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wristsleep.core.arrays import Bools, Floats, Ints
from wristsleep.core.errors import WristsleepError
from wristsleep.io.tables.cells import CellError, distinct, filled, to_numbers, to_text
from wristsleep.io.tables.reader import IDENTIFIERS, Cells, Table
from wristsleep.io.tables.separation import same_people
from wristsleep.io.tables.shared import chosen_batches
from wristsleep.io.tables.sources import Source
from wristsleep.io.timestamps.times import TimeColumn
from wristsleep.io.wrist.headers import WristTable
from wristsleep.io.wrist.streams import RAW, SampleBuffer

CHUNK_ROWS = 2**19
_LONGEST_CYCLE = 2**13


class RowChunk:
    """Consecutive rows that have a time and a value, in the order written."""

    def __init__(self, wrist_table: WristTable, before: int = 0) -> None:
        table = wrist_table.table
        time = table.find("time")
        unit = table.unit(time) if time else ""
        self.times = TimeColumn(table.settings, table.name, unit, table.decimal)
        self.values = {signal: SampleBuffer(signal in RAW) for signal in wrist_table.columns}
        """Each signal's values, as rows by headers."""
        self.before = before
        """How many rows the earlier chunks hold."""
        self.rows = self.untimed = 0
        self.is_whole_table = not before
        self._kept: list[tuple[Ints | range, Bools]] = []

    def add(
        self, stamps: pa.Array | None, blocks: dict[str, Floats], kept: Bools, at: Ints | range
    ) -> None:
        """Take the `kept` rows of a block, whose rows are `at` these positions in the table."""
        if stamps is not None:
            timed = filled(stamps)
            self.untimed += int((kept & ~timed).sum()) if blocks else 0
            kept = kept & timed
            self.times.add(stamps if kept.all() else stamps.filter(kept))
        for signal, block in blocks.items():
            self.values[signal].add(block if kept.all() else block[kept])
        self.rows += int(kept.sum())
        self._kept.append((at, kept))

    def row_number(self, position: int) -> int:
        """Return the number in the table of one of the rows that were kept, counting from 1."""
        return int(np.concatenate([np.asarray(at)[kept] for at, kept in self._kept])[position]) + 1


def read_chunks(wrist_table: WristTable, whole: bool) -> Iterator[RowChunk]:
    """Yield a table's rows as one chunk; those of a raw log, unless `whole`, a chunk at a time."""
    table, columns = wrist_table.table, wrist_table.columns
    time = table.find("time")
    numbers = [time, *(header for own in columns.values() for header in own)]
    owners: dict[str, set[str]] = {h: set() for h in map(table.find, IDENTIFIERS) if h}
    headers = [*numbers, table.find("date"), *owners]
    whole = whole or not columns.keys() <= set(RAW)
    chunk = RowChunk(wrist_table)
    for cells, at in _batches(wrist_table, list(filter(None, headers)), numbers):
        _check_one_owner(table, cells, owners)
        blocks = {s: signal_values(wrist_table, s, cells) for s, own in columns.items() if own}
        # A row needs a value, which the last of a log that was cut off may lack.
        kept = np.full(len(at), "beats" in columns)
        for block in blocks.values():
            kept |= np.isfinite(block[:, 0])
        if not time and "beats" in columns:
            kept = filled(cells[columns["beats"][0]])
            _check_no_cycle(table, blocks["beats"])
        # A last chunk of a few rows could not show its own rate and units.
        if not whole and chunk.rows >= CHUNK_ROWS and kept.sum() > 1000:
            chunk.is_whole_table = False
            yield chunk
            chunk = RowChunk(wrist_table, chunk.before + chunk.rows)
        chunk.add(table.stamps(cells, time) if time else None, blocks, kept, at)
    if not chunk.rows:
        raise WristsleepError(f"{table.name}: holds no samples. Export or copy it again.")
    yield chunk


def signal_values(wrist_table: WristTable, signal: str, cells: Cells) -> Floats:
    """Return rows by headers. An incidental column of words, such as `activity`, holds none."""
    columns = [cells[header] for header in wrist_table.columns[signal]]
    try:
        return np.column_stack([to_numbers(own, wrist_table.table.decimal) for own in columns])
    except CellError:
        if not (wrist_table.is_incidental(signal) and any(map(_is_mostly_words, columns))):
            raise
        return np.full((len(columns[0]), len(columns)), np.nan)


def _is_mostly_words(cells: pa.Array) -> bool:
    numeric = pc.match_substring_regex(to_text(cells), r"^[-+]?[\d.,]+(e[-+]?\d+)?$")
    return bool((pc.mean(numeric.cast(pa.int8())).as_py() or 0) < 0.9)


def _batches(
    wrist_table: WristTable, headers: list[str], numbers: list[str | None]
) -> Iterator[tuple[Cells, Ints | range]]:
    """Yield the recording's rows, and their positions in the table."""
    table, origin = wrist_table.table, wrist_table.origin
    if wrist_table.choice and isinstance(origin, Source):
        yield from chosen_batches(origin, table, wrist_table.choice, headers, numbers)
        return
    at = range(0)
    for cells in table.batches(headers, numbers):
        at = range(at.stop, at.stop + len(cells[headers[0]]))
        yield cells, at


def _check_no_cycle(table: Table, intervals: Floats) -> None:
    """A small gzip can hold years of such a list, and it has no times to show the repeats."""
    if len(intervals) < 8 * _LONGEST_CYCLE:
        return
    last = intervals[-_LONGEST_CYCLE:].tobytes()
    if last in intervals[: 2 * _LONGEST_CYCLE].tobytes():
        raise WristsleepError(
            f"{table.name}: repeats the same intervals for days, as no heart does. Export it again."
        )


def _check_one_owner(table: Table, cells: Cells, owners: dict[str, set[str]]) -> None:
    for header, seen in owners.items():
        seen.update(filter(None, distinct(cells[header])[0]))
        if len(set(same_people(seen).values())) > 1:
            raise WristsleepError(
                f"{table.name}: its column '{header}' has several values, and their signals must "
                "not be mixed. Split it into a table for each, or rename that column."
            )
