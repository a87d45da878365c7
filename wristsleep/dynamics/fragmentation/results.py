"""A fit as it is returned and as it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from wristsleep.core.limits import MAX_SIMULATED_BLOCKS
from wristsleep.dynamics.fragmentation.blocks import Occasion
from wristsleep.dynamics.fragmentation.exposure import Pharmacokinetics, Profile, Profiles
from wristsleep.dynamics.fragmentation.fitting import Estimates
from wristsleep.dynamics.fragmentation.model import Model, Unknown, check_values, unknowns
from wristsleep.dynamics.terms import Term


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that simulations and checks need of a fit."""

    estimates: Estimates
    occasions: tuple[Occasion, ...]
    dose_columns: tuple[str | None, str | None] = (None, None)
    """The names given for the amounts and the times, if any."""

    def stored(self) -> dict[str, Any]:
        """Return it as plain values. Of the data, it keeps only the design of the study."""
        design = [
            {
                "recording": each.recording + f" period {each.period}" * (each.period > 1),
                "subject": each.subject,
                "blocks": len(each),
                "first_wake_min": np.nan_to_num(each.wake_min[0]),
                "doses": each.doses,
                "columns": {k: v[0] if (v == v[0]).all() else v for k, v in each.columns.items()},
            }
            for each in self.occasions
        ]
        return {"estimates": self.estimates, "dose_columns": self.dose_columns, "design": design}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> "Fitted":
        """Undo `stored`."""
        plain, (dose, dose_time) = stored["estimates"], stored["dose_columns"]
        model = _model(plain["model"])
        values = {name: float(value) for name, value in plain["values"].items()}
        check_values({each.name: values[each.name] for each in unknowns(model)}, unknowns(model))
        uncertain = tuple(map(_unknown, plain["uncertain"]))
        covariance = np.array(plain["covariance"], float).reshape(len(uncertain), len(uncertain))
        estimates = Estimates(model, values, uncertain, covariance)
        estimates.drawn(np.random.default_rng(0))  # Fails here if the errors make no sense.
        occasions = tuple(map(_occasion, stored["design"]))
        if len({bool(each.doses) for each in occasions}) != 1:
            raise ValueError("the design has no recordings, or some lack their doses")
        return cls(estimates, occasions, (dose and str(dose), dose_time and str(dose_time)))


@dataclass(frozen=True, eq=False)
class FitResult:
    """Fields that are not tables are the keys of `fit.json`."""

    minus2loglik: float
    bic: float
    converged: bool
    drug_effect: str
    """The form with the lowest BIC, of those asked for."""
    boundary: list[str]
    """The parameters whose estimates lie on a limit."""
    recordings: int
    subjects: int
    blocks: int
    unscored_blocks: int
    predicted_stages: bool
    parameters: pd.DataFrame = field(repr=False)
    comparison: pd.DataFrame = field(repr=False)
    treatment_effects: pd.DataFrame = field(repr=False)
    typical_course: pd.DataFrame = field(repr=False)
    subject_effects: pd.DataFrame = field(repr=False)
    states: pd.DataFrame = field(repr=False)
    fitted: Fitted = field(repr=False)


def _model(plain: Mapping[str, Any]) -> Model:
    exposure = plain["exposure"]
    if isinstance(exposure, dict) and "profiles" in exposure:
        profiles = {name: Profile(**each) for name, each in exposure["profiles"].items()}
        exposure = Profiles(exposure["by"], profiles)
    elif isinstance(exposure, dict):
        exposure = Pharmacokinetics(**exposure)
    terms = tuple(Term(**{**term, "levels": tuple(term["levels"])}) for term in plain["terms"])
    rebuilt = {"exposure": exposure, "terms": terms, "covariates": tuple(plain["covariates"])}
    fixed = {name: float(value) for name, value in plain["fixed"].items()}
    return Model(**{**plain, **rebuilt, "fixed": fixed})


def _unknown(plain: Mapping[str, Any]) -> Unknown:
    if plain["scale"] not in ("linear", "log", "logit"):
        raise ValueError("a parameter has no known scale")
    return Unknown(**{**plain, **{key: float(plain[key]) for key in ("lower", "upper", "unit")}})


def _occasion(plain: Mapping[str, Any]) -> Occasion:
    if not 0 < plain["blocks"] <= MAX_SIMULATED_BLOCKS:
        raise ValueError("the length of a recording is out of range")

    def column(values: Any) -> np.ndarray:
        array = np.array(values)
        return np.broadcast_to(
            array if array.dtype.kind == "U" else array.astype(float), plain["blocks"]
        )

    return Occasion(
        str(plain["recording"]),
        str(plain["subject"]),
        column(float(plain["first_wake_min"])),
        tuple((float(minute), float(amount)) for minute, amount in plain["doses"]),
        {name: column(values) for name, values in plain["columns"].items()},
    )
