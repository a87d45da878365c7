"""The sleep periods of scored recordings, as a model learns from them."""

from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Bools
from wristsleep.core.epoch_features import Columns
from wristsleep.core.settings import Settings
from wristsleep.core.stages import Stage, Stages, is_asleep, merging
from wristsleep.staging.evidence import only_groups, stageable, within
from wristsleep.staging.periods import find_periods

CLASSES = 4


@dataclass(frozen=True, eq=False)
class Example:
    """One sleep period, with a stage of the four wherever there is one to learn from."""

    columns: Columns
    targets: Stages

    @property
    def scored(self) -> Bools:
        """The epochs that have a target."""
        return np.not_equal(self.targets, Stage.UNSCORED)


def is_coarse(columns: Columns) -> bool:
    """Tell a night scored as NREM or Sleep, which would teach that sleep is all REM or absent."""
    reference = columns["reference"]
    coarse = np.isin(reference, (Stage.NREM, Stage.SLEEP))
    return bool(coarse.sum() > (is_asleep(reference) & ~coarse & (reference != Stage.REM)).sum())


def examples_of(columns: Columns, settings: Settings) -> list[Example]:
    """Return a recording's scored sleep periods, found as `stage` finds them."""
    if is_coarse(columns):
        return []
    columns = only_groups(columns, settings.model.groups)
    usable = stageable(columns, by_heart=bool(columns["quality_heart"].any()))
    stages = merging(CLASSES)[columns["reference"]]
    targets = np.where(usable & (stages < CLASSES), stages, np.int8(Stage.UNSCORED))
    examples = (
        Example(within(columns, period), targets[period])
        for period in find_periods(columns, settings.periods)
    )
    return [example for example in examples if example.scored.any()]
