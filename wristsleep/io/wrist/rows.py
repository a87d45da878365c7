"""Stream the rows of a long log into arrays, without ever holding its text or a second copy."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.io.tables.cells import distinct, filled, to_numbers
from wristsleep.io.tables.reader import IDENTIFIERS, Cells, Table
from wristsleep.io.timestamps.times import TimeColumn
from wristsleep.io.wrist.streams import RAW, SampleBuffer

SignalColumns = dict[str, tuple[str, ...]]
"""The headers of each signal's values."""

CHUNK_ROWS = 2**19


class RowChunk:
    """Consecutive rows that have a time and a value, in the order written."""

    def __init__(self, table: Table, columns: SignalColumns, before: int = 0) -> None:
        time = table.find("time")
        unit = table.unit(time) if time else ""
        self.times = TimeColumn(table.settings, table.name, unit, table.decimal)
        self.values = {signal: SampleBuffer(compact=signal in RAW) for signal in columns}
        """Each signal's values, as rows by headers."""
        self.before = before
        """How many rows the earlier chunks hold."""
        self.rows = self.untimed = 0
        self.is_whole_table = not before

    def add(self, stamps: pa.Array | None, blocks: dict[str, Floats], kept: Bools) -> None:
        """Take the `kept` rows of a block."""
        if stamps is not None:
            timed = filled(stamps)
            self.untimed += int((kept & ~timed).sum()) if blocks else 0
            kept = kept & timed
            self.times.add(stamps if kept.all() else stamps.filter(kept))
        for signal, block in blocks.items():
            self.values[signal].add(block if kept.all() else block[kept])
        self.rows += int(kept.sum())


def read_chunks(table: Table, columns: SignalColumns, whole: bool) -> Iterator[RowChunk]:
    """Yield a table's rows as one chunk; those of a raw log, unless `whole`, a chunk at a time."""
    time = table.find("time")
    owners: dict[str, set[str]] = {h: set() for h in map(table.find, IDENTIFIERS) if h}
    numbers = [time, *(header for own in columns.values() for header in own)]
    whole = whole or not columns.keys() <= set(RAW)
    chunk = RowChunk(table, columns)
    for cells in table.batches(filter(None, [*numbers, table.find("date"), *owners]), numbers):
        _check_one_owner(table, cells, owners)
        blocks = {signal: _numbers(table, cells, own) for signal, own in columns.items() if own}
        kept = _with_values(cells, blocks, "beats" in columns)
        # A last chunk of a few rows could not show its own rate and units.
        if not whole and chunk.rows >= CHUNK_ROWS and kept.sum() > 1000:
            chunk.is_whole_table = False
            yield chunk
            chunk = RowChunk(table, columns, chunk.before + chunk.rows)
        chunk.add(table.stamps(cells, time) if time else None, blocks, kept)
    if not chunk.rows:
        raise WristsleepError(f"{table.name}: holds no samples. Export or copy it again.")
    yield chunk


def _numbers(table: Table, cells: Cells, headers: tuple[str, ...]) -> Floats:
    return np.column_stack([to_numbers(cells[header], table.decimal) for header in headers])


def _with_values(cells: Cells, blocks: dict[str, Floats], all_count: bool) -> Bools:
    """Mark the rows that have a value, unlike the last of a log that was cut off."""
    usable = np.full(len(next(iter(cells.values()))), all_count)
    for block in blocks.values():
        usable |= np.isfinite(block[:, 0])
    return usable


def _check_one_owner(table: Table, cells: Cells, owners: dict[str, set[str]]) -> None:
    for header, seen in owners.items():
        seen.update(filter(None, distinct(cells[header])[0]))
        if len(seen) > 1:
            raise WristsleepError(
                f"{table.name}: its column '{header}' has several values, and their signals must "
                "not be mixed. Split it into a file for each."
            )
