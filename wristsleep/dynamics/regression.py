"""Tests of a linear mixed model's fixed effects: cluster-robust, or by the model's own errors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from wristsleep.core.arrays import Floats, Ints
from wristsleep.dynamics.inference import ClusterRobust, TTests
from wristsleep.dynamics.mixed import MixedFit, MixedModel


@dataclass(frozen=True, eq=False)
class Regression:
    """A fit of y = X beta + z b + error by REML, with the rows that it came from."""

    y: Floats
    x: Floats
    z: Floats
    series: Ints
    """Which b each row has, numbered from 0."""
    subject: Ints
    """Of each row, numbered from 0. A subject may have several series."""
    model: MixedModel
    fit: MixedFit

    @classmethod
    def of(cls, y: Floats, x: Floats, subject: Ints, ratio: float | None = None) -> Self:
        """Fit a random intercept per subject. `ratio` fixes the ratio of the two variances."""
        z = np.ones(len(y))
        model = MixedModel.of(y, x, z, subject)
        # With one row each, the two variances cannot be told apart, and need not be.
        fit = model.fit(reml=True, ratio=0.0 if len(model.weight) == len(y) else ratio)
        return cls(y, x, z, subject, subject, model, fit)

    @cached_property
    def robust(self) -> ClusterRobust:
        """The errors that hold whatever the variances and correlations within a subject are."""
        weight = self.model.weight
        share = 1 - 1 / np.sqrt(1 + self.fit.between / self.fit.within * weight)
        removed = self.model.along * (share / np.sqrt(weight))[:, None]
        # Generalised least squares is ordinary least squares on these rows.
        rows = np.column_stack([self.x, self.y]) - self.z[:, None] * removed[self.series]
        x, residual = rows[:, :-1], rows[:, -1] - rows[:, :-1] @ self.fit.fixed
        order = np.argsort(self.subject, kind="stable")
        x, residual = x[order], residual[order]
        starts = np.flatnonzero(np.diff(self.subject[order], prepend=-1))
        information = [np.add.reduceat(x * column[:, None], starts) for column in x.T]
        scores = np.add.reduceat(x * residual[:, None], starts)
        return ClusterRobust(scores, np.stack(information, axis=1))

    def robust_tests(self, contrasts: Floats) -> TTests:
        """Test each row of contrasts by the cluster-robust errors."""
        return self.robust.tests(contrasts @ self.fit.fixed, contrasts)

    def model_tests(self, contrasts: Floats) -> TTests:
        """Test by the model's errors and Satterthwaite's degrees of freedom, as R's lmerTest."""
        fit, model = self.fit, self.model
        directions = contrasts @ fit.fixed_covariance
        variance = (directions * contrasts).sum(axis=1)
        df = np.full(len(contrasts), float(model.freedom(reml=True)))
        if fit.between:
            total = fit.within + fit.between * model.weight
            by_between = model.weight / total**2 @ (model.along[:, :-1] @ directions.T) ** 2
            # The variance is homogeneous in the two components, which gives the other derivative.
            gradient = np.array([by_between, (variance - fit.between * by_between) / fit.within])
            spread = model.variance_covariance(fit, reml=True)
            if np.isfinite(spread).all():
                df = 2 * variance**2 / (gradient * (spread @ gradient)).sum(axis=0)
        return TTests(contrasts @ fit.fixed, np.sqrt(variance), df)
