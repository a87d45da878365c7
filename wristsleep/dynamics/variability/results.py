"""What the two analyses return. Fields that are not tables are the keys of `fit.json`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from wristsleep.core.errors import UsageError, suggestion
from wristsleep.dynamics.variability.forecast import forecasts
from wristsleep.dynamics.variability.trend import Changes, Trend


@dataclass(frozen=True, eq=False)
class Result:
    """What both have in common."""

    value: str
    observations: int
    subjects: int
    left_out: dict[str, int]
    """Rows, by cause."""
    predicted_stages: bool
    minus2loglik: float
    variance_between: float
    variance_within: float
    boundary: list[str]
    """The parameters whose estimates lie on a limit."""
    parameters: pd.DataFrame = field(repr=False)
    rows: pd.DataFrame = field(repr=False)
    """The measurements that were used."""


@dataclass(frozen=True, eq=False)
class IccResult(Result):
    """Variance components. `minus2loglik` is the REML criterion."""

    icc: float
    icc_interval: tuple[float, float]
    band: str
    f: float
    f_df: tuple[int, int]
    f_p: float
    wald_z: float
    wald_p: float
    reliability: float
    nights_needed: float
    """For a personal mean of that reliability; infinite if the ICC is 0."""
    nights_needed_interval: tuple[float, float]


@dataclass(frozen=True, eq=False)
class TrendResult(Result):
    """The model B t^theta. The headline figures are those of exact maximum likelihood."""

    theta: float
    theta_interval: tuple[float, float]
    theta_sts: float
    theta_reml: float
    conditions: tuple[str, ...]
    conditions_p: float
    baseline_time: float
    methods: pd.DataFrame = field(repr=False)
    """The counterpart of the paper's Table I."""
    slopes: pd.DataFrame = field(repr=False)
    forecasts: pd.DataFrame = field(repr=False)
    trend: Trend = field(repr=False)

    def forecast(
        self,
        at: Sequence[float],
        times: Sequence[float] = (),
        changes: Sequence[float] = (),
        condition: str | None = None,
    ) -> pd.DataFrame:
        """Forecast a new subject's change `at` these times, given its `changes` so far."""
        if condition is None and len(self.conditions) == 1:
            condition = self.conditions[0]
        if str(condition) not in self.conditions:
            raise UsageError(
                f"Name the subject's condition. {suggestion(str(condition), self.conditions)}"
            )
        time, target = (np.array(each, float, ndmin=1) - self.baseline_time for each in (times, at))
        change = np.array(changes, float, ndmin=1)
        if len(time) != len(change) or not (np.append(time, target) > 0).all():
            raise UsageError("Give one change for each time, and only times after the baseline.")
        seen, zeros = ~np.isnan(change), np.zeros(len(target), int)
        own = Changes(
            time[seen],
            change[seen],
            np.zeros(seen.sum(), int),
            np.array([self.conditions.index(str(condition))]),
        )
        table = forecasts(self.trend, own, zeros, zeros + seen.sum(), target)
        return table.drop(columns="series").assign(time=target + self.baseline_time)
