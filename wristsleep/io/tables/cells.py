"""Cells as numbers or as text, however a spreadsheet spelled them."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wristsleep.core.arrays import Bools, Floats, Ints
from wristsleep.core.errors import WristsleepError

MISSING = ("", "na", "n/a", "nan", "null", "none", "#n/a", "-", "--", ".")

_GROUPED = r"^[+-]?[1-9]\d{{0,2}}({0}\d{{3}})+({1}\d*)?$"
_COMMA_GROUPED = _GROUPED.format(",", r"\.")
_POINT_GROUPED = _GROUPED.format(r"\.", ",")
_SPACE_GROUPED = _GROUPED.format("[ '’]", "[.,]")
_NUMBER = r"^(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)$"


class CellError(ValueError):
    """A cell that cannot be read. The table that it came from adds the file and the line."""

    def __init__(self, value: str, problem: str) -> None:
        super().__init__(value, problem)
        self.value, self.problem = value, problem


@contextmanager
def named_cells(name: object, line_of: Callable[[str], int | None] | None = None) -> Iterator[None]:
    """Turn a `CellError` into a message that names the file and, if it can be found, the line."""
    try:
        yield
    except CellError as error:
        line = line_of(error.value) if line_of and error.value else None
        place = f"{name}, line {line}" if line else name
        value = repr(error.value[:60]) if error.value else "an empty cell"
        raise WristsleepError(f"{place}: {value} {error.problem}.") from None


def is_text(cells: pa.Array) -> bool:
    """Tell text from the typed columns of Parquet files and data frames."""
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def to_text(cells: pa.Array) -> pa.Array:
    """Return trimmed text, null where a cell is empty."""
    text = pc.utf8_trim_whitespace(cells if is_text(cells) else cells.cast(pa.string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def filled(cells: pa.Array) -> Bools:
    """Mark the cells that are not empty."""
    if is_text(cells):
        empty = pc.or_kleene(pc.utf8_is_space(cells), pc.equal(pc.binary_length(cells), 0))
        return ~np.asarray(empty.fill_null(True))
    return ~np.asarray(pc.is_null(cells, nan_is_null=True))


def distinct(cells: pa.Array) -> tuple[list[str], np.ndarray]:
    """Return the different texts in order of appearance, and which of them each cell holds."""
    written, codes = encoded(cells)
    trimmed = to_text(written).fill_null("").dictionary_encode()
    same = len(trimmed.dictionary) == len(written)
    return trimmed.dictionary.to_pylist(), codes if same else trimmed.indices.to_numpy()[codes]


def encoded(cells: pa.Array) -> tuple[pa.Array, Ints]:
    """Return the different cells in order of appearance, and which of them each row holds."""
    cells = cells.cast(pa.string()) if pa.types.is_null(cells.type) else cells
    dictionary = cells.dictionary_encode(null_encoding="encode")
    return dictionary.dictionary, dictionary.indices.to_numpy()


def decimal_mark(cells: list[str], delimiter: str) -> str:
    """Return the mark that a table's first cells show it to use, or "" if they do not."""
    text = "\n".join(cells)
    commas = re.findall(r"(?m)^[+−-]?\d[\d. ]*,\d+(?:[eE][+-]?\d+)?$", text) if "," in text else []
    if commas and (delimiter == ";" or not all(re.match(_COMMA_GROUPED, cell) for cell in commas)):
        return ","
    return "." if re.search(r"(?m)^[+−-]?[\d,]*\.\d+$", text) else ""


def to_numbers(cells: pa.Array, decimal: str = "") -> Floats:
    """Return float64 values, NaN where a cell is missing. Raise `CellError` for any other text."""
    commas = decimal == "," and is_text(cells)
    if not (commas and _any(pc.match_substring(cells, "."))):
        try:
            return _floats(pc.replace_substring(cells, ",", ".") if commas else cells)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass  # Only now pay for tidying.
    written = to_text(cells)
    text = pc.replace_substring(pc.utf8_normalize(written, "NFKC"), "−", "-")
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(MISSING, text.type)), None, text)
    text = _without_grouping(text, decimal)
    wrong = pc.invert(pc.match_substring_regex(text, _NUMBER))
    if _any(wrong):
        raise CellError(first(written, wrong), "is not a number. Correct it, or empty the cell")
    return _floats(text)


def with_dates(date_cells: pa.Array, time_cells: pa.Array) -> pa.Array:
    """Join a column of dates to one of times, if those are times of day."""
    times = to_text(time_cells).cast(pa.string())
    if not pc.all(pc.match_substring_regex(times, r"^\d\d?:")).as_py():
        return time_cells
    days = pc.replace_substring_regex(to_text(date_cells).cast(pa.string()), " 00:00:00.*", "")
    return pc.binary_join_element_wise(days, times, " ")


def first(cells: pa.Array, mask: pa.Array) -> str:
    """Return the first cell that the mask picks."""
    return str(cells.filter(mask)[0].as_py() or "")


def _floats(cells: pa.Array) -> Floats:
    return np.asarray(cells if cells.type == pa.float64() else cells.cast(pa.float64(), safe=False))


def _any(mask: pa.Array) -> bool:
    return bool(pc.any(mask).as_py())


def _without_grouping(text: pa.Array, decimal: str) -> pa.Array:
    spaced = pc.match_substring_regex(text, _SPACE_GROUPED)
    text = pc.if_else(spaced, pc.replace_substring_regex(text, "[ '’]", ""), text)
    if decimal == "," and _groups_with(text, ".", _POINT_GROUPED):
        text = pc.replace_substring(text, ".", "")
    elif decimal != "," and _groups_with(text, ",", _COMMA_GROUPED):
        if not decimal and not _any(pc.match_substring_regex(text, ",.*[.,]")):
            raise CellError(
                first(text, pc.match_substring(text, ",")),
                "could have a decimal comma or a thousands separator. "
                "Save the table with decimal points and no separators",
            )
        return pc.replace_substring(text, ",", "")
    return pc.replace_substring(text, ",", ".")


def _groups_with(text: pa.Array, mark: str, pattern: str) -> bool:
    marked = text.filter(pc.match_substring(text, mark))
    return len(marked) > 0 and pc.all(pc.match_substring_regex(marked, pattern)).as_py()
