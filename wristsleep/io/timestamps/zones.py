"""Local times into elapsed time, across daylight-saving changes."""

import itertools

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import DATED_S, Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.limits import DAY_S, MAX_DURATION_S

HOUR_S = 3600.0

_SLACK_S = 300.0
"""Rows this close in time are neighbours, even in a sparse log."""
_JITTER_S = 60.0
"""A step back of less than this is untidy logging, not a change of clock."""


def read_local(time_s: Floats, zone: str, name: object) -> tuple[Floats, Clock]:
    """Return a log's local times, given in the order of its rows, as elapsed seconds.

    Without a zone they stay local, and are refused if they show a change of the clocks.
    """
    if not len(time_s):
        return time_s, Clock("local").in_zone(zone, 0, 0)[0]
    if zone:
        return _localise(time_s, zone, name)
    _check_no_change(time_s, name)
    return time_s, Clock("local")


def _localise(time_s: Floats, zone: str, name: object) -> tuple[Floats, Clock]:
    """A device whose clock ran straight through a change keeps the offset it started with."""
    clock = Clock.of_zone(zone, *_bulk(time_s))
    unix_s = time_s - clock.utc_offsets[0][1]
    for (_, before), (at_s, after) in itertools.pairwise(clock.utc_offsets):
        low_s, high_s = at_s + min(before, after), at_s + max(before, after)
        inside = np.flatnonzero((time_s >= low_s) & (time_s < high_s))
        changed = time_s >= high_s
        if len(inside) and after > before:
            break  # These times never were, so the clock was not put forward.
        if len(inside):
            second = _second_pass(time_s, inside, low_s, high_s, name)
            if second is None:
                break
            changed[inside[second:]] = True
        np.subtract(unix_s, after - before, out=unix_s, where=changed)
    return unix_s, clock


def _check_no_change(time_s: Floats, name: object) -> None:
    """Refuse zone-less times that repeat or skip an hour on a night when clocks are changed."""
    first_s, last_s = _bulk(time_s)
    for day in range(int(first_s // DAY_S), int(last_s // DAY_S) + 2):
        date = np.datetime64(day, "D").item()
        if date.weekday() != 6 or date.month not in (3, 4, 9, 10, 11):
            continue
        night_s = time_s[(time_s >= day * DAY_S - 2 * HOUR_S) & (time_s < day * DAY_S + 5 * HOUR_S)]
        hours_s = day * DAY_S + HOUR_S * np.arange(-1, 4)
        if any(_repeats(night_s, hour_s) or _skips(night_s, hour_s) for hour_s in hours_s):
            raise WristsleepError(
                f"{name}: its local times repeat or skip an hour on {date}, as at a "
                "daylight-saving change. Give their zone, as in --timezone Europe/Paris."
            )


def middle(times: Floats) -> float:
    """Return a time among the bulk of them, without sorting them all."""
    sample = np.sort(times[:: max(1, len(times) // 101)])
    return float(sample[len(sample) // 2])


def _bulk(time_s: Floats) -> tuple[float, float]:
    """Return the first and the last time, strays apart."""
    first_s = max(time_s.min(), middle(time_s) - MAX_DURATION_S)
    last_s = min(time_s.max(), middle(time_s) + MAX_DURATION_S)
    return float(np.clip(first_s, *DATED_S)), float(np.clip(last_s, *DATED_S))


def _second_pass(
    time_s: Floats, inside: np.ndarray, low_s: float, high_s: float, name: object
) -> int | None:
    """Return how many rows of a repeated hour precede the change; None if it was not repeated."""
    back = np.flatnonzero(np.diff(time_s[inside]) < -_JITTER_S)
    if len(back) == 1:
        return int(back[0]) + 1
    if len(back) or _doubled(time_s, low_s, high_s):
        raise WristsleepError(
            f"{name}: the rows of the hour that daylight saving repeats are not in the order in "
            "which they were recorded. Export it unsorted, in UTC, or with offsets."
        )
    if not (time_s < low_s).any():
        return 0 if (time_s >= high_s).any() else len(inside)
    edges_s = time_s[inside].min() - low_s, high_s - time_s[inside].max()
    return None if max(edges_s) < _SLACK_S and (time_s >= high_s).any() else len(inside)


def _doubled(time_s: Floats, low_s: float, high_s: float) -> bool:
    """Tell whether an hour has twice the rows of its neighbours, as when both passes are sorted."""
    length_s = high_s - low_s
    counts, _ = np.histogram(time_s, 18, (low_s - length_s, high_s + length_s))
    before, during, after = np.split(counts, 3)
    if not (before[-1] and after[0] and during.min() > 3):
        return False
    return all(1.7 < np.median(during) / side.max() < 2.3 for side in (before, after))


def _repeats(night_s: Floats, hour_s: float) -> bool:
    back = np.flatnonzero(np.diff(night_s) < -_JITTER_S)
    inside = (night_s >= hour_s) & (night_s < hour_s + HOUR_S)
    once = len(back) == 1 and inside[back[0]] and inside[back[0] + 1]
    return bool(once) or _doubled(night_s, hour_s, hour_s + HOUR_S)


def _skips(night_s: Floats, hour_s: float) -> bool:
    edges_s = [hour_s - _JITTER_S, hour_s, hour_s + HOUR_S, hour_s + HOUR_S + _JITTER_S + 1]
    before, during, after = np.histogram(night_s, edges_s)[0]
    return bool(before > 0 and during == 0 and after > 0)
