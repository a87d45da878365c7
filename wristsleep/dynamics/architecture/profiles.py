"""Transition probabilities over the night, as Figures 1, 5 and 7 draw them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats
from wristsleep.core.hypnogram import Covariates
from wristsleep.dynamics.architecture.covariates import covariate_values
from wristsleep.dynamics.architecture.fitting import model_steps
from wristsleep.dynamics.architecture.model import INITIAL, Model, SubModel, hats
from wristsleep.dynamics.architecture.simulation import draw_effects
from wristsleep.dynamics.architecture.study import Study

STATISTICS = ("typical", "5th percentile", "95th percentile")
_TIMES = 49
_PEOPLE = 1000


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """Where a sub-model's profiles are taken: at the study's median stage time and onset."""

    epochs: Floats
    hours: Floats
    stage_time: float
    onset: float


def viewpoints(model: Model, study: Study) -> dict[str, Viewpoint]:
    """Return the viewpoint of each sub-model that has transitions, and steps in the study."""
    found, by_name = {}, model_steps(model, study)
    night = np.median([len(stages) for stages in study.stages])
    for sub in model.submodels:
        if sub.targets and len(steps := by_name[sub.name]):
            onset = float(np.median(steps.onsets))
            last = np.quantile(steps.epoch, 0.9) if sub.name == INITIAL else night
            epochs = np.linspace(min(onset, last) if sub.onset_to else 2, last, _TIMES)
            hours = (epochs - 1) * study.epoch_s / 3600
            found[sub.name] = Viewpoint(epochs, hours, float(np.median(steps.stage_time)), onset)
    return found


def typical_profile(sub: SubModel, view: Viewpoint, covariates: Covariates | None = None) -> Floats:
    """Return the probabilities of each target and then of staying, [targets + 1, times]."""
    return _probabilities(_logits(sub, view, covariates or {}))


def profiles(sub: SubModel, view: Viewpoint) -> Floats:
    """Return `STATISTICS` over people at the reference covariates: [3, targets + 1, times]."""
    logits = _logits(sub, view, {})
    # The same draws serve every model, so that two profiles differ only as the models do.
    effects = draw_effects(sub, np.arange(_PEOPLE), np.random.default_rng(0))
    people = _probabilities(logits[..., None] + effects.T[:, None])
    return np.stack([_probabilities(logits), *np.percentile(people, [5, 95], axis=-1)])


def _logits(sub: SubModel, view: Viewpoint, covariates: Covariates) -> Floats:
    weights = hats(sub.night_time(view.epochs, view.onset), sub.night_knots)
    at_stage_time = sub.stage_effect(np.array([view.stage_time]))
    return sub.night_logits([covariates])[0].T @ weights + at_stage_time.T


def _probabilities(logits: Floats) -> Floats:
    odds = np.exp(np.concatenate([logits, np.zeros_like(logits[:1])]))
    return odds / odds.sum(axis=0)


def profile_table(sub: SubModel, view: Viewpoint, **columns: Floats) -> pd.DataFrame:
    """Return arrays of [targets + 1, times] as a long table."""
    targets = np.repeat([*sub.targets, sub.origin], len(view.hours))
    keys = {"from": sub.name, "to": targets, "hours": np.resize(view.hours, len(targets))}
    return pd.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})


def typical_table(model: Model, views: dict[str, Viewpoint]) -> pd.DataFrame:
    """Return the typical person's profiles (Figure 1)."""
    subs = [(sub, views[sub.name]) for sub in model.submodels if sub.name in views]
    return joined(profile_table(*pair, probability=typical_profile(*pair)) for pair in subs)


def covariate_table(model: Model, study: Study, views: dict[str, Viewpoint]) -> pd.DataFrame:
    """Return typical profiles with one covariate at a time away from its reference (Figure 7).

    A number is set to its 5th and 95th percentiles in the study, and text to each category.
    """
    tables = []
    for name, regressor in model.covariates.items():
        seen = covariate_values(study.nights, name)
        values = regressor.levels or np.percentile(seen, [5, 95], method="nearest")
        for sub in model.submodels:
            if sub.name in views and any(r.column == name for r in sub.regressors):
                for value in dict.fromkeys(values):
                    found = typical_profile(sub, views[sub.name], {name: value})
                    table = profile_table(sub, views[sub.name], probability=found)
                    label = value if isinstance(value, str) else f"{value:g}"
                    tables.append(table.assign(covariate=name, value=label))
    return joined(iter(tables))


def joined(tables: Iterator[pd.DataFrame]) -> pd.DataFrame:
    """Return tables one below another; there may be none."""
    return pd.concat([*tables] or [pd.DataFrame()], ignore_index=True)
