"""The linear mixed model with one random effect per subject: y = X beta + z b + error.

With z = 1 it splits a variance between and within subjects, and with z = t^theta it is the
trend model. Its likelihood has a closed form in the ratio of the two variances, so a fit is a
search along one line, which cannot fail to converge and finds a variance of exactly zero.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import chdtri, fdtri

from wristsleep.core.arrays import Floats, Ints, runs
from wristsleep.dynamics.estimation import Parameter, Status, covariance, wald

_LOG_RATIOS = np.linspace(-18, 23, 42)
"""What is searched: the log of a typical subject's ratio of signal to noise."""
NEGLIGIBLE = 1e-12
"""A share of a sum of squares that is only rounding."""


def line_minimum(function: Callable[[Floats], Floats], grid: Floats, rounds: int) -> float:
    """Return the lowest point within a grid's span, narrowing eightfold in each round.

    `function` takes many points at once. An end of the grid is returned exactly.
    """
    for _ in range(rounds):
        grid = narrowed(grid, function(grid))
    values = function(grid)
    best = int(np.argmin(values))
    if best in (0, len(grid) - 1):
        return float(grid[best])
    left, right = values[[best - 1, best + 1]] - values[best]  # A parabola gives the last digits.
    return float(grid[best] + (grid[1] - grid[0]) * (left - right) / (2 * (left + right)))


def narrowed(grid: Floats, values: Floats) -> Floats:
    """Return a finer grid between the neighbours of the point with the lowest value."""
    best = int(np.argmin(values))
    return np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 17)


@dataclass(frozen=True, eq=False)
class MixedFit:
    """Estimates by REML or maximum likelihood."""

    minus2loglik: float
    fixed: Floats
    fixed_covariance: Floats
    between: float
    """The variance of b."""
    within: float
    """The variance of the error."""
    effects: Floats
    """The best linear unbiased prediction of each subject's b."""

    def variance_rows(self, covariances: Floats) -> tuple[Parameter, Parameter]:
        """Return the two variances with their errors."""
        between_se, within_se = np.sqrt(np.diag(covariances))
        status: Status = "estimated" if self.between else "boundary"
        return (
            wald("variance_between", self.between, between_se, status, positive=True),
            wald("variance_within", self.within, within_se, positive=True),
        )


@dataclass(frozen=True, eq=False)
class MixedModel:
    """The sums that the likelihood needs, with each subject's rows split along and across z."""

    rows: int
    weight: Floats
    """Each subject's sum of z squared."""
    along: Floats
    """Subjects by [X, y]: the projection on the subject's unit vector along z."""
    across: Floats
    """The cross-products of what is left of [X, y]."""

    @classmethod
    def of(cls, y: Floats, x: Floats, z: Floats, subject: Ints) -> Self:
        """Summarise rows whose subjects are numbered from 0."""
        columns = np.column_stack([x, y])
        weight = np.bincount(subject, z * z).astype(float)
        slopes = np.column_stack([np.bincount(subject, z * each) / weight for each in columns.T])
        rest = columns - z[:, None] * slopes[subject]
        return cls(len(y), weight, slopes * np.sqrt(weight)[:, None], rest.T @ rest)

    @property
    def terms(self) -> int:
        """The number of fixed effects."""
        return len(self.across) - 1

    def freedom(self, reml: bool) -> int:
        """Return the divisor of the residual sum of squares."""
        return self.rows - self.terms if reml else self.rows

    def residual_squares(self, ratio: Floats) -> Floats:
        """Return the generalised residual sum of squares at each variance ratio."""
        return self._factor(ratio)[:, -1, -1] ** 2

    def deviance(self, ratio: Floats, reml: bool, within: Floats | None = None) -> Floats:
        """Return -2 log L at each variance ratio, by default at the best within variance."""
        diagonal = np.diagonal(self._factor(ratio), axis1=1, axis2=2)
        squares, freedom = diagonal[:, -1] ** 2, self.freedom(reml)
        within = squares / freedom if within is None else within
        weights, subjects, _ = self._by_weight
        log_determinant = np.log1p(ratio[:, None] * weights) @ subjects
        if reml:
            log_determinant += 2 * np.log(diagonal[:, :-1]).sum(axis=1)
        return np.asarray(freedom * np.log(2 * np.pi * within) + squares / within + log_determinant)

    def fit(self, reml: bool, ratio: float | None = None) -> MixedFit:
        """Return the best fit, or the best at a given ratio of the variances."""
        if ratio is None:
            ratio = self._search(lambda ratios: self.deviance(ratios, reml))
        factor = self._factor(np.array([ratio]))[0]
        inverse = np.linalg.inv(factor[:-1, :-1])
        fixed = inverse.T @ factor[-1, :-1]
        within = float(factor[-1, -1] ** 2 / self.freedom(reml))
        residual = self.along[:, -1] - self.along[:, :-1] @ fixed
        return MixedFit(
            minus2loglik=float(self.deviance(np.array([ratio]), reml)[0]),
            fixed=fixed,
            fixed_covariance=within * inverse.T @ inverse,
            between=ratio * within,
            within=within,
            effects=ratio * np.sqrt(self.weight) * residual / (1 + ratio * self.weight),
        )

    def variance_covariance(self, fit: MixedFit, reml: bool) -> Floats:
        """Return the covariance of the two variances, from the observed information."""
        steps = 1e-3 * np.array([fit.between + fit.within / self.weight.max(), fit.within])
        between, within = np.mgrid[-1:2, -1:2].reshape(2, 9) * steps[:, None]
        between, within = between + fit.between, within + fit.within
        near = self.deviance(between / within, reml, within).reshape(3, 3)
        cross = (near[0, 0] - near[0, 2] - near[2, 0] + near[2, 2]) / 4
        curvature = [[np.diff(near[:, 1], 2)[0], cross], [cross, np.diff(near[1], 2)[0]]]
        return covariance(curvature / np.outer(steps, steps), np.array([fit.between > 0, True]))

    def pivot(self, ratio: Floats, within_squares: float, df: tuple[int, int]) -> Floats:
        """Return what has the F distribution at the true ratio, balanced or not (Wald 1947).

        `within_squares` is the residual sum of squares with a fixed b for each subject.
        """
        return np.asarray((self.residual_squares(ratio) / within_squares - 1) * df[1] / df[0])

    def ratio_limits(self, within_squares: float, df: tuple[int, int]) -> tuple[float, float]:
        """Return the exact 95% interval of the variance ratio."""

        def where(quantile: float) -> float:
            target = fdtri(*df, quantile)
            return self._search(
                lambda ratio: (self.pivot(ratio, within_squares, df) - target) ** 2, 4
            )

        return where(0.975), where(0.025)

    def exact_variance_rows(
        self, fit: MixedFit, within_squares: float, df: tuple[int, int], reml: bool
    ) -> tuple[Parameter, Parameter]:
        """Return the two variances with intervals from F and chi-square, for few subjects."""
        between, within = fit.variance_rows(self.variance_covariance(fit, reml))
        if between.status == "estimated":
            lower, upper = np.multiply(
                self.ratio_limits(within_squares, df), within_squares / df[1]
            )
            between = replace(between, lower=float(lower), upper=float(max(upper, fit.between)))
        lower, upper = within_squares / chdtri(df[1], [0.025, 0.975])
        return between, replace(within, lower=float(lower), upper=float(upper))

    def _search(self, function: Callable[[Floats], Floats], rounds: int = 3) -> float:
        """Return the variance ratio at which a function of it is lowest, which may be 0."""
        scale = 1 / float(self.weight.mean())
        best = line_minimum(lambda logs: function(scale * np.exp(logs)), _LOG_RATIOS, rounds)
        return scale * math.exp(best) if best > _LOG_RATIOS[4] else 0.0  # Else only rounding.

    @cached_property
    def _by_weight(self) -> tuple[Floats, Ints, Floats]:
        """The different weights, how many subjects have each, and their summed cross-products."""
        order = np.argsort(self.weight)
        starts, ends = runs(self.weight[order])
        along = self.along[order]
        products = [np.add.reduceat(along * column[:, None], starts) for column in along.T]
        return self.weight[order[starts]], ends - starts, np.hstack(products)

    def _factor(self, ratio: Floats) -> Floats:
        """Return the Cholesky factor of [X, y]' V^-1 [X, y] at each variance ratio."""
        weights, _, products = self._by_weight
        shrunk = 1 / (1 + ratio[:, None] * weights) @ products
        return np.linalg.cholesky(self.across + shrunk.reshape(-1, *self.across.shape))
