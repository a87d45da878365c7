"""Choose among forms of the drug effect by BIC, as the paper does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import pandas as pd

from wristsleep.core.mapper import Mapper
from wristsleep.dynamics.fragmentation.blocks import Occasion
from wristsleep.dynamics.fragmentation.fitting import HiddenMarkovFit, fit_model
from wristsleep.dynamics.fragmentation.model import (
    Delayed,
    DrugEffect,
    HiddenMarkovModel,
    drug_parameters,
)
from wristsleep.dynamics.fragmentation.preparation import SingleDoseError
from wristsleep.dynamics.inference import Inference


def with_drug_effects(
    model: HiddenMarkovModel, forms: Sequence[Any], compartment: Delayed
) -> list[HiddenMarkovModel]:
    """Return the model with each form of drug effect. `all` includes the model without one."""
    forms = get_args(DrugEffect) if "all" in forms else forms
    return [
        model
        if form == "none" and len(forms) > 1
        else replace(model, drug_effect=form, effect_compartment=compartment)
        for form in forms
    ]


def best_fit(
    occasions: Sequence[Occasion],
    models: Sequence[HiddenMarkovModel],
    inference: Inference,
    each: Mapper = map,
) -> tuple[HiddenMarkovFit, pd.DataFrame]:
    """Fit models that differ in their drug effect. Return the best, and a row for each."""
    of_any = {name for model in models for name in drug_parameters(model)}

    def attempt(model: HiddenMarkovModel) -> HiddenMarkovFit | SingleDoseError:
        foreign = of_any - drug_parameters(model)
        fixed = {name: value for name, value in model.fixed.items() if name not in foreign}
        try:
            return fit_model(occasions, replace(model, fixed=fixed), inference)
        except SingleDoseError as error:
            return error

    attempts = list(each(attempt, models))
    fits = [tried for tried in attempts if isinstance(tried, HiddenMarkovFit)]
    refusals = [tried for tried in attempts if not isinstance(tried, HiddenMarkovFit)]
    if not fits:
        raise refusals[0]
    best = min(fits, key=lambda fit: (not fit.converged, fit.bic))
    rows = [
        (tried.free_parameters, tried.minus2loglik, tried.bic, _remark(tried, best))
        if isinstance(tried, HiddenMarkovFit)
        else (None, None, None, "a single dose cannot identify it")
        for tried in attempts
    ]
    table = pd.DataFrame(rows, columns=["parameters", "minus2loglik", "bic", "remark"])
    table.insert(0, "drug_effect", [model.drug_effect for model in models])
    return best, table.astype({"parameters": "Int64"})


def _remark(fit: HiddenMarkovFit, best: HiddenMarkovFit) -> str:
    if not fit.converged:
        return "not converged"
    return "lowest BIC" if fit is best else ""
