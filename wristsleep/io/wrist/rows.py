"""Stream the rows of a long log into arrays, without ever holding its text or a second copy."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wristsleep.core import limits
from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.io.tables.cells import distinct, filled, to_numbers
from wristsleep.io.tables.reader import IDENTIFIERS, Cells, Table
from wristsleep.io.timestamps.times import TimeColumn
from wristsleep.io.wrist.streams import RAW, usual_step_s

Wanted = dict[str, tuple[str, ...]]
"""The headers of each signal's values."""


@dataclass(frozen=True, eq=False)
class Log:
    """A table's rows in the order written. Each signal's values are rows by headers."""

    time_s: Floats
    clock: Clock
    values: dict[str, Floats]
    notes: list[str]


class _Values:
    """One signal's columns. A bytearray grows in place, where joining arrays would copy them."""

    def __init__(self, signal: str, headers: tuple[str, ...]) -> None:
        self._signal, self._width = signal, len(headers)
        self._type: Any = np.float32 if signal in RAW else np.float64
        self._bytes = bytearray()

    def add(self, block: Floats) -> None:
        with np.errstate(all="ignore"):
            stored = block.astype(self._type, copy=False)
            if self._signal == "ppg" and stored is not block and _loses_detail(block, stored):
                self._bytes = bytearray(self.array().astype(np.float64).tobytes())
                self._type, stored = np.float64, block
        self._bytes += stored.ravel().data

    def array(self) -> Floats:
        return np.frombuffer(self._bytes, self._type).reshape(-1, max(self._width, 1))


def read_rows(table: Table, wanted: Wanted, step: int = 1) -> Log:
    """Return every `step`th row that has a time and a value.

    A raw log with more rows than fit in memory is read again with a longer step.
    """
    time = table.find("time")
    times = TimeColumn(table.settings, table.name, table.unit(time) if time else "", table.decimal)
    stores = {signal: _Values(signal, headers) for signal, headers in wanted.items()}
    owners: dict[str, set[str]] = {h: set() for h in map(table.find, IDENTIFIERS) if h}
    numbers = [time, *(header for own in wanted.values() for header in own)]
    seen = untimed = 0
    may_thin = bool(time) and step == 1 and wanted.keys() <= set(RAW)
    for cells in table.batches(filter(None, [*numbers, table.find("date"), *owners]), numbers):
        _check_one_owner(table, cells, owners)
        blocks = {signal: _numbers(table, cells, own) for signal, own in wanted.items() if own}
        kept = _with_values(cells, blocks, "beats" in wanted)
        # Where sensors take turns in the rows, a step could miss one of them altogether.
        may_thin &= all(
            np.isnan(block[:, 0]).sum() <= 0.1 * len(block) for block in blocks.values()
        )
        if time:
            stamps = table.stamps(cells, time)
            timed = filled(stamps)
            untimed += int((kept & ~timed).sum()) if blocks else 0
            kept &= timed
        rows = np.flatnonzero(kept)
        rows, seen = rows[-seen % step :: step], seen + len(rows)
        whole = len(rows) == len(kept)
        if time:
            times.add(stamps if whole else stamps.take(rows))
        for signal, block in blocks.items():
            stores[signal].add(block if whole else block[rows])
        if may_thin and seen > limits.MAX_HELD_SAMPLES:
            may_thin = False
            if (longer := _thinning(table, stamps.take(rows))) > 1:
                del times, stores
                return read_rows(table, wanted, longer)
    if not seen:
        raise WristsleepError(f"{table.name}: holds no samples. Export or copy it again.")
    notes = [f"rows without a time were left out ({untimed})."] if untimed else []
    notes += [f"to fit in memory, one sample in {step} was kept."] if step > 1 else []
    values = {signal: store.array() for signal, store in stores.items()}
    return Log(*times.finish(), values, notes)


def _numbers(table: Table, cells: Cells, headers: tuple[str, ...]) -> Floats:
    return np.column_stack([to_numbers(cells[header], table.decimal) for header in headers])


def _with_values(cells: Cells, blocks: dict[str, Floats], all_count: bool) -> Bools:
    """Mark the rows that have a value, unlike the last of a log that was cut off."""
    usable = np.full(len(next(iter(cells.values()))), all_count)
    for block in blocks.values():
        usable |= np.isfinite(block[:, 0])
    return usable


def _thinning(table: Table, stamps: Any) -> int:
    """Return the longest step that leaves enough samples a second, judging by one block."""
    settings = replace(table.settings, timezone="UTC")
    times = TimeColumn(settings, table.name, table.unit(table.require("time")), table.decimal)
    times.add(stamps)
    step_s = usual_step_s(times.finish()[0])
    return int(1 / (step_s * limits.LOWEST_THINNED_HZ)) if step_s > 0 else 1


def _loses_detail(block: Floats, stored: Floats) -> bool:
    """A pulse can be a tiny ripple on a large offset, which float32 would turn into steps."""
    finite = np.isfinite(block)
    error = np.abs(stored - block)[finite].max(initial=0)
    return bool(error * finite.sum() > 1e-3 * np.abs(np.diff(block[finite])).sum())


def _check_one_owner(table: Table, cells: Cells, owners: dict[str, set[str]]) -> None:
    for header, seen in owners.items():
        seen.update(filter(None, distinct(cells[header])[0]))
        if len(seen) > 1:
            raise WristsleepError(
                f"{table.name}: its column '{header}' has several values, and their signals must "
                "not be mixed. Split it into a file for each."
            )
