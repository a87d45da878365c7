"""A fitted sub-model's parameters, and how far each can be trusted."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.dynamics.architecture.layout import (
    KNOT_NAMES,
    BreakPoint,
    ParameterLayout,
    knots_of,
)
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
from wristsleep.dynamics.inference import Inference, TTests, t_quantile
from wristsleep.dynamics.optimiser import Optimum

FEWEST_EVENTS = 5
"""The parameters of a transition that is seen less often are flagged."""
_CLEAR_BEND = 25.0
"""The Wald chi-squared of a bend above which its place has a regular likelihood. It was chosen on
studies simulated from Table II."""
_WEAK_RISE = 7.35
"""For a fainter bend: Hansen's 95% point for the likelihood ratio of a threshold."""


@dataclass(frozen=True, eq=False)
class EffectError:
    """The uncertainty of one covariate effect."""

    se: float
    df: float
    influence: Floats
    """How far each subject moves the estimate. The squares add up to `se` squared."""
    robust_se: float
    inflation: float
    """The robust variance over the model's own."""


@dataclass(frozen=True, eq=False)
class SubModelEstimates:
    """A sub-model's parameters with their errors."""

    parameters: list[Parameter]
    errors: dict[str, EffectError]
    """Of the effects that have an ordinary estimate."""
    condition_number: float


def estimates(
    likelihood: SubModelLikelihood, searched: Search, inference: Inference
) -> SubModelEstimates:
    """Return every parameter with its standard error, or with the reason that it has none."""
    optimum, layout = searched.optimum, likelihood.layout
    x, free = optimum.x, layout.interior(optimum.x)
    covariances = covariance(likelihood.hessian(x, free), free)
    if np.isinf(covariances).any():
        # Where the data hardly see a direction, the observed curvature may even point downhill
        # and take sound parameters with it. The expected curvature cannot.
        covariances = covariance(optimum.curvature, free)
    own = TTests(x, np.sqrt(np.diag(covariances)), np.full(len(x), np.inf))
    robust, influence = _robust_tests(likelihood, optimum, own)
    tests = robust if inference == "robust" else own
    # A parameter that rests on one subject keeps the model's error; an effect is flagged below.
    lone = np.isnan(tests.se)
    tests = TTests(x, np.where(lone, own.se, tests.se), np.where(lone, np.inf, tests.df))
    widening = np.divide(tests.margin, own.margin, out=np.ones(len(x)), where=_usable(own.se))
    lower, upper = _intervals(likelihood, searched, tests, widening, free)
    errors = (upper - lower) / (2 * t_quantile(tests.df))
    # An interval that is wider than the whole range of a logit says nothing.
    errors[upper - lower > 2 * LOGIT_LIMIT] = np.inf

    plain = [
        *_coefficients(layout, np.array([x, errors, lower, upper]), free),
        *_knots(layout, x, lower, upper, free),
        *_omega(layout, x, covariances, widening, errors),
    ]
    places = {layout.names[place]: place for place in layout.places(layout.sub.effects)}
    unknown = {name for name, place in places.items() if lone[place]}
    parameters = [_flagged(each, likelihood, optimum.converged, unknown) for each in plain]
    effects = {}
    for each in (each for each in parameters if each.name in places and each.se > 0):
        at = places[each.name]
        moves = influence[:, at] * each.se / (np.linalg.norm(influence[:, at]) or 1.0)
        robust_se = each.se if inference == "robust" else robust.se[at] / layout.scales[at]
        inflation = (robust.se[at] / own.se[at]) ** 2
        effects[each.name] = EffectError(each.se, tests.df[at], moves, robust_se, inflation)
    sound = np.isfinite(errors)
    return SubModelEstimates(parameters, effects, condition_number(covariances[sound][:, sound]))


def _usable(se: Floats) -> Bools:
    return (se > 0) & (se < np.inf)


def _robust_tests(
    likelihood: SubModelLikelihood, optimum: Optimum, own: TTests
) -> tuple[TTests, Floats]:
    """Return cluster-robust tests of the vector, and each subject's influence on it.

    A sandwich sees no spread where there are next to no events, so it may only widen the model's
    interval. An arm without any event puts its logit on the limit, which an effect measured from
    there must not take as known.
    """
    layout, x = likelihood.layout, optimum.x
    seen, effects = _usable(own.se), layout.places(layout.sub.effects)
    limited = (layout.lower < layout.upper) & (np.arange(len(x)) < len(layout.names))
    least = own.se.copy()
    loose = np.sqrt(np.diag(covariance(optimum.curvature, seen | limited)))
    least[effects] = np.maximum(least, loose)[effects]
    se, df = own.se.copy(), own.df.copy()
    influence = np.zeros((len(likelihood.subjects), len(x)))
    if seen.any():
        sandwich = likelihood.cluster_robust(x, seen)
        tests, influence[:, seen] = sandwich.tests(x[seen], np.eye(seen.sum())), sandwich.influence
        se[seen], df[seen] = (
            np.maximum(tests.se, least[seen] * Z_95 / t_quantile(tests.df)),
            tests.df,
        )
    return TTests(x, se, df), influence


def _intervals(
    likelihood: SubModelLikelihood, searched: Search, tests: TTests, widening: Floats, free: Bools
) -> tuple[Floats, Floats]:
    """Return 95% Wald intervals, widened to the profile likelihood along each break point.

    The Hessian sees only the peak that a break point is on. Another may be nearly as high, and
    there the logits at the knots mean something else.
    """
    layout, optimum = likelihood.layout, searched.optimum
    lower, upper = tests.lower, tests.upper
    moving = free & (np.arange(layout.size) < len(layout.names))
    for point in layout.breaks:
        place, rises = layout.place(point), list(searched.rises[point])
        for trial in profile(likelihood, searched, point):
            x, rise = trial.x + trial.step, max(trial.least - optimum.value, 0.0)
            rises.append((x[place], rise))
            if rise < Z_95**2:
                variances = (Z_95**2 - rise) * np.diag(covariance(trial.curvature, moving))
                np.minimum(lower, x - widening * np.sqrt(variances), out=lower, where=moving)
                np.maximum(upper, x + widening * np.sqrt(variances), out=upper, where=moving)
        clear = _bend(layout, optimum, point, moving) > _CLEAR_BEND
        most = (Z_95**2 if clear else _WEAK_RISE) * widening[place] ** 2
        low, high = _profile_limits([*rises, (optimum.x[place], 0.0)], most)
        lower[place] = max(min(lower[place], low), layout.lower[place])
        upper[place] = min(max(upper[place], high), layout.upper[place])
    return lower, upper


def _bend(layout: ParameterLayout, optimum: Optimum, point: BreakPoint, moving: Bools) -> float:
    """Return the Wald chi-squared against logits that run straight through a break point."""
    sub = layout.unpack(optimum.x)
    first, middle, last = knots_of(sub, point.clock)
    share, weights = (middle - first) / (last - first), np.zeros(len(sub.night) + len(sub.stage))
    if point.clock == "night":
        weights[:3] = share - 1, 1, -share
    else:
        weights[-2:] = 1, -share
    contrasts = np.kron(weights, np.eye(len(sub.targets)))
    size = contrasts.shape[1]
    spread = np.nan_to_num(covariance(optimum.curvature, moving), posinf=1e9)[:size, :size]
    bends = contrasts @ optimum.x[:size]
    # Logits that are all fixed, or on their limit, say nothing of a bend.
    return float(bends @ np.linalg.pinv(contrasts @ spread @ contrasts.T, 1e-15) @ bends)


def _profile_limits(rises: list[tuple[float, float]], most: float) -> tuple[float, float]:
    """Return the outermost places at which a profile, known at some, has risen by `most`."""
    places, heights = np.array(sorted(rises)).T
    heights, inside = np.sqrt(heights), np.flatnonzero(heights <= most)

    def crossing(last: int, beyond: int, otherwise: float) -> float:
        if not 0 <= beyond < len(places):
            return otherwise
        return float(np.interp(most**0.5, heights[[last, beyond]], places[[last, beyond]]))

    return crossing(inside[0], inside[0] - 1, -np.inf), crossing(inside[-1], inside[-1] + 1, np.inf)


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
    layout: ParameterLayout, x: Floats, covariances: Floats, widening: Floats, errors: Floats
) -> Iterator[Parameter]:
    sub, root, slopes = layout.unpack(x), layout.root(x), layout.omega_slopes(x)
    part, widening = layout.root_part, np.where(np.isfinite(widening), widening, 1.0)
    covariances = np.where(np.isfinite(covariances), covariances, 0.0) * np.outer(
        widening, widening
    )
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


def _flagged(
    parameter: Parameter, likelihood: SubModelLikelihood, converged: bool, unknown: set[str]
) -> Parameter:
    sub, exits = likelihood.layout.sub, likelihood.exits
    scarce = [
        sub.transition(t) + end for t in sub.targets for end in ".:&" if exits[t] < FEWEST_EVENTS
    ]
    if parameter.status == "fixed":
        return parameter
    if (
        too_little(sub, exits)
        or parameter.name.startswith(tuple(scarce))
        or parameter.name in unknown
    ):
        return Parameter(parameter.name, parameter.estimate, status="too little data")
    if not converged:
        return Parameter(parameter.name, parameter.estimate, status="not converged")
    return parameter
