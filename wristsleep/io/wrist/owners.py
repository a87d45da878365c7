"""Whose rows a plain table holds: one recording, or several that a column tells apart."""

from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.clock import TIME_OF_DAY
from wristsleep.core.limits import DAY_S
from wristsleep.io.tables.cells import filled
from wristsleep.io.tables.reader import Cells, Table, names
from wristsleep.io.tables.separation import is_person_header, same_people, separating_columns
from wristsleep.io.tables.shared import RowChoice
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.totals import names_a_total
from wristsleep.io.timestamps.times import TimeColumn
from wristsleep.io.wrist.checks import is_mixed
from wristsleep.io.wrist.headers import WristTable
from wristsleep.io.wrist.rows import signal_values
from wristsleep.io.wrist.signals import intervals_s
from wristsleep.io.wrist.streams import RAW, SampleBuffer

_MOST_RECORDINGS = 10_000
_LARGE_BYTES, _HUGE_BYTES = 2**22, 2**26


@dataclass
class _Labels:
    """A column that may name recordings, as a code for each row."""

    texts: dict[str, int] = field(default_factory=dict)
    blocks: list[Ints] = field(default_factory=list)

    def add(self, texts: list[str], codes: Ints) -> None:
        known = [self.texts.setdefault(text, len(self.texts)) for text in texts]
        self.blocks.append(np.array(known, np.min_scalar_type(len(self.texts)))[codes])

    def of_rows(self, rows: Ints) -> tuple[list[str], Ints]:
        """Return the different texts in these rows, whatever their case, and a code for each."""
        spelling = same_people(self.texts)
        merged = np.array([self.texts[spelling[text]] for text in self.texts])
        codes = merged[np.concatenate(self.blocks)[rows]]
        present = np.bincount(codes, minlength=len(merged)) > 0
        return list(compress(self.texts, present)), (np.cumsum(present) - 1)[codes]


def recordings_in(wrist_table: WristTable) -> list[RowChoice]:
    """Return how to choose the rows of each recording. One, that names nobody, is `[()]`."""
    table = wrist_table.table
    with table.naming_cells():
        if not table.find("time") or not (spare := _spare_headers(wrist_table)):
            return [()]
        labels = {header: _Labels() for header in spare}
        for cells in table.batches(spare):
            for header, column in list(labels.items()):
                column.add(*names(cells[header]))
                if len(column.texts) > _MOST_RECORDINGS:
                    del labels[header]
            if not labels:
                return [()]
        named = {header: [text for text in own.texts if text] for header, own in labels.items()}
        varying = {header: labels[header] for header, texts in named.items() if len(texts) > 1}
        choices: list[RowChoice] = _split(wrist_table, varying) if varying else [()]
    people = [h for h, own in named.items() if is_person_header(h) and len(_people(own)) == 1]
    if people and not any(is_person_header(header) for header, _ in choices[0]):
        header = max(people, key=lambda header: is_person_header(header, vague=False))
        return [((header, named[header][0]), *choice) for choice in choices]
    return choices


def _people(texts: list[str]) -> set[str]:
    return set(same_people(texts).values())


def _spare_headers(wrist_table: WristTable) -> list[str]:
    """Return the columns to search. Searching a long raw log costs more than reading it."""
    table, origin, kind = wrist_table.table, wrist_table.origin, wrist_table.main_signal
    used = {table.find("time"), table.find("date"), "", *wrist_table.columns[kind]}
    used.update(header for signal in RAW for header in wrist_table.columns.get(signal, ()))
    spare = [h for h in table.headers if h not in used and table.headers.count(h) == 1]
    size = origin.size if kind in RAW and isinstance(origin, Source) else 0
    if size > _HUGE_BYTES:
        numeric = (
            [h for at, h in enumerate(table.headers) if at in table.layout.numeric]
            if table.layout
            else spare
        )
        spare = [header for header in spare if header not in numeric or is_person_header(header)]
    people = list(filter(is_person_header, spare))
    return people if spare != people and size > _LARGE_BYTES and _time_rises(table) else spare


def _time_rises(table: Table) -> bool:
    """Tell whether each time is later than the last, so that no rows can overlap."""
    time, last_s = table.require("time"), -np.inf
    for cells in table.batches(filter(None, [time, table.find("date")]), [time]):
        times, stamps = _time_column(table), table.stamps(cells, time)
        times.add(stamps.filter(filled(stamps)))
        time_s = np.append(last_s, times.finish(log=False)[0])
        if (time_s[1:] <= time_s[:-1]).any():
            return False
        last_s = time_s[-1]
    return True


def _time_column(table: Table) -> TimeColumn:
    settings = replace(table.settings, timezone="")
    return TimeColumn(settings, table.name, table.unit(table.require("time")), table.decimal)


def _split(wrist_table: WristTable, labels: dict[str, _Labels]) -> list[RowChoice]:
    time_s, values, rows, wraps = _samples(wrist_table)
    columns = {}
    for header, column in labels.items():
        texts, codes = column.of_rows(rows)
        at_midnight = wraps and (np.diff(time_s)[codes[1:] != codes[:-1]] < 600 - DAY_S).any()
        complete = "" not in texts or np.mean(codes == texts.index("")) < 0.05
        if complete and (is_person_header(header) or not at_midnight):
            columns[header] = texts, codes
    kind = wrist_table.main_signal
    headers = separating_columns(
        columns,
        time_s,
        lambda own: is_mixed(kind, time_s[own], values[own]),
        None if kind == "motion" else values,
    )
    if not headers:
        return [()]
    shape = [len(columns[header][0]) for header in headers]
    pairs = np.ravel_multi_index([columns[header][1] for header in headers], shape)
    present = np.column_stack(np.unravel_index(np.unique(pairs), shape))
    choices = [
        tuple((header, columns[header][0][code]) for header, code in zip(headers, row, strict=True))
        for row in present
    ]
    named = [choice for choice in choices if all(text for _, text in choice)]
    people = [choice for choice in named if not names_a_total(choice[0][1])]
    return people if people[1:] else named or [()]


def _samples(wrist_table: WristTable) -> tuple[Floats, Floats, Ints, bool]:
    """Return the main signal as it was written, its rows, and whether its times are of day."""
    table, kind = wrist_table.table, wrist_table.main_signal
    time, headers = table.require("time"), wrist_table.columns[kind]
    times = _time_column(table)
    buffer, kept = SampleBuffer(kind in RAW), []
    for cells in table.batches(
        filter(None, [time, table.find("date"), *headers]), [time, *headers]
    ):
        stamps, block = table.stamps(cells, time), _main_values(wrist_table, cells)
        kept.append(filled(stamps) & np.isfinite(block[:, 0]))
        times.add(stamps.filter(kept[-1]))
        buffer.add(block[kept[-1]])
    time_s, clock = times.finish(log=False)
    values = buffer.array()
    if kind == "beats" and headers:
        values = intervals_s(table, headers[0], values)
    return time_s, values, np.flatnonzero(np.concatenate(kept)), clock == TIME_OF_DAY


def _main_values(wrist_table: WristTable, cells: Cells) -> Floats:
    kind = wrist_table.main_signal
    if not wrist_table.columns[kind]:
        return np.zeros((len(next(iter(cells.values()))), 1))
    values = signal_values(wrist_table, kind, cells)
    return np.where(values > 0, values, np.nan) if kind == "heart_rate" else values
