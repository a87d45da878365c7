"""The separate nights of a hypnogram that holds several."""

from dataclasses import replace

import numpy as np

from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.stages import Stage, is_asleep, is_scored

NIGHT_GAP_S = 3 * 3600
"""Where nothing is scored for this long, one night has ended."""
LONGEST_NIGHT_S = 16 * 3600
"""A reference that lasts longer covers the day too, and so does not tell the time in bed."""
LEAST_SCORED = 0.9
"""The share of a night that its reference must score, to be measured in its place."""
LEAST_OVERLAP = 2 / 3
"""The share of a period that a reference's own night must cover, not to have been cut short."""


def scored_nights(hypnogram: Hypnogram) -> list[slice]:
    """Return each night's epochs, from its first scored one to its last."""
    scored = np.flatnonzero(hypnogram.stages != Stage.UNSCORED)
    if 0 < len(scored) == len(hypnogram):
        return [slice(0, len(scored))]
    days = np.flatnonzero(np.diff(scored) > NIGHT_GAP_S / hypnogram.epoch_s)
    return [slice(night[0], night[-1] + 1) for night in np.split(scored, days + 1) if len(night)]


def cut(hypnogram: Hypnogram, span: slice) -> Hypnogram:
    """Return some of the epochs, at their own times."""
    start_s = hypnogram.start_s + span.start * hypnogram.epoch_s
    return replace(hypnogram, stages=hypnogram.stages[span], start_s=start_s)


def reference_night(night: Night) -> Hypnogram | None:
    """Return what PSG scored of this night, or None if that is too little.

    PSG's measures must not depend on the wrist, so they are of PSG's own night, even where the
    detected period is shorter or longer. Only a diary's times in bed hold for both.
    """
    if (within := night.reference) is None:
        return None
    own = None if night.bounds_source == "diary" else _own_night(within, night.whole_reference)
    reference = own or within
    scored = np.count_nonzero(is_scored(reference.stages))
    return reference if scored >= LEAST_SCORED * len(reference) else None


def _own_night(within: Hypnogram, whole: Hypnogram | None) -> Hypnogram | None:
    """Return the scored night that covers a period, if most of its sleep lies in that period."""
    whole = whole or within
    for scored in (cut(whole, span) for span in scored_nights(whole)):
        asleep = is_asleep(scored.stages)
        shared = asleep[slice(*scored.time_s.searchsorted([within.start_s, within.end_s]))]
        if (
            scored.end_s - scored.start_s <= LONGEST_NIGHT_S
            and len(shared) >= LEAST_OVERLAP * len(within)
            and np.count_nonzero(shared) >= np.count_nonzero(asleep) / 2
        ):
            return scored
    return None
