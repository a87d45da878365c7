"""The scored recordings of one or several features folders, as `train` and `evaluate` read them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import TypeVar

import numpy as np

from wristsleep.batch.runner import run_batch
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings import Settings
from wristsleep.io.results.feature_store import StoredFeatures, open_features
from wristsleep.staging.examples import Example, examples_of, is_coarse
from wristsleep.staging.fingerprint import Hashes, fingerprint
from wristsleep.staging.moments import SufficientStatistics, sufficient_statistics

T = TypeVar("T")

Folders = Path | str | Sequence[Path | str]

_CHUNK_RECORDINGS = 32
_MOST_CHUNKS = 16
_COARSE = "its hypnogram has NREM or Sleep in place of Light and Deep"


@dataclass(frozen=True, eq=False)
class Survey:
    """What one reading of a study's features gives."""

    sums: SufficientStatistics
    fingerprints: Hashes
    unused: tuple[tuple[StoredFeatures, str], ...]
    """The recordings that nothing is learned from, each with the reason."""

    def __add__(self, other: "Survey") -> "Survey":
        fingerprints = np.union1d(self.fingerprints, other.fingerprints)
        return Survey(self.sums + other.sums, fingerprints, self.unused + other.unused)


def open_all(features: Folders) -> list[StoredFeatures]:
    """List the recordings of one or several features folders."""
    folders = [features] if isinstance(features, str | Path) else features
    # A cluster's workers start in other folders.
    stored = [entry for folder in folders for entry in open_features(Path(folder).absolute())]
    first: dict[tuple[str, str], StoredFeatures] = {}
    for entry in stored:
        if (other := first.setdefault((entry.recording, entry.device), entry)) is not entry:
            raise WristsleepError(
                f"{other.path} and {entry.path} are both recording '{entry.recording}'. "
                "Give each folder once, and rename recordings that only share a name."
            )
    return stored


def read_examples(stored: Iterable[StoredFeatures], settings: Settings) -> Iterator[Example]:
    """Yield the scored sleep periods, reading one recording at a time."""
    for entry in stored:
        yield from examples_of(entry.load().columns, settings)


def survey(
    stored: Sequence[StoredFeatures], settings: Settings, jobs: int | None, scheduler: str | None
) -> Survey:
    """Read every recording once."""
    parts = run_batch(
        partial(_survey, settings),
        chunks(stored),
        jobs=jobs,
        scheduler=scheduler,
        description="Reading features",
    )
    whole = reduce(add, parts)
    coarse = [entry for entry, reason in whole.unused if reason == _COARSE]
    if coarse and len(whole.unused) == len(stored):
        raise WristsleepError(
            f"There is nothing to train on. {coarse[0].path}: {_COARSE}, and models learn Wake, "
            "Light, Deep and REM. Use `evaluate --model bundled` to score against such hypnograms."
        )
    return whole


def chunks(items: Sequence[T], most: int = _MOST_CHUNKS) -> list[Sequence[T]]:
    """Divide quick items into shares worth a worker's while, whatever the number of workers."""
    count = min(-(-len(items) // _CHUNK_RECORDINGS), most)
    return [items[first::count] for first in range(count)]


def _survey(settings: Settings, stored: Sequence[StoredFeatures]) -> Survey:
    fingerprints, unused = [np.empty(0, np.uint64)], []

    def examples() -> Iterator[Example]:
        for entry in stored:
            columns = entry.load().columns
            if scored := examples_of(columns, settings):
                fingerprints.append(fingerprint(columns))
            else:
                reason = _COARSE if is_coarse(columns) else "it has no scored sleep period"
                unused.append((entry, reason))
            yield from scored

    sums = sufficient_statistics(examples(), settings.model)
    return Survey(sums, np.unique(np.concatenate(fingerprints)), tuple(unused))
