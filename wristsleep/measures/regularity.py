"""The sleep regularity index (Phillips et al. 2017, Scientific Reports 7:3216)."""

import math
from collections.abc import Sequence

import numpy as np

from wristsleep.core.arrays import Bools, Ints
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.limits import DAY_S
from wristsleep.core.stages import Stage, is_asleep

EPOCHS_PER_DAY = round(DAY_S / EPOCH_S)
LEAST_DAYS = 2
LEAST_HOURS_OF_DAY = 18
"""A device worn only in bed never sees the hours in which a person's days differ."""


def sleep_regularity(hypnograms: Sequence[Hypnogram]) -> tuple[float, float]:
    """Return the index of one person's whole recordings, and the days of pairs behind it.

    It is 200 times the chance of being in the same state, asleep or awake, at the same clock time
    on successive days, less 100. Unscored epochs are in no pair.
    """
    dated = [hypnogram for hypnogram in hypnograms if hypnogram.clock.is_dated]
    timelines = [[hypnogram] for hypnogram in hypnograms if not hypnogram.clock.is_dated]
    pairs = [_pairs(timeline) for timeline in (*timelines, dated) if timeline]
    if not pairs:
        return math.nan, 0.0
    epochs, same = (np.concatenate(parts) for parts in zip(*pairs, strict=True))
    days, hours = len(epochs) / EPOCHS_PER_DAY, np.unique(epochs % EPOCHS_PER_DAY * EPOCH_S // 3600)
    enough = days >= LEAST_DAYS and len(hours) >= LEAST_HOURS_OF_DAY
    return 200 * float(same.mean()) - 100 if enough else math.nan, days


def _pairs(hypnograms: Sequence[Hypnogram]) -> tuple[Ints, Bools]:
    """Return each scored epoch that has one a day later, and whether the two agree."""
    local_s = np.concatenate([h.time_s + h.clock.offset_at(h.time_s) for h in hypnograms])
    stages = np.concatenate([hypnogram.stages for hypnogram in hypnograms])
    scored = stages != Stage.UNSCORED
    epochs, first = np.unique((local_s[scored] // EPOCH_S).astype(np.int64), return_index=True)
    asleep = is_asleep(stages[scored][first])
    later = np.minimum(np.searchsorted(epochs, epochs + EPOCHS_PER_DAY), len(epochs) - 1)
    paired = epochs[later] == epochs + EPOCHS_PER_DAY
    return epochs[paired], (asleep == asleep[later])[paired]
