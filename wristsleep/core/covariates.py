"""Covariates: whether a column holds numbers or categories, its typing errors, and its name."""

import re
import unicodedata
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.arrays import Bools
from wristsleep.core.errors import WristsleepError

Column = NDArray[np.float64] | NDArray[np.str_]
"""Numbers with NaN for an empty cell, or categories with "" for one."""

CONTROLS = ("placebo", "vehicle", "control", "baseline")
"""Categories that the others are compared with."""
BASELINE_NAME = re.compile(
    r"(baseline|bl|screening|run[-_]?in|(pre|before)([-_]?(treatment|intervention|dose|test))?)"
    r"[-_]?(night|visit|week|n)?[-_]?\d*"
)
"""The `spelling` of a category that marks nights before treatment, such as "Baseline 2"."""
PREFIX = "covariate_"

_NUMBER = re.compile(r"[+-]?(0|[1-9]\d*)([.,]\d+)?")
"""Without leading zeros, which mark a code such as 007."""
_ANY_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_LOOKALIKES = str.maketrans("OoIl", "0011")


def holds_numbers(cells: Iterable[str]) -> bool:
    """Say whether a column of text was meant as numbers, so that a word in it is a typing error.

    It was if most of its different values are numbers, or if one has a letter for a digit, as 1O
    has. Doses beside "placebo" are categories.
    """
    distinct = set(cells) - {""}
    numbers = set(filter(_NUMBER.fullmatch, distinct))
    words = distinct - numbers
    if numbers and any(
        w[0].isdigit() and _NUMBER.fullmatch(w.translate(_LOOKALIKES)) for w in words
    ):
        return True
    named_control = any(word.lower() in CONTROLS for word in words)
    return not named_control and len(numbers) > max(2, len(distinct) / 2)


def typed_column(name: str, values: NDArray[np.generic], numeric: bool = False) -> Column:
    """Return a covariate's values as floats or as categories, and refuse typing errors.

    Give it every value of the study at once. With `numeric`, categories are refused too.
    """
    if values.dtype.kind in "iufb":
        if np.isinf(numbers := values.astype(np.float64)).any():
            raise WristsleepError(f"'{name}' holds an infinite value. Correct it.")
        return numbers
    texts = values.astype(np.str_)
    distinct, index = np.unique(texts, return_inverse=True)
    cells = [str(cell) for cell in distinct]
    if not (numeric or holds_numbers(cells)):
        return texts
    if stray := [cell for cell in cells if cell and not _ANY_NUMBER.fullmatch(cell)]:
        raise WristsleepError(f"'{stray[0]}' in '{name}' is not a number. Correct it.")
    return np.array([float(cell.replace(",", ".") or "nan") for cell in cells])[index]


def spelling(name: str) -> str:
    """Return a name without what varies in typing it: case, spaces and a final full stop."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def is_missing(values: Column) -> Bools:
    """Mark the empty cells."""
    return np.asarray(np.isnan(values) if values.dtype.kind == "f" else values == "")


def column_names(covariates: Iterable[str], own: Collection[str]) -> dict[str, str]:
    """Return each covariate's header in a table whose `own` columns it must not overwrite."""
    headers = {name: name for name in covariates}
    for name in [name for name in headers if name in own]:
        header = PREFIX + name
        while header in headers:
            header = PREFIX + header
        headers[name] = header
    return headers


def covariate_names(headers: Collection[str], own: Collection[str]) -> dict[str, str]:
    """Undo `column_names`: return the covariate that each of a table's other columns holds."""
    names = {header: header for header in headers if header not in own}
    return names | {header: name for name in own if (header := header_for(name, names)) in names}


def header_for(name: str, headers: Collection[str]) -> str:
    """Return the header under which `column_names` put a covariate; else the name itself."""
    while PREFIX + name in headers:
        name = PREFIX + name
    return name
