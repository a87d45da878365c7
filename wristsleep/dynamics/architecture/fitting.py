"""Fit the whole model to a study. The sub-models share no parameter, so each is fitted alone."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.core.mapper import Mapper
from wristsleep.dynamics.architecture.estimates import SubModelEstimates, estimates
from wristsleep.dynamics.architecture.likelihood import SubModelLikelihood
from wristsleep.dynamics.architecture.model import ANY, INITIAL, MarkovModel, Regressor, SubModel
from wristsleep.dynamics.architecture.results import MarkovFit, SubFit
from wristsleep.dynamics.architecture.search import search
from wristsleep.dynamics.architecture.selection import (
    SelectionStep,
    select_as_in_paper,
    select_by_permutation,
)
from wristsleep.dynamics.architecture.specification import (
    Specification,
    starting_submodels,
    too_little,
)
from wristsleep.dynamics.architecture.study import Steps, Study, regressors
from wristsleep.dynamics.inference import Inference
from wristsleep.dynamics.terms import require_separable


def fit_model(study: Study, specification: Specification, mapper: Mapper = map) -> MarkovFit:
    """Fit the model that was asked for, and select covariates if any are offered."""
    steps = study.steps(specification.initial_sleeplessness)
    if not any(part.exits()[ANY] for part in steps.values()):
        raise WristsleepError("No night ever changes stage, so there is no transition to model.")
    given = [r for name in specification.given_covariates for r in regressors(study.nights, name)]
    require_separable([r.name for r in given], [r.values(study.covariates) for r in given])
    offered = [regressors(study.nights, name, piecewise=True) for name in specification.select]
    submodels = starting_submodels(study, steps, specification)
    thresholds = specification.forward_p, specification.backward_p
    tasks, inference = [(sub, steps[sub.name]) for sub in submodels], specification.inference
    if offered and inference == "robust":
        bare = [part.sub for part in mapper(partial(_fit_submodel, inference=None), tasks)]
        selected = select_by_permutation(bare, steps, offered, *thresholds)
        fits = mapper(_fit_submodel, [(sub, steps[sub.name]) for sub, _ in selected])
        parts = [replace(p, decisions=d) for p, (_, d) in zip(fits, selected, strict=True)]
    else:
        fit_one = partial(
            _fit_submodel, offered=offered, thresholds=thresholds, inference=inference
        )
        parts = list(mapper(fit_one, tasks))
    firsts = Counter(study.labels[first] for first in study.first_stages())
    model = MarkovModel(
        tuple(part.sub for part in parts),
        study.classes,
        epochs=round(float(np.median([len(stages) for stages in study.stages]))),
        epoch_s=study.epoch_s,
        first_stages={label: count / len(study.nights) for label, count in firsts.items()},
        partial=len(submodels) < len(steps),
    )
    return MarkovFit(model, parts, study, inference)


def refit(model: MarkovModel, study: Study, inference: Inference | None) -> MarkovFit:
    """Estimate a model afresh on another study, with the same transitions, effects and ends.

    Without an `inference` it has no errors, and is quicker.
    """
    steps = model_steps(model, study)
    parts = [_fit_submodel((sub, steps[sub.name]), inference=inference) for sub in model.submodels]
    return MarkovFit(
        replace(model, submodels=tuple(part.sub for part in parts)),
        parts,
        study,
        inference or "robust",
    )


def evaluate(model: MarkovModel, study: Study) -> MarkovFit:
    """Return the objective and the empirical Bayes estimates of a study under a given model."""
    steps, parts = model_steps(model, study), []
    for sub in model.submodels:
        likelihood = SubModelLikelihood(sub, steps[sub.name])
        parts.append(_at(likelihood, likelihood.layout.pack(sub), steps[sub.name]))
    return MarkovFit(model, parts, study)


def model_steps(model: MarkovModel, study: Study) -> dict[str, Steps]:
    """Return a study's steps as a model divides them."""
    return study.steps(any(sub.name == INITIAL for sub in model.submodels))


def _fit_submodel(
    task: tuple[SubModel, Steps],
    offered: Sequence[Sequence[Regressor]] = (),
    thresholds: Sequence[float] = (),
    inference: Inference | None = "robust",
) -> SubFit:
    sub, steps = task
    likelihood = SubModelLikelihood(sub, steps)
    if not (sub.targets and likelihood.observations):
        return _at(likelihood, likelihood.layout.pack(sub), steps)
    searched = search(likelihood)
    decisions: list[SelectionStep] = []
    if offered and not too_little(sub, likelihood.exits):
        sub = likelihood.layout.unpack(searched.optimum.x)
        sub, decisions = select_as_in_paper(sub, steps, offered, *thresholds)
        if decisions:
            likelihood = SubModelLikelihood(sub, steps)
            searched = search(likelihood)
    part = replace(_at(likelihood, searched.optimum.x, steps), converged=searched.optimum.converged)
    if inference:
        part = replace(
            part, estimates=estimates(likelihood, searched, inference), decisions=decisions
        )
    return part


def _at(likelihood: SubModelLikelihood, x: Floats, steps: Steps) -> SubFit:
    """Describe a sub-model at given parameters, without errors."""
    sub, subjects = likelihood.layout.unpack(x), likelihood.subjects
    value = 0.0
    effects: Floats = np.zeros((len(subjects), len(sub.targets)))
    if sub.targets and likelihood.observations:
        values, _, effects = likelihood.by_subject(x)
        value = float(values.sum())
    nothing = SubModelEstimates([], {}, math.nan)
    observations = likelihood.observations
    return SubFit(sub, value, True, observations, steps.exits(), nothing, subjects, effects)
