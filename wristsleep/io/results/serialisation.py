"""Results as CSV that a spreadsheet will not run, and as JSON that any parser accepts."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from wristsleep.io.tables.formulas import guarded

if TYPE_CHECKING:
    import pandas as pd


def guarded_table(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Return the table with every text cell and column name guarded."""
    safe = frame.rename(columns=_written)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "biufmM":
            continue
        texts = (cell for cell in column.unique().tolist() if isinstance(cell, str))
        if any(_written(cell) != cell for cell in texts):
            safe.isetitem(position, column.astype(object).map(_written).array)
    return safe


def _written(cell: Any) -> Any:
    """Guard a cell. Python 3.11 leaves a lone carriage return unquoted, which would end the row."""
    return guarded(cell.replace("\r", "\n")) if isinstance(cell, str) else cell


def plain(value: Any) -> Any:
    """Return the value in JSON's own types. What is not a finite number becomes None."""
    if value is None or type(value) is int:
        return value
    if isinstance(value, str | PurePath):  # A file's name need not be valid Unicode.
        return str(value).encode(errors="backslashreplace").decode()
    if is_dataclass(value) and not isinstance(value, type):
        return plain(asdict(value))
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def json_text(value: Any) -> str:
    """Return indented JSON; dataclasses, paths and numpy values are welcome."""
    return json.dumps(plain(value), indent=2, allow_nan=False) + "\n"
