"""Fit a model: check that the data can identify it, search, and judge each estimate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.dynamics import estimation
from wristsleep.dynamics.estimation import Z_95, Parameter, Status
from wristsleep.dynamics.fragmentation.blocks import Occasion
from wristsleep.dynamics.fragmentation.decoding import decode
from wristsleep.dynamics.fragmentation.design import BlockDesign
from wristsleep.dynamics.fragmentation.likelihood import VARIANCES, ChainLikelihood
from wristsleep.dynamics.fragmentation.model import (
    RATES,
    HiddenMarkovModel,
    ParameterSpec,
    Values,
    check_values,
    parameter_specs,
)
from wristsleep.dynamics.fragmentation.preparation import prepared, rough_rates
from wristsleep.dynamics.inference import ClusterRobust, Inference, TTests, combined_df, t_quantile
from wristsleep.dynamics.optimiser import Optimum, minimise

_BASELINE = (*RATES, "p0", "p1", "theta0", "theta1", "start_awake", *VARIANCES)
_NO_WORSE = 1e-3
"""A rise in -2 log L too small to tell two fits apart."""
_WIDEST_SE = 10.0
"""On the search scale, where 1 is a change that matters."""


@dataclass(frozen=True, eq=False)
class Estimates:
    """A model with values for its parameters."""

    model: HiddenMarkovModel
    values: Values
    uncertain: tuple[ParameterSpec, ...] = ()
    """The parameters that have a standard error."""
    covariance: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    """Of those, on their search scales, by the model itself. Simulations draw from it."""
    robust_covariance: Floats | None = None
    """The same between subjects. Intervals come from it, where there is one."""
    df: Floats | None = None
    sandwich: tuple[ClusterRobust, Floats] | None = None
    """Of a fit in memory: what gave those two, and the place of each parameter in it."""

    def drawn(self, random: np.random.Generator) -> Values:
        """Return values drawn from the uncertainty of the estimates."""
        values = dict(self.values)
        errors = np.linalg.cholesky(self.covariance) @ random.normal(size=len(self.uncertain))
        for each, error in zip(self.uncertain, errors, strict=True):
            limits = each.to_search_scale(each.lower), each.to_search_scale(each.upper)
            values[each.name] = each.from_search_scale(
                np.clip(each.to_search_scale(values[each.name]) + error, *limits)
            )
        for rate in RATES if self.model.drug_effect == "emax" else ():
            if f"emax_{rate}" not in self.model.fixed:
                values[f"emax_{rate}"] = self._on_the_ridge(values, f"emax_{rate}", f"ec50_{rate}")
        return values

    def _on_the_ridge(self, drawn: Values, emax: str, ec50: str) -> float:
        """Emax and EC50 trade off along a curved ridge, which normal draws would leave.

        What is near normal is the effect at a middling concentration, so Emax follows from that.
        """
        middling, values = self.model.peak_concentration / 4, self.values
        share = middling / (middling + values[ec50])
        effect = share * (
            drawn[emax] - values[emax] * (1 - share) * np.log(drawn[ec50] / values[ec50])
        )
        return float(effect * (middling + drawn[ec50]) / middling)

    def tests(self, values: Floats, gradient: Mapping[str, Floats], exact: bool = False) -> TTests:
        """Test quantities that have these values and gradients, by the delta method.

        A shape without an error is taken as known; the size of an effect without one gives NaN.
        Unless `exact`, degrees of freedom are averaged from the parameters', which errs low.
        """
        slopes = np.zeros((len(values), len(self.uncertain)))
        for column, each in zip(slopes.T, self.uncertain, strict=True):
            column[:] = gradient.get(each.name, 0.0) * each.slope(self.values[each.name])
        covariance = self.covariance if self.robust_covariance is None else self.robust_covariance
        df = np.full(len(covariance), np.inf) if self.df is None else self.df
        errors: Floats = np.sqrt(np.einsum("ci,ij,cj->c", slopes, covariance, slopes).clip(0))
        for name in gradient.keys() - {*self.model.fixed, *(each.name for each in self.uncertain)}:
            if not name.startswith(("ec50_", "exponent_", "delay_")):
                errors[gradient[name] != 0] = np.nan
        df = combined_df(slopes**2 * np.diag(covariance), df)
        if exact and self.sandwich:
            own = self.sandwich[0].tests(values, slopes @ self.sandwich[1]).df
            df = np.where(np.isnan(own), df, own)
        return TTests(values, errors, df)


@dataclass(frozen=True, eq=False)
class HiddenMarkovFit:
    """A model fitted to a study."""

    estimates: Estimates
    design: BlockDesign
    parameters: tuple[Parameter, ...]
    minus2loglik: float
    converged: bool

    @property
    def free_parameters(self) -> int:
        """How many parameters were not fixed."""
        return sum(each.status != "fixed" for each in self.parameters)

    @property
    def bic(self) -> float:
        """With the scored blocks as the observations."""
        blocks = int(self.design.scored.sum())
        return estimation.bic(self.minus2loglik, self.free_parameters, blocks)


def fit_model(
    occasions: Sequence[Occasion], model: HiddenMarkovModel, inference: Inference = "robust"
) -> HiddenMarkovFit:
    """Estimate the parameters by maximum likelihood."""
    design = prepared(occasions, model)
    every = _specs(design)
    check_values(model.fixed, every)
    free = [each for each in every if each.name not in model.fixed]
    likelihood = ChainLikelihood(design, free, model.fixed)
    optimum = _search(design, free, model.fixed)
    x, edge = _onto_boundaries(likelihood, optimum)
    # The Laplace gradient is itself made of differences, so it needs a longer step.
    step = 1e-3 if model.random_effects else 1e-5
    curvatures = estimation.hessian(likelihood.subject_gradients, x, ~edge, step)
    covariance = estimation.covariance(curvatures.sum(axis=0), ~edge)
    usable = (np.diag(covariance) > 0) & (np.diag(covariance) < _WIDEST_SE**2) & optimum.converged
    spread, df, sandwich = covariance, np.full(len(x), np.inf), None
    if inference == "robust" and usable.any():
        scores = -likelihood.subject_gradients(x)[:, usable] / 2
        sandwich = ClusterRobust(scores, curvatures[:, usable][..., usable] / 2)
        spread, df = _between_subjects(free, sandwich, covariance, usable)
    rows = {name: Parameter(name, value, status="fixed") for name, value in model.fixed.items()}
    for at, each in enumerate(free):
        status: Status = "estimated" if usable[at] else "unidentified"
        status = "too little data" if np.isnan(df[at]) else status
        status = "boundary" if edge[at] else status if optimum.converged else "not converged"
        rows[each.name] = _judged(each, x[at], np.sqrt(spread[at, at]), df[at], status)
    _mark_unsaturated(rows, design.model)
    values = likelihood.values(x)
    if model.misclassification == "printed":
        values |= decode(design, values).misclassification()
    kept = np.flatnonzero(usable & ~np.isnan(df))
    block = np.ix_(kept, kept)
    estimates = Estimates(design.model, values, tuple(free[at] for at in kept), covariance[block])
    if inference == "robust":
        placed = (sandwich, np.eye(len(x))[kept][:, usable]) if sandwich else None
        estimates = replace(
            estimates, robust_covariance=spread[block], df=df[kept], sandwich=placed
        )
    parameters = tuple(rows[each.name] for each in every)
    return HiddenMarkovFit(estimates, design, parameters, likelihood(x)[0], optimum.converged)


def values_with(design: BlockDesign, held: Values) -> Values:
    """Return the maximum-likelihood values with more parameters held than the model fixes."""
    fixed = {**held, **design.model.fixed}
    free = [each for each in _specs(design) if each.name not in fixed]
    return ChainLikelihood(design, free, fixed).values(_search(design, free, fixed).x)


def _specs(design: BlockDesign) -> list[ParameterSpec]:
    spans = {name: float(np.ptp(term)) for name, term in design.terms.items()}
    return parameter_specs(design.model, rough_rates(design), spans)


def _between_subjects(
    free: Sequence[ParameterSpec], sandwich: ClusterRobust, covariance: Floats, usable: Bools
) -> tuple[Floats, Floats]:
    """Return the cluster-robust covariance, and each parameter's degrees of freedom.

    An effect that rests on one subject has none. The baseline's parameters describe even one
    subject, and some rest on few events, so their intervals are never narrower than the model's.
    """
    robust, df = covariance.copy(), np.full(len(free), np.inf)
    robust[np.ix_(usable, usable)] = sandwich.covariance
    df[usable] = sandwich.tests(np.zeros(usable.sum()), np.eye(usable.sum())).df
    for at in np.flatnonzero(usable & [each.name in _BASELINE for each in free]):
        df[at] = np.inf if np.isnan(df[at]) else df[at]
        robust[at, at] = max(robust[at, at], covariance[at, at] * (Z_95 / t_quantile(df[at])) ** 2)
    return robust, df


def _search(design: BlockDesign, free: Sequence[ParameterSpec], fixed: Values) -> Optimum:
    """Search without random effects from each start, then add them to the best result.

    The shape of a curve is held at first: it has no gradient while the curve's height is zero.
    """
    plain = [each for each in free if each.name not in VARIANCES]
    held = {name: value for name, value in fixed.items() if name not in VARIANCES}
    heights = [each for each in plain if len(each.starts) == 1]
    values = {each.name: each.starts[0] for each in free}
    tries = []
    for number in range(max((len(each.starts) for each in plain), default=1)):
        shapes = {each.name: each.starts[number] for each in plain if len(each.starts) > 1}
        if shapes:
            values |= _descend(ChainLikelihood(design, heights, held | shapes), values, 0.1)[1]
        tries.append(_descend(ChainLikelihood(design, plain, held), values))
    optimum, best = min(tries, key=lambda tried: tried[0].value)
    if not design.model.random_effects:
        return optimum
    return _descend(ChainLikelihood(design, free, fixed), values | best)[0]


def _descend(
    likelihood: ChainLikelihood, start: Values, tolerance: float = 1e-6
) -> tuple[Optimum, dict[str, float]]:
    x = np.array([each.to_search_scale(start[each.name]) for each in likelihood.free])
    optimum = minimise(likelihood.with_curvature, x, *_limits(likelihood.free), tolerance=tolerance)
    return optimum, likelihood.values(optimum.x)


def _limits(free: Sequence[ParameterSpec]) -> tuple[Floats, Floats]:
    lower = np.array([each.to_search_scale(each.lower) for each in free])
    return lower, np.array([each.to_search_scale(each.upper) for each in free])


def _onto_boundaries(likelihood: ChainLikelihood, optimum: Optimum) -> tuple[Floats, Bools]:
    """Move to its limit each parameter that is still creeping there along a flat likelihood."""
    x, (lower, upper) = optimum.x.copy(), _limits(likelihood.free)
    for index in np.flatnonzero(np.diag(optimum.curvature) < 0.05):
        trials = [np.where(np.arange(len(x)) == index, limit, x) for limit in (lower, upper)]
        as_good = [each for each in trials if likelihood(each)[0] < optimum.value + _NO_WORSE]
        if len(as_good) == 1:  # If both are, the data do not see the parameter at all.
            x = as_good[0]
    return x, (x <= lower + 1e-9) | (x >= upper - 1e-9)


def _judged(
    spec: ParameterSpec, searched: float, error: float, df: float, status: Status
) -> Parameter:
    """Return an estimate with a Wald interval taken on its search scale."""
    name, value = spec.name, spec.from_search_scale(searched)
    if status == "boundary":
        limit = min(
            spec.lower, spec.upper, key=lambda end: abs(spec.to_search_scale(end) - searched)
        )
        return Parameter(name, float(limit), status="boundary")
    positive = spec.scale == "log" or name in VARIANCES
    row = estimation.wald(name, value, error * spec.slope(value), status, positive, df)
    if status != "estimated" or spec.scale != "logit":
        return row
    margin = min(error * float(t_quantile(df)), 100.0)
    lower, upper = (spec.from_search_scale(searched + sign * margin) for sign in (-1, 1))
    return replace(row, lower=lower, upper=upper)


def _mark_unsaturated(rows: dict[str, Parameter], model: HiddenMarkovModel) -> None:
    """With EC50 lost above the highest concentration, only Emax / EC50 is known."""
    for rate in RATES:
        ec50, emax = rows.get(f"ec50_{rate}"), rows.get(f"emax_{rate}")
        if not (ec50 and emax and emax.status == "estimated"):
            continue
        if ec50.status in ("boundary", "unidentified") and ec50.estimate > model.peak_concentration:
            rows[emax.name] = Parameter(emax.name, emax.estimate, status="unidentified")
