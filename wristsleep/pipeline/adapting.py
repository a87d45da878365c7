"""Adapt a model to a study, and cross-validate that. The model itself runs once per recording."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from wristsleep.batch.machine import one_thread
from wristsleep.core.arrays import Floats
from wristsleep.core.model import Adaptation, Model
from wristsleep.core.settings import Settings
from wristsleep.pipeline.held_out import HeldOut, Prediction, in_order, predict
from wristsleep.pipeline.scored_study import ScoredRecording, ScoredStudy, chunks
from wristsleep.staging.adaptation import AdaptationRows, fit_adaptation
from wristsleep.staging.evidence import only_groups, within
from wristsleep.staging.examples import examples_of
from wristsleep.staging.stager import classify, input_kind, with_adaptations

_LEAST_STEP = 3
_RECORDINGS_PER_STEP = 40
"""A larger study gives fewer epochs of each night, so that memory does not grow with it."""


@dataclass(frozen=True, eq=False)
class Classified:
    """What the base model made of one recording."""

    entry: ScoredRecording
    probabilities: Sequence[Floats | None]
    """`classify` of each sleep period."""
    rows: Sequence[AdaptationRows]


@dataclass(frozen=True, eq=False)
class Adapter:
    """A base model and its output on a study, from which adapted models follow quickly."""

    study: ScoredStudy
    base: Model
    recordings: Sequence[Classified]

    @classmethod
    def of(cls, study: ScoredStudy, base: Model, subjects: Collection[str]) -> "Adapter":
        """Run the base model on these subjects' scored recordings, with the study's groups."""
        groups = tuple(each for each in base.settings.groups if each in study.settings.model.groups)
        base = replace(base, settings=replace(base.settings, groups=groups))
        entries = [entry for entry in study.scored if entry.subject in subjects]
        step = max(_LEAST_STEP, len(entries) // _RECORDINGS_PER_STEP)
        work = partial(_classify, base, study.settings, step)
        parts = study.map(work, chunks(entries), "Staging with the base model")
        by_path = {each.entry.path: each for part in parts for each in part}
        return cls(study, base, [by_path[entry.path] for entry in entries])

    def fit(self, without: Collection[str] = ()) -> Adaptation:
        """Learn the correction from all but some subjects."""
        kept = (each for each in self.recordings if each.entry.subject not in without)
        with one_thread():
            return fit_adaptation([rows for each in kept for rows in each.rows])

    def cross_validate(self, folds: Sequence[set[str]], staged: Collection[str]) -> HeldOut:
        """Adapt without each fold, and stage those of its subjects who are in `staged`."""
        added: dict[str, tuple[Adaptation, ...]] = {}
        for fold in folds:
            added |= dict.fromkeys(fold.intersection(staged), (self.fit(without=fold),))
        return replace(self._staged(added), folds=len(folds))

    def unadapted(self, subjects: Collection[str]) -> HeldOut:
        """Stage subjects with the base model as it is."""
        return self._staged(dict.fromkeys(subjects, ()))

    def _staged(self, added: dict[str, tuple[Adaptation, ...]]) -> HeldOut:
        tasks = [
            (replace(each, rows=()), added[each.entry.subject])
            for each in self.recordings
            if each.entry.subject in added
        ]
        work = partial(_stage, self.base, self.study.settings)
        parts = self.study.map(work, chunks(tasks), "Staging")
        entries = [each.entry for each, _ in tasks]
        return HeldOut(in_order(entries, (each for part in parts for each in part)))


def _classify(
    base: Model, settings: Settings, step: int, entries: Sequence[ScoredRecording]
) -> list[Classified]:
    results = []
    for entry in entries:
        _, sleep = entry.sleep_periods(settings)
        columns = only_groups(sleep.columns, base.settings.groups)
        classified, rows = [], []
        for period, example in zip(sleep.periods, examples_of(sleep), strict=True):
            epochs = within(columns, period.epochs)
            classified.append(probabilities := classify(base, epochs))
            if example and probabilities is not None:
                offsets = with_adaptations(base, epochs, probabilities)
                example = replace(example, columns=epochs)
                rows.append(AdaptationRows.of(example, input_kind(base, epochs), offsets, step))
        results.append(Classified(entry, classified, rows))
    return results


def _stage(
    base: Model, settings: Settings, tasks: Sequence[tuple[Classified, tuple[Adaptation, ...]]]
) -> list[Prediction]:
    return [
        predict(
            replace(base, adaptations=base.adaptations + added),
            each.entry,
            settings,
            each.probabilities,
        )
        for each, added in tasks
    ]
