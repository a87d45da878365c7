"""When each row of a table of stages starts, and how long it lasts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wristsleep.core import limits
from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.clock import TIME_OF_DAY, Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.stages import Stages
from wristsleep.io.hypnograms import plausibility
from wristsleep.io.hypnograms.grid import Grid, lay_out
from wristsleep.io.tables.cells import CellError, distinct, first, is_text, to_numbers, to_text
from wristsleep.io.tables.columns import UNITS, name_and_unit
from wristsleep.io.tables.identifiers import Coded
from wristsleep.io.tables.reader import Cells, Table
from wristsleep.io.timestamps.stamps import from_any
from wristsleep.io.timestamps.times import CLOCK_UNIT, TimeColumn, with_date_order

_ROUNDING_S = 1.0
"""A bout may end a second before the next begins, and minutes are written to two decimals."""
_FEWEST_EPOCHS = 10
_LONGEST_USUAL_EPOCH_S = 60.0


@dataclass(frozen=True, eq=False)
class TimedRows:
    """Some rows of a table of stages or of events."""

    table: Table
    cells: Cells
    rows: Ints
    """Their positions in `cells`, rising."""

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, own: Ints) -> "TimedRows":
        """Return some of these rows."""
        return replace(self, rows=self.rows[own])

    def of(self, column: np.ndarray) -> np.ndarray:
        """Return these rows of one of the table's columns."""
        return column[self._slice or self.rows]

    def varies(self, column: Coded) -> bool:
        """Tell whether these rows hold more than one of a column's values."""
        if self._slice:
            return column.changes_within(self._slice)
        return bool(np.ptp(column.codes[self.rows]))

    @cached_property
    def is_timed(self) -> bool:
        """Whether a column says when the rows start. Otherwise they are counted."""
        return bool(self.table.find("time") or self.table.find("epoch"))

    @cached_property
    def starts(self) -> tuple[Floats, Clock]:
        """Each row's start: from its time, its epoch number, or else its place in the list."""
        table, epoch_s = self.table, self.table.settings.epoch_s
        if header := table.find("time"):
            times = TimeColumn(table.settings, table.name, table.unit(header), table.decimal)
            times.add(self._stamps(header))
            time_s, clock = times.finish()
            numbered = epoch_s and self._is_unitless(clock)
            if not (numbered and plausibility.are_epoch_numbers(time_s, epoch_s)):
                return time_s, clock
        header = header or table.find("epoch")
        numbers = self._epoch_numbers(header) if header else np.arange(float(len(self)))
        return numbers * (epoch_s or EPOCH_S), Clock()

    def grid(self, name: object, stages: Stages) -> Grid:
        """Lay out rows that each hold a stage, and refuse what cannot be a night."""
        time_s, clock = self.starts
        epoch_is_known = bool(self.table.settings.epoch_s)
        if not epoch_is_known and self.table.find("time") and self._is_unitless(clock):
            plausibility.check_seconds(name, time_s, stages)
        grid = lay_out(name, time_s, stages, clock, self.durations(only_stages=True))
        if not (epoch_is_known or self.table.find("time")):
            plausibility.check_counted(name, grid.hypnogram(stages))
        return grid

    def durations(self, only_stages: bool) -> Floats | None:
        """Return how long each row lasts, where the table says.

        A column gives lengths or ends, whatever its name and unit, if by it most rows end where
        the next begins. Failing that, one that is named so is taken at its word, unless the rows
        are plainly epochs.
        """
        named = [header for role in ("duration", "end") if (header := self.table.find(role))]
        time_s = self.starts[0]
        steps_s = time_s[1:] - time_s[:-1]
        if not self.is_timed or (not named and (steps_s == steps_s[:1]).all()):
            return None
        epochs = only_stages and any(map(_are_epochs, (np.abs(steps_s), np.diff(np.sort(time_s)))))
        timing = {self.table.find(role) for role in ("time", "epoch", "date", "stage", "event")}
        unnamed = [] if epochs else [h for h in self.cells if h not in timing and h not in named]
        for header in (*named, *unnamed):
            for lengths_s in self._readings(header):
                if (joined_s := _end_to_end(time_s, lengths_s, header in named)) is not None:
                    return _without_blanks(time_s, joined_s) if only_stages else joined_s
        if epochs or not has_spans(self.table):
            return None
        if header := self.table.find("duration"):
            return self._lengths(header)
        return self._until(named[0])

    @cached_property
    def _slice(self) -> slice | None:
        first_row, last_row = int(self.rows[0]), int(self.rows[-1])
        return slice(first_row, last_row + 1) if last_row - first_row < len(self) else None

    def _column(self, header: str) -> pa.Array:
        cells = self.cells[header]
        return cells[self._slice] if self._slice else cells.take(pa.array(self.rows))

    def _stamps(self, header: str) -> pa.Array:
        cells = self._column(header)
        if self.table.unit(header) == CLOCK_UNIT and is_text(cells):  # RemLogic may write 22.30.00.
            cells = pc.replace_substring_regex(cells, r"^(\d+)\.(\d\d)\.(\d\d)", r"\1:\2:\3")
        date = self.table.find("date")
        dates = {date: self._column(date)} if date in self.cells and date else {}
        return self.table.stamps({**dates, header: cells}, header)

    def _is_unitless(self, clock: Clock) -> bool:
        header = self.table.require("time")
        stated = self.table.unit(header) or "time" in self.table.settings.units
        clocked = is_text(self.cells[header]) and ":" in str(self.cells[header][self.rows[0]])
        return clock == Clock() and not (stated or clocked or header.lower().startswith("sec"))

    def _epoch_numbers(self, header: str) -> Floats:
        numbers = to_numbers(self._column(header), self.table.decimal)
        wrong = ~np.isfinite(numbers) | (numbers != np.round(numbers))
        if wrong.any():
            raise CellError(first(to_text(self._column(header)), wrong), "is not an epoch's number")
        limits.check_duration(self.table.name, float(np.abs(numbers).max()))
        return numbers - 1 if numbers.min() > 0 else numbers

    def _readings(self, header: str) -> Iterator[Floats]:
        """Yield the lengths that a column may mean, likeliest first."""
        with suppress(CellError):
            lengths_s = self._lengths(header)
            yield lengths_s
            if self.table.unit(header) not in UNITS["time"]:
                epoch_s = self.table.settings.epoch_s or EPOCH_S
                yield from (lengths_s * unit_s for unit_s in (epoch_s, 60, 1e-3, 3600, 1e-6, 1e-9))
        with suppress(CellError, WristsleepError):
            yield self._until(header)

    def _lengths(self, header: str) -> Floats:
        return lengths_in_s(self.table, self._column(header), header)

    def _until(self, header: str) -> Floats:
        table, (time_s, clock) = self.table, self.starts
        start, stamps = table.require("time"), self._stamps(header)
        settings = with_date_order(table.settings, stamps, self._stamps(start))
        unit = table.unit(header) or table.unit(start)
        ends = TimeColumn(settings, table.name, unit, table.decimal)
        ends.add(stamps)
        lengths_s = ends.finish()[0] - time_s
        return lengths_s % limits.DAY_S if clock == TIME_OF_DAY or table.find("date") else lengths_s


def has_spans(table: Table) -> bool:
    """Tell whether rows are said to last. In `recording,time`, a `duration` may be a covariate."""
    start = table.find("time")
    spanned = start and (name_and_unit(start)[0] != "time" or not table.find("recording"))
    return bool(spanned and (table.find("duration") or table.find("end")))


def lengths_in_s(table: Table, lengths: pa.Array, header: str) -> Floats:
    """Read lengths that are numbers, or are written 0:00:30."""
    if is_text(lengths):
        text = pc.replace_substring_regex(to_text(lengths), r"^0 days ", "")  # As pandas writes.
        if pc.all(pc.match_substring_regex(text, r"^\d+:\d\d:\d\d")).as_py():
            return from_any(text.fill_null("0:00"))[0]
    numbers = np.nan_to_num(to_numbers(lengths, table.decimal), posinf=0, neginf=0)
    return np.asarray(numbers.clip(-1e20, 1e20) / UNITS["time"].get(table.unit(header), 1))


def check_counting(table: Table, cells: Cells) -> None:
    """Refuse to count rows as epochs where some column shows that they may not be."""
    if table.find("time"):
        return
    epoch_s, numbered = table.settings.epoch_s or EPOCH_S, table.find("epoch")
    labels = distinct(cells[stage])[1] if (stage := table.find("stage")) else np.empty(0)
    bouts = len(labels) >= _FEWEST_EPOCHS and np.mean(labels[1:] == labels[:-1]) < 0.1
    for header, column in cells.items():
        if header == table.find("duration"):
            lengths_s = lengths_in_s(table, column, header)
            timing = not numbered and (lengths_s != epoch_s).any()
        else:
            timing = not numbered and (
                _holds_times(column, table.decimal) or (bouts and _holds_lengths(column, table))
            )
        if timing:
            raise WristsleepError(
                f"{table.name}: its column '{header}' seems to time the rows, but it has no column "
                "'time' for their starts. Add or rename one, or name it under [reading.columns] "
                "in the configuration."
            )


def _holds_times(cells: pa.Array, decimal: str) -> bool:
    """Look for clock times, or for numbers that rise as a row's number does not."""
    try:
        steps = np.diff(to_numbers(cells, decimal))
    except CellError:
        texts = distinct(cells)[0]
        clocked = sum(bool(re.search(r"\d[:.]\d\d[:.]|\d:\d\d", text)) for text in texts)
        return clocked > max(1, len(texts) / 2)
    return bool(len(steps) > 1 and np.mean(steps > 0) > 0.9 and np.mean(steps == 1) < 0.9)


def _holds_lengths(cells: pa.Array, table: Table) -> bool:
    """Look for positive numbers that go up and down, and are no codes of stages."""
    with suppress(CellError):
        lengths = lengths_in_s(table, cells, "")
        steps = np.diff(lengths)
        return bool(lengths.min() > 0 and lengths.max() > 9 and steps.min() < 0 < steps.max())
    return False


def _are_epochs(steps_s: Floats) -> bool:
    steps_s = steps_s[steps_s > 0]
    if len(steps_s) < _FEWEST_EPOCHS:
        return False
    usual_s = np.median(steps_s)
    return bool(usual_s <= _LONGEST_USUAL_EPOCH_S and np.mean(steps_s == usual_s) > 0.8)


def _without_blanks(time_s: Floats, lengths_s: Floats) -> Floats:
    """Among bouts that follow one another, one whose length is missing lasts until the next."""
    starts_s, which = np.unique(time_s, return_inverse=True)
    return np.where(lengths_s > 0, lengths_s, np.append(np.diff(starts_s), 0)[which])


def _end_to_end(time_s: Floats, lengths_s: Floats, named: bool) -> Floats | None:
    """Return the lengths, rid of their rounding, if most rows then end where the next begins."""
    starts_s, which = np.unique(time_s, return_inverse=True)
    if len(starts_s) < (2 if named else 3):
        return None
    steps_s = np.append(np.diff(starts_s), np.nan)[which]
    joined = np.abs(lengths_s - steps_s) <= np.minimum(_ROUNDING_S, steps_s / 10)
    if joined.sum() <= (0.5 if named else 0.8) * np.isfinite(steps_s).sum():
        return None
    return np.where(joined, steps_s, lengths_s)
