"""Nights and people in a few readable columns, for the report, a notebook and the terminal."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from wristsleep.core.validity import VALIDITY_COLUMNS, Validity, count_exclusions

NightRow = Mapping[Any, Any]

_MEASURES = {
    "tib_min": "In bed",
    "tst_min": "Asleep",
    "efficiency_pct": "Eff. %",
    "sol_min": "Latency",
    "waso_min": "WASO",
    "light_min": "Light",
    "deep_min": "Deep",
    "rem_min": "REM",
}


def night_cells(nights: pd.DataFrame, with_intervals: bool = True) -> pd.DataFrame:
    """Return the main columns of `nights.csv` as text. Columns that tell nothing are left out."""
    layout: dict[str, Callable[[NightRow], str]] = {}
    for name in ("subject", "recording", "device"):
        if nights[name].nunique() > 1 and not (name == "recording" and _named_alike(nights)):
            layout[name.capitalize()] = _cell(name)
    layout |= {"Night": night_name, "Onset": _clock("onset"), "Offset": _clock("offset")}
    layout |= {head: _measure(name, with_intervals) for name, head in _MEASURES.items()}
    return _cells(nights, layout | {"Notes": remarks})


def people_cells(people: pd.DataFrame) -> pd.DataFrame:
    """Return the main columns of `people.csv` as text."""
    layout = {"Person": person_name, "Valid nights": _cell("valid_nights")}
    layout |= {"Onset": _clock("onset_mean"), "Offset": _clock("offset_mean")}
    layout |= {head: _whole(f"{name}_mean") for name, head in _MEASURES.items()}
    layout |= {"Social jetlag": _whole("social_jetlag_min"), "SRI": _whole("sri")}
    return _cells(people, layout | {"Naps": _cell("naps"), "Left out": _cell("left_out")})


def exclusions(nights: pd.DataFrame) -> dict[str, int]:
    """Count the periods that are not valid, by reason."""
    rows = nights.loc[~nights["valid"], list(VALIDITY_COLUMNS)].itertuples(index=False)
    return count_exclusions(Validity.from_cells(*row) for row in rows)


def night_name(row: NightRow) -> str:
    """Name a period by its date and the day of waking, or else by its number."""
    if pd.isna(row["date"]):
        return str(row["period"])
    return f"{row['date']} to {row['weekday'].capitalize()}"


def person_name(row: NightRow) -> str:
    """Name a subject, and any visit."""
    visit = row.get("visit")
    if visit is None or pd.isna(visit):
        return str(row["subject"])
    return f"{row['subject']} ({f'visit {visit:g}' if isinstance(visit, float | int) else visit})"


def remarks(row: NightRow) -> str:
    """Say what sets a period apart from an ordinary valid night."""
    words = [] if row["valid"] else ["NOT VALID"]
    words += [word for word in (row["kind"], row["bounds_source"]) if word in ("nap", "diary")]
    return ", ".join([*words, *filter(None, row["flags"].split(";"))])


def _cells(table: pd.DataFrame, layout: Mapping[str, Callable[[NightRow], str]]) -> pd.DataFrame:
    rows = table.to_dict("records")
    columns = {heading: [cell(row) for row in rows] for heading, cell in layout.items()}
    return pd.DataFrame({heading: cells for heading, cells in columns.items() if any(cells)})


def _named_alike(nights: pd.DataFrame) -> bool:
    return bool((nights["recording"] == nights["subject"]).all())


def _cell(name: str) -> Callable[[NightRow], str]:
    return lambda row: "" if pd.isna(row[name]) else str(row[name])


def _clock(name: str) -> Callable[[NightRow], str]:
    return lambda row: _cell(name)(row)[: len("HH:MM")]


def _whole(name: str) -> Callable[[NightRow], str]:
    return lambda row: "" if pd.isna(row.get(name)) else str(round(row[name]))


def _measure(name: str, with_interval: bool) -> Callable[[NightRow], str]:
    def cell(row: NightRow) -> str:
        value, low, high = (_whole(name + suffix)(row) for suffix in ("", "_low", "_high"))
        return f"{value} ({low}-{high})" if with_interval and low else value

    return cell
