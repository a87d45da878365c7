"""Changes from baseline: from measured values to the rows that the trend model fits."""

from dataclasses import replace

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats
from wristsleep.core.errors import WristsleepError, naming
from wristsleep.core.measurements import Measurements
from wristsleep.dynamics.terms import numbered, require_one_spelling
from wristsleep.dynamics.variability.panel import SERIES, Panel


def changes_from_baseline(
    data: Measurements,
    *,
    subject: str,
    time: str,
    value: str,
    condition: str | None,
    baseline: float | str | None,
) -> tuple[Measurements, Panel]:
    """Return the rows that have a baseline, and their changes from it.

    `baseline` is a time, a column of baseline values, or None if the values are changes already.
    """
    origin = 0.0 if baseline is None or isinstance(baseline, str) else float(baseline)
    data = data.without(data.columns[time] < origin, "before the baseline")
    if condition:
        data = _with_shared_baselines(data, subject, time, condition, origin)
    roles = {"subject": subject, "time": time, "value": value}
    rows = pd.DataFrame({role: data.columns[name] for role, name in roles.items()})
    with naming(data.name):
        require_one_spelling(rows["subject"].unique())
        conditions, index = numbered(data.columns[condition] if condition else np.array(["all"]))
        rows["condition"] = np.broadcast_to(np.array(conditions)[index], len(rows))
        if baseline is None:
            _require_changes(rows["value"][rows["time"] == 0].to_numpy())
            rows["baseline"], rows["error"] = 0.0, 0.0
        elif isinstance(baseline, str):
            rows["baseline"], rows["error"] = data.columns[baseline], 1.0
        else:
            rows["baseline"], rows["error"] = _values_at(rows, origin)
    data = data.without(rows["baseline"].isna().to_numpy(), "subject has no baseline")
    rows = rows.dropna().assign(change=rows["value"] - rows["baseline"])
    with naming(data.name):
        return data, Panel.of(rows, conditions, origin)


def _with_shared_baselines(
    data: Measurements, subject: str, time: str, condition: str, origin: float
) -> Measurements:
    """Give rows of a condition such as "baseline", which ends there, to the subject's others."""
    rows = pd.DataFrame({name: data.columns[name] for name in (subject, condition)})
    later = rows[data.columns[time] > origin].drop_duplicates()
    shared = ~rows[condition].isin(later[condition]).to_numpy()
    if later.empty or not shared.any():
        return data
    unplaced = shared & ~rows[subject].isin(later[subject]).to_numpy()
    data = data.without(unplaced, "subject has only a baseline, and no condition after it")
    rows, shared = rows[~unplaced].reset_index(drop=True), shared[~unplaced]
    copies = rows.loc[shared, [subject]].reset_index().merge(later)
    data = data.take(np.concatenate([rows.index[~shared], copies["index"]]))
    conditions = np.concatenate([rows[condition][~shared], copies[condition]])
    typed = conditions.astype(data.columns[condition].dtype)
    return replace(data, columns=data.columns | {condition: typed})


def _values_at(rows: pd.DataFrame, time: float) -> tuple[Floats, Floats]:
    """Return the mean of each row's series at that time, or NaN, and 1 / its count."""
    values = rows["value"].where(rows["time"] == time)
    if values.isna().all():
        raise WristsleepError(f"No subject has a value at time {time:g}. Check --baseline.")
    groups = values.groupby([rows[name] for name in SERIES])
    means, counts = (groups.transform(how).to_numpy(float) for how in ("mean", "count"))
    return means, 1 / np.maximum(counts, 1)


def _require_changes(at_zero: Floats) -> None:
    if len(at_zero) < 2:
        return
    if abs(at_zero.mean()) > at_zero.std(ddof=1) * max(1, 5 / len(at_zero) ** 0.5):
        raise WristsleepError(
            f"The values at time 0 average {at_zero.mean():.4g}, so they are not changes from "
            "a baseline. Give --baseline 0, or the time from which changes count; if they are "
            "changes, remove those rows."
        )
