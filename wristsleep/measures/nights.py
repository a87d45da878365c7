"""The separate nights of a hypnogram that holds several."""

from dataclasses import replace

import numpy as np

from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.stages import Stage

NIGHT_GAP_S = 3 * 3600
"""Where nothing is scored for this long, one night has ended."""


def scored_nights(hypnogram: Hypnogram) -> list[slice]:
    """Return each night's epochs, from its first scored one to its last."""
    scored = np.flatnonzero(hypnogram.stages != Stage.UNSCORED)
    days = np.flatnonzero(np.diff(scored) > NIGHT_GAP_S / hypnogram.epoch_s)
    return [slice(night[0], night[-1] + 1) for night in np.split(scored, days + 1) if len(night)]


def cut(hypnogram: Hypnogram, span: slice) -> Hypnogram:
    """Return some of the epochs, at their own times."""
    start_s = hypnogram.start_s + span.start * hypnogram.epoch_s
    return replace(hypnogram, stages=hypnogram.stages[span], start_s=start_s)
