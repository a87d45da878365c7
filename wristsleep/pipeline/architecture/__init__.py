"""`architecture fit`, `simulate` and `check`: the Markov chain of Bizzotto et al. 2011."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wristsleep.batch.runner import run_batch
from wristsleep.core.errors import UsageError, WristsleepError, naming
from wristsleep.core.settings import Settings
from wristsleep.dynamics.architecture.checks import Check, check_model
from wristsleep.dynamics.architecture.comparison import Totals, nested_tests
from wristsleep.dynamics.architecture.fitting import Mapper, fit_model
from wristsleep.dynamics.architecture.results import Fit
from wristsleep.dynamics.architecture.specification import Specification
from wristsleep.dynamics.architecture.storage import model_values
from wristsleep.dynamics.architecture.trial import simulate_table
from wristsleep.io.results.outputs import output_file, provenance, write_csv
from wristsleep.io.tables.reader import TableSource, source_name
from wristsleep.pipeline.architecture.files import (
    ModelSource,
    Stored,
    read_stored,
    save_check,
    save_fit,
)
from wristsleep.pipeline.architecture.tables import read_study
from wristsleep.pipeline.fits import analysis_folder, check_replicates

logger = logging.getLogger(__name__)

_PARALLEL_EPOCHS = 400_000
"""A smaller study is fitted sooner than workers start."""


def fit(
    epochs: TableSource,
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
    other = None if against is None else read_stored(against)
    inputs = [epochs, other and other.file]
    with analysis_folder(output, "architecture fit", inputs, report) as folder:
        needed = [*specification.given_covariates, *specification.select]
        study = read_study(epochs, settings.reading, specification.stages, needed, drop_incomplete)
        large = specification.select or sum(map(len, study.stages)) > _PARALLEL_EPOCHS
        with naming(source_name(epochs)):
            found = fit_model(study, specification, _mapper(jobs if large else 1, ""))
        if other is not None:
            found = replace(found, comparison=_comparison(found, other))
        for doubt in found.doubts():
            logger.warning("%s", doubt)
        if folder is not None:
            used = {"drop_incomplete": drop_incomplete, "reading": settings.reading}
            save_fit(folder, found, model=specification, **used)
            if report:
                from wristsleep.report.architecture.fit import fit_page
                from wristsleep.report.page import write_report

                write_report(fit_page(found, Path(source_name(epochs)).name), folder)
    return found


def simulate(
    source: ModelSource = "bizzotto2011",
    output: Path | str | None = None,
    *,
    nights: int = 116,
    nights_per_subject: int = 1,
    epochs: int | None = None,
    covariates: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Return an epoch table drawn from a fit or a preset, and write it as CSV.

    `covariates` gives each a value, or a list of values that the nights take in turn (those of the
    first change fastest); the others are at their reference. `epochs` is the length of a night, by
    default the model's usual one.
    """
    stored = _model_of(source)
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


def check(
    source: ModelSource,
    epochs: TableSource,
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
    check_replicates(replicates)
    if not 0 <= refits <= replicates:
        raise UsageError(f"Refits must be from 0 to the {replicates:,} replicates, not {refits:,}.")
    stored = _model_of(source)
    model = stored.model
    with analysis_folder(output, "architecture check", [epochs, stored.file], report) as folder:
        needed = [*model.covariates, *stored.offered]
        study = read_study(epochs, settings.reading, model.classes, needed, drop_incomplete)
        external = study.fingerprint() != stored.fingerprint
        used = {"replicates": replicates, "refits": refits, "seed": seed}
        with naming(source_name(epochs)):
            mapper = _mapper(jobs, "Batches of simulated studies")
            found = check_model(model, study, external=external, mapper=mapper, **used)
        if folder is not None:
            save_check(
                folder, found, **used, drop_incomplete=drop_incomplete, reading=settings.reading
            )
            if report:
                from wristsleep.report.architecture.check import check_page
                from wristsleep.report.page import write_report

                name = Path(source_name(epochs)).name
                write_report(check_page(found, name, stored.medians, stored.doubts), folder)
    return found


def _mapper(jobs: int | None, description: str) -> Mapper:
    return partial(run_batch, jobs=jobs, description=description)


def _model_of(source: ModelSource) -> Stored:
    stored = read_stored(source)
    for doubt in stored.doubts:
        logger.warning("%s", doubt)
    return stored


def _comparison(found: Fit, other: Stored) -> pd.DataFrame:
    with naming(f"{other.file or 'The other fit'} cannot be compared"):
        if other.totals is None or other.fingerprint != found.study.fingerprint():
            raise WristsleepError("it is of other nights or stages. Fit the same table.")
        if other.model.pooled != found.model.pooled:
            raise WristsleepError("only one of the fits has --no-targets.")
        return nested_tests(Totals.of(found), other.totals)
