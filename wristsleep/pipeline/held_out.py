"""Stage recordings with models that never saw their subjects."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.core.stages import Stage
from wristsleep.pipeline.scored_study import ScoredRecording, ScoredStudy, chunks, read_examples
from wristsleep.staging.fingerprint import FINGERPRINTED, Hashes, is_among
from wristsleep.staging.moments import SufficientStatistics, sufficient_statistics
from wristsleep.staging.stager import Staged, stage_epochs
from wristsleep.staging.track import Track
from wristsleep.staging.training import fit_model
from wristsleep.validation.night_errors import HeldOutNight
from wristsleep.validation.sample import Sample, choose_sample

SEEN = "The model was trained on this subject."


@dataclass(frozen=True, eq=False)
class Prediction(Track):
    """One recording and device: its reference, and the stages given to it."""

    refusal: str = ""
    """Why the model would not stage it, in which case every epoch is Unscored."""

    def without_motion_only(self) -> "Prediction":
        """Decline the periods whose sleep has no stages."""
        staged = self.staged
        coarse = np.isin(staged.period, staged.period[staged.stages == Stage.SLEEP])
        stages = np.where(coarse, np.int8(Stage.UNSCORED), staged.stages)
        probabilities = np.where(coarse[:, None], np.nan, staged.probabilities)
        return replace(self, staged=replace(staged, stages=stages, probabilities=probabilities))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The predictions for a study, in its order."""

    predictions: list[Prediction]
    left_out: list[tuple[str, str]] = field(default_factory=list)
    """Each recording that has no prediction, with the reason."""
    selected: dict[str, float] = field(default_factory=dict)
    """The share of the folds in which each input was selected."""
    folds: int = 0

    def nights(self, cohort: str = "") -> list[HeldOutNight]:
        """Return the sleep periods, each with its kind of input."""
        return [
            HeldOutNight(night, kind, cohort)
            for each in self.predictions
            for night, kind in zip(each.nights(), each.staged.input_kinds, strict=True)
        ]

    def sample(self, device: str | None = None) -> Sample:
        """Return the nights to compare with the reference."""
        return choose_sample(
            [each.night(slice(None)) for each in self.comparable().predictions], device
        )

    def comparable(self) -> "HeldOut":
        """Decline what is only Sleep and Wake, if most recordings are scored in four classes."""
        coarse = sum(Stage.SLEEP in each.staged.stages for each in self.predictions)
        if not 0 < coarse <= len(self.predictions) / 2:
            return self
        return replace(self, predictions=[each.without_motion_only() for each in self.predictions])

    def of(self, subjects: Collection[str]) -> "HeldOut":
        """Return the predictions for some of the subjects."""
        kept = [each for each in self.predictions if each.features.subject in subjects]
        return replace(self, predictions=kept)


def cross_validate(
    study: ScoredStudy, folds: Sequence[set[str]], staged: Collection[str] | None = None
) -> HeldOut:
    """Refit every learned step without each fold, and stage its subjects, or those in `staged`."""
    settings, scored = study.settings, study.scored
    wanted = [entry for entry in scored if staged is None or entry.subject in staged]
    paths = {entry.path for entry in wanted}
    # LDA is refitted from sums, in less time than it takes to hand a fold to a worker.
    quick = settings.model.classifier == "lda" and len(wanted) <= 10 * len(folds)
    results = study.map(
        partial(_run_folds, scored, paths, study.survey.sums, settings, study.seed),
        chunks(folds) if quick else [[subjects] for subjects in folds],
        f"Leaving subjects out ({settings.model.classifier})",
    )
    selected = sum((counts for _, counts in results), Counter[str]())
    return HeldOut(
        in_order(wanted, (each for predictions, _ in results for each in predictions)),
        without_hypnogram(study),
        {name: count / len(folds) for name, count in selected.items()},
        len(folds),
    )


def apply_model(study: ScoredStudy, model: Model) -> HeldOut:
    """Stage the subjects that a stored model was not trained on."""
    stored = study.recordings
    if not any(entry.load([]).has_reference for entry in stored):
        raise WristsleepError(
            f"{stored[0].path.parent}: no recording has a hypnogram to score against. Add them to "
            "the study and extract again, or use `wristsleep stage`, which needs none."
        )
    seen = seen_subjects(study, model)
    unseen = require_unseen(stored, seen, "--model")
    results = study.map(partial(_apply, model, study.settings), chunks(unseen), "Staging")
    predictions = in_order(unseen, (each for predictions in results for each in predictions))
    return HeldOut(predictions, [(each.recording, SEEN) for each in stored if each.subject in seen])


def seen_subjects(study: ScoredStudy, model: Model) -> set[str]:
    """Return the subjects who have a recording that the model was trained on."""
    work = partial(_seen, model.fingerprints)
    return set().union(*study.map(work, chunks(study.recordings), "Recognising recordings"))


def require_unseen(
    stored: Sequence[ScoredRecording], seen: Collection[str], option: str
) -> list[ScoredRecording]:
    """Return the recordings of the other subjects, of whom there must be some."""
    if unseen := [entry for entry in stored if entry.subject not in seen]:
        return unseen
    raise WristsleepError(
        f"The model was trained on every subject in {stored[0].path.parent}, so its score there "
        f"would mislead. Give another study, or leave out {option} to cross-validate."
    )


def predict(
    model: Model,
    entry: ScoredRecording,
    settings: Settings,
    classified: Sequence[Floats | None] | None = None,
) -> Prediction:
    """Stage one recording as `stage` would. Its reference plays no part."""
    features, sleep = entry.sleep_periods(settings)
    periods = [period.epochs for period in sleep.periods]
    try:
        staged = stage_epochs(model, sleep.columns, periods, classified)
    except WristsleepError as error:
        unscored = Prediction.of(
            features, replace(sleep, periods=()), Staged.unscored(len(features))
        )
        return replace(unscored, refusal=str(error))
    return Prediction.of(features, sleep, staged)


def without_hypnogram(study: ScoredStudy) -> list[tuple[str, str]]:
    """Return the recordings that cannot be scored, as `HeldOut.left_out` lists them."""
    scored = {entry.path for entry in study.scored}
    unscored = (entry for entry in study.recordings if entry.path not in scored)
    return [(entry.recording, "It has no hypnogram.") for entry in unscored]


def in_order(
    stored: Sequence[ScoredRecording], predictions: Iterable[Prediction]
) -> list[Prediction]:
    """Return the predictions in the order of the recordings."""
    by_name = {(each.features.recording, each.features.device): each for each in predictions}
    return [by_name[entry.recording, entry.device] for entry in stored]


def _run_folds(
    stored: Sequence[ScoredRecording],
    wanted: Collection[Path],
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
        predictions += [predict(model, entry, settings) for entry in held if entry.path in wanted]
        selected.update(model.inputs)
    return predictions, selected


def _apply(model: Model, settings: Settings, stored: Sequence[ScoredRecording]) -> list[Prediction]:
    return [predict(model, entry, settings) for entry in stored]


def _seen(fingerprints: Hashes, stored: Sequence[ScoredRecording]) -> set[str]:
    return {
        entry.subject
        for entry in stored
        if is_among(entry.load(FINGERPRINTED).columns, fingerprints)
    }
