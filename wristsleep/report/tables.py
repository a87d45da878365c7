"""Tables as a reader wants them: headings in words, and estimates beside their intervals."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from wristsleep.report.page import UNDEFINED, PageTable, interval, number

Cell = Callable[[Mapping[str, Any]], object]
TableLayout = Mapping[str, Cell]
"""The heading of each column, and how to make its cell from a row."""

_HEADINGS = {"minus2loglik": "-2 log L", "bic": "BIC", "sd": "SD", "df": "df", "p": "p"}
_LIKELIHOODS = ("minus2loglik", "bic", "change", "fall")


def laid_out(table: pd.DataFrame, layout: TableLayout) -> pd.DataFrame:
    """Return the table with a column for each heading of the layout."""
    records = (dict(zip(table.columns, row, strict=True)) for row in table.itertuples(index=False))
    rows = [[cell(row) for cell in layout.values()] for row in records]
    return pd.DataFrame(rows, columns=list(layout), dtype=object)


def shown(table: pd.DataFrame, caption: str, layout: TableLayout | None = None) -> PageTable:
    """Return a page's block for a table that has a file of its own. Every row is shown."""
    cells = laid_out(table, layout or default_layout(table))
    return PageTable("", cells, caption, most_rows=len(table))


def default_layout(table: pd.DataFrame) -> TableLayout:
    """Show every column under its own name, with p values and likelihoods in their formats."""
    layout = {}
    for name in table.columns:
        first, *rest = words = name.split("_")
        heading = [_HEADINGS.get(first, first.capitalize()), *(_HEADINGS.get(w, w) for w in rest)]
        spec = ",.2f" if first in _LIKELIHOODS else ""
        layout[" ".join(heading)] = p_value(name) if "p" in words else value(name, spec)
    return layout


def p_text(p: float) -> str:
    """Return a p value as every report writes it."""
    return "<0.001" if p < 0.001 else number(p, ".3f")


def p_phrase(p: float) -> str:
    """Return "p = 0.012" or "p < 0.001"."""
    return f"p = {p_text(p)}".replace("= <", "< ")


def value(name: str, spec: str = "") -> Cell:
    """Show one column."""
    return lambda row: number(row[name], spec)


def p_value(name: str = "p") -> Cell:
    """Show a column of p values."""
    return lambda row: p_text(row[name])


def ends(name: str, spec: str = "", limits: tuple[str, str] | None = None) -> Cell:
    """Show a column's interval, from the columns `limits`: by default name_low and name_high."""
    low, high = limits or (f"{name}_low", f"{name}_high")
    return lambda row: interval((row[low], row[high]), spec)


def with_interval(name: str, spec: str = "", limits: tuple[str, str] | None = None) -> Cell:
    """Show a column, and its interval in brackets."""

    def cell(row: Mapping[str, Any]) -> str:
        text = number(row[name], spec)
        return text if text == UNDEFINED else f"{text} ({ends(name, spec, limits)(row)})"

    return cell
