"""Sleep stages, and the schemes of two to five classes that group them."""

from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.arrays import Ints
from wristsleep.core.errors import WristsleepError

Stages = NDArray[np.int8]
"""An array of `Stage` values."""


class Stage(IntEnum):
    """A stage. Each number has one meaning in every scheme; N3 is `DEEP`."""

    WAKE = 0
    LIGHT = 1
    DEEP = 2
    REM = 3
    N1 = 4
    N2 = 5
    NREM = 6
    SLEEP = 7
    UNSCORED = 8

    @property
    def label(self) -> str:
        """The name as outputs write it."""
        return LABELS[self]


LABELS = ("Wake", "Light", "Deep", "REM", "N1", "N2", "NREM", "Sleep", "Unscored")

SCHEMES: dict[int, tuple[Stage, ...]] = {
    5: (Stage.WAKE, Stage.N1, Stage.N2, Stage.DEEP, Stage.REM),
    4: (Stage.WAKE, Stage.LIGHT, Stage.DEEP, Stage.REM),
    3: (Stage.WAKE, Stage.NREM, Stage.REM),
    2: (Stage.WAKE, Stage.SLEEP),
}
"""The classes of each scheme. In the scheme of four, a stage's number is also its position."""

PROBABILITY_COLUMNS = tuple(f"p_{stage.label.lower()}" for stage in SCHEMES[4])

_PARENT = {
    Stage.N1: Stage.LIGHT,
    Stage.N2: Stage.LIGHT,
    Stage.LIGHT: Stage.NREM,
    Stage.DEEP: Stage.NREM,
    Stage.NREM: Stage.SLEEP,
    Stage.REM: Stage.SLEEP,
}
FINEST_SCHEME = np.array(
    [{Stage.SLEEP: 2, Stage.NREM: 3, Stage.LIGHT: 4}.get(s, 5) for s in Stage], np.int8
)
_ASLEEP = np.array([stage not in (Stage.WAKE, Stage.UNSCORED) for stage in Stage])


def finest_scheme(stages: Stages) -> int:
    """Return the greatest number of classes that these labels support."""
    return int(FINEST_SCHEME.take(stages).min(initial=5))


def collapse(stages: Stages, classes: int) -> Stages:
    """Merge stages into the scheme with that many classes. Unscored stays unscored."""
    if finest_scheme(stages) < classes:
        raise WristsleepError(
            f"These stages tell only {finest_scheme(stages)} classes apart, "
            f"and {classes} are needed."
        )
    return merging(classes).take(stages)


@cache
def merging(classes: int) -> Stages:
    """Return, by `Stage`, its class in a scheme. A stage too coarse for it stays as it is."""
    scheme = SCHEMES[classes]
    merged = [_ancestor(stage, scheme) for stage in Stage]
    return np.where(np.isin(merged, scheme), merged, list(Stage)).astype(np.int8)


def positions(stages: Stages, classes: int, unscored: int = -1) -> Ints:
    """Return each stage's position in the scheme with that many classes."""
    table = np.full(len(Stage), unscored)
    table[list(SCHEMES[classes])] = np.arange(classes)
    return table[collapse(stages, classes)]


def is_scored(stages: Stages) -> NDArray[np.bool_]:
    """Return True for every epoch that has a stage."""
    return np.asarray(stages != Stage.UNSCORED.value)  # numpy is far slower with the enum itself.


def is_asleep(stages: Stages) -> NDArray[np.bool_]:
    """Return True for every stage of sleep; wake and unscored epochs are False."""
    return _ASLEEP.take(stages)


def _ancestor(stage: Stage, scheme: tuple[Stage, ...]) -> Stage:
    while stage not in scheme and stage in _PARENT:
        stage = _PARENT[stage]
    return stage
