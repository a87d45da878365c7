"""The sleep periods of scored recordings, as a model learns from them."""

from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Bools
from wristsleep.core.epoch_features import Columns
from wristsleep.core.stages import Stage, Stages, is_asleep, merging
from wristsleep.staging.evidence import stageable, within
from wristsleep.staging.screening import SleepPeriods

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


def examples_of(sleep: SleepPeriods) -> list[Example | None]:
    """Return an example for each sleep period; None for one that has nothing to learn from."""
    columns = sleep.columns
    usable = stageable(columns, by_heart=bool(columns["quality_heart"].any()))
    stages = merging(CLASSES)[columns["reference"]]
    learned = usable & (stages < CLASSES) & (not is_coarse(columns))
    targets = np.where(learned, stages, np.int8(Stage.UNSCORED))
    return [
        Example(within(columns, period.epochs), targets[period.epochs])
        if learned[period.epochs].any()
        else None
        for period in sleep.periods
    ]
