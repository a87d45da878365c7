"""`architecture fit`, `simulate` and `check`: the Markov chain of Bizzotto et al. 2011."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from wristsleep.core.errors import UsageError, WristsleepError, suggestion
from wristsleep.core.settings import Settings
from wristsleep.dynamics.architecture.checks import Check, check_model, within_band
from wristsleep.dynamics.architecture.covariates import lacks, listed, require_column
from wristsleep.dynamics.architecture.endpoints import median_endpoints
from wristsleep.dynamics.architecture.fitting import Mapper, fit_model
from wristsleep.dynamics.architecture.model import Model
from wristsleep.dynamics.architecture.preset import PRESETS
from wristsleep.dynamics.architecture.results import Fit, nested_tests
from wristsleep.dynamics.architecture.specification import Specification
from wristsleep.dynamics.architecture.storage import model_from, model_values
from wristsleep.dynamics.architecture.study import Study, is_scored
from wristsleep.dynamics.architecture.trial import simulate_table
from wristsleep.dynamics.doubts import naming
from wristsleep.io.epochs import one_device, read_nights
from wristsleep.io.outputs import OutputFolder, output_file, provenance, write_csv
from wristsleep.pipeline.batch import run_batch
from wristsleep.pipeline.fits import FIT_FILES, fit_file, stored_fit, write_fit

logger = logging.getLogger(__name__)

Table: TypeAlias = Path | str | pd.DataFrame
ModelSource = Fit | Path | str
"""A fit, the folder of a stored one, or the name of a preset."""

MOST_REPLICATES = 10_000
_PARALLEL_EPOCHS = 400_000
"""A smaller study is fitted sooner than workers start."""
_COMPARED = {"submodel": str, "steps": int, "parameters": int, "minus2loglik": float}
_PREDICTED = (
    "These stages were predicted by a model. They are smoother than scored ones, so the "
    "transition rates are not those that PSG would show."
)


@dataclass(frozen=True, eq=False)
class _Stored:
    """A model, and what is known of the study that it came from."""

    model: Model
    fingerprint: str = ""
    medians: Mapping[str, float] = field(default_factory=dict)
    doubts: Sequence[str] = ()
    submodels: pd.DataFrame | None = None
    file: Path | None = None


def fit_architecture(
    epochs: Table,
    output: Path | str | None = None,
    *,
    against: Fit | Path | str | None = None,
    drop_incomplete: bool = False,
    report: bool = True,
    jobs: int | None = None,
    settings: Settings | None = None,
    **features: Any,
) -> Fit:
    """Fit the mixed-effect Markov chain to an epoch table, and write the results to a folder.

    `features` are the fields of `Specification`, such as `covariates=["drug"]`. `against` is a
    fit of the same nights for likelihood-ratio tests. `drop_incomplete` leaves out nights that
    lack a covariate, instead of refusing them.
    """
    specification, settings = Specification(**features), settings or Settings()
    other = None if against is None else _stored(against)
    inputs = [epochs, other and other.file]
    with _folder(output, "fit", inputs, FIT_FILES, report) as folder:
        needed = [*specification.given_covariates, *specification.select]
        study = _study(epochs, settings, specification.stages, needed if drop_incomplete else [])
        large = specification.select or sum(map(len, study.stages)) > _PARALLEL_EPOCHS
        with naming(_name(epochs)):
            fit = fit_model(study, specification, _mapper(jobs if large else 1, ""))
        if other is not None:
            fit = replace(fit, comparison=_comparison(fit, other))
        for doubt in fit.doubts():
            logger.warning("%s", doubt)
        if folder is not None:
            used = {"model": specification, "drop_incomplete": drop_incomplete}
            _write_fit(folder, fit, used | {"reading": settings.reading})
            if report:
                from wristsleep.report.architecture import fit_page
                from wristsleep.report.page import write_report

                write_report(fit_page(fit, Path(_name(epochs)).name), folder)
    return fit


def simulate_architecture(
    fit: ModelSource = "bizzotto2011",
    output: Path | str | None = None,
    *,
    nights: int = 116,
    nights_per_subject: int = 1,
    epochs: int | None = None,
    covariates: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Return an epoch table drawn from a fit or a preset, and write it as CSV.

    `covariates` gives each a value, or a list of values that the nights take in turn; the others
    are at their reference. `epochs` is the length of a night, by default the model's usual one.
    """
    stored = _stored(fit, warn=True)
    epochs = stored.model.epochs if epochs is None else epochs
    design = {"nights": nights, "nights_per_subject": nights_per_subject, "epochs": epochs}
    table = simulate_table(stored.model, covariates or {}, np.random.default_rng(seed), **design)
    if output is not None:
        model = model_values(stored.model)
        record = provenance(**design, covariates=covariates, seed=seed, model=model)
        command = "architecture simulate"
        with output_file(output, command, inputs=[stored.file], record=record) as draft:
            write_csv(draft, table)
    return table


def check_architecture(
    fit: ModelSource,
    epochs: Table,
    output: Path | str | None = None,
    *,
    replicates: int = 100,
    refits: int | None = None,
    drop_incomplete: bool = False,
    report: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    settings: Settings | None = None,
) -> Check:
    """Compare a study with `replicates` simulated ones, and write the results to a folder.

    The first `refits` of them (by default all) are fitted again, for the visual estimation check.
    If these are not the nights that were fitted, the model is also validated externally.
    """
    settings, refits = settings or Settings(), replicates if refits is None else refits
    if not (1 <= replicates <= MOST_REPLICATES and 0 <= refits <= replicates):
        raise UsageError(
            f"Replicates must be from 1 to {MOST_REPLICATES:,}, and refits no more than replicates."
        )
    stored = _stored(fit, warn=True)
    model = stored.model
    with _folder(output, "check", [epochs, stored.file], ["check.json"], report) as folder:
        study = _study(epochs, settings, model.classes, [*model.covariates] * drop_incomplete)
        external = study.fingerprint() != stored.fingerprint
        used = {"replicates": replicates, "refits": refits, "seed": seed}
        with naming(_name(epochs)):
            mapper = _mapper(jobs, "Batches of simulated studies")
            check = check_model(model, study, external=external, mapper=mapper, **used)
        if folder is not None:
            record = provenance(**used, drop_incomplete=drop_incomplete, reading=settings.reading)
            folder.json("check.json", _check_summary(check) | record)
            for name, table in check.tables().items():
                folder.csv(f"{name}.csv", table)
            if report:
                from wristsleep.report.architecture_check import check_page
                from wristsleep.report.page import write_report

                name = Path(_name(epochs)).name
                write_report(check_page(check, name, stored.medians, stored.doubts), folder)
    return check


def _name(epochs: Table) -> str:
    return "The table" if isinstance(epochs, pd.DataFrame) else str(epochs)


def _folder(
    output: Path | str | None, step: str, inputs: list[Any], names: Sequence[str], report: bool
) -> AbstractContextManager[OutputFolder | None]:
    if output is None:
        return nullcontext()
    names = [*names, *["report.html"] * report]
    return OutputFolder(output, f"architecture {step}", inputs=inputs, names=names)


def _mapper(jobs: int | None, description: str) -> Mapper:
    return partial(run_batch, jobs=jobs, description=description)


def _study(epochs: Table, settings: Settings, classes: int, complete_in: list[str]) -> Study:
    """Read the nights that have all of some covariates."""
    nights = one_device(read_nights(epochs, settings.reading))
    for name in complete_in:
        require_column(nights, name)
        if lacking := [night for night in nights if lacks(night, name)]:
            logger.warning("Left out for lack of '%s': %s.", name, listed(lacking))
            nights = [night for night in nights if not lacks(night, name)]
    with naming(_name(epochs)):
        study = Study.of(nights, classes)
    if empty := [night for night in nights if not is_scored(night)]:
        logger.warning("Left out for having no scored epoch: %s.", listed(empty))
    if study.predicted:
        logger.warning(_PREDICTED)
    return study


def _stored(source: ModelSource, warn: bool = False) -> _Stored:
    if isinstance(source, Fit):
        study = source.study
        medians, doubts = median_endpoints(study), source.grave_doubts()
        stored = _Stored(source.model, study.fingerprint(), medians, doubts, source.submodels)
    elif isinstance(source, str) and not Path(source).exists():
        if source not in PRESETS:
            raise UsageError(f"'{source}' is no fit and no preset. {suggestion(source, PRESETS)}")
        stored = _Stored(PRESETS[source])
    else:
        with stored_fit(source, "architecture") as values:
            stored = _Stored(
                model_from(values["model"]),
                values["fingerprint"],
                pd.Series(values["median_endpoints"], dtype=float).to_dict(),
                [str(doubt) for doubt in values["grave_doubts"]],
                pd.DataFrame(values["submodels"]).astype(_COMPARED),
                fit_file(source),
            )
    for doubt in stored.doubts if warn else ():
        logger.warning("%s", doubt)
    return stored


def _comparison(fit: Fit, other: _Stored) -> pd.DataFrame:
    with naming(f"{other.file or 'The other fit'} cannot be compared"):
        if other.submodels is None or other.fingerprint != fit.study.fingerprint():
            raise WristsleepError("it is of other nights or stages. Fit the same table.")
        if other.model.pooled != fit.model.pooled:
            raise WristsleepError("only one of the fits has --no-targets.")
        return nested_tests(fit.submodels, other.submodels)


def _write_fit(folder: OutputFolder, fit: Fit, settings: dict[str, Any]) -> None:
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
        "grave_doubts": fit.grave_doubts(),
        "doubts": fit.doubts(),
        "median_endpoints": median_endpoints(study),
        "fingerprint": study.fingerprint(),
        "model": model_values(fit.model),
    }
    write_fit(folder, "architecture", summary, fit.parameters, **settings)
    for name, table in fit.tables().items():
        folder.csv(f"{name}.csv", table)


def _check_summary(check: Check) -> dict[str, Any]:
    return {
        "validation": "external" if check.external else "internal",
        "predicted_stages": check.study.predicted,
        "endpoints": len(check.endpoints),
        "endpoints_outside_range": check.outside_range,
        "frequencies_within_band": within_band(check.frequencies),
        "profiles_within_band": within_band(check.profiles),
        "failed_refits": check.failed_refits,
        "objectives": check.external and check.external.objectives.to_dict("records"),
    }
