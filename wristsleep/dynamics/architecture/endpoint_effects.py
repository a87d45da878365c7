"""A covariate's odds ratios as changes in minutes of sleep, by simulation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats
from wristsleep.core.hypnogram import Covariates, Hypnogram
from wristsleep.core.stages import Stage
from wristsleep.dynamics.architecture.endpoints import endpoints
from wristsleep.dynamics.architecture.model import LogitEffect, MarkovModel, Regressor
from wristsleep.dynamics.architecture.results import MarkovFit
from wristsleep.dynamics.architecture.simulation import simulate_stages
from wristsleep.dynamics.architecture.study import Study, covariate_values
from wristsleep.dynamics.inference import TTests, combined_df

COLUMNS = ("covariate", "contrast", "endpoint", "reference", "change", "lower", "upper")

_NIGHTS = 2000
"""Simulated for each arm. What error that leaves is added to the intervals."""
_NUDGE = 0.3
"""On the logits: enough to show in the endpoints, which are still nearly linear that far."""
_LONGEST = 2880
"""Epochs. Longer recordings get fewer simulated nights, so that the work stays bounded."""

LogitKey = tuple[str, str, str]
"""A sub-model, a target, and a night point or nothing."""


def endpoint_effects(fit: MarkovFit, nights: int = _NIGHTS) -> pd.DataFrame:
    """Return how each covariate changes the mean of each endpoint, with 95% intervals.

    The same new people sleep once at each value of the covariate, on nights like the study's. The
    interval carries the errors of the odds ratios through the endpoints' slopes in them (the delta
    method). Those slopes come from a further arm, whose logits are nudged at random.
    """
    if fit.model.pooled or fit.model.partial:
        return pd.DataFrame(columns=COLUMNS)
    nights = max(min(nights, nights * _LONGEST // fit.study.longest), nights // 10)
    tables = [table for name in fit.model.covariates for table in _of_covariate(fit, name, nights)]
    return pd.concat(tables or [pd.DataFrame(columns=COLUMNS)], ignore_index=True)


def _of_covariate(fit: MarkovFit, name: str, count: int) -> Iterator[pd.DataFrame]:
    model, study = fit.model, fit.study
    like = [study.covariates[night % len(study.nights)] for night in range(count)]
    reference, *others = _compared_values(model.covariates[name], study)
    control = _simulated(model, study, [{**night, name: reference} for night in like])
    effects = [(p, e) for p in fit.parts for e in p.sub.effects if e.regressor.column == name]
    places = list(dict.fromkeys((p.sub.name, e.target, e.point) for p, e in effects))
    nudges = np.random.default_rng(0).choice([-_NUDGE, _NUDGE], (count, len(places)))
    for value in others:
        arm = [{**night, name: value} for night in like]
        treated = _simulated(model, study, arm)
        slopes = _slopes(nudges, _simulated(*_nudged(model, study, arm, places, nudges)) - treated)
        moves, df = np.zeros((len(effects), len(study.subject_names))), np.ones(len(effects))
        gradient, variances = np.zeros((len(slopes), len(effects))), np.zeros(len(effects))
        steps = [
            np.diff(e.regressor.values([{name: reference}, {name: value}]))[0] for _, e in effects
        ]
        for index, ((part, effect), step) in enumerate(zip(effects, steps, strict=True)):
            if error := part.estimates.errors.get(part.sub.effect_name(effect)):
                place = places.index((part.sub.name, effect.target, effect.point))
                gradient[:, index], variances[index] = step * slopes[:, place], error.se**2
                moves[index, part.subjects], df[index] = error.influence, error.df
        # Subjects move all the odds ratios together, even those of different sub-models.
        variance = ((gradient @ moves) ** 2).sum(axis=1)
        if fit.inference == "paper":
            variance = gradient**2 @ variances
        # The odds ratio of a rare transition may lack an error; if most do, so does their sum.
        unknown = 2 * np.count_nonzero(variances * steps) <= np.count_nonzero(steps)
        variance += np.nan if unknown else ((treated - control).sem() ** 2).to_numpy()
        change = (treated.mean() - control.mean()).to_numpy()
        tests = TTests(change, np.sqrt(variance), combined_df(gradient**2 * variances, df))
        contrast = " against ".join(
            v if isinstance(v, str) else f"{v:g}" for v in (value, reference)
        )
        cells = name, contrast, control.columns, control.mean(), change, tests.lower, tests.upper
        yield pd.DataFrame(dict(zip(COLUMNS, cells, strict=True))).dropna(subset="change")


def _compared_values(regressor: Regressor, study: Study) -> Sequence[str | float]:
    """Return the categories, the values of a number that has few, or else its quartiles."""
    if regressor.levels:
        return regressor.levels
    values = covariate_values(study.nights, regressor.column).astype(float)
    quartiles = np.unique(np.percentile(values, [25, 75], method="nearest"))
    distinct = np.unique(values)
    chosen = (
        distinct if len(distinct) <= 4 else quartiles if len(quartiles) > 1 else distinct[[0, -1]]
    )
    return [float(value) for value in chosen]


def _simulated(model: MarkovModel, study: Study, covariates: Sequence[Covariates]) -> pd.DataFrame:
    """Return the endpoints of new people, who are the same ones in every call."""
    people = np.arange(len(covariates))
    like, random = people % len(study.nights), np.random.default_rng(1)
    first = study.first_stages()[like]
    drawn = simulate_stages(model, people, covariates, study.longest, random, first)
    reals = (study.stages[night] for night in like.tolist())
    stages = [
        np.where(real == Stage.UNSCORED, real, new[: len(real)])
        for real, new in zip(reals, drawn, strict=True)
    ]
    return pd.DataFrame(
        endpoints([Hypnogram(s, epoch_s=study.epoch_s) for s in stages], study.classes)
    )


def _nudged(
    model: MarkovModel,
    study: Study,
    arm: Sequence[Covariates],
    places: list[LogitKey],
    nudges: Floats,
) -> tuple[MarkovModel, Study, list[Covariates]]:
    """Give each place a covariate of its own, with an effect of 1, that holds its nudges."""
    names = [":".join(place) for place in places]  # No column of a table keeps a colon.
    submodels = []
    for sub in model.submodels:
        more = {
            LogitEffect(Regressor(name), target, point): 1.0
            for name, (origin, target, point) in zip(names, places, strict=True)
            if origin == sub.name
        }
        submodels.append(replace(sub, effects={**sub.effects, **more}))
    rows = zip(arm, nudges.tolist(), strict=True)
    covariates: list[Covariates] = [
        {**night, **dict(zip(names, own, strict=True))} for night, own in rows
    ]
    return replace(model, submodels=tuple(submodels)), study, covariates


def _slopes(nudges: Floats, changes: pd.DataFrame) -> Floats:
    """Regress each endpoint's change on the nudges, [endpoints, places]."""
    design = np.column_stack([nudges, np.ones(len(nudges))])
    known = [column.notna().to_numpy() for _, column in changes.items()]
    fits = zip(known, changes.to_numpy().T, strict=True)
    return np.array([np.linalg.lstsq(design[rows], y[rows])[0][:-1] for rows, y in fits])
