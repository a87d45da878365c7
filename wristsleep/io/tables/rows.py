"""The rows of devices' text files, through the one reader of tables."""

import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wristsleep.core.arrays import Floats
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.tables import delimited
from wristsleep.io.tables.cells import decimal_mark, to_numbers, to_text
from wristsleep.io.tables.reader import Cells, Table
from wristsleep.io.tables.shared import RowChoice, chosen_batches
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import head


def below(source: Source, settings: ReadingSettings, lines: int, width: int = 0) -> Table:
    """Open the rows that follow some lines, with columns named "0", "1" and so on."""
    rows = head(source, settings.encoding).split("\n")[lines:]
    first = next((row for row in rows if any(map(str.isdigit, row))), "")
    delimiter = ";" if width == 1 else delimiter_of(first)
    width = width or first.count(delimiter) + 1
    cells = [cell.strip('" ') for row in rows for cell in row.split(delimiter)]
    layout = delimited.TextLayout(
        source=source,
        encoding=settings.encoding,
        delimiter=delimiter,
        headers=tuple(map(str, range(width))),
        units=(),
        decimal=decimal_mark(cells, delimiter),
        numeric=frozenset(range(width)),
        header_line="no header",
        skipped_lines=lines,
    )
    blocks = functools.partial(delimited.read_blocks, layout)
    return Table(str(source), layout.headers, settings, blocks, layout)


def delimiter_of(row: str) -> str:
    """Return the separator of a row. A comma is one only where there is no other."""
    return next((mark for mark in "\t;," if mark in row), ";")


def numbers(table: Table, cells: Cells, headers: Sequence[str]) -> Floats:
    """Return rows by columns, NaN where a cell is empty."""
    with table.naming_cells():
        return np.stack([to_numbers(cells[header], table.decimal) for header in headers], axis=1)


def counts(table: Table, cells: Cells, headers: Sequence[str]) -> Floats:
    """Like `numbers`, for columns of whole numbers, in which a mark can only group thousands."""
    return numbers(table, {header: _ungrouped(cells[header]) for header in headers}, headers)


def _ungrouped(cells: pa.Array) -> pa.Array:
    text = to_text(cells)
    grouped = pc.match_substring_regex(text, r"^[1-9]\d{0,2}([.,]\d{3})+$")
    plain = pc.match_substring_regex(text, r"^\d{1,3}$")
    # A program that writes three decimals writes them in every cell.
    decimals = pc.all(pc.match_substring_regex(text, r"^\d+[.,]\d{3}$")).as_py()
    if decimals or not pc.all(pc.or_(grouped, plain)).as_py():
        return cells
    return pc.replace_substring_regex(text, "[.,]", "")


def filled(cells: Cells, header: str) -> Cells:
    """Keep the rows that have a value in one column: a log's last row is often cut short."""
    present = to_text(cells[header]).is_valid()
    return {name: column.filter(present) for name, column in cells.items()}


def whole(table: Table, headers: Iterable[str], needed: str, choice: RowChoice = ()) -> Cells:
    """Return the rows, if any, that have a `needed` value: all of them, or one person's."""
    blocks: dict[str, list[pa.Array]] = {header: [] for header in headers}
    batches: Iterator[Cells]
    if choice and table.layout:
        batches = (cells for cells, _ in chosen_batches(table.layout.source, table, choice, blocks))
    else:
        batches = table.batches(blocks)
    for cells in batches:
        kept = filled(cells, needed)
        for header, parts in blocks.items():
            parts.append(kept[header])
    return {
        header: pa.concat_arrays(parts or [pa.array([], pa.string())])
        for header, parts in blocks.items()
    }


def texts(cells: pa.Array) -> list[str]:
    """Return each cell's text, without the spaces around it."""
    return list(to_text(cells).fill_null("").to_pylist())


def evenly(
    table: Table, headers: Sequence[str], start_s: float, step_s: float, whole_numbers: bool = False
) -> Iterator[tuple[Floats, Floats]]:
    """Yield the times and values of rows that have no stamps, a block at a time."""
    done = 0
    for cells in table.batches(headers, numbers=() if whole_numbers else headers):
        values = (counts if whole_numbers else numbers)(table, cells, headers).astype(np.float32)
        # A row with one empty cell is a sample, and keeps its place. An empty row is none.
        values = values[np.isfinite(values).any(axis=1)] if np.isnan(values).any() else values
        yield start_s + np.arange(done, done + len(values)) * step_s, values
        done += len(values)
