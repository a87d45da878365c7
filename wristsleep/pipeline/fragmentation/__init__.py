"""Sleep fragmentation: `fragmentation fit`, `simulate` and `check`."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from wristsleep.batch.machine import worker_count
from wristsleep.core.errors import UsageError, naming
from wristsleep.core.mapper import Mapper
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.dynamics.fragmentation import simulation
from wristsleep.dynamics.fragmentation.checks import CHECK_TABLES, check_model
from wristsleep.dynamics.fragmentation.comparison import best_fit, with_drug_effects
from wristsleep.dynamics.fragmentation.decoding import decode
from wristsleep.dynamics.fragmentation.design import BlockDesign
from wristsleep.dynamics.fragmentation.model import (
    Delayed,
    HiddenMarkovModel,
    Misclassification,
    Start,
    check_values,
    parameter_specs,
)
from wristsleep.dynamics.fragmentation.preparation import require_possible_start
from wristsleep.dynamics.fragmentation.results import FIT_TABLES, Fitted
from wristsleep.dynamics.fragmentation.treatments import (
    treatment_groups,
)
from wristsleep.dynamics.inference import Inference
from wristsleep.dynamics.terms import names_of
from wristsleep.io.nights.reader import EpochSource
from wristsleep.io.results.outputs import output_file, provenance, write_csv
from wristsleep.io.tables.reader import TableSource
from wristsleep.pipeline.arguments import ReadingOptions, public, settings_with
from wristsleep.pipeline.fits import check_replicates, fit_file, stored_fit, write_analysis
from wristsleep.pipeline.fragmentation import tables
from wristsleep.pipeline.fragmentation.results import (
    FragmentationCheck,
    FragmentationFit,
    fit_result,
)
from wristsleep.pipeline.fragmentation.storage import fitted_from, model_values
from wristsleep.pipeline.usable_nights import caution

logger = logging.getLogger(__name__)

FitSource = FragmentationFit | Path | str
"""A fit, or the folder that it was written to."""
_FOLLOWED = ("awakenings", "waso_min")
"""Predicted stages must follow these measures to show a change in the two rates."""


@public
def fit(
    table: EpochSource,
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
    inference: Inference = "robust",
    model: Model | Path | str | None = None,
    report: bool = True,
    jobs: int | None = None,
    settings: Settings | None = None,
    **options: Unpack[ReadingOptions],
) -> FragmentationFit:
    """Fit the two-state hidden Markov model of sleep and wake.

    Parameters
    ----------
    table
        An epoch table, or one of `recording,time,wake_min`, as a file or a DataFrame.
    output
        The folder for `fit.json`, the tables and the report. Without it, nothing is written.
    block_minutes, cutoff_minutes
        The length of a block, and the wake above which it looks awake: by default half of it.
    misclassification, start
        How a block may look unlike its state, and the state of each recording's first block.
    covariates
        Columns that act on both rates.
    placebo
        Add an effect of dosing that washes out.
    drug_effect
        "linear", "power", "emax", "printed", "none" or "all". Of several, BIC chooses one.
    effect_compartment
        The rates on which the drug acts with a delay.
    pk, concentrations
        Pharmacokinetics per hour (`ka`, `cl`, `v`, perhaps `q` and `v2`), or measurements.
    dose, dose_time
        The columns of the amounts and of the dosing times, if they have other names.
    random_effects
        Let both rates vary between subjects.
    fix
        Values to hold, by parameter name.
    inference
        "robust" has the subject as its unit. "paper" gives the model's own errors and unadjusted
        verdicts, which find effects in noise too often.
    model
        The model that predicted the stages, unless it is the bundled one or `run.json` is at hand.
    report, jobs, settings, **options
        As the options `--no-report`, `--jobs`, `--config`, `--timezone` and so on.

    Returns
    -------
    FragmentationFit
        With the tables `treatment_effects`, `parameters`, `states`, `typical_course`,
        `comparison` and `subject_effects`.

    Examples
    --------
    >>> rats = wristsleep.fragmentation.simulate(preset="lengthening")
    >>> fit = wristsleep.fragmentation.fit(rats, drug_effect="linear")
    >>> fit.treatment_effects["verdict"].iloc[-1]
    'lengthens bouts'
    """
    settings, covariates = settings_with(settings, options), names_of(covariates)
    reading = settings.reading
    forms = list(names_of(drug_effect)) or ["none"]
    with_drug = forms != ["none"]
    if not with_drug and (pk or concentrations is not None):
        raise UsageError("Concentrations matter only to a drug effect: add --drug-effect.")
    cutoff = block_minutes / 2 if cutoff_minutes is None else cutoff_minutes
    base = HiddenMarkovModel(block_minutes, cutoff, misclassification, start, covariates, placebo)
    base = replace(base, random_effects=random_effects, fixed=dict(fix or {}))
    models = with_drug_effects(base, forms, effect_compartment)
    source = tables.exposure_source(pk, concentrations, reading)
    inputs = [table, concentrations]
    with write_analysis(
        output, "fragmentation fit", inputs=inputs, tables=FIT_TABLES, report=report
    ) as write:
        study = tables.read_study(
            table, settings, models[-1], (dose, dose_time), with_drug and not source
        )
        source = source or (study.own_exposure() if with_drug else "dose")
        with naming(study.name), _threads(jobs, len(models)) as each:
            best, comparison = best_fit(
                study.occasions, [replace(m, exposure=source) for m in models], inference, each
            )
        hidden = caution(study.stagers, _FOLLOWED, table, model)
        result = fit_result(best, comparison, study, (dose, dose_time), inference, hidden)
        used = {"drug_effect": forms, "start": start, "inference": inference}
        write(result, {**used, "reading": reading})
    return result


@public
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
    quiet: bool = False,
) -> pd.DataFrame:
    """Simulate a study like the fitted one, or a crossover of 8 rats from a preset.

    Parameters
    ----------
    fit
        A fit, or its folder.
    output
        A CSV file to write.
    preset
        "lengthening" or "fragmenting", in place of a fit: placebo and three doses, for 12 h.
    subjects, doses, hours
        Another number of subjects, a crossover of these doses, or another length of recording.
    pk, values
        Other pharmacokinetics, and other values of parameters.
    seed, quiet
        As the options of those names.

    Returns
    -------
    DataFrame
        A row per block, which `fit` reads, with the truth in `hidden_state`.

    Examples
    --------
    >>> len(wristsleep.fragmentation.simulate(preset="fragmenting", subjects=2, hours=1))
    96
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
    check_values(changed, parameter_specs(model))
    design = simulation.redesigned(BlockDesign(fitted.occasions, model), subjects, doses, hours)
    random = np.random.default_rng(seed)
    states, awake = simulation.simulate(design, {**fitted.estimates.values, **changed}, random)
    table = tables.simulated_table(design, states, awake)
    if output is not None:
        study = {"preset": preset, "subjects": subjects, "doses": doses, "hours": hours}
        record = provenance(model=model_values(model), values=changed, seed=seed, study=study)
        with output_file(
            output, "fragmentation simulate", inputs=_files(fit), record=record
        ) as draft:
            write_csv(draft, table)
    return table


@public
def check(
    fit: FitSource,
    table: EpochSource,
    output: Path | str | None = None,
    *,
    replicates: int = 100,
    concentrations: TableSource | None = None,
    seed: int = 0,
    report: bool = True,
    jobs: int | None = None,
    settings: Settings | None = None,
    **options: Unpack[ReadingOptions],
) -> FragmentationCheck:
    """Check a fit against a study, its own or another, as in the paper's Figures 2 to 7.

    Parameters
    ----------
    fit
        A fit, or its folder.
    table
        The study, as `fit` takes it.
    output
        The folder for `check.json`, the tables and the report.
    replicates
        The studies to simulate.
    concentrations
        This study's measured concentrations, in place of the fit's.
    seed, report, jobs, settings, **options
        As the options `--seed`, `--no-report`, `--jobs`, `--config`, `--timezone` and so on.

    Returns
    -------
    FragmentationCheck
        With `auc`, and the tables `residuals`, `wake_frequency`, `transitions_per_hour`,
        `typical_course` and `roc`.

    Examples
    --------
    >>> rats = wristsleep.fragmentation.simulate(preset="lengthening", subjects=4)
    >>> check = wristsleep.fragmentation.check(wristsleep.fragmentation.fit(rats), rats)
    >>> check.auc > check.persistence_auc
    True
    """
    check_replicates(replicates)
    settings, fitted = settings_with(settings, options), _fitted(fit)
    reading, estimates = settings.reading, fitted.estimates
    source = tables.exposure_source(None, concentrations, reading) or estimates.model.exposure
    model = replace(estimates.model, exposure=source)
    inputs = [table, concentrations, *_files(fit)]
    with write_analysis(
        output,
        "fragmentation check",
        inputs=inputs,
        tables=CHECK_TABLES,
        report=report,
        summary="check.json",
    ) as write:
        study = tables.read_study(table, settings, model, fitted.dose_columns, source == "column")
        design = BlockDesign(study.occasions, model)
        with naming(study.name), _threads(jobs, replicates) as each:
            require_possible_start(design)
            decoded, groups = decode(design, estimates.values), treatment_groups(design)
            checked = check_model(estimates, decoded, groups, replicates, seed, each)
        result = FragmentationCheck(**vars(checked), predicted_stages=bool(study.stagers))
        write(result, {"model": model_values(model), "seed": seed, "reading": reading})
    return result


def _fitted(fit: FitSource) -> Fitted:
    if isinstance(fit, FragmentationFit):
        fitted, converged = fit.fitted, fit.converged
    else:
        with stored_fit(fit, "fragmentation") as stored:
            fitted, converged = fitted_from(stored), stored["converged"]
    if not converged:
        logger.warning("This fit did not converge, so its values are not estimates.")
    return fitted


def _files(fit: FitSource | None) -> list[Path]:
    return [fit_file(fit)] if isinstance(fit, Path | str) else []


@contextmanager
def _threads(jobs: int | None, items: int) -> Iterator[Mapper]:
    """Threads share the study without copying it, and numpy lets them run side by side."""
    pool = ThreadPoolExecutor(workers := worker_count(jobs, items))
    try:
        yield pool.map if workers > 1 else map
    finally:
        pool.shutdown(cancel_futures=True)
