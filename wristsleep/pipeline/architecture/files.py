"""What `architecture fit` and `check` write, and the reading of a stored fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from wristsleep.core.errors import UsageError, suggestion
from wristsleep.dynamics.architecture.checks import Check, within_band
from wristsleep.dynamics.architecture.comparison import Totals
from wristsleep.dynamics.architecture.endpoints import median_endpoints
from wristsleep.dynamics.architecture.model import Model
from wristsleep.dynamics.architecture.preset import PRESETS
from wristsleep.dynamics.architecture.results import Fit
from wristsleep.dynamics.architecture.storage import model_from, model_values
from wristsleep.io.results.outputs import OutputFolder, provenance
from wristsleep.pipeline.fits import fit_file, stored_fit, write_fit

ModelSource = Fit | Path | str
"""A fit, the folder of a stored one, or the name of a preset."""
_COMPARED = {"submodel": str, "steps": int, "parameters": int, "minus2loglik": float}


@dataclass(frozen=True, eq=False)
class Stored:
    """A model, and what is known of the study that it came from."""

    model: Model
    fingerprint: str = ""
    medians: Mapping[str, float] = field(default_factory=dict)
    doubts: Sequence[str] = ()
    totals: Totals | None = None
    file: Path | None = None
    offered: Sequence[str] = ()
    """The covariates that selection tried, whether or not it kept them."""


def read_stored(source: ModelSource) -> Stored:
    """Return the model of a fit in memory, of a stored one, or of a preset."""
    if isinstance(source, Fit):
        study, totals = source.study, Totals.of(source)
        medians, doubts = median_endpoints(study), source.grave_doubts()
        return Stored(source.model, study.fingerprint(), medians, doubts, totals)
    if isinstance(source, str) and source in PRESETS:
        return Stored(PRESETS[source])
    if not Path(source).exists():
        raise UsageError(f"'{source}' is no fit and no preset. {suggestion(str(source), PRESETS)}")
    with stored_fit(source, "architecture") as values:
        return Stored(
            model_from(values["model"]),
            values["fingerprint"],
            pd.Series(values["median_endpoints"], dtype=float).to_dict(),
            [str(doubt) for doubt in values["grave_doubts"]],
            Totals(
                pd.DataFrame(values["submodels"]).astype(_COMPARED),
                {name: float(ratio) for name, ratio in values["inflation"].items()},
            ),
            fit_file(source),
            [str(name) for name in values["settings"]["model"]["select"]],
        )


def save_fit(folder: OutputFolder, fit: Fit, **settings: Any) -> None:
    """Write `fit.json` and the tables."""
    study = fit.study
    summary = {
        "minus2loglik": fit.minus2loglik,
        "converged": fit.converged,
        "bic": fit.bic,
        "parameters": fit.parameter_count,
        "steps": fit.observations,
        "nights": len(study.nights),
        "subjects": len(study.subject_names),
        "predicted_stages": study.predicted,
        "submodels": fit.submodels.to_dict("records"),
        "fixed_at_zero": fit.zeroed,
        "shrinkage": fit.shrinkage,
        "inflation": fit.inflation,
        "grave_doubts": fit.grave_doubts(),
        "doubts": fit.doubts(),
        "median_endpoints": median_endpoints(study),
        "fingerprint": study.fingerprint(),
        "model": model_values(fit.model),
    }
    write_fit(folder, "architecture", summary, fit.parameters, **settings)
    for name, table in fit.tables().items():
        folder.csv(f"{name}.csv", table)


def save_check(folder: OutputFolder, check: Check, **settings: Any) -> None:
    """Write `check.json` and the tables."""
    summary = {
        "validation": "external" if check.external else "internal",
        "predicted_stages": check.study.predicted,
        "endpoints": len(check.endpoints),
        "endpoints_outside_range": check.outside_range,
        "frequencies_within_band": within_band(check.frequencies),
        "profiles_within_band": within_band(check.profiles),
        "failed_refits": check.failed_refits,
        "objectives": check.external and check.external.objectives.to_dict("records"),
    }
    folder.json("check.json", summary | provenance(**settings))
    for name, table in check.tables().items():
        folder.csv(f"{name}.csv", table)
