"""`architecture fit`, `simulate` and `check`: the Markov chain of Bizzotto et al. 2011."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from wristsleep.batch.runner import run_batch
from wristsleep.core.errors import UsageError, WristsleepError, naming
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.dynamics.architecture.checks import CHECK_TABLES, check_model
from wristsleep.dynamics.architecture.comparison import nested_tests
from wristsleep.dynamics.architecture.fitting import fit_model
from wristsleep.dynamics.architecture.results import FIT_TABLES, MarkovFit
from wristsleep.dynamics.architecture.simulation import simulate_table
from wristsleep.dynamics.architecture.specification import Covariance, Specification
from wristsleep.dynamics.inference import Inference
from wristsleep.io.nights.reader import EpochSource
from wristsleep.io.results.outputs import output_file, provenance, write_csv
from wristsleep.io.tables.reader import source_name
from wristsleep.pipeline.architecture.results import ArchitectureCheck, ArchitectureFit
from wristsleep.pipeline.architecture.storage import (
    ModelSource,
    StoredModel,
    model_values,
    read_stored,
)
from wristsleep.pipeline.architecture.tables import read_study
from wristsleep.pipeline.arguments import ReadingOptions, public, settings_with
from wristsleep.pipeline.fits import check_replicates, write_analysis
from wristsleep.pipeline.usable_nights import caution, stager_of

logger = logging.getLogger(__name__)

_PARALLEL_EPOCHS = 400_000
"""A smaller study is fitted sooner than workers start."""
_FOLLOWED = ("tst_min", "waso_min", "awakenings", "transitions", "rem_min", "deep_min")
"""What predicted stages must follow to show a change: the last two if the model has them."""


@public
def fit(
    epochs: EpochSource,
    output: Path | str | None = None,
    *,
    covariates: str | Sequence[str] = (),
    select: str | Sequence[str] = (),
    forward_p: float = 0.05,
    backward_p: float = 0.01,
    drop_incomplete: bool = False,
    night_time: bool = True,
    stage_time: bool = True,
    initial_sleeplessness: bool = True,
    targets: bool = True,
    covariance: Covariance = "block",
    blocks: str | Sequence[str] = (),
    stages: int | None = None,
    rare_below: float = 0.001,
    fix: Mapping[str, float] | None = None,
    origins: str | Sequence[str] = (),
    against: MarkovFit | Path | str | None = None,
    inference: Inference = "robust",
    model: Model | Path | str | None = None,
    report: bool = True,
    jobs: int | None = None,
    settings: Settings | None = None,
    **options: Unpack[ReadingOptions],
) -> ArchitectureFit:
    """Fit the mixed-effect Markov chain of sleep stages. The defaults are the paper's final model.

    Parameters
    ----------
    epochs
        An epoch table, as a file or a DataFrame.
    output
        The folder for `fit.json`, the tables and the report. Without it, nothing is written.
    covariates
        Columns that shift every logit. Each may be followed by `:N2` or `:N2-Deep` (which logits),
        `:ABC` (an effect at each of these night points) or `:piecewise`.
    select
        Columns for stepwise selection.
    forward_p, backward_p
        Selection adds an effect below the first, and keeps it below the second.
    drop_incomplete
        Leave out the nights that lack a covariate, instead of refusing them.
    night_time, stage_time
        Whether the logits change over the night, and with the time spent in a stage.
    initial_sleeplessness
        Whether wake before sleep onset has a sub-model of its own.
    targets
        If false, a stage has one logit: that of leaving it at all.
    covariance, blocks
        The structure of the random effects, and correlated ones such as "N2:Wake,N1".
    stages
        Merge the stages into this many, from 2 to 5.
    rare_below
        Transitions rarer than this are fixed at zero.
    fix
        Values to hold, by parameter name.
    origins
        Fit only the sub-models of these stages.
    against
        A larger or smaller fit of the same nights, or its folder, to test this one against.
    inference
        "robust" has the person as its unit. "paper" gives the model's own errors and the paper's
        likelihood-ratio tests and selection, which find effects in noise too often.
    model
        The model that predicted the stages, unless it is the bundled one or `run.json` is at hand.
    report, jobs, settings, **options
        As the options `--no-report`, `--jobs`, `--config`, `--timezone` and so on.

    Returns
    -------
    ArchitectureFit
        With the tables `effects`, `endpoint_effects`, `parameters`, `selection`, `comparison` and
        `random_effects`.

    Examples
    --------
    >>> nights = wristsleep.architecture.simulate(nights=8, epochs=240)
    >>> fit = wristsleep.architecture.fit(nights, stages=2, night_time=False)
    >>> fit.submodels["submodel"].tolist()
    ['Initial', 'Wake', 'Sleep']
    """
    settings = settings_with(settings, options)
    specification = Specification(
        stages=stages or 0,
        night_time=night_time,
        stage_time=stage_time,
        initial_sleeplessness=initial_sleeplessness,
        targets=targets,
        covariance=covariance,
        blocks=blocks,
        rare_below=rare_below,
        covariates=covariates,
        select=select,
        forward_p=forward_p,
        backward_p=backward_p,
        fix=dict(fix or {}),
        origins=origins,
        inference=inference,
    )
    other = None if against is None else read_stored(against)
    inputs, name = [epochs, other and other.file], source_name(epochs)
    with write_analysis(
        output,
        "architecture fit",
        inputs=inputs,
        tables=[*FIT_TABLES, "endpoint_effects"],
        report=report,
    ) as write:
        needed = [*specification.given_covariates, *specification.select]
        study = read_study(epochs, settings, specification.stages, needed, drop_incomplete)
        large = specification.select or sum(map(len, study.stages)) > _PARALLEL_EPOCHS
        with naming(name):
            fitted = fit_model(study, specification, partial(run_batch, jobs=jobs if large else 1))
        if other is not None:
            fitted = replace(fitted, comparison=_comparison(fitted, other))
        stagers = (stager_of(n.covariates, n.probabilities is not None) for n in study.nights)
        hidden = caution(stagers, _FOLLOWED[: study.classes + 2], epochs, model) if needed else ""
        result = ArchitectureFit(
            **vars(fitted), source=Path(name).name, caution=hidden, reported=report
        )
        for warning in result.warnings():
            logger.warning("%s", warning)
        used = {"model": specification, "drop_incomplete": drop_incomplete}
        write(result, {**used, "reading": settings.reading})
    return result


@public
def simulate(
    source: ModelSource | None = None,
    output: Path | str | None = None,
    *,
    preset: str | None = None,
    nights: int = 116,
    nights_per_subject: int = 1,
    epochs: int | None = None,
    covariates: Mapping[str, object] | None = None,
    seed: int = 0,
    quiet: bool = False,
) -> pd.DataFrame:
    """Simulate hypnograms from a fit, or from the paper's Table II.

    Parameters
    ----------
    source, preset
        A fit or its folder, or in its place the preset "bizzotto2011".
    output
        A CSV file to write.
    nights, nights_per_subject
        The nights in all, and how many of them share one person's random effects.
    epochs
        The length of a night; by default the model's usual one.
    covariates
        A value for each, or a list of values that the nights take in turn. Those of the first
        change fastest. The others are at their reference.
    seed, quiet
        As the options of those names.

    Returns
    -------
    DataFrame
        An epoch table: `recording,subject,time,stage` and the model's covariates.

    Examples
    --------
    >>> wristsleep.architecture.simulate(nights=2, epochs=100).shape
    (200, 4)
    """
    stored = _model_of(source, preset if source is not None else preset or "bizzotto2011")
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


@public
def check(
    source: ModelSource | None = None,
    epochs: EpochSource | None = None,
    output: Path | str | None = None,
    *,
    preset: str | None = None,
    replicates: int = 100,
    refits: int | None = None,
    drop_incomplete: bool = False,
    inference: Inference = "robust",
    report: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    settings: Settings | None = None,
    **options: Unpack[ReadingOptions],
) -> ArchitectureCheck:
    """Check a fit by simulation. On other nights than it was fitted to, also validate it.

    Parameters
    ----------
    source, preset
        A fit or its folder, or in its place the preset "bizzotto2011".
    epochs
        An epoch table, as a file or a DataFrame.
    output
        The folder for `check.json`, the tables and the report.
    replicates, refits
        The studies to simulate, and how many of them (by default all) to fit again.
    drop_incomplete
        Leave out the nights that lack a covariate, instead of refusing them.
    inference
        "paper" tests an external study by the likelihood ratio, as the paper does.
    report, seed, jobs, settings, **options
        As the options `--no-report`, `--seed`, `--jobs`, `--config`, `--timezone` and so on.

    Returns
    -------
    ArchitectureCheck
        With the tables `endpoints`, `frequencies` and `profiles`, and `external` on other nights.

    Examples
    --------
    >>> nights = wristsleep.architecture.simulate(nights=8, epochs=240)
    >>> fit = wristsleep.architecture.fit(nights, stages=2, night_time=False)
    >>> check = wristsleep.architecture.check(fit, nights, replicates=5, refits=0, jobs=1)
    >>> check.endpoints["endpoint"][:3].tolist()
    ['LPS', 'WASO', 'TST']
    """
    settings, refits = settings_with(settings, options), replicates if refits is None else refits
    check_replicates(replicates)
    if not 0 <= refits <= replicates:
        raise UsageError(f"Refits must be from 0 to the {replicates:,} replicates, not {refits:,}.")
    if epochs is None:
        raise UsageError("Give the epoch table to check the model against.")
    stored, name = _model_of(source, preset), source_name(epochs)
    with write_analysis(
        output,
        "architecture check",
        inputs=[epochs, stored.file],
        tables=CHECK_TABLES,
        report=report,
        summary="check.json",
    ) as write:
        needed = [*stored.model.covariates, *stored.offered]
        study = read_study(epochs, settings, stored.model.classes, needed, drop_incomplete)
        with naming(name):
            checked = check_model(
                stored.model,
                study,
                external=study.fingerprint() != stored.fingerprint,
                replicates=replicates,
                refits=refits,
                seed=seed,
                fitted_subjects=stored.subjects,
                inference=inference,
                mapper=partial(run_batch, jobs=jobs, description="Batches of simulated studies"),
            )
        result = ArchitectureCheck(**vars(checked), source=Path(name).name, stored=stored)
        used = {"replicates": replicates, "refits": refits, "seed": seed, "inference": inference}
        write(result, {**used, "drop_incomplete": drop_incomplete, "reading": settings.reading})
    return result


def _model_of(source: ModelSource | None, preset: str | None) -> StoredModel:
    if (source is None) == (preset is None):
        raise UsageError("Give either FIT or --preset.")
    stored = read_stored(str(preset) if source is None else source)
    for warning in stored.warnings:
        logger.warning("%s", warning)
    return stored


def _comparison(fitted: MarkovFit, other: StoredModel) -> pd.DataFrame:
    with naming(f"{other.file or 'The other fit'} cannot be compared"):
        if other.compared is None or other.fingerprint != fitted.study.fingerprint():
            raise WristsleepError("it is of other nights or stages. Fit the same table.")
        if other.model.pooled != fitted.model.pooled:
            raise WristsleepError("only one of the fits has --no-targets.")
        return nested_tests(fitted, other.compared, fitted.inference)
