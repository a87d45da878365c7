"""One recording's rows of a table that many share, which each process parses only once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa

from wristsleep.core import limits
from wristsleep.core.arrays import Ints
from wristsleep.core.covariates import spelling
from wristsleep.io.tables.reader import Cells, Table, names
from wristsleep.io.tables.separation import rows_by_code
from wristsleep.io.tables.sources import Source

RowChoice = tuple[tuple[str, str], ...]
"""Headers, each with the text that a row must hold there."""

_Answer = TypeVar("_Answer")
_BLOCKS_IN_PART = 32
_MOST_ANSWERS = 16
_answers: dict[Hashable, tuple[Any, int]] = {}
"""What was last learned from files, oldest first, and the bytes that each answer holds."""


@dataclass(frozen=True, eq=False)
class _Part:
    """Consecutive rows, and which of them each recording has."""

    cells: Cells
    before: int
    rows: dict[tuple[str, ...], Ints]

    @property
    def size(self) -> int:
        return int(sum(cells.nbytes + 4 * len(cells) for cells in self.cells.values()))


def chosen_batches(
    source: Source,
    table: Table,
    choice: RowChoice,
    headers: Iterable[str],
    numbers: Iterable[str | None] = (),
) -> Iterator[tuple[Cells, Ints]]:
    """Like `Table.batches`, for the chosen rows, with their positions in the table."""
    owners = tuple(header for header, _ in choice)
    columns, typed = tuple(dict.fromkeys((*headers, *owners))), tuple(numbers)

    def parts() -> Iterator[_Part]:
        return _parts(table.batches(columns, typed), owners)

    question = (table.settings.encoding, table.headers, owners, columns, typed)
    held = once(source, question, lambda: _held(parts()), lambda own: sum(p.size for p in own))
    wanted = tuple(spelling(text) for _, text in choice)
    for part in held or parts():
        if (rows := part.rows.get(wanted)) is not None:
            yield {h: cells.take(rows) for h, cells in part.cells.items()}, part.before + rows


def once(
    source: Source,
    question: Hashable,
    answer: Callable[[], _Answer],
    size: Callable[[_Answer], int] = lambda _: 0,
) -> _Answer:
    """Return an answer about a file, which is kept while the file stays as it is."""
    key = source.version, question
    if (entry := _answers.pop(key, None)) is None:
        entry = (found := answer()), size(found)
    _answers[key] = entry
    while len(_answers) > _MOST_ANSWERS or (
        sum(held for _, held in _answers.values()) > limits.MAX_SHARED_BYTES
    ):
        del _answers[next(iter(_answers))]
    return cast(_Answer, entry[0])


def _held(parts: Iterator[_Part]) -> list[_Part]:
    """Return all the parts, or none if they are too large to keep."""
    held, size = [], 0
    for part in parts:
        held.append(part)
        if (size := size + part.size) > limits.MAX_SHARED_BYTES:
            return []
    return held


def _parts(batches: Iterator[Cells], owners: Sequence[str]) -> Iterator[_Part]:
    before = 0
    for cells in _joined(batches):
        texts, codes = zip(*(names(cells[header]) for header in owners), strict=True)
        found = defaultdict(list)
        for rows in rows_by_code(np.asarray(np.ravel_multi_index(codes, list(map(len, texts))))):
            key = (spelling(own[code[rows[0]]]) for own, code in zip(texts, codes, strict=True))
            found[tuple(key)].append(rows)
        yield _Part(cells, before, {k: np.sort(np.concatenate(own)) for k, own in found.items()})
        before += len(codes[0])


def _joined(batches: Iterator[Cells]) -> Iterator[Cells]:
    """Join blocks, since people who take turns have a few rows in each. Their types may differ."""
    blocks: list[Cells] = []

    def joined() -> Cells:
        return {h: pa.concat_arrays([cells[h] for cells in blocks]) for h in blocks[0]}

    for cells in (cells for cells in batches if len(next(iter(cells.values())))):
        alike = not blocks or all(cells[h].type == blocks[0][h].type for h in cells)
        if not alike or len(blocks) == _BLOCKS_IN_PART:
            yield joined()
            blocks.clear()
        blocks.append(cells)
    if blocks:
        yield joined()
