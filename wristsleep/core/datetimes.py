"""Dated times as datetimes, for the tables that Python callers get."""

import pandas as pd

_TIME_COLUMNS = ("time", "start", "end", "date")


def with_datetimes(table: pd.DataFrame, zone: str = "") -> pd.DataFrame:
    """Return a table of epochs or nights with its ISO 8601 times as datetimes.

    Each keeps its wall-clock time. So a column of several UTC offsets holds `Timestamp` objects,
    unless they are all those of `zone`.
    """
    written = [name for name in _TIME_COLUMNS if name in table and table[name].dtype.kind == "O"]
    return table.assign(**{name: _datetimes(table[name], zone) for name in written})


def _datetimes(times: pd.Series, zone: str) -> pd.Series:
    if pd.api.types.infer_dtype(times) == "string":
        offsets = times.dropna().str.extract(r"([+-]\d\d:\d\d)$", expand=False)
        if offsets.notna().all() and zone:
            in_zone = pd.to_datetime(times, format="ISO8601", utc=True).dt.tz_convert(zone)
            wall = pd.to_datetime(times.str[:-6], format="ISO8601")
            if in_zone.dt.tz_localize(None).equals(wall):
                return in_zone
        if offsets.nunique(dropna=False) == 1:
            return pd.to_datetime(times, format="ISO8601")
    return times.map(lambda time: pd.Timestamp(time) if isinstance(time, str) else time)
