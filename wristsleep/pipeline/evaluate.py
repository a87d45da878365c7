"""Measure staging against PSG, on subjects that the model has not seen."""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from wristsleep.core.datetimes import with_datetimes
from wristsleep.core.errors import UsageError, WristsleepError, first_few, suggestion
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.core.settings.staging import Classifier
from wristsleep.io.results.feature_store import failed_recordings
from wristsleep.io.results.model_file import load_model, model_digest
from wristsleep.io.results.outputs import OutputFolder, provenance
from wristsleep.pipeline.adapting import Adapter
from wristsleep.pipeline.alternatives import MOST_FOLDS, BaseModel, side_by_side
from wristsleep.pipeline.arguments import CommonOptions, public, settings_with
from wristsleep.pipeline.held_out import (
    SEEN,
    HeldOut,
    apply_model,
    cross_validate,
    require_unseen,
    without_hypnogram,
)
from wristsleep.pipeline.scored_study import Folders, ScoredStudy, open_all, with_method
from wristsleep.pipeline.staged_tables import epochs_table, night_rows
from wristsleep.pipeline.validation import Extras, Validation, file_names, write_validation
from wristsleep.staging.classifiers import CLASSIFIERS
from wristsleep.validation.alternatives import SideBySide
from wristsleep.validation.night_errors import HeldOutNight, accuracy_table
from wristsleep.validation.sample import Sample

logger = logging.getLogger(__name__)

COMPARISONS = ("groups", "classifiers", "features")

_FEATURE_COUNTS = (5, 10, 20, 35, 54, 90, 180)
_GROUPS = {"motion only": ("motion",), "heart only": ("heart", "breath")}
_MOST_ADAPTED_SINGLY = 20
"""Each adaptation is a fit of its own, so more people than this are left out in ten folds."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation(Validation):
    """The results of `evaluate`: a validation, with the held-out `epochs` and `nights`."""

    epochs: pd.DataFrame = field(repr=False)
    nights: pd.DataFrame = field(repr=False)
    refused: Sequence[str]
    """The recordings that lack a signal which the model needs."""


@public
def evaluate(
    features: Folders,
    output: Path | str | None = None,
    settings: Settings | None = None,
    *,
    model: Model | Path | str | None = None,
    from_model: Model | Path | str | None = None,
    classifier: Classifier | None = None,
    groups: Sequence[str] | None = None,
    folds: int | None = None,
    diary: Path | str | pd.DataFrame | None = None,
    in_bed: bool = False,
    alternatives: bool = True,
    comparisons: Sequence[str] = (),
    device: str | None = None,
    by: Sequence[str] = (),
    notes: Sequence[str] = (),
    report: bool = True,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[CommonOptions],
) -> Evaluation:
    """Cross-validate staging by subject, or score a stored model, against PSG.

    Parameters
    ----------
    features : path or sequence of paths
        Folders that `extract` wrote.
    output : path, optional
        The folder for the epochs, the metrics and the report.
    settings : Settings, optional
    model : Model, path or "bundled", optional
        Score this model as it is, on the subjects that it was not trained on.
    from_model : Model, path or "bundled", optional
        Cross-validate the adapting of this model.
    classifier : {"lda", "qda", "forest", "svm", "network"}, optional
        For the model trained from nothing. The default is LDA.
    groups : sequence of {"motion", "heart", "breath"}, optional
        The features that the models may use. The default is all.
    folds : int, optional
        Folds of subjects. The default is one each, or ten when over 20 people are adapted to.
    diary : path or DataFrame, optional
        Times in bed, to use as sleep periods.
    in_bed : bool
        Take each whole recording as one sleep period. This and `diary` outrank `extract`'s.
    alternatives : bool
        Set the bundled model (or `from_model`), the adapted one and the one from nothing side by
        side, and say which to use.
    comparisons : sequence of {"groups", "classifiers", "features"}
        Also cross-validate motion against heart, the four classifiers, or the number of features.
    device : str, optional
        The device to report on. The default is the first by name.
    by : sequence of str
        The covariates to give results for. The default is all.
    notes : sequence of str
        Sentences for the top of the report.
    report : bool
        Write report.html and its figures.
    seed : int
    jobs : int, optional
        Worker processes. The default is all cores.
    scheduler : str, optional
        A Dask cluster to work on.
    **options
        `config` (a TOML file, in place of `settings`) and `quiet`.

    Returns
    -------
    Evaluation
        `metrics`, `tables`, `summary`, `epochs`, `nights`, and `plot()`.

    Examples
    --------
    >>> _ = wristsleep.simulate("study", subjects=2, hours=1, jobs=1)
    >>> _ = wristsleep.extract("study", "features", report=False, jobs=1)
    >>> wristsleep.evaluate("features", model="bundled", in_bed=True).metrics["subjects"]
    2
    """
    comparisons = [comparisons] if isinstance(comparisons, str) else comparisons
    _check_comparisons(comparisons)
    if model is not None and (from_model or classifier or groups or folds or comparisons):
        raise UsageError(
            "A stored model is not refitted: leave out --from, --classifier, --groups, --folds "
            "and --compare."
        )
    settings = with_method(settings_with(settings, options), classifier, groups)
    stored = None if model is None else load_model(model)
    if stored:
        settings = replace(
            settings, model=stored.settings, network=stored.network, smoothing=stored.smoothing
        )
    study = ScoredStudy(
        open_all(features, settings, diary, in_bed), settings, seed, jobs, scheduler
    )
    record = provenance(
        **_sections(settings),
        folds=folds,
        stored_model=model is not None,
        adapted=from_model is not None,
        diary=diary is not None,
        in_bed=in_bed,
        seed=seed,
    )
    digest, errors = (model_digest(stored), stored.errors) if stored else ("held-out", {})
    folder = None
    if output:
        inputs, names = (
            [model, from_model, diary],
            ["epochs.csv", "nights.csv", *file_names(report)],
        )
        folder = OutputFolder(output, "evaluate", inputs=inputs, names=names, record=record)
    with folder or nullcontext():
        if stored:
            run = _Run(apply_model(study, stored), _name(settings) + ", a stored model")
        elif from_model is None:
            run = _from_nothing(study, folds, alternatives, device)
        else:
            run = _adapted(study, BaseModel.of(study, from_model), folds, alternatives, device)
        held, refused = run.held.comparable(), _refused(run.held)
        sample = held.sample(device)
        folders = dict.fromkeys(entry.path.parent for entry in study.recordings)
        used = run.classifier or settings.model.classifier
        extras = Extras(
            **_comparisons(comparisons, lambda **changes: _variant(study, folds, device, changes)),
            selected={} if used == "network" else held.selected,
            left_out=[
                *(row for each in folders for row in failed_recordings(each)),
                *held.left_out,
            ],
            notes=[*notes, *_notes(held), *([] if stored else _copies(study))],
            record=record | {"classifier": used, "folds": held.folds},
            method=run.method,
            alternatives=run.alternatives,
            night_accuracy=accuracy_table(_of_sample(run.held, sample), errors),
        )
        result = write_validation(sample, folder, extras, seed=seed, report=report, by=by)
        epochs = epochs_table(held.predictions, digest)
        nights = night_rows(held.predictions, settings, digest, errors)
        if folder:
            folder.csv("epochs.csv", epochs)
            folder.csv("nights.csv", nights)
    epochs, nights = with_datetimes(epochs), with_datetimes(nights)
    return Evaluation(**vars(result), epochs=epochs, nights=nights, refused=refused)


@dataclass(frozen=True, eq=False)
class _Run:
    """The main result, and how it was made."""

    held: HeldOut
    method: str
    alternatives: SideBySide | None = None
    classifier: Classifier | None = None
    """Where it is not that of the settings."""


def _from_nothing(
    study: ScoredStudy, folds: int | None, alternatives: bool, device: str | None
) -> _Run:
    held = cross_validate(study, study.folds(study.people, folds))
    run = _Run(held, f"{_name(study.settings)}, {_design(study, held)}")
    if not alternatives:
        return run
    compared = side_by_side(study, BaseModel.of(study, None), from_nothing=held, device=device)
    return replace(run, alternatives=compared)


def _adapted(
    study: ScoredStudy, base: BaseModel, folds: int | None, alternatives: bool, device: str | None
) -> _Run:
    if base.seen:
        require_unseen(study.scored, base.seen, "--from")
    unseen = base.unseen(study)
    if folds is None and len(unseen) > _MOST_ADAPTED_SINGLY:
        dealt = study.few_folds(unseen, MOST_FOLDS)
    else:
        dealt = study.folds(unseen, folds)
    adapter = Adapter.of(study, base.model, study.people)
    seen = [(entry.recording, SEEN) for entry in study.scored if entry.subject in base.seen]
    held = replace(adapter.cross_validate(dealt, unseen), left_out=without_hypnogram(study) + seen)
    run = _Run(held, f"The {base.name} model, adapted; {_design(study, held)}")
    run = replace(run, classifier=base.model.settings.classifier)
    if not alternatives:
        return run
    compared = side_by_side(study, base, adapter=adapter, adapted=held, device=device)
    return replace(run, alternatives=compared)


def _sections(settings: Settings) -> dict[str, Any]:
    names = ["periods", "model", "smoothing"]
    names += ["network"] if settings.model.classifier == "network" else []
    return {name: getattr(settings, name) for name in names}


def _check_comparisons(comparisons: Sequence[str]) -> None:
    if name := min(set(comparisons).difference(COMPARISONS), default=""):
        raise UsageError(f"There is no comparison '{name}'. {suggestion(name, COMPARISONS)}")


def _of_sample(held: HeldOut, sample: Sample) -> list[HeldOutNight]:
    """Return the sleep periods of the devices that stand for their nights."""
    chosen = {(pair.night.recording, pair.night.device) for pair in sample.pairs}
    return [each for each in held.nights() if (each.night.recording, each.night.device) in chosen]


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
            f"{len(missed)}, such as {min(missed)}. --in-bed or --diary would give them one."
        )
    if seen := {recording for recording, reason in held.left_out if reason == SEEN}:
        notes.append(
            f"{len(seen)} recordings are left out: the model was trained on their subjects."
        )
    return notes


def _copies(study: ScoredStudy) -> list[str]:
    pairs = [f"{name} = {person}" for name, person in study.people.items() if name != person]
    if not pairs:
        return []
    return [
        "Subjects who hold copies of one night, or whose names differ only in spelling, were left "
        f"out together: {first_few(pairs, 3)}. Give them one name, or they count twice."
    ]


def _variant(
    study: ScoredStudy, folds: int | None, device: str | None, changes: dict[str, Any]
) -> Sample:
    settings = replace(study.settings, model=replace(study.settings.model, **changes))
    changed = replace(study, settings=settings)
    return cross_validate(changed, study.folds(study.people, folds)).sample(device)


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


def _name(settings: Settings) -> str:
    classifier = settings.model.classifier
    return classifier.upper() if len(classifier) == 3 else classifier.capitalize()


def _design(study: ScoredStudy, held: HeldOut) -> str:
    people = {study.people[each.features.subject] for each in held.predictions}
    return (
        "leave one subject out" if held.folds == len(people) else f"{held.folds} folds of subjects"
    )
