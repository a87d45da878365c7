"""Transition probabilities over the night, as Figures 1, 5 and 7 draw them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats
from wristsleep.core.hypnogram import Covariates
from wristsleep.dynamics.architecture.fitting import model_steps
from wristsleep.dynamics.architecture.model import (
    INITIAL,
    MarkovModel,
    SubModel,
    linear_spline_basis,
)
from wristsleep.dynamics.architecture.simulation import draw_effects
from wristsleep.dynamics.architecture.study import Study, covariate_values

STATISTICS = ("typical", "5th percentile", "95th percentile")
_TIMES = 49
_PEOPLE = 1000


@dataclass(frozen=True, eq=False)
class ProfileGrid:
    """Where a sub-model's profiles are taken: at the study's median stage time and onset."""

    epochs: Floats
    hours: Floats
    stage_time: float
    onset: float


def profile_grids(model: MarkovModel, study: Study) -> dict[str, ProfileGrid]:
    """Return the grid of each sub-model that has transitions, and steps in the study."""
    grids, by_name = {}, model_steps(model, study)
    night = np.median([len(stages) for stages in study.stages])
    for sub in model.submodels:
        if sub.targets and len(steps := by_name[sub.name]):
            onset = float(np.median(steps.onsets))
            last = np.quantile(steps.epoch, 0.9) if sub.name == INITIAL else night
            epochs = np.linspace(min(onset, last) if sub.onset_to else 2, last, _TIMES)
            hours = (epochs - 1) * study.epoch_s / 3600
            grids[sub.name] = ProfileGrid(epochs, hours, float(np.median(steps.stage_time)), onset)
    return grids


def typical_profile(
    sub: SubModel, grid: ProfileGrid, covariates: Covariates | None = None
) -> Floats:
    """Return the probabilities of each target and then of staying, [targets + 1, times]."""
    return _probabilities(_logits(sub, grid, covariates or {}))


def profiles(sub: SubModel, grid: ProfileGrid) -> Floats:
    """Return `STATISTICS` over people at the reference covariates: [3, targets + 1, times]."""
    logits = _logits(sub, grid, {})
    # The same draws serve every model, so that two profiles differ only as the models do.
    effects = draw_effects(sub, np.arange(_PEOPLE), np.random.default_rng(0))
    people = _probabilities(logits[..., None] + effects.T[:, None])
    return np.stack([_probabilities(logits), *np.percentile(people, [5, 95], axis=-1)])


def _logits(sub: SubModel, grid: ProfileGrid, covariates: Covariates) -> Floats:
    weights = linear_spline_basis(sub.night_time(grid.epochs, grid.onset), sub.night_knots)
    at_stage_time = sub.stage_effect(np.array([grid.stage_time]))
    return np.asarray(sub.night_logits([covariates])[0].T @ weights + at_stage_time.T)


def _probabilities(logits: Floats) -> Floats:
    odds = np.exp(np.concatenate([logits, np.zeros_like(logits[:1])]))
    return np.asarray(odds / odds.sum(axis=0))


def profile_table(sub: SubModel, grid: ProfileGrid, **columns: Floats) -> pd.DataFrame:
    """Return arrays of [targets + 1, times] as a long table."""
    targets = np.repeat([*sub.targets, sub.origin], len(grid.hours))
    keys = {"from": sub.name, "to": targets, "hours": np.resize(grid.hours, len(targets))}
    return pd.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})


def typical_table(model: MarkovModel, grids: dict[str, ProfileGrid]) -> pd.DataFrame:
    """Return the typical person's profiles (Figure 1)."""
    subs = [(sub, grids[sub.name]) for sub in model.submodels if sub.name in grids]
    return joined(profile_table(*pair, probability=typical_profile(*pair)) for pair in subs)


def covariate_table(
    model: MarkovModel, study: Study, grids: dict[str, ProfileGrid]
) -> pd.DataFrame:
    """Return typical profiles with one covariate at a time away from its reference (Figure 7).

    A number is set to its 5th and 95th percentiles in the study, and text to each category.
    """
    tables = []
    for name, regressor in model.covariates.items():
        seen = covariate_values(study.nights, name)
        values = regressor.levels or np.percentile(seen, [5, 95], method="nearest")
        for sub in model.submodels:
            if sub.name in grids and any(r.column == name for r in sub.regressors):
                for value in dict.fromkeys(values):
                    profile = typical_profile(sub, grids[sub.name], {name: value})
                    table = profile_table(sub, grids[sub.name], probability=profile)
                    label = value if isinstance(value, str) else f"{value:g}"
                    tables.append(table.assign(covariate=name, value=label))
    return joined(iter(tables))


def joined(tables: Iterator[pd.DataFrame]) -> pd.DataFrame:
    """Return tables one below another; there may be none."""
    return pd.concat([*tables] or [pd.DataFrame()], ignore_index=True)
