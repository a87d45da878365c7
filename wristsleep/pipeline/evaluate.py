"""Measure staging against PSG, on subjects that the model has not seen."""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from wristsleep.core.errors import UsageError, WristsleepError, suggestion
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.io.results.feature_store import failed_recordings
from wristsleep.io.results.model_file import load_model
from wristsleep.io.results.outputs import OutputFolder, provenance
from wristsleep.measures.table import nights_table
from wristsleep.pipeline.epoch_tables import epochs_table, join_tables, staged_nights
from wristsleep.pipeline.held_out import HeldOut, Workers, apply_model, cross_validate
from wristsleep.pipeline.scored_study import Folders, open_all
from wristsleep.pipeline.validation import Extras, Validation, file_names, write_validation
from wristsleep.staging.classifiers import CLASSIFIERS
from wristsleep.validation.sample import Sample, choose_sample

logger = logging.getLogger(__name__)

COMPARISONS = ("groups", "classifiers", "features")

_FEATURE_COUNTS = (5, 10, 20, 35, 54, 90, 180)
_GROUPS = {"motion only": ("motion",), "heart only": ("heart", "breath")}


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation(Validation):
    """The results of `evaluate`: a validation, with the held-out `epochs` and `nights`."""

    epochs: pd.DataFrame = field(repr=False)
    nights: pd.DataFrame = field(repr=False)
    refused: Sequence[str]
    """The recordings that lack a signal which the model needs."""


def evaluate(
    features: Folders,
    output: Path | str | None = None,
    settings: Settings | None = None,
    *,
    folds: int | None = None,
    model: Model | Path | str | None = None,
    comparisons: Sequence[str] = (),
    device: str | None = None,
    by: Sequence[str] = (),
    notes: Sequence[str] = (),
    report: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Evaluation:
    """Leave out one subject at a time (or `folds` groups of them), or score a stored `model`.

    `comparisons` adds any of "groups" (motion against heart), "classifiers" and "features" (kappa
    against the number kept). `device` and `by` are as in `compare`; `notes` go in the report.
    """
    settings, workers = settings or Settings(), Workers(jobs, scheduler)
    _check_choices(comparisons, folds, model is not None)
    stored = open_all(features)
    if model is not None:
        model = load_model(model)
        settings = replace(
            settings, model=model.settings, network=model.network, smoothing=model.smoothing
        )
    sections = {name: getattr(settings, name) for name in ("periods", "model", "smoothing")}
    sections |= {"network": settings.network} if settings.model.classifier == "network" else {}
    record = provenance(**sections, folds=folds, stored_model=model is not None, seed=seed)

    def run(**changes: Any) -> HeldOut:
        changed = replace(settings, model=replace(settings.model, **changes))
        return cross_validate(stored, changed, folds, seed, workers)

    names = ["epochs.csv", "nights.csv", *file_names(report)]
    folder = OutputFolder(output, "evaluate", names=names, record=record) if output else None
    with folder or nullcontext():
        held = run() if model is None else apply_model(stored, model, settings, workers)
        refused = _refused(held)
        epochs, nights = _epochs(held), _nights(held, settings)
        failed = {entry.path.parent: None for entry in stored}
        extras = Extras(
            **_comparisons(comparisons, lambda **changes: _sample(run(**changes), device)),
            selected={} if settings.model.classifier == "network" else held.selected,
            left_out=[*(row for each in failed for row in failed_recordings(each)), *held.left_out],
            notes=[*notes, *_notes(held)],
            record=record | {"classifier": settings.model.classifier, "folds": held.folds},
            method=_method(settings, held, folds),
        )
        result = write_validation(
            _sample(held, device), folder, extras, seed=seed, report=report, by=by
        )
        if folder:
            folder.csv("epochs.csv", epochs)
            folder.csv("nights.csv", nights)
    return Evaluation(**vars(result), epochs=epochs, nights=nights, refused=refused)


def _check_choices(comparisons: Sequence[str], folds: int | None, stored_model: bool) -> None:
    if name := min(set(comparisons).difference(COMPARISONS), default=""):
        raise UsageError(f"There is no comparison '{name}'. {suggestion(name, COMPARISONS)}")
    if stored_model and (folds or comparisons):
        raise UsageError("A stored model is not refitted: leave out --folds and --compare.")


def _refused(held: HeldOut) -> list[str]:
    refusals = {each.features.recording: each.refusal for each in held.predictions if each.refusal}
    if all(each.refusal for each in held.predictions):
        recording, reason = next(iter(refusals.items()))
        raise WristsleepError(f"No recording could be staged. {recording}: {reason}")
    for recording, reason in refusals.items():
        logger.error("%s: %s", recording, reason)
    return list(refusals)


def _notes(held: HeldOut) -> list[str]:
    notes = []
    if refused := sum(bool(each.refusal) for each in held.predictions):
        notes.append(f"The model refused {refused} recordings that lack a signal it needs.")
    staged = (each for each in held.predictions if not each.refusal)
    if missed := {each.features.recording for each in staged if not each.staged.period.any()}:
        notes.append(
            f"Recordings in which no sleep period was found, and which count as Wake throughout: "
            f"{len(missed)}, such as {min(missed)}."
        )
    if not held.folds and held.left_out:
        seen = len(dict(held.left_out))
        notes.append(f"{seen} recordings are left out: the model was trained on their subjects.")
    return notes


def _epochs(held: HeldOut) -> pd.DataFrame:
    return join_tables(epochs_table(each.features, each.staged) for each in held.predictions)


def _sample(held: HeldOut, device: str | None) -> Sample:
    return choose_sample([each.whole() for each in held.predictions], device)


def _nights(held: HeldOut, settings: Settings) -> pd.DataFrame:
    nights = (staged_nights(each.features, each.staged) for each in held.predictions)
    return nights_table(
        [replace(night, bounds_source="detection") for own in nights for night in own], settings
    )


def _comparisons(wanted: Sequence[str], run: Callable[..., Sample]) -> dict[str, Any]:
    changes: dict[str, dict[str, Any]] = {}
    if "groups" in wanted:
        changes |= {name: {"groups": groups} for name, groups in _GROUPS.items()}
    if "classifiers" in wanted:
        changes |= {name: {"classifier": name} for name in CLASSIFIERS}
    variants = {}
    for label, change in changes.items():
        try:
            variants[label] = run(**change)
        except WristsleepError as error:  # Such as motion only, in a study without motion.
            logger.warning("The comparison has no '%s': %s", label, error)
    counts = _FEATURE_COUNTS if "features" in wanted else ()
    by_count = {count: run(classifier="lda", features=count) for count in counts}
    return {"variants": variants, "by_feature_count": by_count}


def _method(settings: Settings, held: HeldOut, folds: int | None) -> str:
    classifier = settings.model.classifier
    name = classifier.upper() if len(classifier) == 3 else classifier.capitalize()
    if not held.folds:
        return f"{name}, a stored model"
    return f"{name}, {folds} folds of subjects" if folds else f"{name}, leave one subject out"
