"""Tests between two models of the same nights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.core.stages import Stage
from wristsleep.dynamics.architecture.fitting import model_steps
from wristsleep.dynamics.architecture.likelihood import SubModelLikelihood
from wristsleep.dynamics.architecture.model import INITIAL, LogitEffect, MarkovModel, SubModel
from wristsleep.dynamics.architecture.results import MarkovFit
from wristsleep.dynamics.architecture.selection import permuted_effects
from wristsleep.dynamics.architecture.study import Steps, Study
from wristsleep.dynamics.estimation import bic, likelihood_ratio_p
from wristsleep.dynamics.inference import Inference, holm, max_t, rao_scott_p

_ALL = "All"


@dataclass(frozen=True, eq=False)
class Compared:
    """What a comparison needs of a fit."""

    model: MarkovModel
    submodels: pd.DataFrame

    def by_stage(self) -> pd.DataFrame:
        """Add up the steps, the parameters and -2 log L, by stage and in all."""
        table = self.submodels.set_index("submodel")[["steps", "parameters", "minus2loglik"]]
        sums = table.rename({INITIAL: Stage.WAKE.label}).groupby(level=0, sort=False).sum()
        return pd.concat([sums, sums.sum().to_frame(_ALL).T])


def nested_tests(fit: MarkovFit, other: Compared, inference: Inference = "robust") -> pd.DataFrame:
    """Test the larger fit against the smaller, by stage and in all.

    `robust_p` has the person as its unit. If the fits differ only in covariate effects, it is a
    permutation test of those effects' scores, and otherwise Rao and Scott's. `p` is the same, or
    for the `paper` the plain likelihood-ratio test. `p_adjusted` allows for the several stages.
    """
    own = Compared(fit.model, fit.submodels)
    ours, theirs = own.by_stage(), other.by_stage()
    if ours["steps"].to_dict() != theirs["steps"].to_dict():
        raise WristsleepError(
            "its likelihood is of other steps. Give both fits the same --from and --rare-below."
        )
    more = (ours - theirs).reindex(ours.index)
    smaller, larger = (other, own) if more["parameters"][_ALL] >= 0 else (own, other)
    by_stage = robust_p(smaller.model, larger.model, fit.study)
    p = robust = np.array([by_stage.get(stage, math.nan) for stage in ours.index])
    if inference == "paper":
        falls = -more["minus2loglik"] * np.sign(more["parameters"])
        p = np.array(list(map(likelihood_ratio_p, falls, more["parameters"].abs())))
    return pd.DataFrame(
        {
            "stage": ours.index,
            "p": p,
            "p_adjusted": np.append(holm(p[:-1]), p[-1]),
            "minus2loglik_change": more["minus2loglik"],
            "parameters_change": more["parameters"].astype(int),
            "bic_change": list(map(bic, more["minus2loglik"], more["parameters"], ours["steps"])),
            "robust_p": robust,
        }
    ).reset_index(drop=True)


def external_tests(
    stored: MarkovFit, refitted: MarkovFit, stored_subjects: int, inference: Inference
) -> pd.DataFrame:
    """Return Table III, and test whether this study's people differ from those first fitted.

    The paper's likelihood-ratio test takes the stored parameters as exact. They are estimates
    from `stored_subjects` people, and the robust test allows for that.
    """
    study, rows = refitted.study, []
    steps = model_steps(refitted.model, study)
    uncertainty = 1 + len(study.subject_names) / stored_subjects
    for before, after in zip(stored.parts, refitted.parts, strict=True):
        fall, p = before.minus2loglik - after.minus2loglik, math.nan
        if after.status == "estimated" and inference == "paper":
            p = likelihood_ratio_p(fall, after.parameter_count)
        elif after.status == "estimated":
            totals = _totals(after.sub, steps[after.sub.name])
            p = _corrected_p(fall / uncertainty, totals, len(after.subjects))
        rows.append(
            {
                "submodel": after.sub.name,
                "steps": after.observations,
                "steps_left_out": sum(after.zeroed.values()),
                "minus2loglik_stored": before.minus2loglik,
                "minus2loglik_refitted": after.minus2loglik,
                "fall": fall,
                "parameters": after.parameter_count,
                "p": p,
                "status": after.status,
            }
        )
    table = pd.DataFrame(rows)
    table.insert(len(table.columns) - 1, "p_adjusted", holm(table["p"].to_numpy()))
    return table


def robust_p(smaller: MarkovModel, larger: MarkovModel, study: Study) -> dict[str, float]:
    """Return the p of each stage in which two fitted models differ, and of all together."""
    added = _added_effects(smaller, larger)
    if added is None:
        more = _totals_by_stage(larger, study) - _totals_by_stage(smaller, study)
        more.loc[_ALL], subjects = more.sum(), len(study.subject_names)
        return {
            str(stage): _corrected_p(-row["minus2loglik"], row, subjects)
            for stage, row in more.iterrows()
        }
    steps, ratios = model_steps(smaller, study), dict[str, Floats]()
    for sub in (sub for sub in smaller.submodels if added[sub.name]):
        statistics = permuted_effects(sub, steps[sub.name], added[sub.name])
        # The average of the effects' likelihood ratios. A sum of squares would lose a drug that
        # acts on one transition among all those on which it does not.
        own = np.logaddexp.reduce(statistics**2 / 2, axis=1)
        for stage in (sub.origin, _ALL):
            ratios[stage] = np.logaddexp(ratios.get(stage, -np.inf), own)
    return {stage: float(max_t(logs[:, None])[0]) for stage, logs in ratios.items()}


def _added_effects(
    smaller: MarkovModel, larger: MarkovModel
) -> Mapping[str, list[LogitEffect]] | None:
    """Return each sub-model's further effects, or None if the models differ in anything else."""

    def structure(sub: SubModel) -> tuple[object, ...]:
        fixed = {name for name in sub.fixed if ":" not in name}
        return sub.name, sub.targets, sub.night.shape, sub.stage.shape, sub.blocks, fixed

    def estimated(sub: SubModel) -> list[LogitEffect]:
        return [effect for effect in sub.effects if sub.effect_name(effect) not in sub.fixed]

    if list(map(structure, smaller.submodels)) != list(map(structure, larger.submodels)):
        return None
    pairs = list(zip(smaller.submodels, larger.submodels, strict=True))
    if any(set(estimated(few)) - set(estimated(many)) for few, many in pairs):
        return None
    return {
        few.name: [e for e in estimated(many) if e not in estimated(few)] for few, many in pairs
    }


def _corrected_p(fall: float, totals: "pd.Series[float]", subjects: int) -> float:
    design_effect = max(totals["effective"] / max(totals["interior"], 1), 1.0)
    return rao_scott_p(fall, totals["degrees"], design_effect, subjects)


def _totals_by_stage(model: MarkovModel, study: Study) -> pd.DataFrame:
    steps, origins = model_steps(model, study), [sub.origin for sub in model.submodels]
    table = pd.DataFrame([_totals(sub, steps[sub.name]) for sub in model.submodels], origins)
    return table.groupby(level=0).sum()


def _totals(sub: SubModel, steps: Steps) -> "pd.Series[float]":
    """Return a fitted sub-model's -2 log L, and its counts of parameters."""
    likelihood, totals = SubModelLikelihood(sub, steps), [0.0] * 4
    if sub.targets and likelihood.observations:
        layout, x = likelihood.layout, likelihood.layout.pack(sub)
        # A break point is searched for over its whole range, and so counts twice (Hinkley).
        degrees = np.count_nonzero(layout.lower < layout.upper) + len(layout.breaks)
        effective = likelihood.cluster_robust(x, free := layout.interior(x)).effective_parameters
        totals = [likelihood.by_subject(x)[0].sum(), float(degrees), free.sum(), effective]
    return pd.Series(totals, ["minus2loglik", "degrees", "interior", "effective"], float)
