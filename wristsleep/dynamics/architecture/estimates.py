"""A fitted sub-model's parameters, and how far each can be trusted."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.dynamics.architecture.layout import KNOT_NAMES, ParameterLayout, knots_of
from wristsleep.dynamics.architecture.likelihood import SubModelLikelihood
from wristsleep.dynamics.architecture.model import LOGIT_LIMIT
from wristsleep.dynamics.architecture.search import Search, profile
from wristsleep.dynamics.architecture.specification import too_little
from wristsleep.dynamics.estimation import (
    Z_95,
    Parameter,
    Status,
    condition_number,
    covariance,
    wald,
)

FEWEST_EVENTS = 5
"""The parameters of a transition that is seen less often are flagged."""


@dataclass(frozen=True, eq=False)
class SubModelEstimates:
    """A sub-model's parameters with their errors."""

    parameters: list[Parameter]
    robust_se: dict[str, float]
    """For covariate effects: the larger of the error and a sandwich error over subjects."""
    condition_number: float


def estimates(likelihood: SubModelLikelihood, searched: Search) -> SubModelEstimates:
    """Return every parameter with its standard error, or with the reason that it has none."""
    optimum = searched.optimum
    layout, x = likelihood.layout, optimum.x
    free = (x > layout.lower + 1e-9) & (x < layout.upper - 1e-9)
    zero = np.diag(layout.root(x)) == 0
    free[layout.root_part] &= ~zero[layout.pairs[1]] & (x[layout.root_part] != 0)
    covariances = covariance(likelihood.hessian(x, free), free)
    if np.isinf(covariances).any():
        # Where the data hardly see a direction, the observed curvature may even point downhill
        # and take sound parameters with it. The expected curvature cannot.
        covariances = covariance(optimum.curvature, free)
    lower, upper = _intervals(likelihood, searched, covariances, free)
    errors = (upper - lower) / (2 * Z_95)
    # An interval that is wider than the whole range of a logit says nothing.
    errors[upper - lower > 2 * LOGIT_LIMIT] = np.inf
    finite = np.where(np.isfinite(covariances), covariances, 0.0)

    plain = [
        *_coefficients(layout, np.array([x, errors, lower, upper]), free),
        *_knots(layout, x, lower, upper, free),
        *_omega(layout, x, finite, errors),
    ]
    parameters = [_flagged(parameter, likelihood, optimum.converged) for parameter in plain]
    sound = np.isfinite(errors)
    sound_only = covariances[np.ix_(sound, sound)]
    robust = _robust_errors(likelihood, x, finite)
    # With few events a sandwich error is too small, so it may only widen an interval.
    ordinary = {
        p.name: max(robust[p.name], p.se) for p in parameters if p.name in robust and p.se > 0
    }
    return SubModelEstimates(parameters, ordinary, condition_number(sound_only))


def _intervals(
    likelihood: SubModelLikelihood, searched: Search, covariances: Floats, free: Bools
) -> tuple[Floats, Floats]:
    """Return 95% Wald intervals, widened to the profile likelihood along each break point.

    The Hessian sees only the peak that a break point is on. Another may be nearly as high, and
    there the logits at the knots mean something else.
    """
    layout, optimum = likelihood.layout, searched.optimum
    half = Z_95 * np.sqrt(np.diag(covariances))
    lower, upper = optimum.x - half, optimum.x + half
    for point in layout.breaks:
        moving = free & (np.arange(layout.size) < len(layout.names))
        widened = moving | (np.arange(layout.size) == layout.place(point))
        for trial in profile(likelihood, searched, point, Z_95**2):
            room = Z_95**2 - max(trial.least - optimum.value, 0.0)
            x, half = (
                trial.x + trial.step,
                np.sqrt(room * np.diag(covariance(trial.curvature, moving))),
            )
            np.minimum(lower, x - half, out=lower, where=widened)
            np.maximum(upper, x + half, out=upper, where=widened)
    return lower, upper


def _coefficients(layout: ParameterLayout, figures: Floats, free: Bools) -> Iterator[Parameter]:
    """`figures` holds the vector, its errors, and the lower and upper ends of its intervals."""
    unscaled = (figures[:, layout.coefficient_part] / layout.scales).T.tolist()
    for index, (name, (estimate, se, lower, upper)) in enumerate(
        zip(layout.names, unscaled, strict=True)
    ):
        if not free[index]:
            yield Parameter(
                name, estimate, status="fixed" if name in layout.sub.fixed else "boundary"
            )
        elif math.isinf(se):
            yield Parameter(name, estimate, status="unidentified")
        else:
            yield Parameter(name, estimate, se, lower, upper)


def _knots(
    layout: ParameterLayout, x: Floats, lower: Floats, upper: Floats, free: Bools
) -> Iterator[Parameter]:
    sub = layout.unpack(x)
    breaks = {point.clock: point for point in layout.breaks}
    for clock, labels in KNOT_NAMES.items():
        if not (knots := knots_of(sub, clock)):
            continue
        middle_name, last_name = (f"{sub.name}.{label}" for label in labels)
        middle = Parameter(middle_name, knots[1], status="fixed")
        if point := breaks.get(clock):
            index = layout.place(point)
            low, high = point.knot(lower[index]), point.knot(upper[index])
            if not free[index]:
                middle = replace(middle, status="boundary")
            elif (
                lower[index] <= layout.lower[index] + 1e-6
                and upper[index] >= layout.upper[index] - 1e-6
            ):
                middle = replace(middle, status="unidentified")
            else:
                middle = Parameter(middle_name, knots[1], (high - low) / (2 * Z_95), low, high)
        yield middle
        last = sub.onset_to if clock == "night" and sub.onset_to else knots[2]
        yield Parameter(last_name, last, status="fixed")


def _omega(
    layout: ParameterLayout, x: Floats, covariances: Floats, errors: Floats
) -> Iterator[Parameter]:
    sub, root, slopes = layout.unpack(x), layout.root(x), layout.omega_slopes(x)
    part = layout.root_part
    capped = np.abs(x[part]) >= layout.upper[part]
    for row, column in layout.pairs.T:
        slope = slopes[:, row, column]
        se = math.sqrt(max(float(slope @ covariances[part, part] @ slope), 0.0))
        se = math.inf if np.isinf(errors[part][slope != 0]).any() else se
        if row == column:
            name, edge = f"{sub.transition(sub.targets[row])}.variance", not root[row].any()
        else:
            name = f"{sub.transition(sub.targets[column])}&{sub.targets[row]}.covariance"
            block = next(block for block in sub.blocks if sub.targets[row] in block)
            edge = not np.diag(root)[[sub.targets.index(target) for target in block]].all()
        status: Status = "boundary" if edge or capped[slope != 0].any() else "estimated"
        yield wald(name, sub.omega[row, column], se, status, positive=row == column)


def _flagged(parameter: Parameter, likelihood: SubModelLikelihood, converged: bool) -> Parameter:
    sub, exits = likelihood.layout.sub, likelihood.exits
    scarce = [
        sub.transition(t) + end for t in sub.targets for end in ".:&" if exits[t] < FEWEST_EVENTS
    ]
    if parameter.status == "fixed":
        return parameter
    if too_little(sub, exits) or parameter.name.startswith(tuple(scarce)):
        return Parameter(parameter.name, parameter.estimate, status="too little data")
    if not converged:
        return Parameter(parameter.name, parameter.estimate, status="not converged")
    return parameter


def _robust_errors(
    likelihood: SubModelLikelihood, x: Floats, covariances: Floats
) -> dict[str, float]:
    """Return sandwich errors of the effects. They hold when a subject's nights differ by more
    than the model allows, which makes the ordinary errors of a treatment effect too small."""
    layout, subjects = likelihood.layout, len(likelihood.subjects)
    if not layout.sub.effects:
        return {}
    influence = likelihood.by_subject(x)[1] @ covariances / 2
    errors = (
        influence[:, layout.coefficient_part].std(axis=0) * subjects / max(subjects - 1, 1) ** 0.5
    )
    named = zip(layout.names, (errors / layout.scales).tolist(), strict=True)
    return dict(list(named)[-len(layout.sub.effects) :])
