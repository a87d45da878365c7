"""Maximum likelihood, as the statistical models share it. Every objective is -2 log L."""

import math
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass, fields
from statistics import NormalDist
from typing import Literal

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Bools, Floats
from wristsleep.dynamics.inference import t_quantile

Z_95 = NormalDist().inv_cdf(0.975)

Status = Literal[
    "estimated", "fixed", "boundary", "unidentified", "too little data", "not converged"
]

_FLAT = 1e-9
"""An eigenvalue of the unit-diagonal Hessian below this is a direction the data do not see."""
_WARNINGS = {
    "boundary": "On a boundary: {}. The likelihood is highest at the limit, so there is no "
    "standard error, and the other errors take the limit as known.",
    "unidentified": "Not identified by these data: {}. Other values fit about as well; fix such a "
    "parameter, or use a simpler model.",
    "too little data": "Too little data to estimate: {}.",
    "not converged": "The search did not converge, so these are not estimates: {}. "
    "Try a simpler model.",
}


@dataclass(frozen=True)
class Parameter:
    """A row of `parameters.csv`. Only an ordinary estimate has an error and a 95% interval."""

    name: str
    estimate: float
    se: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    status: Status = "estimated"


def parameter_table(parameters: Iterable[Parameter]) -> pd.DataFrame:
    """Return the rows of `parameters.csv`."""
    columns = [field.name for field in fields(Parameter)]
    return pd.DataFrame([astuple(parameter) for parameter in parameters], columns=columns)


def parameter_warnings(parameters: pd.DataFrame) -> list[str]:
    """Return a sentence for each kind of doubtful estimate in a `parameter_table`."""
    named: dict[str, list[str]] = {}
    for each in parameters.to_dict("records"):
        named.setdefault(each["status"], []).append(f"{each['name']} = {each['estimate']:.4g}")
    return [
        text.format(", ".join(named[kind])) for kind, text in _WARNINGS.items() if kind in named
    ]


def wald(
    name: str,
    estimate: float,
    se: float,
    status: Status = "estimated",
    positive: bool = False,
    df: float = math.inf,
) -> Parameter:
    """Return an estimate with its Wald interval, taken on the log scale if `positive`."""
    if status == "estimated" and not math.isfinite(se):
        status = "unidentified"
    if status != "estimated":
        return Parameter(name, float(estimate), status=status)
    margin = se * (Z_95 if math.isinf(df) else float(t_quantile(df)))
    if positive:
        factor = math.exp(min(margin / estimate, 700.0))
        lower, upper = estimate / factor, estimate * factor
    else:
        lower, upper = estimate - margin, estimate + margin
    return Parameter(name, float(estimate), float(se), float(lower), float(upper))


def hessian(
    gradient: Callable[[Floats], Floats], x: Floats, free: Bools, step: float = 1e-5
) -> Floats:
    """Return the Hessian by forward differences of the gradient; zero outside `free`.

    A gradient for each subject, [subjects, parameters], gives a Hessian for each.
    """
    here = gradient(x)
    result = np.zeros((*here.shape, len(x)))
    for index in np.flatnonzero(free):
        moved = x.copy()
        moved[index] += step
        result[..., index, :] = np.where(free, gradient(moved) - here, 0.0) / step
    return (result + result.mT) / 2


def covariance(curvature: Floats, free: Bools) -> Floats:
    """Return the covariance of the estimates from the Hessian of -2 log L.

    It is zero outside `free`. A parameter that takes part in a flat or downhill direction has
    an infinite variance, and no covariances.
    """
    seen = free & (np.diag(curvature) > 0)
    scale = np.sqrt(np.diag(curvature)[seen])
    values, vectors = np.linalg.eigh(curvature[np.ix_(seen, seen)] / np.outer(scale, scale))
    curved = values > _FLAT
    inverse = (vectors[:, curved] / values[curved]) @ vectors[:, curved].T
    result = np.zeros_like(curvature)
    result[np.ix_(seen, seen)] = 2 * inverse / np.outer(scale, scale)
    lost = free.copy()
    lost[seen] = (vectors[:, ~curved] ** 2).sum(axis=1) > 1e-3
    result[lost] = result[:, lost] = 0.0
    result[lost, lost] = np.inf
    return result


def condition_number(covariances: Floats) -> float:
    """Return the ratio of the extreme eigenvalues of the estimates' correlation matrix."""
    variances = np.diag(covariances)
    kept = np.isfinite(variances) & (variances > 0)
    if not kept.any():
        return math.nan
    scale = np.sqrt(variances[kept])
    values = np.linalg.eigvalsh(covariances[np.ix_(kept, kept)] / np.outer(scale, scale))
    return float(values[-1] / values[0]) if values[0] > 0 else math.inf


def bic(minus2loglik: float, parameters: int, observations: int) -> float:
    """Return the Bayesian information criterion."""
    return minus2loglik + parameters * math.log(max(observations, 1))


def likelihood_ratio_p(drop: float, degrees: int) -> float:
    """Return the p value of a fall in -2 log L between nested models; NaN without degrees."""
    from scipy.special import chdtrc

    return float(chdtrc(degrees, max(drop, 0.0))) if degrees else math.nan


def wald_p(estimate: float, se: float) -> float:
    """Return the two-sided p value of an estimate against zero; NaN without an error."""
    return math.erfc(abs(estimate) / se / math.sqrt(2)) if se > 0 else math.nan


def band(replicates: Floats) -> Floats:
    """Return the 2.5th, 50th and 97.5th percentiles over the first axis, leaving out NaN."""
    undefined = np.isnan(replicates).all(axis=0)
    percentiles = np.nanpercentile(np.where(undefined, 0.0, replicates), [2.5, 50, 97.5], axis=0)
    return np.where(undefined, np.nan, percentiles)
