"""Changes from baseline, and the linear mixed model that each value of theta leaves."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wristsleep.core.arrays import Bools, Floats, Ints
from wristsleep.dynamics.mixed import MixedModel, line_minimum, narrowed
from wristsleep.dynamics.regression import Regression

GRID = np.arange(1, 31) / 10
"""The paper's values of theta, whose span also bounds the exact estimate."""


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
    subject: Ints
    """Of each series."""
    baseline_error: Floats
    """The variance of each series' baseline over that of one value: all its changes share it."""

    @cached_property
    def conditions(self) -> int:
        """How many there are."""
        return int(self.condition.max()) + 1

    @cached_property
    def counts(self) -> Ints:
        """How many changes each series has."""
        return np.bincount(self.series)

    def with_baseline_error(self, variance: float) -> Self:
        """Return the same changes with that `baseline_error`. The paper's model has 0."""
        return replace(self, baseline_error=np.full(len(self.condition), variance))

    def of_series(self, kept: Bools) -> Self:
        """Return some of the series, numbered anew."""
        rows = kept[self.series]
        return type(self)(
            self.time[rows],
            self.change[rows],
            (np.cumsum(kept) - 1)[self.series[rows]],
            np.unique(self.condition[kept], return_inverse=True)[1],
            self.subject[kept],
            self.baseline_error[kept],
        )

    def model(self, theta: float, pooled: bool = False) -> MixedModel:
        """Return the linear model that a given theta leaves, with a mean slope per condition."""
        return MixedModel.of(*self._rows(theta, pooled), self.series)

    def regression(self, theta: float) -> Regression:
        """Return that model's fit by maximum likelihood, with its rows."""
        rows = self._rows(theta, False)
        model = MixedModel.of(*rows, self.series)
        return Regression(*rows, self.series, self.subject[self.series], model, model.fit(False))

    def deviance(self, thetas: Floats, pooled: bool = False) -> Floats:
        """Return -2 log L at each theta. The model is linear in B, so it is exact."""
        fits = [self.model(theta, pooled).fit(reml=False).minus2loglik for theta in thetas]
        return np.asarray(np.array(fits) + np.log1p(self.counts * self.baseline_error).sum())

    @cached_property
    def profile(self) -> Floats:
        """-2 log L at each theta of `GRID`."""
        return self.deviance(GRID)

    @cached_property
    def theta(self) -> float:
        """The maximum likelihood estimate."""
        return line_minimum(self.deviance, narrowed(GRID, self.profile), 1)

    @cached_property
    def minus2loglik(self) -> float:
        """At that estimate."""
        return float(self.deviance(np.array([self.theta]))[0])

    def own_slopes(self, theta: float) -> tuple[Floats, float]:
        """Return each series' least-squares slope, and the mean of their mean squared errors."""
        z, counts = self.time**theta, self.counts
        slopes = np.bincount(self.series, z * self.change) / np.bincount(self.series, z * z)
        squares = np.bincount(self.series, (self.change - z * slopes[self.series]) ** 2)
        return slopes, float(np.mean(squares[counts > 1] / (counts[counts > 1] - 1)))

    def _rows(self, theta: float, pooled: bool) -> tuple[Floats, Floats, Floats]:
        z = self._decorrelated(self.time**theta)
        means = np.ones((len(z), 1)) if pooled else self._in_condition
        return self._decorrelated(self.change), z[:, None] * means, z

    @cached_property
    def _in_condition(self) -> Floats:
        return np.eye(self.conditions)[self.condition[self.series]]

    def _decorrelated(self, values: Floats) -> Floats:
        """Remove the share of each series' mean that makes its errors independent."""
        if not self.baseline_error.any():
            return values
        share = 1 - 1 / np.sqrt(1 + self.counts * self.baseline_error)
        removed = share * np.bincount(self.series, values) / self.counts
        return np.asarray(values - removed[self.series])
