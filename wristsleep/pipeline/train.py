"""Train a model on a features folder, or adapt one to it."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from wristsleep.batch.machine import one_thread
from wristsleep.core.accuracy import INPUT_KINDS, HeldOutErrors, nearest_kind
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.core.settings.staging import Classifier
from wristsleep.core.stages import SCHEMES
from wristsleep.io.results.model_file import write_model
from wristsleep.io.results.outputs import output_file
from wristsleep.pipeline.adapting import Adapter
from wristsleep.pipeline.alternatives import MOST_FOLDS, BaseModel, side_by_side
from wristsleep.pipeline.arguments import CommonOptions, public, settings_with
from wristsleep.pipeline.held_out import HeldOut, cross_validate
from wristsleep.pipeline.scored_study import (
    Folders,
    ScoredStudy,
    open_all,
    read_examples,
    with_method,
)
from wristsleep.staging.adaptation import applies
from wristsleep.staging.training import fit_model
from wristsleep.validation.alternatives import ADAPTED, FROM_NOTHING, SideBySide
from wristsleep.validation.night_errors import held_out_errors

logger = logging.getLogger(__name__)

SMALL_STUDY = 30
"""With up to this many people, a model from nothing is often worse than the bundled one."""

_MOST_CHECKED_SUBJECTS = 100
_FOLDS = {"lda": MOST_FOLDS, "network": 3}
_OTHER_FOLDS = 5


@public
def train(
    features: Folders,
    output: Path | str | None = None,
    settings: Settings | None = None,
    *,
    from_model: Model | Path | str | None = None,
    classifier: Classifier | None = None,
    groups: Sequence[str] | None = None,
    diary: Path | str | pd.DataFrame | None = None,
    in_bed: bool = False,
    intervals: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[CommonOptions],
) -> Model:
    """Train a sleep stager on scored recordings, or adapt an existing one to them.

    Parameters
    ----------
    features : path or sequence of paths
        Folders that `extract` wrote.
    output : path, optional
        The file for the model.
    settings : Settings, optional
    from_model : Model, path or "bundled", optional
        Adapt this model, which is the better choice with up to some dozens of people.
    classifier : {"lda", "qda", "forest", "svm", "network"}, optional
        For a model trained from nothing. The default is LDA.
    groups : sequence of {"motion", "heart", "breath"}, optional
        The features that the model may use. The default is all.
    diary : path or DataFrame, optional
        Times in bed, to use as sleep periods.
    in_bed : bool
        Take each whole recording as one sleep period. This and `diary` outrank `extract`'s.
    intervals : bool
        Cross-validate the model, so that it can give each night a 90% interval. In a small study
        this also compares it with the bundled model.
    seed : int
    jobs : int, optional
        Worker processes. The default is all cores.
    scheduler : str, optional
        A Dask cluster to work on.
    **options
        `config` (a TOML file, in place of `settings`) and `quiet`.

    Returns
    -------
    Model

    Examples
    --------
    >>> _ = wristsleep.simulate("study", subjects=2, hours=1, jobs=1)
    >>> _ = wristsleep.extract("study", "features", report=False, jobs=1)
    >>> wristsleep.train("features", "my.model", from_model="bundled", in_bed=True)
    <Model: network, adapted; ...>
    """
    if from_model is not None and classifier:
        raise UsageError("An adapted model keeps its classifier: leave out --classifier or --from.")
    settings = with_method(settings_with(settings, options), classifier, groups)
    study = ScoredStudy(
        open_all(features, settings, diary, in_bed), settings, seed, jobs, scheduler
    )
    inputs = [from_model, diary]
    with output_file(output, "train", inputs=inputs) if output else nullcontext() as draft:
        base = None if from_model is None else BaseModel.of(study, from_model)
        for entry, reason in study.survey.unused:
            logger.warning("%s is not used: %s.", entry.path.stem, reason)
        model = (
            _from_nothing(study, intervals) if base is None else _adapted(study, base, intervals)
        )
        if draft:
            write_model(model, draft)
    return model


def _from_nothing(study: ScoredStudy, intervals: bool) -> Model:
    settings, survey = study.settings, study.survey
    examples = partial(read_examples, study.scored, settings)
    run = partial(study.map, description="Training networks")
    with one_thread():
        model = fit_model(survey.sums, examples, settings, study.seed, run)
    model = replace(model, fingerprints=survey.fingerprints)
    for stage in SCHEMES[4]:
        if not model.stage_epochs[stage]:
            logger.warning("No epoch is %s, so the model will never give it.", stage.label)
    unused = {entry.path for entry, _ in survey.unused}
    logger.info(
        "Trained %s with %d inputs on %d epochs of %d recordings.",
        settings.model.classifier,
        len(model.inputs),
        sum(model.stage_epochs),
        len({entry.recording for entry in study.recordings if entry.path not in unused}),
    )
    held = _cross_validated(study) if intervals else None
    if _people(study) <= SMALL_STUDY:
        logger.warning(
            "This study is small (people: %d). `train --from bundled` adapts the bundled model to "
            "it, which is usually better than training from nothing.",
            _people(study),
        )
        if held:
            _advise(side_by_side(study, BaseModel.of(study, None), from_nothing=held), FROM_NOTHING)
    return replace(model, errors=held_out_errors(held.nights())) if held else model


def _cross_validated(study: ScoredStudy) -> HeldOut | None:
    settings = study.settings
    if settings.model.classifier == "network":  # One network errs a little more than several.
        study = replace(
            study, settings=replace(settings, network=replace(settings.network, members=1))
        )
    subjects = study.sample(study.people, _MOST_CHECKED_SUBJECTS)
    try:
        folds = study.few_folds(subjects, _FOLDS.get(settings.model.classifier, _OTHER_FOLDS))
        return cross_validate(study, folds, subjects)
    except WristsleepError as error:
        logger.warning("The model gives no intervals, as it cannot be cross-validated. %s", error)
        return None


def _adapted(study: ScoredStudy, base: BaseModel, intervals: bool) -> Model:
    adapter = Adapter.of(study, base.model, study.people)
    adaptation = adapter.fit()
    logger.info(
        "Adapted the %s model to %s input (people: %d).", base.name, adaptation.kind, _people(study)
    )
    if base.seen:
        logger.warning(
            "The %s model was already trained on %d of these subjects, such as %s. They have "
            "little to add, and play no part in the intervals.",
            *(base.name, len(base.seen), min(base.seen)),
        )
    measured: dict[str, HeldOutErrors] = {}
    subjects = study.sample(base.unseen(study), _MOST_CHECKED_SUBJECTS)
    try:
        if intervals:
            held = adapter.cross_validate(study.few_folds(subjects, MOST_FOLDS), subjects)
            own = [each for each in held.nights() if applies(adaptation.kind, each.kind)]
            measured = held_out_errors(own)
            if _people(study) <= SMALL_STUDY:
                _advise(side_by_side(study, base, adapter=adapter, adapted=held), ADAPTED)
    except WristsleepError:
        logger.warning(
            "The model gives no intervals for %s input: they take two scored people whom the %s "
            "model has not seen.",
            *(adaptation.kind, base.name),
        )
    return replace(
        adapter.base,
        adaptations=(*base.model.adaptations, adaptation),
        fingerprints=np.union1d(base.model.fingerprints, study.survey.fingerprints),
        errors=_errors_once_adapted(base.model.errors, measured, adaptation.kind),
    )


def _errors_once_adapted(
    base: Mapping[str, HeldOutErrors], measured: Mapping[str, HeldOutErrors], adapted_kind: str
) -> dict[str, HeldOutErrors]:
    """Keep the base model's errors only for the kinds of input that it goes on staging alone."""
    errors = {kind: own for kind, own in base.items() if not applies(adapted_kind, kind)}
    errors |= measured
    for kind in reversed(INPUT_KINDS):
        # An adapted kind must not borrow the errors of a poorer one that is not adapted.
        lender = nearest_kind(kind, errors)
        if lender and applies(adapted_kind, kind) and not applies(adapted_kind, lender):
            own = nearest_kind(kind, measured)
            errors[kind] = measured[own] if own else HeldOutErrors()
    return errors


def _people(study: ScoredStudy) -> int:
    return len(set(study.people.values()))


def _advise(result: SideBySide, trained: str) -> None:
    if result.table.empty:
        return
    rows = zip(result.table["model"], result.table["kappa"], strict=True)
    kappas = ", ".join(f"{name} {kappa:.2f}" for name, kappa in rows)
    if result.recommended == trained:
        advice = f"This model is the one to use. {result.caveat}".strip()
        logger.info("Kappa on people left out: %s. %s", kappas, advice)
    else:
        logger.warning("Kappa on people left out: %s. %s", kappas, result.advice)
