"""Sleep fragmentation: `fragmentation fit`, `simulate` and `check`."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from wristsleep.batch.machine import worker_count
from wristsleep.core.errors import UsageError, naming
from wristsleep.core.settings import Settings
from wristsleep.dynamics.estimation import parameter_table, parameter_warnings
from wristsleep.dynamics.fragmentation import simulation
from wristsleep.dynamics.fragmentation.checks import CheckResult, Map, check_model
from wristsleep.dynamics.fragmentation.comparison import best_fit, with_drug_effects
from wristsleep.dynamics.fragmentation.decoding import Decoded, decode
from wristsleep.dynamics.fragmentation.design import Design
from wristsleep.dynamics.fragmentation.fitting import Fit
from wristsleep.dynamics.fragmentation.model import (
    Delayed,
    Misclassification,
    Model,
    Start,
    check_values,
    unknowns,
)
from wristsleep.dynamics.fragmentation.preparation import require_possible_start
from wristsleep.dynamics.fragmentation.results import FitResult, Fitted
from wristsleep.dynamics.fragmentation.treatments import (
    treatment_effects,
    treatment_groups,
    typical_course,
)
from wristsleep.dynamics.terms import names_of
from wristsleep.io.results.outputs import output_file, provenance, write_csv
from wristsleep.io.tables.reader import TableSource
from wristsleep.pipeline.fits import (
    analysis_folder,
    check_replicates,
    fit_file,
    headline,
    stored_fit,
    write_fit,
    write_tables,
)
from wristsleep.pipeline.fragmentation import tables

logger = logging.getLogger(__name__)

FitSource = FitResult | Path | str
"""A fit, or the folder that it was written to."""


def fit(
    table: TableSource,
    output: Path | str | None = None,
    *,
    block_minutes: float = 5.0,
    cutoff_minutes: float | None = None,
    misclassification: Misclassification = "constant",
    start: Start = "auto",
    covariates: str | Sequence[str] = (),
    placebo: bool = False,
    drug_effect: str | Sequence[str] = (),
    effect_compartment: Delayed = "none",
    pk: Mapping[str, float] | None = None,
    concentrations: TableSource | None = None,
    dose: str | None = None,
    dose_time: str | None = None,
    random_effects: bool = False,
    fix: Mapping[str, float] | None = None,
    report: bool = True,
    jobs: int | None = None,
    settings: Settings | None = None,
) -> FitResult:
    """Fit the hidden Markov model to an epoch table, or to wake minutes per block.

    Each keyword is the command's option of that name. Several forms of `drug_effect` are compared
    by BIC, and the best is returned. The cut-off defaults to half a block.
    """
    reading, covariates = (settings or Settings()).reading, names_of(covariates)
    forms = list(names_of(drug_effect)) or ["none"]
    with_drug = forms != ["none"]
    if not with_drug and (pk or concentrations is not None):
        raise UsageError("Concentrations matter only to a drug effect: add --drug-effect.")
    cutoff = block_minutes / 2 if cutoff_minutes is None else cutoff_minutes
    base = Model(block_minutes, cutoff, misclassification, start, covariates, placebo)
    base = replace(base, random_effects=random_effects, fixed=dict(fix or {}))
    models = with_drug_effects(base, forms, effect_compartment)
    source = tables.exposure_source(pk, concentrations, reading)
    with analysis_folder(output, "fragmentation fit", [table, concentrations], report) as folder:
        study = tables.read_study(
            table, reading, models[-1], (dose, dose_time), with_drug and not source
        )
        source = source or (study.own_exposure() if with_drug else "dose")
        with naming(study.name), _threads(jobs, len(models)) as each:
            best, comparison = best_fit(
                study.occasions, [replace(m, exposure=source) for m in models], each
            )
        decoded = decode(best.design, best.estimates.values)
        result = _fit_result(best, comparison, decoded, study, (dose, dose_time))
        if folder:
            summary = headline(result) | result.fitted.stored()
            options = {"drug_effect": forms, "start": start, "reading": reading}
            write_fit(folder, "fragmentation", summary, result.parameters, **options)
            write_tables(result, folder)
        if folder and report:
            from wristsleep.report.fragmentation.pages import fit_page
            from wristsleep.report.page import write_report

            write_report(fit_page(result, decoded), folder)
    return result


def simulate(
    fit: FitSource | None = None,
    output: Path | str | None = None,
    *,
    preset: str | None = None,
    subjects: int | None = None,
    doses: Sequence[float] = (),
    hours: float | None = None,
    pk: Mapping[str, float] | None = None,
    values: Mapping[str, float] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate a study from a fit, or from the `lengthening` or `fragmenting` preset.

    The study is like the fitted one, or for a preset 8 rats on placebo and three doses for 12 h.
    `subjects`, `doses` (a crossover) and `hours` change that; `values` changes parameters.
    """
    if (fit is None) == (preset is None):
        raise UsageError("Give either a fit or --preset.")
    fitted = _fitted(fit) if fit is not None else Fitted(*simulation.preset(str(preset)))
    model, changed = fitted.estimates.model, dict(values or {})
    if pk:
        model = replace(model, exposure=tables.pharmacokinetics(pk))
    if model.misclassification == "printed":
        logger.info("Equations 8 to 10 cannot be simulated: their average rates stand in.")
        model = replace(model, misclassification="constant")
    check_values(changed, unknowns(model))
    design = simulation.redesigned(Design(fitted.occasions, model), subjects, doses, hours)
    random = np.random.default_rng(seed)
    states, awake = simulation.simulate(design, {**fitted.estimates.values, **changed}, random)
    table = tables.simulated_table(design, states, awake)
    if output is not None:
        study = {"preset": preset, "subjects": subjects, "doses": doses, "hours": hours}
        record = provenance(model=model, values=changed, seed=seed, study=study)
        with output_file(
            output, "fragmentation simulate", inputs=_files(fit), record=record
        ) as draft:
            write_csv(draft, table)
    return table


def check(
    fit: FitSource,
    table: TableSource,
    output: Path | str | None = None,
    *,
    replicates: int = 100,
    concentrations: TableSource | None = None,
    seed: int = 0,
    report: bool = True,
    jobs: int | None = None,
    settings: Settings | None = None,
) -> CheckResult:
    """Compare a fit with a study, its own or another, as in the paper's Figures 2 to 7."""
    check_replicates(replicates)
    reading, fitted = (settings or Settings()).reading, _fitted(fit)
    estimates = fitted.estimates
    source = tables.exposure_source(None, concentrations, reading) or estimates.model.exposure
    model = replace(estimates.model, exposure=source)
    inputs = [table, concentrations, *_files(fit)]
    with analysis_folder(output, "fragmentation check", inputs, report) as folder:
        study = tables.read_study(table, reading, model, fitted.dose_columns, source == "column")
        design = Design(study.occasions, model)
        with naming(study.name), _threads(jobs, replicates) as each:
            require_possible_start(design)
            decoded, groups = decode(design, estimates.values), treatment_groups(design)
            result = check_model(estimates, decoded, groups, replicates, seed, each)
        if folder:
            record = provenance(model=model, seed=seed, reading=reading)
            folder.json("check.json", headline(result) | record)
            write_tables(result, folder)
        if folder and report:
            from wristsleep.report.fragmentation.pages import check_page
            from wristsleep.report.page import write_report

            write_report(check_page(result, decoded, study.predicted), folder)
    return result


def _fit_result(
    best: Fit,
    comparison: pd.DataFrame,
    decoded: Decoded,
    study: tables.Study,
    dose_columns: tuple[str | None, str | None],
) -> FitResult:
    design, groups = best.design, treatment_groups(best.design)
    if design.model.start == "estimated":
        logger.info("The chance that a recording starts awake is estimated (see --start).")
    for doubt in parameter_warnings(parameter_table(best.parameters)):
        logger.warning("%s", doubt)
    effects = pd.DataFrame({"subject": design.subjects}).assign(
        eta_u=decoded.effects[:, 0], eta_v=decoded.effects[:, 1]
    )
    return FitResult(
        minus2loglik=best.minus2loglik,
        bic=best.bic,
        converged=best.converged,
        drug_effect=design.model.drug_effect,
        boundary=[each.name for each in best.parameters if each.status == "boundary"],
        recordings=len(design.occasions),
        subjects=len(design.subjects),
        blocks=int(design.scored.sum()),
        unscored_blocks=int((~design.scored).sum()),
        predicted_stages=study.predicted,
        parameters=parameter_table(best.parameters),
        comparison=comparison,
        treatment_effects=treatment_effects(best.estimates, groups),
        typical_course=typical_course(best.estimates, groups),
        subject_effects=effects if design.model.random_effects else effects[:0],
        states=tables.states_table(decoded),
        fitted=Fitted(best.estimates, design.occasions, dose_columns),
    )


def _fitted(fit: FitSource) -> Fitted:
    if isinstance(fit, FitResult):
        fitted, converged = fit.fitted, fit.converged
    else:
        with stored_fit(fit, "fragmentation") as stored:
            fitted, converged = Fitted.restored(stored), stored["converged"]
    if not converged:
        logger.warning("This fit did not converge, so its values are not estimates.")
    return fitted


def _files(fit: FitSource | None) -> list[Path]:
    return [fit_file(fit)] if isinstance(fit, Path | str) else []


@contextmanager
def _threads(jobs: int | None, items: int) -> Iterator[Map]:
    """Threads share the study without copying it, and numpy lets them run side by side."""
    pool = ThreadPoolExecutor(workers := worker_count(jobs, items))
    try:
        yield pool.map if workers > 1 else map
    finally:
        pool.shutdown(cancel_futures=True)
