"""Whose each row of a table is: its recording, subject, device and sleep period."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.arrays import Ints, runs
from wristsleep.core.errors import WristsleepError
from wristsleep.io.tables.cells import CellError, first, to_numbers, to_text
from wristsleep.io.tables.reader import IDENTIFIERS, Cells, Table, names

BETWEEN = -1
"""The period of the rows between sleep periods."""


class Coded(NamedTuple):
    """A column as its different values, and which of them each row holds."""

    values: NDArray[Any]
    codes: Ints

    @property
    def by_row(self) -> NDArray[Any]:
        """The value of each row."""
        return self.values[self.codes]


class NightKey(NamedTuple):
    """One sleep period, as one device saw it."""

    recording: str
    subject: str
    device: str
    period: int


@dataclass(frozen=True, eq=False)
class RowIdentity:
    """The owners of a table's rows."""

    recording: Coded
    subjects: NDArray[Any]
    """The subject of each of `recording.values`."""
    device: Coded
    period: Ints

    def nights(self, whole: bool = False) -> Iterator[tuple[NightKey, Ints]]:
        """Yield the rows of each night, with recordings in their order of appearance.

        With `whole`, a recording that has rows between its periods is one night, those included.
        """
        owners = self.recording.codes.astype(np.int64) * len(self.device.values) + self.device.codes
        for rows in _groups(owners):
            recording, device = self.recording.codes[rows[0]], self.device.codes[rows[0]]
            owner = self.recording.values[recording], self.subjects[recording]
            periods = self.period[rows]
            if whole and (periods == BETWEEN).any():
                periods = np.ones_like(periods)
            for own in _groups(periods):
                if (period := int(periods[own[0]])) != BETWEEN:
                    yield NightKey(*owner, self.device.values[device], period), rows[own]


def identify_rows(table: Table, cells: Cells, name: str) -> RowIdentity:
    """Return the owner of each row. `name` serves if the table names no recording or subject."""
    same = np.zeros(len(next(iter(cells.values()))), np.int8)
    named = {role: _names(cells, header) for role in IDENTIFIERS if (header := table.find(role))}
    recording = (
        named.get("recording") or named.get("subject") or Coded(np.array([name], object), same)
    )
    if "" in recording.values:
        raise WristsleepError(f"{table.name}: some rows name no recording. Fill in that column.")
    return RowIdentity(
        recording,
        _subjects(table, recording, named.get("subject", recording)),
        named.get("device", Coded(np.array([""], object), same)),
        _periods(table, cells, len(same)),
    )


def _names(cells: Cells, header: str) -> Coded:
    texts, codes = names(cells[header])
    return Coded(np.array(texts, object), codes)


def _subjects(table: Table, recording: Coded, subject: Coded) -> NDArray[Any]:
    """Return each recording's subject. Without one, a recording is its own."""
    pairs = recording.codes.astype(np.int64) * len(subject.values) + subject.codes
    known: dict[str, str] = {}
    for own, named in zip(
        *divmod(np.unique(pairs[runs(pairs)[0]]), len(subject.values)), strict=True
    ):
        name, person = recording.values[own], subject.values[named]
        if person and known.setdefault(name, person) != person:
            raise WristsleepError(
                f"{table.name}, recording '{name}': has several subjects, such as '{known[name]}' "
                f"and '{person}'. Give each recording a name of its own."
            )
    return np.array([known.get(name, name) for name in recording.values], object)


def _periods(table: Table, cells: Cells, rows: int) -> Ints:
    if not (header := table.find("period")):
        return np.ones(rows, np.int8)
    numbers = np.nan_to_num(to_numbers(cells[header], table.decimal), nan=BETWEEN)
    wrong = (numbers != np.round(numbers)) | (numbers < BETWEEN) | (numbers > 2**31)
    if wrong.any():
        problem = "is not a period's number. Correct it"
        raise CellError(first(to_text(cells[header]), wrong), problem)
    return numbers.astype(int)


def _groups(keys: Ints) -> Iterator[Ints]:
    """Yield the positions of each key, in rising order of the keys."""
    order = np.argsort(keys, kind="stable")
    for start, end in zip(*runs(keys[order]), strict=True):
        yield order[start:end]
