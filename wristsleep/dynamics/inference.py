"""Tests and intervals in which the person, not the epoch or the night, is the unit.

A likelihood takes its observations as independent, given the model. One person's nights never
are, so its own errors are too small. Estimates therefore get cluster-robust errors
(`ClusterRobust`), searches over many covariates get a permutation test (`permuted_scores`), and
a conclusion that rests on several tests controls the family-wise error (`holm`, `max_t`).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wristsleep.core.arrays import Floats, Ints

Inference = Literal["robust", "paper"]
"""`paper` is the published procedure, which takes the model at its word."""

ALPHA = 0.05
PERMUTATIONS = 1999
ONE_SUBJECT = (
    "There is one subject, so intervals describe only these recordings, and no effect is tested. "
    "To compare this subject's nights, give each its own name in the 'subject' column."
)

_ROUNDING = 1e-8
_LONE_LEVERAGE = 0.9999
_LONE_SHARE = 0.01
"""A contrast has no error if more of its variance than this rests on one subject alone."""
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class TTests:
    """Two-sided t tests against zero, and 95% intervals. Infinite `df` makes them z tests."""

    estimate: Floats
    se: Floats
    df: Floats

    @property
    def margin(self) -> Floats:
        """Half the width of each interval."""
        return t_quantile(self.df) * self.se

    @property
    def lower(self) -> Floats:
        """The lower end of each interval."""
        return self.estimate - self.margin

    @property
    def upper(self) -> Floats:
        """The upper end of each interval."""
        return self.estimate + self.margin

    @property
    def p(self) -> Floats:
        """NaN where there is no error."""
        from scipy.special import stdtr

        se = np.where(self.se > 0, self.se, np.nan)
        return np.asarray(2 * stdtr(self.df, -np.abs(self.estimate) / se), float)


def t_quantile(df: Floats | float) -> Floats:
    """Return the multiple of a standard error that gives a 95% interval."""
    from scipy.special import stdtrit

    return np.asarray(stdtrit(df, 1 - ALPHA / 2), float)


class ClusterRobust:
    """The bias-reduced sandwich estimator, CR2, with Satterthwaite's degrees of freedom.

    The method is Bell and McCaffrey's, as R's clubSandwich has it. `scores` holds each subject's
    gradient of log L at the estimates, [subjects, parameters], and `information` minus its
    Hessian, [subjects, parameters, parameters]. For least squares they are X'We and X'WX. A
    balanced crossover then gives the paired t test, and two groups give Welch's error.
    """

    def __init__(self, scores: Floats, information: Floats) -> None:
        self._root = _inverse_root(information.sum(axis=0))
        # In these coordinates the information sums to I, so each subject's is its leverage.
        leverages, self._axes = np.linalg.eigh(self._root.T @ information @ self._root)
        if leverages.min(initial=0.0) < -_ROUNDING:
            leverages, self._axes = np.linalg.eigh(_positive_shares(leverages, self._axes))
        self._leverages = leverages.clip(0, 1)
        self._lone = self._leverages > _LONE_LEVERAGE
        self._inflation = ~self._lone / np.sqrt(np.maximum(1 - self._leverages, _ROUNDING))
        along_axes = np.einsum("sp,spa->sa", scores @ self._root, self._axes) * self._inflation
        self._adjusted = np.einsum("spa,sa->sp", self._axes, along_axes)

    @property
    def influence(self) -> Floats:
        """How far each subject moves each estimate, [subjects, parameters]."""
        return np.asarray(self._adjusted @ self._root.T)

    @property
    def covariance(self) -> Floats:
        """Of the estimates."""
        return np.asarray(self.influence.T @ self.influence)

    @property
    def effective_parameters(self) -> float:
        """Takeuchi's count: the parameters, each weighted by its robust over its model variance."""
        return float((self._adjusted**2).sum())

    def tests(self, estimates: Floats, contrasts: Floats) -> TTests:
        """Test quantities whose gradients in the parameters are the rows of `contrasts`.

        One that rests on a single subject, as a group of one does, has no error.
        """
        directions = contrasts @ self._root
        se = np.sqrt(((self._adjusted @ directions.T) ** 2).sum(axis=0))
        df = np.array([self._degrees(direction[None]) for direction in directions])
        return TTests(estimates, np.where(np.isnan(df), np.nan, se), df)

    def joint_p(self, estimates: Floats, contrasts: Floats) -> float:
        """Test that several quantities are all zero, by Hotelling's T-squared (HTZ).

        It is NaN if the subjects are too few for so many.
        """
        from scipy.special import fdtrc

        directions, count = contrasts @ self._root, len(contrasts)
        df = self._degrees(np.linalg.qr(directions.T)[0].T)
        if not df - count + 1 > 0:
            return np.nan
        influence = self._adjusted @ directions.T
        wald = estimates @ np.linalg.pinv(influence.T @ influence, hermitian=True) @ estimates
        return float(fdtrc(count, df - count + 1, wald * (df - count + 1) / (df * count)))

    def _degrees(self, directions: Floats) -> float:
        """Match the mean and variance of the sandwich to a Wishart's, for orthogonal directions."""
        count, along = len(directions), directions @ self._axes
        size, lone = (directions**2).sum(), (along**2 * self._lone[:, None]).sum()
        if not size or lone > _LONE_SHARE * size:
            return np.nan
        along = along * self._inflation[:, None]
        seen = along * self._leverages[:, None]
        own, shared = along @ seen.mT, seen @ seen.mT
        flat = (seen @ self._axes.mT).reshape(len(seen), -1)
        cross = (flat.T @ flat).reshape(count, -1, count, directions.shape[1])
        own_trace, shared_trace = np.einsum("sii->s", own), np.einsum("sii->s", shared)
        variance = (
            (own * (own - 2 * shared)).sum()
            + own_trace @ (own_trace - 2 * shared_trace)
            + (cross * (cross + cross.swapaxes(1, 3))).sum()
        )
        mean = (own_trace - shared_trace).sum() / count
        return float(count * (count + 1) * mean**2 / variance) if variance > 0 else np.nan


def _inverse_root(information: Floats) -> Floats:
    """Return L with L' information L = I, without the directions that the data do not see."""
    diagonal = np.diag(information)
    scale = (diagonal > 0) / np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    values, vectors = np.linalg.eigh(information * np.outer(scale, scale))
    seen = values > 1e-10
    return np.asarray(scale[:, None] * vectors[:, seen] / np.sqrt(values[seen]))


def _positive_shares(leverages: Floats, axes: Floats) -> Floats:
    """Drop what curves the wrong way, as one subject's likelihood may, and sum to I again."""
    positive = (axes * leverages.clip(0)[:, None]) @ axes.mT
    values, vectors = np.linalg.eigh(positive.sum(axis=0))
    root = (vectors / np.sqrt(values)) @ vectors.T
    return np.asarray(root @ positive @ root)


def combined_df(variances: Floats, df: Floats) -> Floats:
    """Return the degrees of freedom of sums, from their terms' `variances`, [sums, terms].

    The terms come from the same subjects, so theirs are averaged and do not add up.
    """
    total = variances.sum(axis=1)
    spread = variances @ (1 / df)
    return np.asarray(np.divide(total, spread, out=np.full(len(total), np.inf), where=spread > 0))


def rao_scott_p(fall: float, degrees: float, design_effect: float, subjects: int) -> float:
    """Return the p of a fall in -2 log L, by Rao and Scott's corrected likelihood-ratio test.

    `design_effect` is the robust variance over the model's, averaged over the added parameters.
    """
    from scipy.special import fdtrc

    if degrees < 1 or subjects < 2:
        return np.nan
    return float(fdtrc(degrees, subjects - 1, max(fall, 0.0) / (degrees * design_effect)))


def holm(p: Floats) -> Floats:
    """Return p values adjusted by Holm's method. NaN stays NaN, and is not counted."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def residualised(columns: Sequence[Floats], known: Sequence[Floats]) -> Floats:
    """Return what a constant and the `known` covariates leave of others, scaled to length 1."""
    values = np.column_stack(columns)
    design = np.column_stack([np.ones(len(values)), *known])
    left = values - design @ np.linalg.lstsq(design, values)[0]
    size = np.linalg.norm(left, axis=0)
    return np.asarray(
        left / np.where(size > _ROUNDING * np.linalg.norm(values, axis=0), size, np.inf)
    )


def permuted_scores(
    covariates: Floats, scores: Floats, subjects: Ints, permutations: int = PERMUTATIONS
) -> Floats:
    """Return studentised score statistics, [1 + permutations, covariates, outcomes].

    The first is observed. Rows of the inputs are nights: `covariates` that are `residualised` on
    what the model has, and `scores` of the model without them. The subjects' means of a covariate
    are permuted, and each subject's deviations from that mean change sign together, so parallel
    groups and crossovers are both relabelled as they were randomised. Calls with the same
    subjects relabel them alike, and their statistics may be combined.
    """
    count = int(subjects.max()) + 1

    def by_subject(values: Floats) -> Floats:
        sums = np.zeros((count, *values.shape[1:]))
        np.add.at(sums, subjects, values)
        return sums

    means = by_subject(covariates) / np.bincount(subjects)[:, None]
    totals = by_subject(scores)
    within = by_subject((covariates - means[subjects])[:, :, None] * scores[:, None, :])
    # Centred over nights, the means would depend on who got which label, and not be exchangeable.
    means = means - means.mean(axis=0)
    statistics = np.empty((1 + permutations, *within.shape[1:]))
    random, batch = np.random.default_rng(0), max(_CELLS_AT_ONCE // count, 1)
    for start in range(0, len(statistics), batch):
        part = statistics[start : start + batch]
        order = random.random((len(part), count)).argsort(axis=1)
        signs = random.choice([-1.0, 1.0], order.shape)
        if not start:
            order[0], signs[0] = np.arange(count), 1.0
        for index, (mean, own) in enumerate(zip(means.T, within.swapaxes(0, 1), strict=True)):
            moved = mean[order]
            squares = moved**2 @ totals**2 + 2 * (moved * signs) @ (totals * own)
            spread = np.sqrt(np.maximum(squares + (own**2).sum(axis=0), _ROUNDING**2))
            part[:, index] = (moved @ totals + signs @ own) / spread
    return statistics


def max_t(statistics: Floats) -> Floats:
    """Return Westfall and Young's single-step adjusted p of each column, observed in row 0."""
    largest = np.abs(statistics).max(axis=1, keepdims=True)
    return np.asarray((largest >= np.abs(statistics[0]) * (1 - _ROUNDING)).mean(axis=0))
