"""The sleep that `stage` found, as it prints it."""

import pandas as pd

from wristsleep.core.validity import describe_exclusions
from wristsleep.report.nights.layout import exclusions, night_cells, people_cells

_MOST_ROWS = 20


def staging_text(nights: pd.DataFrame, people: pd.DataFrame) -> str:
    """Return the nights if they are few, and each person's means if any has several."""
    if nights.empty:
        return "No sleep period was found."
    parts = []
    if len(nights) <= _MOST_ROWS:
        parts.append(_table(night_cells(nights, with_intervals=False)))
    if len(nights) > _MOST_ROWS or people["valid_nights"].max() > 1:
        parts.append("Means of the valid nights:\n" + _table(people_cells(people[:_MOST_ROWS])))
        if len(people) > _MOST_ROWS:
            parts[-1] += f"\nand {len(people) - _MOST_ROWS:,} more in people.csv"
    note = "Durations are minutes. They are estimates: nights.csv has an interval for each."
    if nights["tst_min_low"].isna().all():
        note = "Durations are estimates, in minutes."
    return "\n\n".join([*parts, f"{note} {describe_exclusions(exclusions(nights))}".strip()])


def _table(cells: pd.DataFrame) -> str:
    return cells.map(_printable).to_string(index=False)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
