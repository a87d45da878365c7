"""Bias and limits of agreement for one sleep measure, as Menghini 2021 sets them out.

Differences are the estimate minus the reference. Every subject weighs the same, however many
nights they gave; with one night each, the formulas here reduce to Bland and Altman's.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from wristsleep.core.arrays import Floats, Ints
from wristsleep.dynamics.inference import ClusterRobust
from wristsleep.validation.agreement import ratio
from wristsleep.validation.bootstrap import mean_and_sd

Z = 1.96
Z_ABSOLUTE = Z * math.sqrt(math.pi / 2)
"""Turns a mean absolute residual into the half-width of the limits: Bland and Altman's 2.46."""

SIGNIFICANCE = 0.05
_ROUNDING = 1e-9
"""A spread this small, in minutes or per cent, is floating-point error."""


@dataclass(frozen=True)
class LinearFit:
    """A least-squares line, and the two-sided p-value of its slope."""

    intercept: float = math.nan
    slope: float = math.nan
    p: float = math.nan
    menghini_p: float = math.nan
    """By ordinary least squares, which needs an even spread and one night a subject."""

    def at(self, x: Floats) -> Floats:
        """Return the line's height."""
        return self.intercept + self.slope * x


@dataclass(frozen=True)
class Limits:
    """The bias, and the lines on either side of it that should hold 95% of single nights."""

    bias: LinearFit
    half_width: LinearFit

    def at(self, reference: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the lower limit, the bias and the upper limit at these reference values."""
        bias, half_width = self.bias.at(reference), np.maximum(self.half_width.at(reference), 0)
        return bias - half_width, bias, bias + half_width


def subject_means(values: Floats, subject: Ints) -> Floats:
    """Return the mean of each subject, for subjects numbered from 0 without a gap."""
    return np.bincount(subject, values) / np.bincount(subject)


def paired_test(differences: Floats) -> dict[str, float]:
    """Return the two-tailed paired t-test (Beattie 2017, Table 4) of one difference per subject."""
    count = np.isfinite(differences).sum()
    mean, sd = map(float, mean_and_sd(differences))
    error = float(ratio(sd, math.sqrt(count)))
    t = mean / error if error > _ROUNDING else math.nan
    margin = special.stdtrit(count - 1, 0.975) * error
    return {
        "difference": mean,
        "difference_low": mean - margin,
        "difference_high": mean + margin,
        "t": t,
        "p": _two_sided(t, count - 1),
    }


def constant_limits(differences: Floats, subject: Ints) -> dict[str, float]:
    """Return the bias ± 1.96 SD of a single night's difference, and each limit's 95% interval.

    The variance is that of the subjects' means plus the part within subjects that averaging hid.
    The intervals combine those of the mean and of both parts (MOVER, Zou 2013).
    """
    means = subject_means(differences, subject)
    bias, between_sd = map(float, mean_and_sd(means))
    parts = [(between_sd**2, len(means) - 1)]
    if repeats := len(differences) - len(means):
        within = ((differences - means[subject]) ** 2).sum() / repeats
        parts.append((within * (1 - np.mean(1 / np.bincount(subject))), repeats))
    variances, freedom = np.array(parts).T
    sd = math.sqrt(variances.sum())
    below, above = (
        np.linalg.norm(variances * (freedom / special.chdtri(freedom, tail) - 1))
        for tail in (0.025, 0.975)
    )
    error = float(ratio(between_sd, math.sqrt(len(means))))
    outward = Z * math.hypot(error, math.sqrt(sd**2 + above) - sd)
    inward = Z * math.hypot(error, sd - math.sqrt(sd**2 - below))
    lower, upper = bias - Z * sd, bias + Z * sd
    return {
        "sd": sd,
        "lower": lower,
        "lower_low": lower - outward,
        "lower_high": lower + inward,
        "upper": upper,
        "upper_low": upper - inward,
        "upper_high": upper + outward,
    }


def fitted_limits(reference: Floats, differences: Floats, subject: Ints) -> Limits:
    """Return limits that follow the reference wherever the bias or the spread is seen to."""
    bias = fit_line(reference, differences, subject)
    residuals: Floats = differences - bias.at(reference)
    spread = fit_line(reference, np.abs(residuals), subject)
    if not math.isnan(spread.menghini_p):  # An even spread is just what this one tests.
        spread = replace(spread, p=spread.menghini_p)
    if not bias.p < SIGNIFICANCE:
        mean = float(mean_and_sd(subject_means(differences, subject))[0])
        bias, residuals = replace(bias, intercept=mean, slope=0), differences
    if spread.p < SIGNIFICANCE:
        intercept, slope = Z_ABSOLUTE * spread.intercept, Z_ABSOLUTE * spread.slope
    else:
        intercept, slope = Z * constant_limits(residuals, subject)["sd"], 0
    return Limits(bias, replace(spread, intercept=intercept, slope=slope))


def fit_line(x: Floats, y: Floats, subject: Ints) -> LinearFit:
    """Regress y on x. The slope's error is cluster-robust, so the spread may grow with x."""
    if len(np.bincount(subject)) < 3 or np.ptp(x) < _ROUNDING or not np.isfinite(y).all():
        return LinearFit()
    x_mean, y_mean = (float(subject_means(each, subject).mean()) for each in (x, y))
    x, y = x - x_mean, y - y_mean
    one, xs, xx, xy = (subject_means(term, subject) for term in (x**0, x, x * x, x * y))
    slope, subjects = float(xy.sum() / xx.sum()), len(one)
    residuals = y - slope * x
    scores = np.column_stack([subject_means(each, subject) for each in (residuals, x * residuals)])
    robust = ClusterRobust(scores, np.array([[one, xs], [xs, xx]]).T)
    tests = robust.tests(np.array([slope]), np.array([[0.0, 1.0]]))
    p = _two_sided(slope / float(np.maximum(tests.se[0], _ROUNDING)), tests.df[0])
    error = math.sqrt(np.mean(residuals**2) / np.mean(x**2) / (subjects - 2))
    plain_p = _two_sided(slope / max(error, _ROUNDING), subjects - 2)
    return LinearFit(y_mean - slope * x_mean, slope, p, plain_p if len(x) == subjects else math.nan)


def _two_sided(t: float, freedom: float) -> float:
    return float(2 * special.stdtr(freedom, -abs(t)))
