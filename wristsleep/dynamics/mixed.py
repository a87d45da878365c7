"""The linear mixed model with one random effect per subject: y = X beta + z b + error.

With z = 1 it splits a variance between and within subjects, and with z = t^theta it is the
trend model. Its likelihood has a closed form in the ratio of the two variances, so a fit is a
search along one line, which cannot fail to converge and finds a variance of exactly zero.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from wristsleep.core.arrays import Floats, Ints
from wristsleep.dynamics.estimation import Parameter, Status, covariance, wald

MOST_SHARE = 1 - 1e-10
"""The upper end of the search: the share of a typical subject's estimate that is not noise."""
NEGLIGIBLE = 1e-12
"""A share of a sum of squares that is only rounding."""


def line_minimum(function: Callable[[Floats], Floats], grid: Floats, rounds: int) -> float:
    """Return the lowest point within a grid's span, narrowing eightfold in each round.

    `function` takes many points at once. An end of the grid is returned exactly.
    """
    for _ in range(rounds):
        grid = narrowed(grid, function(grid))
    return float(grid[np.argmin(function(grid))])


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

    def ratio(self, share: Floats) -> Floats:
        """Map 0 to 1 onto the ratio of the between to the within variance."""
        return share / (1 - share) / float(self.weight.mean())

    def residual_squares(self, ratio: Floats) -> Floats:
        """Return the generalised residual sum of squares at each variance ratio."""
        return self._factor(ratio)[:, -1, -1] ** 2

    def deviance(self, ratio: Floats, reml: bool, within: Floats | None = None) -> Floats:
        """Return -2 log L at each variance ratio, by default at the best within variance."""
        diagonal = np.diagonal(self._factor(ratio), axis1=1, axis2=2)
        squares, freedom = diagonal[:, -1] ** 2, self.freedom(reml)
        within = squares / freedom if within is None else within
        log_determinant = np.log1p(ratio[:, None] * self.weight).sum(axis=1)
        if reml:
            log_determinant += 2 * np.log(diagonal[:, :-1]).sum(axis=1)
        return np.asarray(freedom * np.log(2 * np.pi * within) + squares / within + log_determinant)

    def fit(self, reml: bool, ratio: float | None = None) -> MixedFit:
        """Return the best fit, or the best at a given ratio of the variances."""
        ratio = self._best_ratio(reml) if ratio is None else ratio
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

    def _best_ratio(self, reml: bool) -> float:
        grid = np.linspace(0, MOST_SHARE, 33)
        share = line_minimum(lambda shares: self.deviance(self.ratio(shares), reml), grid, 7)
        return float(self.ratio(np.array(share))) if share > 1e-7 else 0.0  # Else only rounding.

    def _factor(self, ratio: Floats) -> Floats:
        """Return the Cholesky factor of [X, y]' V^-1 [X, y] at each variance ratio."""
        shrunk = self.along.T / (1 + ratio[:, None] * self.weight)[:, None, :]
        return np.linalg.cholesky(self.across + shrunk @ self.along)
