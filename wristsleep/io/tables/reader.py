"""The one reader of tables: text as people save it, workbooks, Parquet and data frames."""

import functools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wristsleep.core import limits
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.tables import delimited
from wristsleep.io.tables.cells import (
    MISSING,
    CellError,
    distinct,
    filled,
    is_text,
    named_cells,
    to_numbers,
    with_dates,
)
from wristsleep.io.tables.columns import find_column, name_and_unit, names_of
from wristsleep.io.tables.formulas import unguarded
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import Errors

TableSource: TypeAlias = str | Path | Source | pd.DataFrame
Cells = dict[str, pa.Array]
"""Columns by header: text from a text file, and otherwise as they were typed."""

IDENTIFIERS = ("recording", "subject", "device")
"""Never taken for numbers, so that subject 007 stays 007."""

_PAST_MIDNIGHT = re.compile(r"[ T](?!00?:00(?!:(?!00)))\d\d?:\d\d")


@dataclass(frozen=True)
class Table:
    """A table whose header is known, and whose rows are read on demand."""

    name: str
    headers: tuple[str, ...]
    settings: ReadingSettings
    blocks: Callable[[Sequence[int], Collection[int]], Iterator[list[pa.Array]]]
    """Yields the columns at these positions, a block of rows at a time. Those at the second
    positions may come as numbers."""
    layout: delimited.TextLayout | None = None
    _found: dict[str, str | None] = field(default_factory=dict, init=False)

    @property
    def decimal(self) -> str:
        """The decimal mark, where the first rows show it."""
        return self.layout.decimal if self.layout else ""

    def find(self, role: str) -> str | None:
        """Return the header of the column with this role or name."""
        if role not in self._found:
            header = find_column(self.headers, role, self.settings.columns)
            self._found[role] = header or (self._date_with_times() if role == "time" else None)
        return self._found[role]

    def _date_with_times(self) -> str | None:
        """A column called `date` is the time if it holds times of day too."""
        if not (date := self.find("date")) or self.find("epoch"):
            return None
        stamps = (
            text for cells in islice(self.batches([date]), 1) for text in distinct(cells[date])[0]
        )
        return date if any(_PAST_MIDNIGHT.search(text) for text in stamps) else None

    def require(self, role: str) -> str:
        """Return the header of a column that must be there."""
        if header := self.find(role):
            return header
        raise WristsleepError(
            f"{self.name}: has no column '{role}' among {self.listing()}. Add or rename one, "
            "or name it under [reading.columns] in the configuration."
        )

    def listing(self) -> str:
        """Return the first headers, for a message."""
        shown = [repr(header[:40]) for header in self.headers if header]
        return ", ".join(shown[:12]) + (" ..." if shown[12:] else "")

    def unit(self, header: str) -> str:
        """Return the unit that the header, or a row of units below it, states."""
        units = self.layout.units if self.layout else ()
        below = dict(zip(self.headers, units, strict=False)) if units else {}
        return name_and_unit(header)[1] or below.get(header, "")

    def batches(
        self, headers: Iterable[str], numbers: Iterable[str | None] = ()
    ) -> Iterator[Cells]:
        """Yield some columns block by block, so that a long log is never in memory as text.

        Columns among `numbers` are parsed as such at once where they are clean, which is quicker.
        """
        wanted = list(dict.fromkeys(headers))
        for header in wanted:
            if self.headers.count(header) > 1:
                raise WristsleepError(f"{self.name}: has two columns '{header}'. Rename one.")
        rows = 0
        typed = [self.headers.index(header) for header in numbers if header]
        for block in self.blocks([self.headers.index(header) for header in wanted], typed):
            rows += len(block[0])
            limits.check_samples(self.name, rows)
            yield dict(zip(wanted, block, strict=True))

    def read(
        self, headers: Iterable[str] | None = None, numbers: Iterable[str | None] = ()
    ) -> Cells:
        """Return whole columns (default: all that have a name), without the empty rows."""
        wanted = list(dict.fromkeys(filter(None, self.headers if headers is None else headers)))
        blocks = list(map(_without_empty_rows, self.batches(wanted, numbers))) if wanted else []
        if not any(len(cells[wanted[0]]) for cells in blocks):
            raise WristsleepError(f"{self.name}: has no rows of data. Export or copy it again.")
        if any(len({cells[name].type for cells in blocks}) > 1 for name in wanted):
            return self.read(wanted)  # Some blocks of numbers were not clean.
        return {name: pa.concat_arrays([cells.pop(name) for cells in blocks]) for name in wanted}

    def stamps(self, cells: Cells, header: str) -> pa.Array:
        """Return a column of times; times of day get their dates from a column of those."""
        date = self.find("date")
        dated = date in cells and date != header
        return with_dates(cells[date or ""], cells[header]) if dated else cells[header]

    def naming_cells(self) -> AbstractContextManager[None]:
        """Turn a `CellError` into a message that names the file and the line."""
        line_of = functools.partial(delimited.line_of, self.layout) if self.layout else None
        return named_cells(self.name, line_of)


def source_name(source: TableSource) -> str:
    """Return what messages call a table."""
    return "The table" if isinstance(source, pd.DataFrame) else str(source)


def open_table(
    source: TableSource,
    settings: ReadingSettings,
    expected: Collection[str],
    errors: Errors = "strict",
) -> Table:
    """Read a table's header. `expected` are roles or names that tell it from a title above it."""
    if isinstance(source, pd.DataFrame):
        frame = _index_as_columns(source, settings, "time" in expected)
        headers = tuple(str(header).strip() for header in frame.columns)
        blocks = functools.partial(_frame_blocks, frame)
        return Table(source_name(source), headers, settings, blocks)
    file = Source.of(source)
    if file.name.lower().endswith(".numbers"):
        raise WristsleepError(f"{file}: is in the format of Numbers. Export it as CSV or Excel.")
    if file.read(4) == b"PAR1":
        with _parquet(file) as parquet:
            headers = tuple(parquet.schema_arrow.names)
        return Table(str(file), headers, settings, functools.partial(_parquet_blocks, file))
    known = names_of(expected, settings.columns)
    file = _data_sheet(file, known) if file.is_workbook and not file.sheet else file
    return text_table(delimited.find_layout(file, settings.encoding, known, errors), settings)


def is_time_index(index: pd.Index) -> bool:
    """Tell whether an index holds the times of its rows. Bare dates are those of nights."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        return not index.is_normalized
    return index.inferred_type in ("datetime", "timedelta64")


def _index_as_columns(frame: pd.DataFrame, settings: ReadingSettings, timed: bool) -> pd.DataFrame:
    """An index of times is the time, whatever its name. Other levels count if they have names."""
    headers = [str(header) for header in frame.columns]
    if timed and is_time_index(frame.index) and not find_column(headers, "time", settings.columns):
        frame = frame.rename_axis("time")
    levels = [name for name in frame.index.names if name and str(name) not in headers]
    return (frame.reset_index(levels) if levels else frame).reset_index(drop=True)


def text_table(layout: delimited.TextLayout, settings: ReadingSettings) -> Table:
    """Return the table that a text file holds in this layout."""
    headers = tuple(map(unguarded, layout.headers))
    timed = find_column(headers, "time", settings.columns) is not None
    blocks = functools.partial(delimited.read_blocks, layout, timed=timed)
    return Table(str(layout.source), headers, settings, blocks, layout)


def _data_sheet(workbook: Source, known: set[str]) -> Source:
    """Return the sheet that has the expected columns. The others may hold notes or totals."""
    sheets = workbook.sheets()
    if len(sheets) < 2:
        return workbook
    layouts = (delimited.find_layout(sheet, "", known, "strict") for sheet in sheets)
    matches = [delimited.count_names(layout.headers, known) for layout in layouts]
    enough = min(2, max(matches))
    likely = [sheet for sheet, count in zip(sheets, matches, strict=True) if count >= enough]
    if len(likely) > 1:
        raise WristsleepError(
            f"{workbook}: its sheets '{likely[0].sheet}' and '{likely[1].sheet}' could each be the "
            "table. Save each sheet as a file of its own."
        )
    return likely[0]


def read_table(
    source: TableSource,
    settings: ReadingSettings | None = None,
    expected: Iterable[str] = (),
    text: Iterable[str] = (),
) -> pd.DataFrame:
    """Return a table with numbers as numbers, and NaN or None where a cell is missing.

    The columns in `expected`, `text` and `IDENTIFIERS` are found in any letter case or under
    another usual name, and take the name asked for. The last two kinds always stay text.
    """
    textual = (*text, *IDENTIFIERS)
    roles = (*expected, *textual)
    table = open_table(source, settings or ReadingSettings(), roles)
    renamed = {header: role for role in reversed(roles) if (header := table.find(role))}
    cells = table.read()
    columns = {}
    for header in filter(None, table.headers):
        name = renamed.get(header, header)
        columns[name] = values(cells[header], table.decimal, as_text=name in textual)
    return pd.DataFrame(columns)


def names(cells: pa.Array) -> tuple[list[str], np.ndarray]:
    """Like `distinct`, for names: accents and spaces are made plain, and our guard removed."""
    texts, codes = distinct(cells)
    tidied = [unicodedata.normalize("NFC", unguarded(text)).replace("\xa0", " ") for text in texts]
    position = {text: at for at, text in enumerate(dict.fromkeys(tidied))}
    if len(position) == len(texts):
        return tidied, codes
    return list(position), np.array([position[text] for text in tidied], np.int32)[codes]


def values(cells: pa.Array, decimal: str = "", as_text: bool = False) -> np.ndarray:
    """Return a column as numbers if all of it is numbers, and otherwise as text."""
    if not as_text and not is_text(cells):
        return np.asarray(cells)
    if not as_text and not pc.any(pc.match_substring_regex(cells, r"^\s*0\d")).as_py():
        try:
            numbers = to_numbers(cells, decimal)
        except CellError:
            pass
        else:
            whole = (np.abs(numbers) < 2**53).all() and (numbers == np.round(numbers)).all()
            return numbers.astype(np.int64) if whole else numbers
    texts, codes = names(cells)
    # "None" and "-" are fair values of a drug or a group; "NA" is a fair name.
    missing = ("",) if as_text else tuple(text for text in MISSING if text not in ("none", "-"))
    return np.array([None if text.lower() in missing else text for text in texts], object).take(
        codes
    )


def covariate(value: Any) -> str | float | None:
    """Return a cell as a plain number or text; None if it is missing."""
    if isinstance(value, str):
        return str(value)
    if pd.isna(value):
        return None
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    return value if isinstance(value, int | float) else str(value)


def _without_empty_rows(cells: Cells) -> Cells:
    kept = np.zeros(len(next(iter(cells.values()))), bool)
    for column in sorted(cells.values(), key=is_text):  # Numbers are quicker to look through.
        kept |= filled(column)
        if kept.all():
            return cells
    return {header: column.filter(kept) for header, column in cells.items()}


def _plain(cells: Any) -> pa.Array:
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    if pa.types.is_duration(cells.type):
        return pa.array(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        return pa.array(map(str, cells.to_pylist()), pa.string())
    return cells


def _frame_blocks(
    frame: pd.DataFrame, positions: Sequence[int], _: Collection[int]
) -> Iterator[list[pa.Array]]:
    def column(series: pd.Series) -> pa.Array:
        try:
            return _plain(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # Mixed types.
            return _plain(pa.array(series.astype("string"), from_pandas=True))

    def written(series: pd.Series) -> pd.Series:
        """Arrow would put date objects with different offsets into one zone."""
        if isinstance(series.dtype, pd.PeriodDtype):  # Arrow would give their running numbers.
            return pd.Series(pd.PeriodIndex(series).to_timestamp())
        dated = series.dtype == object and pd.api.types.infer_dtype(series) == "datetime"
        return series.astype("string") if dated else series

    yield [column(written(frame.iloc[:, position])) for position in positions]


@contextmanager
def _parquet(source: Source) -> Iterator[Any]:
    import pyarrow.parquet

    limits.check_size(source, source.size)
    with source.open() as file:
        try:
            parquet = pyarrow.parquet.ParquetFile(file, pre_buffer=False)
            limits.check_samples(source, parquet.metadata.num_rows)
            limits.check_expansion(source, source.size, parquet.metadata.num_rows)
            yield parquet
        except (pa.ArrowException, UnicodeError) as error:
            raise WristsleepError(
                f"{source}: is a damaged Parquet file ({error}). Export or copy it again."
            ) from None


def _parquet_blocks(
    source: Source, positions: Sequence[int], _: Collection[int]
) -> Iterator[list[pa.Array]]:
    with _parquet(source) as parquet:
        headers = [parquet.schema_arrow.names[position] for position in positions]
        for batch in parquet.iter_batches(2**18, columns=headers, use_threads=False):
            batch.validate(full=True)
            yield [_plain(batch[header]) for header in headers]
