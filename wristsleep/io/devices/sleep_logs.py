"""A tracker's intervals of sleep, as a hypnogram."""

from collections.abc import Mapping, Sequence

import numpy as np

from wristsleep.core import limits
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.stages import Stage
from wristsleep.io.tables.sources import Source

StageInterval = tuple[float, float, Stage]
"""Its start, its end and its stage."""


def stage_of(source: Source, label: str, known: Mapping[str, Stage]) -> Stage:
    """Look up a label. One that is unknown is an error, never Wake."""
    if label not in known:
        raise WristsleepError(
            f"{source}: has the unknown sleep stage {label[:40]!r}. "
            f"Change it to one of: {', '.join(known)}."
        )
    return known[label]


def hypnogram_from_intervals(
    source: Source, intervals: Sequence[StageInterval], clock: Clock
) -> Hypnogram:
    """Give each epoch the stage at its middle. Later intervals cover earlier ones."""
    start_s = min(start_s for start_s, _, _ in intervals)
    length_s = max(end_s for _, end_s, _ in intervals) - start_s
    limits.check_duration(source, length_s)
    middles_s = start_s + np.arange(EPOCH_S / 2, length_s, EPOCH_S)
    stages = np.full(len(middles_s), Stage.UNSCORED, np.int8)
    for from_s, to_s, stage in intervals:
        stages[slice(*middles_s.searchsorted([from_s, to_s]))] = stage
    return Hypnogram(stages, start_s, clock=clock)
