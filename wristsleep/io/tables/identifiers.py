"""Whose each row of a table is: its recording, subject, device and sleep period."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from wristsleep.core.arrays import Ints
from wristsleep.core.errors import WristsleepError
from wristsleep.io.tables.cells import CellError, encoded, first, to_numbers, to_text
from wristsleep.io.tables.reader import IDENTIFIERS, Cells, Table, names, values
from wristsleep.io.tables.separation import is_person_header, rows_by_code, same_people

BETWEEN = -1
"""The period of the rows between sleep periods."""

_FEWEST_ROWS = 5
_YES_OR_NO = {"0", "1", "y", "n", "yes", "no", "true", "false", "patient", "control", ""}
"""A column `patient` may say who is one, and not which."""


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as its different values, and which of them each row holds."""

    values: NDArray[Any]
    codes: Ints

    @property
    def by_row(self) -> NDArray[Any]:
        """The value of each row."""
        return self.values[self.codes]

    def changes_within(self, rows: slice) -> bool:
        """Tell whether consecutive rows hold several values, without looking at each."""
        first_change, last_change = self._changes.searchsorted((rows.start + 1, rows.stop))
        return bool(first_change != last_change)

    @cached_property
    def _changes(self) -> Ints:
        return np.flatnonzero(self.codes[1:] != self.codes[:-1]) + 1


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
        owners, devices = self.recording.codes, len(self.device.values)
        if devices > 1:
            owners = owners.astype(np.int64) * devices + self.device.codes
        for rows in rows_by_code(owners):
            recording, device = self.recording.codes[rows[0]], self.device.codes[rows[0]]
            owner = self.recording.values[recording], self.subjects[recording]
            periods = self.period[rows]
            if whole and (periods == BETWEEN).any():
                periods = np.ones_like(periods)
            single = (periods == periods[0]).all()
            for own in [rows] if single else (rows[own] for own in rows_by_code(periods)):
                if (period := int(periods[0] if single else self.period[own[0]])) != BETWEEN:
                    yield NightKey(*owner, self.device.values[device], period), own


def identify_rows(table: Table, cells: Cells, name: str) -> RowIdentity:
    """Return the owner of each row. `name` serves if the table names no recording or subject.

    Subjects that differ only in letter case or spaces are one person.
    """
    same = np.zeros(len(next(iter(cells.values()))), np.int8)
    named = {role: _names(cells[header]) for role in IDENTIFIERS if (header := table.find(role))}
    subject = _as_people(named["subject"]) if "subject" in named else None
    recording = named.get("recording") or subject or Coded(np.array([name], object), same)
    if "" in recording.values:
        raise WristsleepError(f"{table.name}: some rows name no recording. Fill in that column.")
    subject = subject or _subject_by_another_name(cells, recording) or _as_people(recording)
    recording, subjects = _with_subjects(table, recording, subject)
    device = named.get("device", Coded(np.array([""], object), same))
    return RowIdentity(recording, subjects, device, _periods(table, cells, len(same)))


def coded(cells: pa.Array, decimal: str, of_people: bool = False) -> Coded:
    """Return any column as numbers or text. Texts that differ may be one value, as 1 and 1.0."""
    written, which = encoded(cells)
    typed = values(written, decimal)
    if of_people and typed.dtype == object:
        spelling = same_people(text for text in typed if isinstance(text, str))
        typed = np.array([spelling.get(text, text) for text in typed], object)
    codes, different = pd.factorize(typed, use_na_sentinel=False)
    return Coded(different, which if len(different) == len(typed) else codes[which])


def _names(cells: pa.Array) -> Coded:
    texts, codes = names(cells)
    return Coded(np.array(texts, object), codes)


def _as_people(column: Coded) -> Coded:
    spellings = np.array(list(same_people(column.values).values()), object)
    codes, people = pd.factorize(spellings)
    return column if len(people) == len(codes) else Coded(people, codes[column.codes])


def _subject_by_another_name(cells: Cells, recording: Coded) -> Coded | None:
    """Return a column such as `patient_id` or `id` that names one person in each recording."""
    headers = sorted(filter(is_person_header, cells), key=lambda h: not is_person_header(h, False))
    for header in headers:
        people = _as_people(_names(cells[header]))
        telling = len(people.values) > 1 or is_person_header(header, vague=False)
        if telling and not {text.casefold() for text in people.values} <= _YES_OR_NO:
            recordings, _ = _pairs(recording, people)
            if len(set(recordings)) == len(recordings):
                return people
    return None


def _pairs(recording: Coded, subject: Coded) -> tuple[Ints, Ints]:
    """Return the codes of each recording and subject that some row has together."""
    changes = (recording.codes[1:] != recording.codes[:-1]) | (
        subject.codes[1:] != subject.codes[:-1]
    )
    firsts = np.append(0, np.flatnonzero(changes) + 1)
    pairs = np.unique([recording.codes[firsts], subject.codes[firsts]], axis=1)
    recordings, subjects = pairs[:, subject.values[pairs[1]] != ""]
    return recordings, subjects


def _with_subjects(table: Table, recording: Coded, subject: Coded) -> tuple[Coded, NDArray[Any]]:
    """Return the recordings and the subject of each. Without one, a recording is its own.

    Where every subject has a `night1`, a recording is named for both.
    """
    recordings, subjects = _pairs(recording, subject)
    repeated = np.flatnonzero(recordings[1:] == recordings[:-1])
    if not len(repeated):
        people = recording.values.copy()
        people[recordings] = subject.values[subjects]
        return recording, people
    codes, pairs = pd.factorize(
        recording.codes.astype(np.int64) * len(subject.values) + subject.codes
    )
    own, named = np.divmod(pairs, len(subject.values))
    if np.bincount(codes).min() < _FEWEST_ROWS or "" in subject.values:
        one, other = subject.values[subjects[repeated[0] : repeated[0] + 2]]
        raise WristsleepError(
            f"{table.name}, recording '{recording.values[recordings[repeated[0]]]}': has several "
            f"subjects, such as '{one}' and '{other}'. Give each recording a name of its own."
        )
    return Coded(subject.values[named] + "-" + recording.values[own], codes), subject.values[named]


def _periods(table: Table, cells: Cells, rows: int) -> Ints:
    if not (header := table.find("period")):
        return np.ones(rows, np.int8)
    numbers = np.nan_to_num(to_numbers(cells[header], table.decimal), nan=BETWEEN)
    wrong = (numbers != np.round(numbers)) | (numbers < BETWEEN) | (numbers > 2**31)
    if wrong.any():
        problem = "is not a period's number. Correct it"
        raise CellError(first(to_text(cells[header]), wrong), problem)
    return numbers.astype(int)
