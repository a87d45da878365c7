"""Write a result whose fields are figures and tables."""

from dataclasses import fields
from typing import Any

import pandas as pd

from wristsleep.io.outputs import OutputFolder

_WRITTEN_ELSEWHERE = ("parameters", "rows")


def headline(result: Any) -> dict[str, Any]:
    """Return the fields that the result prints, which leave out its tables."""
    return {each.name: getattr(result, each.name) for each in fields(result) if each.repr}


def write_tables(result: Any, folder: OutputFolder) -> None:
    """Write each table that has rows as `<field>.csv`."""
    for name, value in vars(result).items():
        if isinstance(value, pd.DataFrame) and len(value) and name not in _WRITTEN_ELSEWHERE:
            folder.csv(f"{name}.csv", value)
