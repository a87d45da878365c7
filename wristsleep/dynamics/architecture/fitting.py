"""Fit the whole model to a study. The sub-models share no parameter, so each is fitted alone."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.dynamics.architecture.covariates import Regressor, regressors
from wristsleep.dynamics.architecture.estimates import Estimates, estimates
from wristsleep.dynamics.architecture.likelihood import Likelihood
from wristsleep.dynamics.architecture.model import ANY, INITIAL, Model, SubModel
from wristsleep.dynamics.architecture.results import Fit, SubFit
from wristsleep.dynamics.architecture.search import search
from wristsleep.dynamics.architecture.selection import Decision, select
from wristsleep.dynamics.architecture.specification import Specification
from wristsleep.dynamics.architecture.steps import Steps
from wristsleep.dynamics.architecture.structure import starting_submodels, too_little
from wristsleep.dynamics.architecture.study import Study
from wristsleep.dynamics.terms import require_separable

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""`map`, or something that does the same in parallel."""


def fit_model(study: Study, specification: Specification, mapper: Mapper = map) -> Fit:
    """Fit the model that was asked for, and select covariates if any are offered."""
    steps = study.steps(specification.initial_sleeplessness)
    if not any(part.exits()[ANY] for part in steps.values()):
        raise WristsleepError("No night ever changes stage, so there is no transition to model.")
    given = [r for name in specification.given_covariates for r in regressors(study.nights, name)]
    require_separable([r.name for r in given], [r.values(study.covariates) for r in given])
    offered = [regressors(study.nights, name, piecewise=True) for name in specification.select]
    submodels = starting_submodels(study, steps, specification)
    thresholds = specification.forward_p, specification.backward_p
    fit_one = partial(_fit_submodel, offered=offered, thresholds=thresholds)
    parts = list(mapper(fit_one, [(sub, steps[sub.name]) for sub in submodels]))
    firsts = Counter(study.labels[first] for first in study.first_stages())
    model = Model(
        tuple(part.sub for part in parts),
        study.classes,
        epochs=round(float(np.median([len(stages) for stages in study.stages]))),
        epoch_s=study.epoch_s,
        first_stages={label: count / len(study.nights) for label, count in firsts.items()},
        partial=len(submodels) < len(steps),
    )
    return Fit(model, parts, study)


def refit(model: Model, study: Study, errors: bool = True) -> Fit:
    """Estimate a model afresh on another study, with the same transitions, effects and ends."""
    steps = model_steps(model, study)
    parts = [_fit_submodel((sub, steps[sub.name]), errors=errors) for sub in model.submodels]
    return Fit(replace(model, submodels=tuple(part.sub for part in parts)), parts, study)


def evaluate(model: Model, study: Study) -> Fit:
    """Return the objective and the empirical Bayes estimates of a study under a given model."""
    steps, parts = model_steps(model, study), []
    for sub in model.submodels:
        likelihood = Likelihood(sub, steps[sub.name])
        parts.append(_at(likelihood, likelihood.layout.pack(sub), steps[sub.name]))
    return Fit(model, parts, study)


def model_steps(model: Model, study: Study) -> dict[str, Steps]:
    """Return a study's steps as a model divides them."""
    return study.steps(any(sub.name == INITIAL for sub in model.submodels))


def _fit_submodel(
    task: tuple[SubModel, Steps],
    offered: Sequence[Sequence[Regressor]] = (),
    thresholds: Sequence[float] = (),
    errors: bool = True,
) -> SubFit:
    sub, steps = task
    likelihood = Likelihood(sub, steps)
    if not (sub.targets and likelihood.observations):
        return _at(likelihood, likelihood.layout.pack(sub), steps)
    found = search(likelihood)
    decisions: list[Decision] = []
    if offered and not too_little(sub, likelihood.exits):
        sub = likelihood.layout.unpack(found.optimum.x)
        sub, decisions = select(sub, steps, offered, *thresholds)
        if decisions:
            likelihood = Likelihood(sub, steps)
            found = search(likelihood)
    part = replace(_at(likelihood, found.optimum.x, steps), converged=found.optimum.converged)
    if errors:
        part = replace(part, estimates=estimates(likelihood, found), decisions=decisions)
    return part


def _at(likelihood: Likelihood, x: Floats, steps: Steps) -> SubFit:
    """Describe a sub-model at given parameters, without errors."""
    sub, subjects = likelihood.layout.unpack(x), likelihood.subjects
    value = 0.0
    effects: Floats = np.zeros((len(subjects), len(sub.targets)))
    if sub.targets and likelihood.observations:
        values, _, effects = likelihood.by_subject(x)
        value = float(values.sum())
    nothing = Estimates([], {}, math.nan)
    observations = likelihood.observations
    return SubFit(sub, value, True, observations, steps.exits(), nothing, subjects, effects)
