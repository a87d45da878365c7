"""Changes from baseline that grow as B t^theta, by the three methods of the paper's Table I."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.errors import WristsleepError
from wristsleep.dynamics import estimation
from wristsleep.dynamics.estimation import Z_95, Parameter
from wristsleep.dynamics.mixed import NEGLIGIBLE, MixedFit, MixedModel, line_minimum, narrowed

GRID = np.arange(1, 31) / 10
"""The paper's values of theta, whose span also bounds the exact estimate."""
_STEP = 1e-3


@dataclass(frozen=True, eq=False)
class Changes:
    """Changes at positive times, in order of series and time.

    A series is one subject in one condition, numbered from 0.
    """

    time: Floats
    change: Floats
    series: Ints
    condition: Ints
    """Of each series, numbered from 0."""

    @cached_property
    def conditions(self) -> int:
        """How many there are."""
        return int(self.condition.max()) + 1

    def model(self, theta: float, pooled: bool = False) -> MixedModel:
        """Return the linear model that a given theta leaves, with a mean slope per condition."""
        z = self.time**theta
        means = (
            np.ones((len(z), 1)) if pooled else np.eye(self.conditions)[self.condition[self.series]]
        )
        return MixedModel.of(self.change, z[:, None] * means, z, self.series)

    def own_slopes(self, theta: float) -> tuple[Floats, float]:
        """Return each series' least-squares slope, and the mean of their mean squared errors."""
        z, counts = self.time**theta, np.bincount(self.series)
        slopes = np.bincount(self.series, z * self.change) / np.bincount(self.series, z * z)
        squares = np.bincount(self.series, (self.change - z * slopes[self.series]) ** 2)
        return slopes, float(np.mean(squares[counts > 1] / (counts[counts > 1] - 1)))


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
    """The three fits. `mixed` and the parameters are those of exact maximum likelihood."""

    changes: Changes
    methods: dict[str, Method]
    """`STS`, `REML` and `NMEM`."""
    mixed: MixedFit
    theta: Parameter
    variances: tuple[Parameter, Parameter]
    profile: Floats
    """-2 log L at each theta of `GRID`."""
    conditions_p: float
    """The likelihood-ratio test that all conditions have one mean slope, at the fitted theta."""


def fit_trend(changes: Changes) -> Trend:
    """Fit by the standard two-stage method, by REML and as a nonlinear mixed model."""
    _require_identifiable(changes)
    models = [changes.model(theta) for theta in GRID]
    by_reml = [model.fit(reml=True) for model in models]
    best = int(np.argmin([fit.within for fit in by_reml]))

    def deviance(thetas: Floats) -> Floats:
        return np.array([changes.model(each).fit(reml=False).minus2loglik for each in thetas])

    # The model is linear in B, so the likelihood profiled over theta is exact.
    profile = np.array([model.fit(reml=False).minus2loglik for model in models])
    theta = line_minimum(deviance, narrowed(GRID, profile), 4)
    model = changes.model(theta)
    mixed, conditions_p = model.fit(reml=False), math.nan
    if changes.conditions > 1:
        drop = changes.model(theta, pooled=True).fit(reml=False).minus2loglik - mixed.minus2loglik
        conditions_p = estimation.likelihood_ratio_p(drop, changes.conditions - 1)
    methods = {
        "STS": _two_stage(changes),
        "REML": _predicted(changes, GRID[best], by_reml[best]),
        "NMEM": _predicted(changes, theta, mixed),
    }
    variances = mixed.variance_rows(model.variance_covariance(mixed, reml=False))
    row = _theta_row(theta, deviance(theta + _STEP * np.arange(-1, 2)))
    return Trend(changes, methods, mixed, row, variances, profile, conditions_p)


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
