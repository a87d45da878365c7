"""`variability`: simulated studies whose variances, slopes and theta are known."""

from functools import partial

import numpy as np
import pandas as pd

from scripts.rates.harness import SIZES, Case, random_labels
from wristsleep.dynamics.estimation import Parameter
from wristsleep.dynamics.variability.changes import Changes
from wristsleep.dynamics.variability.forecast import forecasts
from wristsleep.dynamics.variability.icc import fit_icc
from wristsleep.dynamics.variability.trend import fit_trend
from wristsleep.dynamics.variability.trend_tests import robust_trend

DAYS, THETA, MEAN_SLOPE = 7, 0.7, 2.0


def misses(row: Parameter, truth: float) -> list[bool]:
    """Say whether an interval misses, if there is one."""
    return [] if np.isnan(row.lower) else [not row.lower <= truth <= row.upper]


def icc(subjects: int, random: np.random.Generator) -> dict:
    """People with 2 to 7 values each and an ICC of 0.5, and two labels that are noise."""
    subject = np.repeat(np.arange(subjects), random.integers(2, 8, subjects))
    noise = random.normal(size=len(subject))
    terms = {design: random_labels(subject, design, random) for design in ("between", "within")}
    fit = fit_icc(random.normal(size=subjects)[subject] + noise, subject, terms, "robust")
    rows = {row.name: row for row in fit.parameters}
    truths = {"icc": 0.5, "variance_between": 1, "variance_within": 1, "between": 0, "within": 0}
    return {
        **{f"interval of {name}": misses(rows[name], truth) for name, truth in truths.items()},
        "F test": fit_icc(noise, subject, {}, "paper").f_p < 0.05,
        "power of the F test": fit.f_p < 0.05,
    }


def changes_of(subjects: int, sd: float, random: np.random.Generator) -> Changes:
    """Changes from one measured baseline, in two conditions that do not differ."""
    series, time = np.repeat(np.arange(subjects), DAYS), np.tile(np.arange(1.0, DAYS + 1), subjects)
    errors = random.normal(size=len(time)) - random.normal(size=subjects)[series]
    change = random.normal(MEAN_SLOPE, sd, subjects)[series] * time**THETA + errors
    people = np.arange(subjects)
    return Changes(time, change, series, people % 2, people, np.ones(subjects))


def trend(subjects: int, sd: float, how: str, random: np.random.Generator) -> dict:
    """With an `sd` of 0 people do not differ. `how` says what the analysis is given."""
    changes = changes_of(subjects, sd, random)
    if how == "--inference paper":
        fit = fit_trend(changes, "paper", known_error=True)
    elif how == "--baseline":
        fit = robust_trend(changes, known_error=True)
    else:
        fit = robust_trend(changes.with_baseline_error(0.0), known_error=False)
    new, each = changes_of(10, sd, random), np.arange(10)
    new = new.with_baseline_error(fit.changes.baseline_error[0])
    last_day = forecasts(fit, new, each, np.full(10, 3), np.full(10, float(DAYS)))
    observed = pd.Series(new.change[new.time == DAYS])
    return {
        "forecast from 3 days": ~observed.between(last_day["lower"], last_day["upper"]),
        "power for differences" if sd else "test of differences": fit.differences_p < 0.05,
        "test of conditions": fit.conditions_p < 0.05,
        "interval of mean_slope": [m for row in fit.means for m in misses(row, MEAN_SLOPE)],
        "interval of theta": misses(fit.theta, THETA),
        "interval of variance_between": misses(fit.variances[0], sd**2) if sd else [],
    }


CASES = [
    *(Case(f"variability icc, {n}", partial(icc, n), 600) for n in SIZES),
    *(
        Case(
            f"variability trend --baseline, SD {sd}, {n}", partial(trend, n, sd, "--baseline"), 300
        )
        for sd in (0, 0.5)
        for n in SIZES
    ),
    *(
        Case(f"variability trend, {how}, SD 0, 20", partial(trend, 20, 0, how), 100)
        for how in ("given the changes", "--inference paper")
    ),
]
