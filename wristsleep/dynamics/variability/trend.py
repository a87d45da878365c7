"""Changes from baseline that grow as B t^theta, by the three methods of the paper's Table I."""

import math
from dataclasses import dataclass, replace

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.dynamics import estimation
from wristsleep.dynamics.estimation import Z_95, Parameter
from wristsleep.dynamics.inference import Inference
from wristsleep.dynamics.mixed import NEGLIGIBLE, MixedFit
from wristsleep.dynamics.variability.changes import GRID, Changes
from wristsleep.dynamics.variability.trend_tests import robust_trend

WITH_BASELINE = "NMEM_baseline"
"""The paper's nonlinear mixed model, with the error that a series' changes share."""
_STEP = 1e-3


@dataclass(frozen=True, eq=False)
class Method:
    """One method's curvature, its mean slope per condition, and its slope per series."""

    theta: float
    means: Floats
    slopes: Floats
    residual_variance: float
    between_variance: float


@dataclass(frozen=True, eq=False)
class Trend:
    """Every method's fit. All else is of the last method, by exact maximum likelihood."""

    changes: Changes
    methods: dict[str, Method]
    """`STS`, `REML`, `NMEM` and, if changes share an error, `WITH_BASELINE`."""
    mixed: MixedFit
    theta: Parameter
    means: tuple[Parameter, ...]
    variances: tuple[Parameter, Parameter]
    conditions_p: float
    """The test that all conditions have one mean slope."""
    differences_p: float
    """The test that the subjects of a condition have one slope."""


def fit_trend(changes: Changes, inference: Inference, known_error: bool) -> Trend:
    """Fit by the standard two-stage method, by REML and as a nonlinear mixed model."""
    _require_identifiable(changes)
    plain = changes.with_baseline_error(0.0) if changes.baseline_error.any() else changes
    by_reml = [plain.model(theta).fit(reml=True) for theta in GRID]
    best = int(np.argmin([fit.within for fit in by_reml]))
    mixed = plain.model(plain.theta).fit(reml=False)
    methods = {
        "STS": _two_stage(plain),
        "REML": _predicted(plain, GRID[best], by_reml[best]),
        "NMEM": _predicted(plain, plain.theta, mixed),
    }
    if inference == "paper":
        return _as_published(plain, methods, mixed)
    tests = robust_trend(changes, known_error)
    changes = tests.changes
    mixed = changes.model(changes.theta).fit(reml=False)
    if changes.baseline_error.any():
        methods[WITH_BASELINE] = _predicted(changes, changes.theta, mixed)
    mixed = replace(mixed, minus2loglik=changes.minus2loglik)
    return Trend(methods=methods, mixed=mixed, **vars(tests))


def _as_published(changes: Changes, methods: dict[str, Method], mixed: MixedFit) -> Trend:
    """Wald intervals, which take theta as known for all else, and the paper's tests."""
    theta, conditions_p = changes.theta, math.nan
    if changes.conditions > 1:
        drop = changes.deviance(np.array([theta]), pooled=True)[0] - mixed.minus2loglik
        conditions_p = estimation.likelihood_ratio_p(drop, changes.conditions - 1)
    errors = np.sqrt(np.diag(mixed.fixed_covariance))
    means = tuple(
        estimation.wald("mean_slope", *row) for row in zip(mixed.fixed, errors, strict=True)
    )
    variances = mixed.variance_rows(changes.model(theta).variance_covariance(mixed, reml=False))
    differences_p = estimation.wald_p(variances[0].estimate, variances[0].se) / 2
    row = _theta_row(theta, changes.deviance(theta + _STEP * np.arange(-1, 2)))
    return Trend(changes, methods, mixed, row, means, variances, conditions_p, differences_p)


def _theta_row(theta: float, around: Floats) -> Parameter:
    if theta in (GRID[0], GRID[-1]):
        return Parameter("theta", theta, status="boundary")
    curvature = np.diff(around, 2)[0] / _STEP**2
    se = math.sqrt(2 / curvature) if curvature > 0 else math.inf
    seen = Z_95 * se < np.ptp(GRID)
    return estimation.wald("theta", theta, se, "estimated" if seen else "unidentified", True)


def _two_stage(changes: Changes) -> Method:
    theta = min(GRID, key=lambda each: changes.own_slopes(each)[1])
    slopes, error = changes.own_slopes(theta)
    means = np.bincount(changes.condition, slopes) / np.bincount(changes.condition)
    spread = ((slopes - means[changes.condition]) ** 2).sum() / (len(slopes) - len(means))
    return Method(float(theta), means, slopes, error, float(spread))


def _predicted(changes: Changes, theta: float, mixed: MixedFit) -> Method:
    slopes = mixed.fixed[changes.condition] + mixed.effects
    return Method(float(theta), mixed.fixed, slopes, mixed.within, mixed.between)


def _require_identifiable(changes: Changes) -> None:
    series = len(changes.condition)
    if not np.diff(changes.time)[np.diff(changes.series) == 0].any():
        cause = "no subject has values at two or more times after the baseline"
    elif series <= changes.conditions:
        cause = "there is only one subject" + (
            " in each condition" if changes.conditions > 1 else ""
        )
    elif min(changes.own_slopes(theta)[1] for theta in GRID) <= NEGLIGIBLE * np.mean(
        changes.change**2
    ):
        cause = "the values lie exactly on the curves, which leaves no error to estimate"
    else:
        return
    raise WristsleepError(
        f"The trend model cannot be identified: {cause}. Check --value, --subject and --time."
    )
