"""The table of estimates that every statistical report shows."""

import pandas as pd

from wristsleep.dynamics.estimation import parameter_warnings
from wristsleep.report.page import Block, Text, interval, number
from wristsleep.report.tables import TableLayout, shown, value


def estimates_blocks(parameters: pd.DataFrame, caption: str = "") -> list[Block]:
    """Return `parameters.csv` as a table, after a warning for each kind of doubtful estimate."""
    warnings = [Text(text, "warning") for text in parameter_warnings(parameters)]
    return [*warnings, shown(parameters, caption, ESTIMATES)]


def interval_if_any(lower: float, upper: float, spec: str = "") -> str:
    """Return an interval in words, or nothing if there is none."""
    return "" if pd.isna(lower) else interval((lower, upper), spec)


ESTIMATES: TableLayout = {
    "Parameter": value("name"),
    "Estimate": value("estimate", ".4g"),
    "Standard error": lambda row: "" if pd.isna(row["se"]) else number(row["se"]),
    "95% interval": lambda row: interval_if_any(row["lower"], row["upper"]),
    "Status": value("status"),
}
