"""The table of estimates that every statistical report shows."""

from collections.abc import Mapping

import pandas as pd

from wristsleep.core.validity import describe_exclusions
from wristsleep.dynamics.estimation import parameter_warnings
from wristsleep.report.page import Block, Text, interval, number
from wristsleep.report.tables import TableLayout, shown, value

INFERENCE = {
    "robust": Text(
        "Tests and intervals have the subject as their unit: errors are cluster-robust (CR2), with "
        "Satterthwaite's degrees of freedom.",
        "note",
    ),
    "paper": Text(
        "Tests and intervals are the paper's own (--inference paper). They take a subject's "
        "observations as independent, given the model, and find effects in noise too often.",
        "warning",
    ),
}


def exclusion_blocks(left_out: Mapping[str, int], caution: str = "") -> list[Block]:
    """Return what was left out, and what the stages cannot tell."""
    blocks = [Text(describe_exclusions(left_out), "note"), Text(caution, "warning")]
    return [block for block in blocks if block.text]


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
