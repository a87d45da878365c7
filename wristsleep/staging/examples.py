"""The sleep periods of scored recordings, as a model learns from them."""

from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Bools
from wristsleep.core.epoch_features import Columns
from wristsleep.core.settings import Settings
from wristsleep.core.stages import Stage, Stages
from wristsleep.staging.evidence import only_groups, stageable, within
from wristsleep.staging.periods import find_periods

CLASSES = 4

_TARGETS = np.full(len(Stage), Stage.UNSCORED, np.int8)
_TARGETS[[Stage.WAKE, Stage.DEEP, Stage.REM]] = Stage.WAKE, Stage.DEEP, Stage.REM
_TARGETS[[Stage.LIGHT, Stage.N1, Stage.N2]] = Stage.LIGHT


@dataclass(frozen=True, eq=False)
class Example:
    """One sleep period, with a stage of the four wherever there is one to learn from."""

    columns: Columns
    targets: Stages

    @property
    def scored(self) -> Bools:
        """The epochs that have a target."""
        return self.targets != Stage.UNSCORED


def examples_of(columns: Columns, settings: Settings) -> list[Example]:
    """Return a recording's scored sleep periods, found as `stage` finds them."""
    columns = only_groups(columns, settings.model.groups)
    usable = stageable(columns, by_heart=bool(columns["quality_heart"].any()))
    targets = np.where(usable, _TARGETS[columns["reference"]], np.int8(Stage.UNSCORED))
    examples = (
        Example(within(columns, period), targets[period])
        for period in find_periods(columns, settings.periods)
    )
    return [example for example in examples if example.scored.any()]
