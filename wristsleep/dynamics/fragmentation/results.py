"""A fit as it is returned and as it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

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
        uncertain = tuple(Unknown(**each) for each in plain["uncertain"])
        covariance = np.array(plain["covariance"], float).reshape(len(uncertain), len(uncertain))
        estimates = Estimates(model, values, uncertain, covariance)
        return cls(estimates, tuple(map(_occasion, stored["design"])), (dose, dose_time))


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
    return Model(**{**plain, **rebuilt})


def _occasion(plain: Mapping[str, Any]) -> Occasion:
    def column(values: Any) -> np.ndarray:
        array = np.array(values)
        return np.broadcast_to(
            array if array.dtype.kind == "U" else array.astype(float), plain["blocks"]
        )

    return Occasion(
        plain["recording"],
        plain["subject"],
        column(plain["first_wake_min"]),
        tuple((float(minute), float(amount)) for minute, amount in plain["doses"]),
        {name: column(values) for name, values in plain["columns"].items()},
    )
