"""Stepwise covariate selection: by permutation over the whole model, or as the paper does it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.dynamics.architecture.estimates import FEWEST_EVENTS
from wristsleep.dynamics.architecture.layout import ParameterLayout
from wristsleep.dynamics.architecture.likelihood import SubModelLikelihood
from wristsleep.dynamics.architecture.model import POINTS, LogitEffect, Regressor, SubModel
from wristsleep.dynamics.architecture.search import refine
from wristsleep.dynamics.architecture.specification import too_little
from wristsleep.dynamics.architecture.study import Steps
from wristsleep.dynamics.estimation import covariance, likelihood_ratio_p
from wristsleep.dynamics.inference import PERMUTATIONS, max_t, permuted_scores, residualised

Relation = tuple[LogitEffect, ...]
"""The effects that one test adds or removes."""

_SHORTLIST = 3
"""Score or Wald tests rank all relations from one evaluation; this many are then fitted."""
_SCORE_SLACK = 4.0
"""A relation is not fitted if its score test's p exceeds the threshold by this factor."""


@dataclass(frozen=True)
class SelectionStep:
    """A relation that selection added or removed, with its test."""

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


def select_by_permutation(
    submodels: Sequence[SubModel],
    steps: Mapping[str, Steps],
    covariates: Sequence[Sequence[Regressor]],
    forward_p: float,
    backward_p: float,
) -> list[tuple[SubModel, list[SelectionStep]]]:
    """Return each fitted sub-model with the effects that were selected, and how it got there.

    The strongest candidate of all the sub-models goes in, if its p is below `forward_p` when
    adjusted for every other (max-T). So noise gets any effect into the model that seldom.
    """
    current = {sub.name: _fitted(sub, steps[sub.name]) for sub in submodels}
    history: dict[str, list[SelectionStep]] = {name: [] for name in current}
    added: dict[str, list[Relation]] = {name: [] for name in current}
    offers = {sub.name: _offers(sub, steps[sub.name], covariates) for sub in submodels}
    while listed := [(name, r) for name, (relations, _) in offers.items() for r in relations]:
        statistics = np.hstack([statistics for _, statistics in offers.values()])
        best = int(np.abs(statistics[0]).argmax())
        (name, relation), p = listed[best], float(max_t(statistics)[best])
        if p >= forward_p:
            break
        before, current[name] = (
            current[name],
            _fitted(_with(current[name].sub, relation), steps[name]),
        )
        history[name].append(replace(_decision("added", relation, before, current[name]), p=p))
        added[name].append(relation)
        offers[name] = _offers(current[name].sub, steps[name], covariates)
    for name, relations in added.items():
        for relation in relations[:-1]:  # A later effect may have made it needless.
            before = current[name]
            bend = replace(relation[0], regressor=replace(relation[0].regressor, above=True))
            if bend in before.sub.effects and bend not in relation:
                continue  # A bend keeps its slope.
            after = _fitted(_without(before.sub, relation), steps[name])
            p = float(max_t(permuted_effects(after.sub, steps[name], relation)).min())
            if p >= backward_p:
                current[name] = after
                history[name].append(replace(_decision("removed", relation, before, after), p=p))
    return [(current[name].sub, history[name]) for name in current]


def permuted_effects(sub: SubModel, steps: Steps, effects: Sequence[LogitEffect]) -> Floats:
    """Return the `permuted_scores` of effects that a fitted sub-model lacks."""
    statistics = np.zeros((1 + PERMUTATIONS, len(effects)))
    if not effects:
        return statistics
    likelihood = SubModelLikelihood(sub, steps, by_night=True)
    scores = likelihood.night_scores(likelihood.layout.pack(sub))
    scores = np.concatenate([scores, scores.sum(axis=1, keepdims=True)], axis=1)
    estimated = [effect for effect in sub.effects if sub.effect_name(effect) not in sub.fixed]
    sharing: dict[tuple[Regressor, ...], list[int]] = {}
    for index, effect in enumerate(effects):
        same = (e for e in estimated if e.target == effect.target and e.point in ("", effect.point))
        sharing.setdefault(tuple(e.regressor for e in same), []).append(index)
    for present, indices in sharing.items():
        chosen = [effects[index] for index in indices]
        regressors = list(dict.fromkeys(effect.regressor for effect in chosen))
        covariates = residualised(
            *([r.values(steps.covariates) for r in each] for each in (regressors, present))
        )
        every = permuted_scores(covariates, scores.reshape(len(scores), -1), steps.subjects)
        every = every.reshape(*every.shape[:2], *scores.shape[1:])
        for index, effect in zip(indices, chosen, strict=True):
            point = POINTS.index(effect.point) if effect.point else -1
            place = regressors.index(effect.regressor), point, sub.targets.index(effect.target)
            statistics[:, index] = every[:, *place]
    return statistics


def _offers(
    sub: SubModel, steps: Steps, covariates: Sequence[Sequence[Regressor]]
) -> tuple[list[Relation], Floats]:
    """Return the statistics of the absent effects, each with the relation that it would bring."""
    brings: dict[LogitEffect, Relation] = {}
    for relation in () if too_little(sub, steps.exits()) else _relations(sub, steps, covariates):
        missing = tuple(effect for effect in relation if effect not in sub.effects)
        brings = dict.fromkeys(missing, missing) | brings
    return list(brings.values()), permuted_effects(sub, steps, list(brings))


def select_as_in_paper(
    sub: SubModel,
    steps: Steps,
    covariates: Sequence[Sequence[Regressor]],
    forward_p: float,
    backward_p: float,
) -> tuple[SubModel, list[SelectionStep]]:
    """Return a fitted sub-model with the effects that pass both searches, and how it got there.

    Every likelihood-ratio test stands alone, so among hundreds some pass by chance.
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
        refitted = _fitted(_without(current.sub, gone), steps)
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


def _without(sub: SubModel, relation: Relation) -> SubModel:
    return replace(sub, effects={e: size for e, size in sub.effects.items() if e not in relation})


def _fitted(sub: SubModel, steps: Steps) -> _Fitted:
    likelihood = SubModelLikelihood(sub, steps)
    if not (sub.targets and likelihood.observations):
        return _Fitted(sub, 0.0)
    optimum = refine(likelihood, likelihood.layout.pack(sub), tolerance=5e-3)
    return _Fitted(likelihood.layout.unpack(optimum.x), optimum.value)


def _decision(action: str, relation: Relation, before: _Fitted, after: _Fitted) -> SelectionStep:
    change = after.value - before.value
    p = likelihood_ratio_p(-change if action == "added" else change, len(relation))
    names = " + ".join(effect.name for effect in relation)
    transition = before.sub.transition(relation[0].target)
    return SelectionStep(action, transition, names, change, len(relation), p)
