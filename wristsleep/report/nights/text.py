"""The sleep that `stage` found, as it prints it."""

from collections.abc import Iterable

import pandas as pd

from wristsleep.core.errors import printable
from wristsleep.core.validity import describe_exclusions
from wristsleep.report.nights.layout import exclusions, night_cells, people_cells
from wristsleep.staging.track import Track

_MOST_ROWS = 20
_IN_UTC = (
    "Where the files give no local time, dates and clock times are in UTC: "
    "give the wearer's zone with --timezone."
)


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


def zone_caution(tracks: Iterable[Track], zone: str) -> str:
    """Say so if any night's times of day are in UTC only because no zone is known."""
    in_utc = not zone and any(
        each.clock.kind in ("unix", "zoned")
        and not (each.clock.has_local_zone or each.covariates.get("timezone"))
        for each in (track.features for track in tracks if track.periods)
    )
    return _IN_UTC if in_utc else ""


def _table(cells: pd.DataFrame) -> str:
    return cells.map(printable).to_string(index=False)
