"""Stepwise covariate selection in one sub-model: forward inclusion, then backward exclusion."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.dynamics.architecture.estimates import FEWEST_EVENTS
from wristsleep.dynamics.architecture.layout import ParameterLayout
from wristsleep.dynamics.architecture.likelihood import SubModelLikelihood
from wristsleep.dynamics.architecture.model import POINTS, LogitEffect, Regressor, SubModel
from wristsleep.dynamics.architecture.search import refine
from wristsleep.dynamics.architecture.study import Steps
from wristsleep.dynamics.estimation import covariance, likelihood_ratio_p

Relation = tuple[LogitEffect, ...]
"""The effects that one test adds or removes."""

_SHORTLIST = 3
"""Score or Wald tests rank all relations from one evaluation; this many are then fitted."""
_SCORE_SLACK = 4.0
"""A relation is not fitted if its score test's p exceeds the threshold by this factor."""


@dataclass(frozen=True)
class SelectionStep:
    """A relation that selection added or removed, with its likelihood-ratio test."""

    action: str
    transition: str
    effect: str
    change: float
    """In -2 log L."""
    degrees: int
    p: float


@dataclass(frozen=True, eq=False)
class _Fitted:
    sub: SubModel
    value: float


def select(
    sub: SubModel,
    steps: Steps,
    covariates: Sequence[Sequence[Regressor]],
    forward_p: float,
    backward_p: float,
) -> tuple[SubModel, list[SelectionStep]]:
    """Return a fitted sub-model with the effects that pass both searches, and how it got there.

    Each of `covariates` holds one covariate's regressors. Effects that `sub` already has stay.
    """
    candidates = [r for r in _relations(sub, steps, covariates) if r[0] not in sub.effects]
    current, decisions = _fitted(sub, steps), []
    while trials := _additions(current, steps, candidates, forward_p):
        decision, refitted = min(trials, key=lambda trial: (trial[0].p, trial[0].change))
        if decision.p >= forward_p:
            break
        current = refitted
        decisions.append(decision)
    while trials := _removals(current, steps, candidates):
        decision, refitted = max(trials, key=lambda trial: trial[0].p)
        if decision.p < backward_p:
            break
        current = refitted
        decisions.append(decision)
    return current.sub, decisions


def _relations(
    sub: SubModel, steps: Steps, covariates: Sequence[Sequence[Regressor]]
) -> Iterator[Relation]:
    """Yield each covariate on each logit at each night point: linear, then piecewise linear."""
    exits = steps.exits()
    for regressors in covariates:
        for target in (target for target in sub.targets if exits[target] >= FEWEST_EVENTS):
            for point in POINTS if sub.night_knots else [""]:
                effects = tuple(LogitEffect(regressor, target, point) for regressor in regressors)
                if regressors[-1].above:
                    yield effects[:-1]
                yield effects


def _additions(
    current: _Fitted, steps: Steps, candidates: list[Relation], threshold: float
) -> list[tuple[SelectionStep, _Fitted]]:
    missing = (tuple(e for e in r if e not in current.sub.effects) for r in candidates)
    relations = [relation for relation in missing if relation]
    ranked = _ranked(relations, _score_tests(current.sub, steps, relations))
    best = [relation for p, relation in ranked[:_SHORTLIST] if p < _SCORE_SLACK * threshold]
    trials = [(relation, _fitted(_with(current.sub, relation), steps)) for relation in best]
    return [(_decision("added", r, current, refitted), refitted) for r, refitted in trials]


def _removals(
    current: _Fitted, steps: Steps, candidates: list[Relation]
) -> list[tuple[SelectionStep, _Fitted]]:
    present = [r for r in candidates if all(effect in current.sub.effects for effect in r)]
    bends = [relation[-1:] for relation in present if relation[-1].regressor.above]
    # A piecewise relation can lose its bend or go altogether, but not lose its slope alone.
    bent = {relation[:-1] for relation in present if relation[-1].regressor.above}
    relations = [relation for relation in present if relation not in bent] + bends
    ranked = _ranked(relations, _wald_tests(current.sub, steps, relations))
    trials = []
    for _, gone in ranked[-_SHORTLIST:]:
        effects = {e: size for e, size in current.sub.effects.items() if e not in gone}
        refitted = _fitted(replace(current.sub, effects=effects), steps)
        trials.append((_decision("removed", gone, current, refitted), refitted))
    return trials


def _ranked(relations: list[Relation], p: Iterable[float]) -> list[tuple[float, Relation]]:
    return sorted(zip(p, relations, strict=True), key=lambda pair: pair[0])


def _score_tests(sub: SubModel, steps: Steps, relations: list[Relation]) -> Iterator[float]:
    """Yield each absent relation's p from the fall that one Newton step would bring."""
    absent = tuple(effect for relation in relations for effect in relation)
    layout, _, gradient, curvature, free = _quadratic(_with(sub, absent), steps)
    free[layout.places(absent)] = False
    # What is left of the gradient and the curvature once the present parameters have adjusted.
    adjust = curvature[:, free] @ np.linalg.pinv(curvature[np.ix_(free, free)], hermitian=True)
    gradient, curvature = gradient - adjust @ gradient[free], curvature - adjust @ curvature[free]
    for own in map(layout.places, relations):
        yield _chi_square_p(gradient[own], 2 * curvature[np.ix_(own, own)])


def _wald_tests(sub: SubModel, steps: Steps, relations: list[Relation]) -> Iterator[float]:
    layout, x, _, curvature, free = _quadratic(sub, steps)
    spread = np.nan_to_num(covariance(curvature, free), posinf=1e9)
    for own in map(layout.places, relations):
        yield _chi_square_p(x[own], spread[np.ix_(own, own)])


def _quadratic(
    sub: SubModel, steps: Steps
) -> tuple[ParameterLayout, Floats, Floats, Floats, Bools]:
    """Return a sub-model's layout, vector, gradient and curvature, and what is free to move."""
    likelihood = SubModelLikelihood(sub, steps)
    layout, x = likelihood.layout, likelihood.layout.pack(sub)
    return layout, x, *likelihood(x)[1:], (x > layout.lower) & (x < layout.upper) & ~layout.kinked


def _chi_square_p(values: Floats, spread: Floats) -> float:
    statistic = values @ np.linalg.solve(spread + 1e-6 * np.eye(len(values)), values)
    return likelihood_ratio_p(float(statistic), len(values))


def _with(sub: SubModel, relation: Relation) -> SubModel:
    return replace(sub, effects={**sub.effects, **dict.fromkeys(relation, 0.0)})


def _fitted(sub: SubModel, steps: Steps) -> _Fitted:
    likelihood = SubModelLikelihood(sub, steps)
    optimum = refine(likelihood, likelihood.layout.pack(sub), tolerance=5e-3)
    return _Fitted(likelihood.layout.unpack(optimum.x), optimum.value)


def _decision(action: str, relation: Relation, before: _Fitted, after: _Fitted) -> SelectionStep:
    change = after.value - before.value
    p = likelihood_ratio_p(-change if action == "added" else change, len(relation))
    names = " + ".join(effect.name for effect in relation)
    transition = before.sub.transition(relation[0].target)
    return SelectionStep(action, transition, names, change, len(relation), p)
