"""Stages in memory, in whichever form a caller holds them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram, Night
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.nights.reader import read_nights
from wristsleep.io.tables.reader import is_time_index
from wristsleep.pipeline.arguments import IN_MEMORY

StageSequence = Sequence[str | int] | NDArray[Any] | pd.Series | pd.Categorical


def one_night(stages: pd.DataFrame | Hypnogram | StageSequence, reading: ReadingSettings) -> Night:
    """Return stages that must all be of one recording."""
    night, *others = nights_in_memory(stages, reading, whole=True)
    if others:
        raise WristsleepError("The hypnogram holds several recordings. Give one of them.")
    return night


def nights_in_memory(
    stages: pd.DataFrame | Hypnogram | StageSequence, reading: ReadingSettings, whole: bool = False
) -> list[Night]:
    """Return the nights of an epoch table, or the one night of a hypnogram or a sequence."""
    if isinstance(stages, Hypnogram):
        return [Night(IN_MEMORY, IN_MEMORY, stages)]
    if isinstance(stages, pd.DataFrame):
        return read_nights(stages, reading, whole)
    cells = np.asarray(stages, object)
    if cells.ndim != 1 or not len(cells) or not all(map(pd.api.types.is_scalar, cells)):
        raise UsageError("Give one night's stages, such as ['W', 'N1', 'N2'], or an epoch table.")
    labels = [stage.label if isinstance(stage, Stage) else stage for stage in cells]
    if isinstance(stages, pd.Series) and (is_time_index(stages.index) or any(stages.index.names)):
        return read_nights(pd.DataFrame({"stage": labels}, stages.index), reading, whole)
    epoch_s = reading.epoch_s or EPOCH_S
    table = pd.DataFrame({"time": epoch_s * np.arange(len(labels)), "stage": labels})
    return read_nights(table.assign(recording=IN_MEMORY), replace(reading, epoch_s=epoch_s))
