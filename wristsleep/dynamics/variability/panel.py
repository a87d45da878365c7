"""From a long table of changes to the trend model's arrays, and from its fit back to tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.dynamics.variability.changes import Changes
from wristsleep.dynamics.variability.forecast import running_forecasts
from wristsleep.dynamics.variability.trend import Trend

SERIES = ["subject", "condition"]


@dataclass(frozen=True, eq=False)
class Panel:
    """Every subject's changes. One with only a baseline so far is forecast, but not fitted."""

    rows: pd.DataFrame
    keys: pd.DataFrame
    """The subject and condition of each series."""
    conditions: tuple[str, ...]
    changes: Changes
    baseline_time: float

    @classmethod
    def of(cls, rows: pd.DataFrame, conditions: tuple[str, ...], baseline_time: float) -> Self:
        """From rows of subject, condition, time, change, and the baseline and its `error`.

        None of them is before the baseline.
        """
        later = rows["time"] > baseline_time
        if empty := sorted(set(conditions) - set(rows["condition"][later])):
            where = f" in condition '{empty[0]}'" if len(conditions) > 1 else ""
            raise WristsleepError(
                f"The trend model cannot be identified: there are no values after time "
                f"{baseline_time:g}{where}. Check --time and --baseline."
            )
        keys = pd.concat([rows[later], rows])[SERIES].drop_duplicates(ignore_index=True)
        fitted = rows[later].merge(keys.reset_index(names="series")).sort_values(["series", "time"])
        changes = Changes(
            fitted["time"].to_numpy() - baseline_time,
            fitted["change"].to_numpy(),
            fitted["series"].to_numpy(),
            keys["condition"].map(conditions.index).to_numpy(int),
            pd.factorize(keys["subject"])[0],
            keys.join(rows.groupby(SERIES)["error"].first(), SERIES)["error"].to_numpy(float),
        )
        return cls(rows, keys, conditions, changes, baseline_time)

    @property
    def later_rows(self) -> pd.DataFrame:
        """The rows after the baseline."""
        return (
            self.rows[self.rows["time"] > self.baseline_time]
            .drop(columns="error")
            .reset_index(drop=True)
        )

    @property
    def fitted(self) -> Changes:
        """Without the series that have no change yet, which come last."""
        return self.changes.of_series(np.arange(len(self.keys)) <= self.changes.series[-1])

    def slopes(self, trend: Trend) -> pd.DataFrame:
        """Return each series' B by each method."""
        counts = np.bincount(self.changes.series)
        by_method = {name: method.slopes for name, method in trend.methods.items()}
        return self.keys[: len(counts)].assign(values=counts, **by_method)

    def methods(self, trend: Trend) -> pd.DataFrame:
        """Return Table I: the slopes of each condition, by each method."""
        rows = []
        for number, condition in enumerate(self.conditions):
            for name, method in trend.methods.items():
                slopes = pd.Series(method.slopes[trend.changes.condition == number])
                rows.append(
                    {"condition": condition, "method": name, "theta": method.theta}
                    | {"subjects": len(slopes), "mean": method.means[number], "sd": slopes.std()}
                    | {"min": slopes.min(), "max": slopes.max()}
                    | {"variance_between": method.between_variance}
                    | {"variance_within": method.residual_variance}
                )
        return pd.DataFrame(rows)

    def forecasts(self, trend: Trend, horizons: Sequence[float]) -> pd.DataFrame:
        """Return the running forecasts. The default horizon is one usual step past the data."""
        changes, error = self.changes, trend.changes.baseline_error
        if not np.array_equal(error, self.fitted.baseline_error):
            changes = changes.with_baseline_error(error[0])
        times = np.unique(np.array(horizons, float)) - self.baseline_time
        if not (np.isfinite(times) & (times > 0)).all():
            raise UsageError(f"Forecast only times after the baseline, {self.baseline_time:g}.")
        if not len(times):
            steps = np.diff(changes.time)[np.diff(changes.series) == 0]
            times = np.array([changes.time.max() + np.median(steps[steps > 0])])
        table = running_forecasts(trend, changes, times)
        table["time"] += self.baseline_time
        table = self.keys.iloc[table.pop("series")].reset_index(drop=True).join(table)
        return table.join(self.rows.groupby(SERIES)["baseline"].mean(), SERIES)
