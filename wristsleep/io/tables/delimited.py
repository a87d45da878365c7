"""Delimited text: find the header and the separator, then parse the rows block by block."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv

from wristsleep.core import limits
from wristsleep.core.errors import WristsleepError
from wristsleep.core.threads import threaded_map
from wristsleep.io.tables.cells import decimal_mark
from wristsleep.io.tables.columns import ALL_UNITS, name_and_unit, plain_name, plain_unit
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import Errors, head, text_blocks

_DELIMITERS = "\t;,| "
_LINES = 200
"""How far down a header is looked for."""
_SAMPLE_ROWS = 20
_TAIL = 2**16
"""Twice the longest cycle of rows that gzip can shrink to nothing."""
_MOST_REPEATS = 3
_MOST_THREADS = 4
_DIVIDED = re.compile(r"[\t;,|]")
"""In a header with any of these, spaces are within names."""
_WORD = re.compile(r"(?m)^[# ]*[^\W\d_]")
_PLAIN_NUMBER = re.compile(
    r"(?!(19|20)\d{12}(\d{3}|\d{6}|[.,]\d+)?$)(-?\d+([.,]\d+)?([eE][+-]?\d+)?)?"
)
"""Compact stamps such as 20240501223006125 are not: they have more digits than a float."""


@dataclass(frozen=True)
class TextLayout:
    """How a text file holds its table."""

    source: Source
    encoding: str
    delimiter: str
    headers: tuple[str, ...]
    """Empty for a column without a name."""
    units: tuple[str, ...]
    decimal: str
    numeric: frozenset[int]
    """The positions of the columns that begin with plain numbers."""
    header_line: str
    skipped_lines: int


class _Merit(NamedTuple):
    """How well a line serves as the header, in order of importance."""

    names: int
    fits: bool
    """Whether it has a name for most cells of the usual row."""
    divided: bool


def find_layout(source: Source, encoding: str, expected: set[str], errors: Errors) -> TextLayout:
    """Take as the header the line with most of the expected names that best fits the rows below."""
    lines = head(source, encoding, errors).split("\n")[:_LINES]
    if not any(line.strip() for line in lines):
        raise WristsleepError(f"{source}: is empty. Export or copy it again.")
    merit, delimiter, at = _best_reading(lines[:_SAMPLE_ROWS], expected)
    # Most files begin with their header, and need no search.
    if at or not merit.fits or merit.names < min(2, len(cells_of(lines[0], delimiter))):
        _, delimiter, at = _best_reading(lines, expected)
    rows = [cells_of(line, delimiter) for line in lines]
    headers = (rows[at][0].lstrip("# "), *rows[at][1:])
    if len(headers) > limits.MAX_COLUMNS:
        raise WristsleepError(
            f"{source}: has more than the limit of {limits.MAX_COLUMNS:,} columns. "
            "Save it with a row for each sample or epoch."
        )
    units = rows[at + 1] if at + 1 < len(rows) and _are_units(rows[at + 1]) else []
    body = at + 1 + bool(units)
    return TextLayout(
        source=source,
        encoding=encoding,
        delimiter=delimiter,
        headers=headers,
        units=tuple(map(plain_unit, units)),
        decimal=decimal_mark([cell for row in rows[body:] for cell in row], delimiter),
        numeric=_numeric_columns(rows[body : body + _SAMPLE_ROWS]),
        header_line=lines[at],
        skipped_lines=body,
    )


def read_blocks(
    layout: TextLayout, positions: Sequence[int], numbers: Collection[int], timed: bool = False
) -> Iterator[list[pa.Array]]:
    """Yield some columns, a block of rows at a time. They are text, unless among `numbers`."""
    typed = layout.numeric.intersection(numbers)

    def parsed(index: int, block: str) -> list[pa.Array]:
        return (
            _regular(layout, block, positions, typed)
            or (typed and _regular(layout, block, positions, ()))
            or _irregular(layout, block, positions, index)
        )

    blocks = enumerate(_unrepeated(layout) if timed else _row_blocks(layout))
    # The head is parsed alone, since it is all that some callers want.
    yield from itertools.starmap(parsed, itertools.islice(blocks, 1))
    threads = min(pa.cpu_count(), _MOST_THREADS)  # One, in the workers of a batch.
    yield from threaded_map(lambda numbered: parsed(*numbered), blocks, threads)


def _unrepeated(layout: TextLayout) -> Iterator[str]:
    """Yield the text below the header, unless it is the same rows over and over."""
    repeats = 0
    for block in _row_blocks(layout):
        repeats = repeats + 1 if _comes_round(block) else 0
        if repeats == _MOST_REPEATS:
            raise WristsleepError(
                f"{layout.source}: repeats the same rows, times included, for megabytes, as no "
                "recording does. Export it again."
            )
        yield block


def line_of(layout: TextLayout, value: str) -> int | None:
    """Return the number of the first line that has a cell with this value."""
    edge = rf'[^{re.escape(layout.delimiter)}\s"]'
    cell = re.compile(rf"(?<!{edge}){re.escape(value)}(?!{edge})")
    for index, block in enumerate(_row_blocks(layout)):
        if value in block and (match := cell.search(block)):
            return _first_line(layout, index) + block.count("\n", 0, match.start())
    return None


def is_title(line: str, delimiter: str, width: int) -> bool:
    """Tell whether a line above rows of so many cells is no header: it does not name each."""
    cells = cells_of(line, delimiter)
    return bool(cells[0]) and not cells[0][0].isdigit() and sum(map(bool, cells)) != width


def count_names(headers: Sequence[str], expected: set[str]) -> int:
    """Return how many of the expected names are among the headers."""
    return len(expected & {name for h in headers for name in (name_and_unit(h)[0], plain_name(h))})


def _comes_round(block: str) -> bool:
    """Tell whether a block's first row is there again near its end, a megabyte further on."""
    row = block[: block.find("\n") + 1]
    return len(block) > 8 * _TAIL and any(map(str.isdigit, row)) and f"\n{row}" in block[-_TAIL:]


def _first_line(layout: TextLayout, index: int) -> int:
    """Lines are counted only for a message, by reading the earlier blocks again."""
    earlier = itertools.islice(_row_blocks(layout), index)
    return layout.skipped_lines + 1 + sum(block.count("\n") for block in earlier)


def _numeric_columns(rows: list[list[str]]) -> frozenset[int]:
    columns = enumerate(itertools.zip_longest(*rows, fillvalue=""))
    return frozenset(at for at, cells in columns if all(map(_PLAIN_NUMBER.fullmatch, cells)))


def cells_of(line: str, delimiter: str) -> list[str]:
    """Return the cells of one line, trimmed."""
    if '"' not in line:
        cells = line.split(None if delimiter == " " else delimiter) or [""]
    else:
        quoted = line[: csv.field_size_limit()]
        cells = next(csv.reader([quoted], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _width(row: list[str]) -> int:
    width = len(row)
    while width and not row[width - 1]:
        width -= 1
    return width


def _best_reading(lines: list[str], expected: set[str]) -> tuple[_Merit, str, int]:
    """Return the best header's merit, its delimiter and its position."""
    text = "".join(lines)
    readings = (
        (merit, delimiter, at)
        for delimiter in _DELIMITERS
        if delimiter == "\t" or delimiter in text
        for at, merit in _merits([cells_of(line, delimiter) for line in lines], expected)
        if delimiter != " " or not _DIVIDED.search(lines[at])
    )
    return max(readings, key=lambda reading: reading[0], default=(_Merit(0, False, False), "\t", 0))


def _merits(rows: list[list[str]], expected: set[str]) -> Iterator[tuple[int, _Merit]]:
    widths = Counter(_width(row) for row in rows[::-1] if any(row))
    usual = widths.most_common(1)[0][0] if widths else 1
    for at, row in enumerate(rows):
        if _WORD.search("\n".join(row)):
            cells = [cell for cell in row[: limits.MAX_COLUMNS] if cell]
            fits = _width(row) >= usual and len(cells) > usual / 2
            yield at, _Merit(count_names(cells, expected), fits, usual > 1)


def _are_units(row: list[str]) -> bool:
    if row.count("[]") >= 2:  # As Noxturnal writes, whatever columns were added since.
        return True
    return any(row) and all(
        cell[0] + cell[-1] in ("[]", "()") or plain_unit(cell) in ALL_UNITS for cell in row if cell
    )


def _row_blocks(layout: TextLayout) -> Iterator[str]:
    """Yield the text below the header."""
    pending = ""
    for index, block in enumerate(text_blocks(layout.source, layout.encoding)):
        if index == 0:
            block = "".join(block.split("\n", layout.skipped_lines)[layout.skipped_lines :])
        # A quoted cell may hold a line end, and must not be cut there.
        if not pending and '"' in block and block.count('"') % 2:
            pending = block
            continue
        block, pending = pending + block, ""
        yield block
    if pending:
        yield pending


def _regular(
    layout: TextLayout, block: str, positions: Sequence[int], typed: Collection[int]
) -> list[pa.Array] | None:
    """Parse quickly, if every row has the same cells."""
    delimiter = layout.delimiter
    quoted = '"' in block
    if "#" in block or _repeats_header(layout, block):
        return None
    if quoted and (f'{delimiter} "' in block or block.count('"') % 2):
        return None
    width = len(cells_of(block[: block.find("\n")], delimiter))
    names = [str(position) for position in range(width)]
    wanted = [str(position) for position in positions]
    spare = names[len(layout.headers) :]
    if not len(layout.headers) - 1 <= width <= len(layout.headers) + 1 or max(positions) >= width:
        return None
    data = block.encode(errors="replace")
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types={
                    str(at): pa.float64() if at in typed else pa.string() for at in range(width)
                },
                decimal_point=layout.decimal or ".",
                include_columns=[*dict.fromkeys(wanted), *spare],
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    table = table.combine_chunks()
    if not len(table) or any(table[name].null_count < len(table) for name in spare):
        return None
    return [table[name].chunk(0) for name in wanted]


def _repeats_header(layout: TextLayout, block: str) -> bool:
    """Logs that were joined end to end have a header between them."""
    letter = next(filter(str.isalpha, layout.header_line), "")
    return letter in block and layout.header_line in block


def _irregular(
    layout: TextLayout, block: str, positions: Sequence[int], index: int
) -> list[pa.Array]:
    """Parse rows that may be short, blank, comments or the header again."""
    width = len(layout.headers)
    header = cells_of(layout.header_line, layout.delimiter)
    reader = csv.reader(
        io.StringIO(block), delimiter=layout.delimiter, skipinitialspace=True, strict=True
    )
    rows = []
    try:
        for row in reader:
            if not row or (row[0].startswith("#") and (width == 1 or len(row) != width)):
                continue
            if any(cell.strip() for cell in row[width:]):
                raise csv.Error(f"{_width(row)} cells under a header of {width}")
            if row[0].strip() != header[0] or [cell.strip() for cell in row] != header:
                rows.append(row + [""] * (width - len(row)))
    except csv.Error as error:
        line = _first_line(layout, index) + reader.line_num - 1
        raise WristsleepError(
            f"{layout.source}, line {line}: {error}. Correct that row: "
            "a cell that holds the separator needs quotes, and quotes need closing."
        ) from None
    return [pa.array([row[at] or None for row in rows], pa.string()) for at in positions]
