"""Stage recordings with models that never saw their subjects."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from wristsleep.batch.runner import run_batch
from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Night
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.core.stages import Stage
from wristsleep.io.results.feature_store import StoredFeatures
from wristsleep.pipeline.epoch_tables import has_reference, staged_nights
from wristsleep.pipeline.scored_study import chunks, read_examples, survey
from wristsleep.staging.evidence import only_groups
from wristsleep.staging.fingerprint import is_among
from wristsleep.staging.moments import SufficientStatistics, sufficient_statistics
from wristsleep.staging.periods import find_periods
from wristsleep.staging.stager import Staged, stage_epochs
from wristsleep.staging.training import fit_model
from wristsleep.validation.folds import subject_folds

SEEN = "The model was trained on this subject."

_MOST_TASKS = 256


@dataclass(frozen=True, eq=False)
class Prediction:
    """One recording and device: its times and reference, and the stages given to it."""

    features: EpochFeatures
    staged: Staged
    refusal: str = ""
    """Why the model would not stage it, in which case every epoch is Unscored."""

    def whole(self) -> Night:
        """Return the recording as one night, with whatever lies between its sleep periods."""
        undivided = replace(self.staged, period=np.ones(len(self.features), int))
        return staged_nights(self.features, undivided)[0]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The predictions for a study, in its order."""

    predictions: list[Prediction]
    left_out: list[tuple[str, str]] = field(default_factory=list)
    """Each recording that has no prediction, with the reason."""
    selected: dict[str, float] = field(default_factory=dict)
    """The share of the folds in which each input was selected."""
    folds: int = 0


@dataclass(frozen=True)
class Workers:
    """Where a batch runs."""

    jobs: int | None = None
    scheduler: str | None = None


def cross_validate(
    stored: Sequence[StoredFeatures],
    settings: Settings,
    folds: int | None,
    seed: int,
    workers: Workers,
) -> HeldOut:
    """Refit every learned step without each fold's subjects, and stage their recordings."""
    surveyed = survey(stored, settings, workers.jobs, workers.scheduler)
    unscored = {entry.path for entry, _ in surveyed.unused if not _has_reference(entry)}
    scored = [entry for entry in stored if entry.path not in unscored]
    left_out = subject_folds((entry.subject for entry in scored), folds, seed)
    quick = settings.model.classifier == "lda" and folds is None
    results = run_batch(
        partial(_run_folds, scored, surveyed.sums, settings, seed),
        chunks(left_out, _MOST_TASKS) if quick else [[subjects] for subjects in left_out],
        description=f"Leaving subjects out ({settings.model.classifier})",
        **vars(workers),
    )
    selected = sum((counts for _, counts in results), Counter[str]())
    return HeldOut(
        _in_order(scored, (each for predictions, _ in results for each in predictions)),
        [(entry.recording, "It has no hypnogram.") for entry in stored if entry.path in unscored],
        {name: count / len(left_out) for name, count in selected.items()},
        len(left_out),
    )


def apply_model(
    stored: Sequence[StoredFeatures], model: Model, settings: Settings, workers: Workers
) -> HeldOut:
    """Stage the subjects that a stored model was not trained on."""
    if not any(map(_has_reference, stored)):
        raise WristsleepError(
            f"{stored[0].path.parent}: no recording has a hypnogram to score against. Add them to "
            "the study and extract again, or use `wristsleep stage`, which needs none."
        )
    results = run_batch(
        partial(_apply, model, settings),
        chunks(stored, _MOST_TASKS),
        description="Staging",
        **vars(workers),
    )
    seen = {subject for _, subjects in results for subject in subjects}
    unseen = [entry for entry in stored if entry.subject not in seen]
    if not unseen:
        raise WristsleepError(
            f"The model was trained on every subject in {stored[0].path.parent}, so its score "
            "there would mislead. Give another study, or leave out --model to cross-validate."
        )
    predictions = _in_order(unseen, (each for predictions, _ in results for each in predictions))
    return HeldOut(predictions, [(each.recording, SEEN) for each in stored if each.subject in seen])


def _run_folds(
    stored: Sequence[StoredFeatures],
    sums: SufficientStatistics,
    settings: Settings,
    seed: int,
    folds: Sequence[set[str]],
) -> tuple[list[Prediction], Counter[str]]:
    predictions, selected = [], Counter[str]()
    for subjects in folds:
        held = [entry for entry in stored if entry.subject in subjects]
        rest = [entry for entry in stored if entry.subject not in subjects]
        own = sufficient_statistics(read_examples(held, settings), settings.model)
        model = fit_model(sums - own, partial(read_examples, rest, settings), settings, seed)
        predictions += [predict(model, entry.load(), settings) for entry in held]
        selected.update(model.inputs)
    return predictions, selected


def _apply(
    model: Model, settings: Settings, stored: Sequence[StoredFeatures]
) -> tuple[list[Prediction], set[str]]:
    predictions, seen = [], set()
    for entry in stored:
        features = entry.load()
        if is_among(features.columns, model.fingerprints):
            seen.add(entry.subject)
        else:
            predictions.append(predict(model, features, settings))
    return predictions, seen


def predict(model: Model, features: EpochFeatures, settings: Settings) -> Prediction:
    """Stage one recording as `stage` would. Its reference plays no part."""
    columns = only_groups(features.columns, model.settings.groups)
    light = replace(features, columns={name: columns[name] for name in ("time", "reference")})
    try:
        staged = stage_epochs(model, columns, find_periods(columns, settings.periods))
    except WristsleepError as error:
        return Prediction(light, Staged.unscored(len(features)), str(error))
    # Sleep of no stage, from motion alone, cannot be scored among four classes: it is declined.
    if (staged.stages == Stage.SLEEP).any():
        two_classes = np.isin(staged.period, staged.period[staged.stages == Stage.SLEEP])
        staged.stages[two_classes], staged.probabilities[two_classes] = Stage.UNSCORED, np.nan
    return Prediction(light, staged)


def _has_reference(entry: StoredFeatures) -> bool:
    return has_reference(entry.load([]))


def _in_order(
    stored: Sequence[StoredFeatures], predictions: Iterable[Prediction]
) -> list[Prediction]:
    by_name = {(each.features.recording, each.features.device): each for each in predictions}
    return [by_name[entry.recording, entry.device] for entry in stored]
