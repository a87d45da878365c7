"""A fitted sub-model's parameters, and how far each can be trusted."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.dynamics.architecture.layout import KNOT_NAMES, Layout, knots_of
from wristsleep.dynamics.architecture.likelihood import Likelihood
from wristsleep.dynamics.architecture.model import LOGIT_LIMIT
from wristsleep.dynamics.architecture.structure import too_little
from wristsleep.dynamics.estimation import (
    Z_95,
    Parameter,
    Status,
    condition_number,
    covariance,
    wald,
)
from wristsleep.dynamics.optimiser import Optimum

FEWEST_EVENTS = 5
"""The parameters of a transition that is seen less often are flagged."""


@dataclass(frozen=True, eq=False)
class Estimates:
    """A sub-model's parameters with their errors."""

    parameters: list[Parameter]
    robust_se: dict[str, float]
    """For covariate effects: sandwich errors, with subjects as the independent units."""
    condition_number: float


def estimates(likelihood: Likelihood, optimum: Optimum) -> Estimates:
    """Return every parameter with its standard error, or with the reason that it has none."""
    layout, x = likelihood.layout, optimum.x
    free = (x > layout.lower + 1e-9) & (x < layout.upper - 1e-9)
    zero = np.diag(layout.root(x)) == 0
    free[layout.root_part] &= ~zero[layout.pairs[1]] & (x[layout.root_part] != 0)
    covariances = covariance(likelihood.hessian(x, free), free)
    if np.isinf(covariances).any():
        # Where the data hardly see a direction, the observed curvature may even point downhill
        # and take sound parameters with it. The expected curvature cannot.
        covariances = covariance(optimum.curvature, free)
    errors = np.sqrt(np.diag(covariances))
    # An interval that is wider than the whole range of a logit says nothing.
    errors[Z_95 * errors > LOGIT_LIMIT] = np.inf
    finite = np.where(np.isfinite(covariances), covariances, 0.0)

    found = [
        *_coefficients(layout, x, errors, free),
        *_knots(layout, x, errors, free),
        *_omega(layout, x, finite, errors),
    ]
    parameters = [_flagged(parameter, likelihood, optimum.converged) for parameter in found]
    sound = np.isfinite(errors)
    sound_only = covariances[np.ix_(sound, sound)]
    robust = _robust_errors(likelihood, x, finite)
    ordinary = {p.name: robust[p.name] for p in parameters if p.name in robust and p.se > 0}
    return Estimates(parameters, ordinary, condition_number(sound_only))


def _coefficients(layout: Layout, x: Floats, errors: Floats, free: Bools) -> Iterator[Parameter]:
    for index, (name, scale) in enumerate(zip(layout.names, layout.scales, strict=True)):
        held: Status = "fixed" if name in layout.sub.fixed else "boundary"
        status: Status = "estimated" if free[index] else held
        yield wald(name, x[index] / scale, errors[index] / scale, status)


def _knots(layout: Layout, x: Floats, errors: Floats, free: Bools) -> Iterator[Parameter]:
    sub = layout.unpack(x)
    moved = {point.clock: (i, point) for i, point in enumerate(layout.breaks, len(layout.names))}
    for clock, labels in KNOT_NAMES.items():
        if not (knots := knots_of(sub, clock)):
            continue
        middle_name, last_name = (f"{sub.name}.{label}" for label in labels)
        middle = Parameter(middle_name, knots[1], status="fixed")
        if clock in moved:
            index, point = moved[clock]
            packed = wald("", x[index], errors[index], "estimated" if free[index] else "boundary")
            se = packed.se * point.slope(knots[1])
            interval = point.knot(packed.lower), point.knot(packed.upper)
            middle = Parameter(middle_name, knots[1], se, *interval, packed.status)
        yield middle
        last = sub.onset_to if clock == "night" and sub.onset_to else knots[2]
        yield Parameter(last_name, last, status="fixed")


def _omega(layout: Layout, x: Floats, covariances: Floats, errors: Floats) -> Iterator[Parameter]:
    sub, root, slopes = layout.unpack(x), layout.root(x), layout.omega_slopes(x)
    part = layout.root_part
    capped = np.abs(x[part]) >= layout.upper[part]
    for row, column in layout.pairs.T:
        slope = slopes[:, row, column]
        se = math.sqrt(max(slope @ covariances[part, part] @ slope, 0.0))
        se = math.inf if np.isinf(errors[part][slope != 0]).any() else se
        if row == column:
            name, edge = f"{sub.transition(sub.targets[row])}.variance", not root[row].any()
        else:
            name = f"{sub.transition(sub.targets[column])}&{sub.targets[row]}.covariance"
            block = next(block for block in sub.blocks if sub.targets[row] in block)
            edge = not np.diag(root)[[sub.targets.index(target) for target in block]].all()
        status: Status = "boundary" if edge or capped[slope != 0].any() else "estimated"
        yield wald(name, sub.omega[row, column], se, status, positive=row == column)


def _flagged(parameter: Parameter, likelihood: Likelihood, converged: bool) -> Parameter:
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


def _robust_errors(likelihood: Likelihood, x: Floats, covariances: Floats) -> dict[str, float]:
    """Return sandwich errors of the effects. They hold when a subject's nights differ by more
    than the model allows, which makes the ordinary errors of a treatment effect too small."""
    layout, subjects = likelihood.layout, len(likelihood.subjects)
    if not layout.sub.effects or subjects < 2:
        return {}
    influence = likelihood.by_subject(x)[1] @ covariances / 2
    errors = influence[:, layout.coefficient_part].std(axis=0, ddof=1) * math.sqrt(subjects)
    named = zip(layout.names, (errors / layout.scales).tolist(), strict=True)
    return dict(list(named)[-len(layout.sub.effects) :])
