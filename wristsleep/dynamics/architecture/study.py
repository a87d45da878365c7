"""The nights of a study: their steps from one scored epoch to the next, and their covariates."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.arrays import Bools, Ints, runs
from wristsleep.core.covariates import typed_column
from wristsleep.core.errors import UsageError, WristsleepError, first_few, suggestion
from wristsleep.core.fidelity import STAGER
from wristsleep.core.hypnogram import Covariates, Night
from wristsleep.core.stages import (
    SCHEMES,
    Stage,
    Stages,
    collapse,
    finest_scheme,
    is_asleep,
    positions,
)
from wristsleep.dynamics.architecture.model import ANY, INITIAL, Regressor
from wristsleep.dynamics.terms import column_terms, require_one_spelling

_MOST_LEVELS = 12
_MOST_NAMED = 20


@dataclass(frozen=True, eq=False)
class Steps:
    """The steps out of one stage, with what is known of their nights."""

    night: Ints
    epoch: Ints
    """The epoch that is entered, counting from 1."""
    stage_time: Ints
    """The length of the run that the step leaves or prolongs."""
    to: Ints
    """The stage that is entered, as a position in `labels`."""
    origin: int
    labels: tuple[str, ...]
    subjects: Ints
    """By night, as are `onsets` and `covariates`."""
    onsets: Ints
    covariates: Sequence[Covariates]

    def __len__(self) -> int:
        return len(self.to)

    def exits(self) -> dict[str, int]:
        """Count the steps into each other stage, and into `ANY` of them."""
        counts = np.bincount(self.to, minlength=len(self.labels)).tolist()
        exits = dict(zip(self.labels, counts, strict=True))
        del exits[self.labels[self.origin]]
        return {**exits, ANY: sum(exits.values())}

    def outcomes(self, targets: Sequence[str]) -> Ints:
        """Return each step's position in `targets`: their number for a stay, -1 for no place."""
        names = [ANY if ANY in targets else label for label in self.labels]
        table = np.array([targets.index(name) if name in targets else -1 for name in names])
        table[self.origin] = len(targets)
        return table[self.to]

    def where(self, kept: Bools | Ints) -> "Steps":
        """Return some of the steps."""
        columns = ("night", "epoch", "stage_time", "to")
        return replace(self, **{name: getattr(self, name)[kept] for name in columns})


def find_steps(
    nights: Sequence[Stages],
    classes: int,
    subjects: Ints,
    covariates: Sequence[Covariates],
    initial: bool,
) -> dict[str, Steps]:
    """Return the steps by sub-model. `initial` sets wake before sleep onset apart."""
    lengths = np.array([len(night) for night in nights])
    night = np.repeat(np.arange(len(nights)), lengths)
    index = np.arange(len(night))
    epoch = index - np.repeat(lengths.cumsum() - lengths, lengths) + 1
    stage = positions(np.concatenate(nights), classes)
    # An unscored epoch ends a run, as the end of a night does.
    starts, ends = runs(night * len(Stage) + stage)
    stage_time = index - np.repeat(starts, ends - starts) + 1
    onsets = np.array([np.append(is_asleep(stages), True).argmax() + 1 for stages in nights])

    labels = tuple(member.label for member in SCHEMES[classes])
    known = (stage[1:] >= 0) & (epoch[1:] > 1)
    sleepless = initial & (epoch[1:] <= onsets[night[1:]])
    groups = {INITIAL: (0, sleepless)} if initial else {}
    groups |= {label: (origin, ~sleepless) for origin, label in enumerate(labels)}
    steps = {}
    for name, (origin, part) in groups.items():
        left = np.flatnonzero(known & part & (stage[:-1] == origin))
        columns = night[left], epoch[left + 1], stage_time[left], stage[left + 1]
        steps[name] = Steps(*columns, origin, labels, subjects, onsets, covariates)
    return steps


def is_scored(night: Night) -> bool:
    """Say whether a night has any scored epoch."""
    return bool((night.hypnogram.stages != Stage.UNSCORED).any())


@dataclass(frozen=True, eq=False)
class Study:
    """Nights with their stages. A simulated study keeps the nights and replaces the stages."""

    nights: Sequence[Night]
    stages: Sequence[Stages]
    classes: int
    epoch_s: float
    subject_names: Sequence[str]
    subjects: Ints
    """Each night's position in `subject_names`."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """The sleep periods that are not valid main sleeps, by reason."""

    @classmethod
    def of(cls, nights: Sequence[Night], classes: int = 0) -> "Study":
        """Merge the stages into that many classes, or else into the most that all nights have."""
        nights = [night for night in nights if is_scored(night)]
        if not nights:
            raise WristsleepError("There is no night with a scored epoch.")
        shortest = min(nights, key=lambda night: night.hypnogram.epoch_s)
        longest = max(nights, key=lambda night: night.hypnogram.epoch_s)
        if shortest.hypnogram.epoch_s != longest.hypnogram.epoch_s:
            raise WristsleepError(
                f"{shortest.recording} has epochs of {shortest.hypnogram.epoch_s:g} s and "
                f"{longest.recording} of {longest.hypnogram.epoch_s:g} s. A probability per epoch "
                "needs one length: analyse them separately."
            )
        coarsest = min(nights, key=lambda night: finest_scheme(night.hypnogram.stages))
        most = finest_scheme(coarsest.hypnogram.stages)
        if classes > most:
            raise WristsleepError(
                f"{coarsest.recording} tells only {most} stages apart, and the model has "
                f"{classes}. Fit a model with --stages {most}."
            )
        stages = [collapse(night.hypnogram.stages, classes or most) for night in nights]
        names, subjects = np.unique([night.subject for night in nights], return_inverse=True)
        require_one_spelling(names.tolist())
        epoch_s = longest.hypnogram.epoch_s
        return cls(nights, stages, classes or most, epoch_s, names.tolist(), subjects)

    @property
    def labels(self) -> tuple[str, ...]:
        """The stages that it tells apart."""
        return tuple(stage.label for stage in SCHEMES[self.classes])

    @property
    def covariates(self) -> list[Covariates]:
        """By night."""
        return [night.covariates for night in self.nights]

    @property
    def longest(self) -> int:
        """The epochs of the longest night."""
        return max(map(len, self.stages))

    @property
    def predicted(self) -> bool:
        """Whether any night was staged by a model."""
        return any(n.probabilities is not None or n.covariates.get(STAGER) for n in self.nights)

    def first_stages(self) -> Ints:
        """Return each night's first scored stage, as a position in `labels`."""
        firsts = (stages[(stages != Stage.UNSCORED).argmax()] for stages in self.stages)
        return np.array([SCHEMES[self.classes].index(stage) for stage in firsts])

    def steps(self, initial: bool) -> dict[str, Steps]:
        """Return the observations of each sub-model."""
        return find_steps(self.stages, self.classes, self.subjects, self.covariates, initial)

    def fingerprint(self) -> str:
        """Return a digest of the stages, whatever the nights' names and order."""
        digests = sorted(hashlib.sha256(stages.tobytes()).digest() for stages in self.stages)
        return hashlib.sha256(b"".join(digests)).hexdigest()[:32]


def regressors(nights: Sequence[Night], name: str, piecewise: bool = False) -> list[Regressor]:
    """Return the regressors of one covariate.

    A number is centred on its median, or on its lower value if it has only two. Text gives one
    indicator for each category but the reference. `piecewise` lets the slope change at the median.
    """
    values = covariate_values(nights, name)
    terms = column_terms(name, values, "always", _MOST_LEVELS)
    plain = [Regressor(name, term.centre, term.level, term.levels) for term in terms]
    numeric = not plain[0].levels
    bends = piecewise and numeric and values.min() < plain[0].centre < values.max()
    return [*plain, replace(plain[0], above=True)] if bends else plain


def covariate_values(nights: Sequence[Night], name: str) -> NDArray[Any]:
    """Return a covariate's value on each night, or name the recordings that lack it."""
    if lacking := [night for night in nights if lacks(night, name)]:
        _require_column(nights, name)
        raise WristsleepError(
            f"The covariate '{name}' is missing for {listed(lacking)}. "
            "Fill it in, or leave those recordings out with --drop-incomplete."
        )
    return typed_column(name, np.array([night.covariates[name] for night in nights]))


def _require_column(nights: Sequence[Night], name: str) -> None:
    """Refuse a covariate that no night mentions."""
    known = sorted({key for night in nights for key in night.covariates})
    if name not in known:
        advice = suggestion(name, known) if known else "It has no covariate columns."
        raise UsageError(f"The table has no covariate '{name}'. {advice}")


def lacks(night: Night, name: str) -> bool:
    """Say whether a night has no usable value of a covariate."""
    value = night.covariates.get(name)
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def listed(nights: Sequence[Night]) -> str:
    """Return the recordings' names for a message."""
    return first_few(list(dict.fromkeys(night.recording for night in nights)), _MOST_NAMED)
