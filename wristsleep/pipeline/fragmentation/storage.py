"""A fit in `fit.json`. Every key is spelt out here, so that renaming a field changes no file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from wristsleep.core.covariates import Column
from wristsleep.core.limits import MAX_SIMULATED_BLOCKS
from wristsleep.dynamics.fragmentation.blocks import Occasion
from wristsleep.dynamics.fragmentation.exposure import (
    ExposureSource,
    Pharmacokinetics,
    Profile,
    Profiles,
)
from wristsleep.dynamics.fragmentation.fitting import Estimates
from wristsleep.dynamics.fragmentation.model import (
    HiddenMarkovModel,
    ParameterSpec,
    check_values,
    parameter_specs,
)
from wristsleep.dynamics.fragmentation.results import Fitted
from wristsleep.pipeline.fits import term_from, term_values


def fitted_values(fitted: Fitted) -> dict[str, object]:
    """Return a fit as plain values. Of the data, it keeps only the design of the study."""
    estimates = fitted.estimates
    return {
        "estimates": {
            "model": model_values(estimates.model),
            "values": estimates.values,
            "uncertain": list(map(_spec_values, estimates.uncertain)),
            "covariance": estimates.covariance,
            "robust_covariance": estimates.robust_covariance,
            "df": estimates.df,
        },
        "dose_columns": fitted.dose_columns,
        "design": list(map(_occasion_values, fitted.occasions)),
    }


def fitted_from(stored: Mapping[str, Any]) -> Fitted:
    """Undo `fitted_values`. Raise ValueError if the values make no sense."""
    plain, (dose, dose_time) = stored["estimates"], stored["dose_columns"]
    model = _model_from(plain["model"])
    values, specs = _numbers(plain["values"]), parameter_specs(model)
    check_values({each.name: values[each.name] for each in specs}, specs)
    uncertain = tuple(map(_spec_from, plain["uncertain"]))
    covariance = np.array(plain["covariance"], float).reshape(len(uncertain), len(uncertain))
    estimates = Estimates(model, values, uncertain, covariance)
    if plain.get("robust_covariance") is not None:  # Fits of version 0.1 have none.
        robust = np.array(plain["robust_covariance"], float).reshape(covariance.shape)
        df = np.array([np.inf if each is None else each for each in plain["df"]], float)
        if not (np.isfinite(robust).all() and (df.reshape(len(robust)) > 0).all()):
            raise ValueError("the robust errors are out of range")
        estimates = replace(estimates, robust_covariance=robust, df=df)
    estimates.drawn(np.random.default_rng(0))  # Fails here if the errors make no sense.
    occasions = tuple(map(_occasion_from, stored["design"]))
    if len({bool(each.doses) for each in occasions}) != 1:
        raise ValueError("the design has no recordings, or some lack their doses")
    return Fitted(estimates, occasions, (dose and str(dose), dose_time and str(dose_time)))


def model_values(model: HiddenMarkovModel) -> dict[str, object]:
    """Return the structure of a model as plain values."""
    return {
        "block_min": model.block_min,
        "cutoff_min": model.cutoff_min,
        "misclassification": model.misclassification,
        "start": model.start,
        "covariates": model.covariates,
        "placebo": model.placebo,
        "drug_effect": model.drug_effect,
        "effect_compartment": model.effect_compartment,
        "exposure": _exposure_values(model.exposure),
        "random_effects": model.random_effects,
        "fixed": model.fixed,
        "terms": list(map(term_values, model.terms)),
        "peak_concentration": model.peak_concentration,
        "longest_min": model.longest_min,
    }


def _model_from(plain: Mapping[str, Any]) -> HiddenMarkovModel:
    return HiddenMarkovModel(
        block_min=float(plain["block_min"]),
        cutoff_min=float(plain["cutoff_min"]),
        misclassification=plain["misclassification"],
        start=plain["start"],
        covariates=tuple(plain["covariates"]),
        placebo=bool(plain["placebo"]),
        drug_effect=plain["drug_effect"],
        effect_compartment=plain["effect_compartment"],
        exposure=_exposure_from(plain["exposure"]),
        random_effects=bool(plain["random_effects"]),
        fixed=_numbers(plain["fixed"]),
        terms=tuple(map(term_from, plain["terms"])),
        peak_concentration=float(plain["peak_concentration"]),
        longest_min=float(plain["longest_min"]),
    )


def _exposure_values(source: ExposureSource) -> object:
    if isinstance(source, Pharmacokinetics):
        return {"ka": source.ka, "cl": source.cl, "v": source.v, "q": source.q, "v2": source.v2}
    if isinstance(source, Profiles):
        profiles = {
            name: {"minute": each.minute, "concentration": each.concentration}
            for name, each in source.profiles.items()
        }
        return {"by": source.by, "profiles": profiles}
    return source


def _exposure_from(plain: Any) -> ExposureSource:
    if isinstance(plain, str):
        return "column" if plain == "column" else "dose"
    if "profiles" not in plain:
        return Pharmacokinetics(plain["ka"], plain["cl"], plain["v"], plain["q"], plain["v2"])
    profiles = {
        name: Profile(tuple(each["minute"]), tuple(each["concentration"]))
        for name, each in plain["profiles"].items()
    }
    return Profiles(plain["by"], profiles)


def _spec_values(spec: ParameterSpec) -> dict[str, object]:
    limits = {"lower": spec.lower, "upper": spec.upper}
    return {
        "name": spec.name,
        "scale": spec.scale,
        **limits,
        "starts": spec.starts,
        "unit": spec.unit,
    }


def _spec_from(plain: Mapping[str, Any]) -> ParameterSpec:
    if plain["scale"] not in ("linear", "log", "logit"):
        raise ValueError("a parameter has no known scale")
    lower, upper, unit = (float(plain[key]) for key in ("lower", "upper", "unit"))
    return ParameterSpec(plain["name"], plain["scale"], lower, upper, tuple(plain["starts"]), unit)


def _occasion_values(occasion: Occasion) -> dict[str, object]:
    period = f" period {occasion.period}" if occasion.period > 1 else ""
    return {
        "recording": occasion.recording + period,
        "subject": occasion.subject,
        "blocks": len(occasion),
        "first_wake_min": np.nan_to_num(occasion.wake_min[0]),
        "doses": occasion.doses,
        "columns": {k: v[0] if (v == v[0]).all() else v for k, v in occasion.columns.items()},
    }


def _occasion_from(plain: Mapping[str, Any]) -> Occasion:
    if not 0 < plain["blocks"] <= MAX_SIMULATED_BLOCKS:
        raise ValueError("the length of a recording is out of range")

    def column(values: object) -> Column:
        array = np.array(values)
        typed = array if array.dtype.kind == "U" else array.astype(float)
        return np.broadcast_to(typed, plain["blocks"])

    return Occasion(
        str(plain["recording"]),
        str(plain["subject"]),
        np.full(plain["blocks"], float(plain["first_wake_min"])),
        tuple((float(minute), float(amount)) for minute, amount in plain["doses"]),
        {name: column(values) for name, values in plain["columns"].items()},
    )


def _numbers(plain: Mapping[str, Any]) -> dict[str, float]:
    return {name: float(value) for name, value in plain.items()}
