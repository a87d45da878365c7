"""Which nights count, as far as their times and their hypnograms show."""

from collections.abc import Sequence

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.clock import Clock
from wristsleep.core.hypnogram import Night
from wristsleep.core.limits import DAY_S
from wristsleep.core.settings.periods import PeriodSettings
from wristsleep.core.stages import Stages, is_scored
from wristsleep.core.validity import Validity, count_exclusions

SAME_DAY_S = 14 * 3600.0
"""Main sleeps lie further apart than this, middle to middle, even across a change of shift."""
_DAYTIME_H = (8, 22)


def night_validities(nights: Sequence[Night], settings: PeriodSettings) -> list[Validity]:
    """Return each night's validity: as `stage` or its table gave it, or else from its hypnogram.

    Among a recording's dated periods, naps are told from main sleeps. Unscored time counts
    between the first scored epoch and the last, since a PSG runs on after its scoring ends.
    """
    dated: dict[tuple[str, str], list[int]] = {}
    for at, night in enumerate(nights):
        if night.validity is None and night.hypnogram.clock.is_dated:
            dated.setdefault((night.recording, night.device), []).append(at)
    naps = np.zeros(len(nights), bool)
    for own in (own for own in dated.values() if len(own) > 1):
        spans_s = np.array(
            [(nights[at].hypnogram.start_s, nights[at].hypnogram.end_s) for at in own]
        )
        short = np.diff(spans_s).ravel() < 60 * settings.longest_nap_min
        by_day = [
            daytime(span_s.mean(), nights[at].hypnogram.clock)
            for at, span_s in zip(own, spans_s, strict=True)
        ]
        naps[own] = outlasted(spans_s) | (short & np.array([each is not False for each in by_day]))
    return [
        night.validity or _of_hypnogram(night.hypnogram.stages, nap, settings)
        for night, nap in zip(nights, naps.tolist(), strict=True)
    ]


def valid_nights(
    nights: Sequence[Night], settings: PeriodSettings
) -> tuple[list[Night], dict[str, int]]:
    """Return the valid main sleeps, and the number of other periods by reason."""
    validities = night_validities(nights, settings)
    kept = [night for night, each in zip(nights, validities, strict=True) if not each.exclusion]
    return kept, count_exclusions(validities)


def outlasted(spans_s: Floats) -> Bools:
    """Mark the periods, given as starts and ends, that are not the longest of their day.

    The day is centred on each period, so it needs no clock and suits a day sleeper too.
    """
    middles_s, lengths_s = spans_s.mean(axis=1), spans_s[:, 1] - spans_s[:, 0]
    order = np.argsort(middles_s, kind="stable")
    firsts, lasts = np.searchsorted(
        middles_s[order], [middles_s - SAME_DAY_S, middles_s + SAME_DAY_S]
    )
    longest = [
        order[first + lengths_s[order[first:last]].argmax()]
        for first, last in zip(firsts, lasts, strict=True)
    ]
    return np.asarray(np.array(longest, int) != np.arange(len(order)))


def daytime(time_s: float, clock: Clock) -> bool | None:
    """Tell whether it is from 08:00 to 22:00; None if the clock does not show the local time."""
    if clock.kind not in ("local", "time_of_day") and not clock.has_local_zone:
        return None
    hour = (time_s + clock.offset_at(time_s)) % DAY_S / 3600
    return bool(_DAYTIME_H[0] <= hour < _DAYTIME_H[1])


def has_gaps(stages: Stages, settings: PeriodSettings) -> bool:
    """Tell whether too much of a period is unscored for its measures to stand for the whole."""
    unscored = np.count_nonzero(~is_scored(stages))
    return not len(stages) or 100 * int(unscored) > settings.most_unscored_pct * len(stages)


def _of_hypnogram(stages: Stages, nap: bool, settings: PeriodSettings) -> Validity:
    scored = np.flatnonzero(is_scored(stages))
    within = stages[scored[0] : scored[-1] + 1] if len(scored) else stages[:0]
    validity = Validity("nap" if nap else "main")
    return validity.flagged("gaps") if has_gaps(within, settings) else validity
