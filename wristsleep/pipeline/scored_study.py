"""The recordings of one or several features folders, as `train` and `evaluate` read them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from operator import add
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from wristsleep.batch.runner import run_batch
from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.core.errors import UsageError, WristsleepError, naming, suggestion
from wristsleep.core.settings import Settings
from wristsleep.core.settings.staging import GROUPS, Classifier
from wristsleep.io.results.feature_store import StoredFeatures, open_features
from wristsleep.io.study.diary import Diary
from wristsleep.io.study.layout import RecordingSource
from wristsleep.io.tables.separation import same_people
from wristsleep.pipeline.bounds import Bounds, bounds_of
from wristsleep.staging.evidence import only_groups
from wristsleep.staging.examples import Example, examples_of, is_coarse
from wristsleep.staging.fingerprint import FINGERPRINTED, Hashes, fingerprint, link_copies, sketch
from wristsleep.staging.moments import SufficientStatistics, sufficient_statistics
from wristsleep.staging.screening import SleepPeriods
from wristsleep.validation.folds import subject_folds

T = TypeVar("T")
R = TypeVar("R")

Folders = Path | str | Sequence[Path | str]

NO_HYPNOGRAM = "it has no hypnogram"
_COARSE = "its hypnogram has NREM or Sleep in place of Light and Deep"
_CHUNK_RECORDINGS = 32
_MOST_SURVEYS = 16


@dataclass(frozen=True)
class ScoredRecording(StoredFeatures):
    """Stored features, and the times in bed that this run was given for them, if any."""

    bounds: Bounds | None = None

    def sleep_periods(self, settings: Settings) -> tuple[EpochFeatures, SleepPeriods]:
        """Read the features of the model's groups, and find their periods as `stage` would."""
        features = self.load()
        features = replace(features, columns=only_groups(features.columns, settings.model.groups))
        bounds = self.bounds
        if bounds is None:
            in_bed, spans = self.times_in_bed()
            diary = Diary(spans, features.clock) if spans else None
            bounds = Bounds(settings.periods, diary=diary, in_bed=in_bed)
        with naming(self.recording):
            return features, bounds.sleep_periods(features)


@dataclass(frozen=True, eq=False)
class Survey:
    """What one reading of a study's features gives."""

    sums: SufficientStatistics
    fingerprints: Hashes
    sketches: tuple[tuple[str, Hashes], ...]
    """Each scored recording's subject, and the hashes by which a copy of it is found."""
    unused: tuple[tuple[ScoredRecording, str], ...]
    """The recordings that nothing is learned from, each with the reason."""

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.sums + other.sums,
            np.union1d(self.fingerprints, other.fingerprints),
            self.sketches + other.sketches,
            self.unused + other.unused,
        )


@dataclass(frozen=True, eq=False)
class ScoredStudy:
    """Recordings to learn from or to score, with the settings and the workers of one run."""

    recordings: Sequence[ScoredRecording] = field(repr=False)
    settings: Settings
    seed: int = 0
    jobs: int | None = None
    scheduler: str | None = None

    def map(self, work: Callable[[T], R], items: Iterable[T], description: str) -> list[R]:
        """Do the work on each item, on this run's workers."""
        jobs, scheduler = self.jobs, self.scheduler
        return run_batch(work, items, jobs=jobs, scheduler=scheduler, description=description)

    @cached_property
    def survey(self) -> Survey:
        """The result of reading every recording once."""
        shares = chunks(self.recordings, _MOST_SURVEYS)
        whole = reduce(add, self.map(partial(_survey, self.settings), shares, "Reading features"))
        coarse = [entry for entry, reason in whole.unused if reason == _COARSE]
        if coarse and len(whole.unused) == len(self.recordings):
            raise WristsleepError(
                f"There is nothing to train on. {coarse[0].path}: {_COARSE}, and models learn "
                "Wake, Light, Deep and REM. Use `evaluate --model bundled` to score against such "
                "hypnograms."
            )
        return whole

    @cached_property
    def scored(self) -> list[ScoredRecording]:
        """The recordings that have a hypnogram."""
        unscored = {entry.path for entry, reason in self.survey.unused if reason == NO_HYPNOGRAM}
        return [entry for entry in self.recordings if entry.path not in unscored]

    @cached_property
    def people(self) -> dict[str, str]:
        """Each subject's person: subjects who share a night, or all but a spelling, are one."""
        sketches = self.survey.sketches
        spelling = same_people([subject for subject, _ in sketches])
        return link_copies([(name, [spelling[name], *own.tolist()]) for name, own in sketches])

    def folds(self, subjects: Iterable[str], count: int | None) -> list[set[str]]:
        """Deal these subjects into folds, with whoever else in the study is the same person."""
        names: dict[str, set[str]] = {}
        for subject, person in self.people.items():
            names.setdefault(person, set()).add(subject)
        people = {self.people[subject] for subject in subjects}
        if len(people) == 1 and len(copies := sorted(names[min(people)])) > 1:
            raise WristsleepError(
                f"'{copies[0]}', '{copies[1]}' and any other subjects here are one person, by "
                "their names or because they hold copies of one night. Leaving subjects out needs "
                "at least two people."
            )
        dealt = subject_folds(people, count, self.seed)
        return [{name for person in fold for name in names[person]} for fold in dealt]

    def few_folds(self, subjects: Iterable[str], most: int) -> list[set[str]]:
        """Leave out one person at a time, unless that takes more than `most` folds."""
        subjects = list(subjects)
        people = len({self.people[subject] for subject in subjects})
        return self.folds(subjects, most if people > most else None)

    def sample(self, subjects: Iterable[str], most: int) -> set[str]:
        """Draw at most so many of these subjects at random."""
        names = sorted(subjects)
        order = np.random.default_rng(self.seed).permutation(len(names))
        return {names[place] for place in order[:most]}


def open_all(
    features: Folders,
    settings: Settings | None = None,
    diary: Path | str | pd.DataFrame | None = None,
    in_bed: bool = False,
) -> list[ScoredRecording]:
    """List the recordings of features folders. `diary` and `in_bed` outrank those of `extract`."""
    folders = [features] if isinstance(features, str | Path) else features
    if not folders:
        raise UsageError("No features were given. Give a folder that `extract` wrote.")
    # A cluster's workers start in other folders.
    stored = [
        ScoredRecording(**vars(entry))
        for folder in folders
        for entry in open_features(Path(folder).absolute())
    ]
    first: dict[tuple[str, str], ScoredRecording] = {}
    for entry in stored:
        if (other := first.setdefault((entry.recording, entry.device), entry)) is not entry:
            raise WristsleepError(
                f"{other.path} and {entry.path} are both recording '{entry.recording}'. "
                "Give each folder once, and rename recordings that only share a name."
            )
    if diary is None and not in_bed:
        return stored
    sources = [RecordingSource(each.recording, each.subject, each.path, ()) for each in stored]
    bounds = bounds_of(sources, diary, in_bed, settings or Settings())
    return [replace(entry, bounds=own) for entry, own in zip(stored, bounds, strict=True)]


def with_method(
    settings: Settings, classifier: Classifier | None, groups: Sequence[str] | None
) -> Settings:
    """Return the settings with whichever of `--classifier` and `--groups` were given."""
    names = groups.replace(",", " ").split() if isinstance(groups, str) else list(groups or ())
    if unknown := [name for name in names if name not in GROUPS]:
        raise UsageError(f"There is no group '{unknown[0]}'. {suggestion(unknown[0], GROUPS)}")
    model = replace(
        settings.model,
        classifier=classifier or settings.model.classifier,
        groups=tuple(group for group in GROUPS if group in names) or settings.model.groups,
    )
    return replace(settings, model=model)


def read_examples(stored: Iterable[ScoredRecording], settings: Settings) -> Iterator[Example]:
    """Yield the scored sleep periods, reading one recording at a time."""
    for entry in stored:
        yield from filter(None, examples_of(entry.sleep_periods(settings)[1]))


def chunks(items: Sequence[T], most: int = 256) -> list[Sequence[T]]:
    """Divide quick items into shares worth a worker's while, whatever the number of workers."""
    count = min(-(-len(items) // _CHUNK_RECORDINGS), most)
    return [items[first::count] for first in range(count)]


def _survey(settings: Settings, stored: Sequence[ScoredRecording]) -> Survey:
    fingerprints, sketches, unused = [np.empty(0, np.uint64)], [], []

    def examples() -> Iterator[Example]:
        for entry in stored:
            whole = entry.load(FINGERPRINTED)
            if not whole.has_reference:
                unused.append((entry, NO_HYPNOGRAM))
                continue
            sketches.append((entry.subject, sketch(whole.columns)))
            if scored := list(read_examples([entry], settings)):
                fingerprints.append(fingerprint(whole.columns))
            else:
                reason = _COARSE if is_coarse(whole.columns) else "it has no scored sleep period"
                unused.append((entry, reason))
            yield from scored

    sums = sufficient_statistics(examples(), settings.model)
    return Survey(sums, np.unique(np.concatenate(fingerprints)), tuple(sketches), tuple(unused))
