"""The table of estimates that every statistical report shows."""

import pandas as pd

from wristsleep.dynamics.doubts import doubts
from wristsleep.report.page import Block, Table, Text, interval, number


def estimates_blocks(parameters: pd.DataFrame, caption: str = "") -> list[Block]:
    """Return `parameters.csv` as a table, after a warning for each kind of doubtful estimate."""
    shown = pd.DataFrame(
        {
            "Parameter": parameters["name"],
            "Estimate": parameters["estimate"].map(lambda value: number(value, ".4g")),
            "Standard error": ["" if pd.isna(se) else number(se) for se in parameters["se"]],
            "95% interval": list(map(interval_if_any, parameters["lower"], parameters["upper"])),
            "Status": parameters["status"],
        }
    )
    warnings = [Text(text, "warning") for text in doubts(parameters.itertuples())]
    return [*warnings, Table("", shown, caption, most_rows=len(shown))]


def interval_if_any(lower: float, upper: float, spec: str = "") -> str:
    """Return an interval in words, or nothing if there is none."""
    return "" if pd.isna(lower) else interval((lower, upper), spec)
