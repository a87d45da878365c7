"""The contrasts of one measure, from a mixed model with a random intercept for each subject."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from wristsleep.core.arrays import Bools, Floats, Ints
from wristsleep.dynamics.effects.design import TrialDesign
from wristsleep.dynamics.inference import TTests
from wristsleep.dynamics.regression import Regression

POOLING_P = 0.25
"""A lenient level: to miss differences in response costs more than to allow for some by chance."""
_ROUNDING = 1e-7


@dataclass(frozen=True, eq=False)
class Contrasts:
    """A fitted measure. A contrast that its nights cannot identify is NaN throughout."""

    design: TrialDesign
    rows: Bools
    people: Ints
    """The design's number of each subject in the fit."""
    regression: Regression
    weights: Floats
    """Contrasts by the regression's coefficients."""
    identified: Bools

    @property
    def ratio(self) -> float:
        """The variance between subjects over that within them."""
        return self.regression.fit.between / self.regression.fit.within

    @cached_property
    def influence(self) -> Floats:
        """How far each of the design's subjects moves each contrast; 0 if not in the fit."""
        influence = np.zeros((len(self.design.subjects), len(self.weights)))
        influence[self.people] = self.regression.robust.influence @ self.weights.T
        return influence

    @cached_property
    def robust_tests(self) -> TTests:
        """Tests in which the subject is the unit, whatever the variances are."""
        tests = self.regression.robust_tests(self.weights)
        if self.design.dose is None and not self.design.crossed_share:
            tests = replace(tests, df=tests.df * self._welch_factor())
        return self._checked(tests)

    @cached_property
    def model_tests(self) -> TTests:
        """Tests that take the mixed model at its word."""
        return self._checked(self.regression.model_tests(self.weights))

    @property
    def model_holds(self) -> Bools:
        """Which contrasts may use the model's errors, which have more degrees of freedom.

        The model has everyone respond alike. If they do, the robust variance over the model's is
        about chi-square over its degrees of freedom. That tells only in a replicated crossover:
        elsewhere the robust tests are Welch's and the paired t test, and stand.
        """
        if not self.design.replicated_crossover:
            return np.zeros(len(self.weights), bool)
        robust, model = self.robust_tests, self.model_tests
        return np.asarray(chdtrc(robust.df, robust.df * (robust.se / model.se) ** 2) > POOLING_P)

    def tests(self, by_model: Bools) -> TTests:
        """Return the model's tests of these contrasts, and the robust ones of the others."""
        if not by_model.any():
            return self.robust_tests
        robust, model = self.robust_tests, self.model_tests
        se, df = np.where(by_model, [model.se, model.df], [robust.se, robust.df])
        return TTests(robust.estimate, se, df)

    def _welch_factor(self) -> Floats:
        """Rescale degrees of freedom that assume equal variances, to the arms' own variances.

        With one night a person and no covariate, the result is Welch's test.
        """
        arm = np.zeros(len(self.design.subjects), int)
        arm[self.design.subject[self.rows]] = self.design.arm[self.rows]
        member = arm[self.people] == np.arange(len(self.design.arms))[:, None]
        fit, model = self.regression.fit, self.regression.model
        directions = model.along[:, :-1] @ fit.fixed_covariance @ self.weights.T
        expected = directions**2 / (fit.within + fit.between * model.weight)[:, None]
        freedom = np.maximum(member.sum(axis=1) - 1, 1)[:, None]
        seen, assumed = (
            satterthwaite(member @ parts, freedom)
            for parts in (self.influence[self.people] ** 2, expected)
        )
        return seen / assumed

    def _checked(self, tests: TTests) -> TTests:
        """An error that is only rounding, as of a measure that no subject changes, is no error."""
        x = self.regression.x
        scale = self.regression.y.std() * np.linalg.norm(self.weights, axis=1) / np.sqrt(len(x))
        se = np.where(self.identified & (tests.se > _ROUNDING * scale), tests.se, np.nan)
        return TTests(np.where(self.identified, tests.estimate, np.nan), se, tests.df)


def satterthwaite(variances: Floats, freedom: Floats) -> Floats:
    """Return the degrees of freedom of sums of independent variances along the first axis."""
    spread = (variances**2 / freedom).sum(axis=0)
    return np.asarray(variances.sum(axis=0) ** 2 / np.where(spread > 0, spread, np.nan))


def fit_contrasts(
    design: TrialDesign, values: Floats, baselines: Floats, ratio: float | None = None
) -> Contrasts | None:
    """Fit the nights that have a value and a baseline. None if they leave nothing to estimate."""
    rows = design.treated & np.isfinite(values) & np.isfinite(baselines).all(axis=1)
    if rows.sum() < 3:
        return None
    y = values[rows] - values[rows].mean()
    terms = np.column_stack([design.treatment[rows], design.adjustments[rows], baselines[rows]])
    x, weights, identified = _orthogonal(terms, len(design.contrasts))
    residual = y - x @ (x.T @ y) / len(y)
    if not identified.any() or residual.std() <= _ROUNDING * np.abs(values[rows]).max():
        return None
    people, subject = np.unique(design.subject[rows], return_inverse=True)
    if len(people) < 2:
        return None
    regression = Regression.of(y, x, subject, ratio)
    return Contrasts(design, rows, people, regression, weights, identified)


def _orthogonal(terms: Floats, contrasts: int) -> tuple[Floats, Floats, Bools]:
    """Return an orthogonal basis with a constant, the first terms' coefficients in it, and which
    of those are identified: a measure that some nights lack can lose a whole arm or period.
    """
    centred = terms - terms.mean(axis=0)
    varies = np.ptp(terms, axis=0) > 0
    scale = varies / np.where(varies, centred.std(axis=0), 1.0)
    scaled = centred * scale
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(terms))
    seen = variances > 1e-10
    basis = axes[:, seen] / np.sqrt(variances[seen])
    weights = np.pad(scale[:contrasts, None] * basis[:contrasts], ((0, 0), (1, 0)))
    identified = (axes[:contrasts, ~seen] ** 2).sum(axis=1) < _ROUNDING
    return np.column_stack([np.ones(len(terms)), scaled @ basis]), weights, identified
