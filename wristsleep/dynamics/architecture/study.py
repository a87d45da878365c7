"""The nights of a study, on one scheme of stages and one length of epoch."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Ints
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Covariates, Night
from wristsleep.core.stages import SCHEMES, Stage, Stages, collapse, finest_scheme
from wristsleep.dynamics.architecture.steps import Steps, find_steps
from wristsleep.dynamics.terms import require_one_spelling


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
        return any(night.probabilities is not None for night in self.nights)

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
