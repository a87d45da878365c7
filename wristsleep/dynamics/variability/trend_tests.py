"""The default tests and intervals of the trend model.

Unlike the paper's, they allow for the error that changes from one baseline share, for the doubt
about theta, and for few subjects. Intervals come from the profile likelihood of theta, scaled so
that the subject is the unit (Royall and Tsou 2003).
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from wristsleep.core.arrays import Floats
from wristsleep.dynamics.estimation import Z_95, Parameter
from wristsleep.dynamics.inference import ALPHA, t_quantile
from wristsleep.dynamics.variability.changes import GRID, Changes

_BASELINE_ERRORS = (0.0, 1 / 3, 1.0, 3.0)
"""What is tried when the baseline values are not in the table as rows."""
_FREE = 1e12
"""A baseline error so large that each series has an intercept of its own."""
_STEP = 1e-2


@dataclass(frozen=True, eq=False)
class RobustTrend:
    """The changes with their baseline's error, and what is inferred from them."""

    changes: Changes
    theta: Parameter
    means: tuple[Parameter, ...]
    variances: tuple[Parameter, Parameter]
    conditions_p: float
    differences_p: float


def robust_trend(changes: Changes, known_error: bool) -> RobustTrend:
    """Without `known_error`, the given baseline error stands only unless the data reject it."""
    others = [] if known_error else sorted(set(_BASELINE_ERRORS) - {changes.baseline_error[0]})
    candidates = [changes, *map(changes.with_baseline_error, others)]
    best = min(candidates, key=lambda each: each.minus2loglik)
    if changes.minus2loglik > best.minus2loglik + Z_95**2:
        changes = best
    regression = changes.regression(changes.theta)
    fit, model = regression.fit, regression.model
    allowed = max(_allowed_rise(best), changes.minus2loglik - best.minus2loglik)
    region = np.vstack(
        [
            _region(each, best.minus2loglik, allowed)
            for each in candidates
            if each.minus2loglik < best.minus2loglik + allowed
        ]
    )
    thetas, variances, lower, upper = np.split(region, [1, 2, 2 + changes.conditions], axis=1)
    margins = regression.robust_tests(np.eye(changes.conditions))
    means = tuple(
        _row("mean_slope", *limits)
        for limits in zip(
            fit.fixed, lower.min(0), upper.max(0), t_quantile(margins.df), strict=True
        )
    )
    subjects_are_series = len(np.unique(changes.subject)) == len(changes.subject)
    differences_p = _differences_p(changes, anchored=known_error and subjects_are_series)
    df = len(model.weight) - model.terms, max(model.rows - len(model.weight) - 1, 1)
    between, within = model.exact_variance_rows(fit, model.across[-1, -1], df, reml=False)
    between = _widened(between, variances, significant=differences_p < ALPHA)
    theta = _theta_row(changes.theta, float(thetas.min()), float(thetas.max()))
    return RobustTrend(
        changes, theta, means, (between, within), _conditions_p(changes), differences_p
    )


def _allowed_rise(changes: Changes) -> float:
    """Return the rise in -2 log L that bounds theta's interval, from the subjects' scores."""
    before, here, after = (_by_subject(changes, changes.theta + _STEP * at) for at in (-1, 0, 1))
    subjects, curvature = len(here), (before - 2 * here + after).sum() / _STEP**2
    rise = float(t_quantile(max(subjects - changes.conditions, 1))) ** 2
    if subjects < 2 or curvature <= 0 or changes.theta in (GRID[0], GRID[-1]):
        return rise
    slopes = (after - before) / (2 * _STEP)
    return float(rise * subjects * slopes.var(ddof=1) / (2 * curvature))


def _by_subject(changes: Changes, theta: float) -> Floats:
    """Return each subject's part of -2 log L, but for a constant."""
    own = changes.regression(theta)
    fit, weight, residual = own.fit, own.model.weight, own.y - own.x @ own.fit.fixed
    explained = fit.effects * np.bincount(own.series, own.z * residual)
    squares = np.bincount(own.series, residual**2) - explained
    parts = squares / fit.within + changes.counts * np.log(fit.within)
    parts += np.log1p(fit.between / fit.within * weight)
    return np.bincount(np.unique(changes.subject, return_inverse=True)[1], parts).astype(float)


def _region(changes: Changes, least: float, allowed: float) -> Floats:
    """Return rows of theta, the variance of slopes, and the means' lower and upper limits.

    The further theta is from its estimate, the less of the allowed rise is left for the means.
    """
    thetas, rises = GRID, changes.profile - least
    for _ in range(6):
        inside = np.append(thetas[rises < allowed], changes.theta)
        if len(inside) > 8:
            break
        step = thetas[1] - thetas[0]
        ends = np.clip([inside.min() - step, inside.max() + step], GRID[0], GRID[-1])
        thetas = np.linspace(ends[0], ends[1], 17)
        rises = changes.deviance(thetas) - least
    near = np.convolve(rises <= max(allowed, rises.min()), np.ones(3), "same") > 0
    thetas, rows = thetas[near], []
    for theta, rise in zip(thetas, rises[near], strict=True):
        regression = changes.regression(theta)
        tests = regression.robust_tests(np.eye(changes.conditions))
        rows.append([rise, regression.fit.between, *tests.estimate, *tests.margin])
    fine = np.linspace(thetas[0], thetas[-1], 400)
    rise, between, *others = (np.interp(fine, thetas, column) for column in np.array(rows).T)
    means, margins = np.split(np.array(others), 2)
    margins = margins * np.sqrt(np.maximum(1 - rise / allowed, 0))
    return np.column_stack([fine, between, *(means - margins), *(means + margins)])[
        rise <= max(allowed, rise.min())
    ]


def _row(name: str, estimate: float, lower: float, upper: float, quantile: float) -> Parameter:
    """The error is the one that the interval implies."""
    if math.isnan(lower):
        return Parameter(name, float(estimate), status="too little data")
    lower, upper = float(min(lower, estimate)), float(max(upper, estimate))
    return Parameter(name, float(estimate), float((upper - lower) / (2 * quantile)), lower, upper)


def _theta_row(theta: float, lower: float, upper: float) -> Parameter:
    if theta in (GRID[0], GRID[-1]):
        return Parameter("theta", theta, status="boundary")
    if (lower, upper) == (GRID[0], GRID[-1]):
        return Parameter("theta", theta, status="unidentified")
    return _row("theta", theta, lower, upper, Z_95)


def _widened(between: Parameter, over_theta: Floats, significant: bool) -> Parameter:
    """Add the doubt about theta, on the log scale, to the interval at a known theta."""
    if between.status != "estimated":
        return between
    ends = np.array([[between.lower, between.upper], [over_theta.min(), over_theta.max()]])
    below, above = np.hypot(*np.log(np.maximum(ends / between.estimate, 1e-100)))
    lower = between.estimate * math.exp(-below) if significant and ends[:, 0].all() else 0.0
    return replace(between, lower=lower, upper=between.estimate * math.exp(above))


def _conditions_p(changes: Changes) -> float:
    """Test that the mean slopes are equal, at a theta that was chosen blind to the conditions."""
    if changes.conditions < 2:
        return math.nan
    regression = changes.regression(GRID[np.argmin(changes.deviance(GRID, pooled=True))])
    contrasts = np.diff(np.eye(changes.conditions), axis=0)
    return regression.robust.joint_p(contrasts @ regression.fit.fixed, contrasts)


def _differences_p(changes: Changes, anchored: bool) -> float:
    """The F test that the slopes within each condition are equal, at the theta of equal slopes.

    Unless it is `anchored` at a baseline of known error, each series gets its own intercept.
    """
    intercepts = 0
    times = np.bincount(changes.series[1:], np.diff(changes.time) * (np.diff(changes.series) == 0))
    if not anchored and (changes.counts[times > 0] - 2).sum() > 2:
        changes = changes.of_series(times > 0).with_baseline_error(_FREE)
        intercepts = len(changes.condition)
    models = [changes.model(theta) for theta in GRID]
    squares = [float(model.residual_squares(np.zeros(1))[0]) for model in models]
    model, series = models[int(np.argmin(squares))], len(changes.condition)
    df = series - model.terms, model.rows - series - intercepts - 1
    if min(df) < 1:
        return math.nan
    return float(fdtrc(*df, max(model.pivot(np.zeros(1), model.across[-1, -1], df)[0], 0)))
