"""The intraclass correlation: how much of a measure's variance lies between people."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from scipy.special import fdtrc

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.errors import WristsleepError
from wristsleep.dynamics.estimation import Parameter
from wristsleep.dynamics.inference import Inference, TTests
from wristsleep.dynamics.mixed import (
    NEGLIGIBLE,
    MixedFit,
    MixedModel,
)
from wristsleep.dynamics.regression import Regression
from wristsleep.dynamics.terms import require_separable

_BANDS = ((0.2, "slight"), (0.4, "fair"), (0.6, "moderate"), (0.8, "substantial"))
"""Landis and Koch 1977, by their upper ends."""


@dataclass(frozen=True, eq=False)
class IccFit:
    """Variance components by REML, with the tests that the between-subject one is above zero."""

    icc: float
    lower: float
    upper: float
    parameters: tuple[Parameter, ...]
    mixed: MixedFit
    f: float
    f_df: tuple[int, int]
    f_p: float
    wald_z: float
    wald_p: float
    """One-sided, as in the paper; NaN when the variance is zero."""

    @property
    def band(self) -> str:
        """The Landis-Koch name for the estimate."""
        return next((name for upper, name in _BANDS if self.icc <= upper), "almost perfect")


def nights_needed(icc: float, reliability: float) -> float:
    """Return how many nights make a personal mean this reliable (Spearman-Brown)."""
    if icc <= 0:
        return math.inf
    return max(1, math.ceil(reliability * (1 - icc) / (icc * (1 - reliability)) - 1e-9))


def fit_icc(
    values: Floats, subject: Ints, terms: Mapping[str, Floats], inference: Inference
) -> IccFit:
    """Fit values = fixed terms + subject + error. Subjects are numbered from 0."""
    require_separable(list(terms), list(terms.values()))
    # Cross-products of centred columns keep their precision, whatever the offset of the data.
    centres = np.array([0.0, *(column.mean() for column in terms.values())])
    x = np.column_stack([np.ones(len(values)), *terms.values()]) - centres
    centred, ones = values - values.mean(), np.ones(len(values))
    model = MixedModel.of(centred, x, ones, subject)
    within_squares, df = _within_subjects(model, x, values)
    mixed = model.fit(reml=True)
    regression = Regression(centred, x, ones, subject, subject, model, mixed)
    icc = mixed.between / (mixed.between + mixed.within)
    f = max(float(model.pivot(np.zeros(1), within_squares, df)[0]), 0.0)
    lower, upper = (ratio / (1 + ratio) for ratio in model.ratio_limits(within_squares, df))
    covariance = model.variance_covariance(mixed, reml=True)
    between, within = (
        mixed.variance_rows(covariance)
        if inference == "paper"
        else model.exact_variance_rows(mixed, within_squares, df, reml=True)
    )
    gradient = np.array([1 - icc, -icc]) / (mixed.between + mixed.within)
    se = math.sqrt(gradient @ covariance @ gradient) if icc else math.nan
    rows = [Parameter("icc", icc, se, lower, upper, between.status), between, within]
    # The intercept is moved back to where every term is zero.
    shift = np.eye(len(centres))
    shift[0] -= centres
    tests = (
        regression.model_tests(shift) if inference == "paper" else regression.robust_tests(shift)
    )
    tests = replace(tests, estimate=tests.estimate + np.eye(len(centres))[0] * values.mean())
    rows += _fixed_rows(["intercept", *terms], tests)
    z = between.estimate / between.se
    p_values = float(fdtrc(*df, f)), NormalDist().cdf(-z)
    return IccFit(icc, lower, upper, tuple(rows), mixed, f, df, p_values[0], z, p_values[1])


def _within_subjects(model: MixedModel, x: Floats, values: Floats) -> tuple[float, tuple[int, int]]:
    """Return the residual squares with a fixed effect per subject, and the F test's freedoms."""
    subjects = len(model.weight)
    if subjects < 2 or subjects == model.rows:
        cause = "there is only one subject" if subjects < 2 else "no subject has a second value"
        raise WristsleepError(
            f"The ICC cannot be identified: {cause}. It needs several subjects with more than "
            "one night (or other repeated measurement) each. Check --subject."
        )
    scale = np.linalg.norm(x, axis=0)
    sizes, axes = np.linalg.eigh(model.across[:-1, :-1] / np.outer(scale, scale))
    varying = sizes > NEGLIGIBLE
    explained = (axes.T @ (model.across[:-1, -1] / scale))[varying] ** 2 / sizes[varying]
    rank = subjects + int(varying.sum())
    df = rank - model.terms, model.rows - rank
    if min(df) < 1:
        raise WristsleepError(
            "The ICC cannot be identified: the order and covariates use up all the variation "
            f"{'between' if df[0] < 1 else 'within'} subjects. Adjust for fewer of them."
        )
    squares = float(model.across[-1, -1] - explained.sum())
    if not np.ptp(values) or squares <= NEGLIGIBLE * values.var() * len(values):
        raise WristsleepError(
            "The ICC cannot be estimated: the values do not vary within any subject, beyond what "
            "the order and covariates explain. Check --value, and look for repeated rows."
        )
    return squares, df


def _fixed_rows(names: list[str], tests: TTests) -> list[Parameter]:
    figures = np.column_stack([tests.estimate, tests.se, tests.lower, tests.upper]).tolist()
    return [
        Parameter(name, estimate, se, lower, upper, "estimated" if se >= 0 else "too little data")
        for name, (estimate, se, lower, upper) in zip(names, figures, strict=True)
    ]
