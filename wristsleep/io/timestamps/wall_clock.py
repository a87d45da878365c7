"""Times that cannot mean what they seem to: a date left behind, a 12-hour clock, bare digits."""

import numpy as np

from wristsleep.core.arrays import Floats, runs
from wristsleep.core.errors import WristsleepError
from wristsleep.core.limits import DAY_S
from wristsleep.io.timestamps.zones import HOUR_S

_OUT_OF_TURN = 0.15
"""Up to this share of a log's steps may go against its order, as events among stages do."""
_SLACK_S = 300.0
_FEWEST_MINUTES = 10
"""With fewer different minutes, a count of seconds could pass for clock digits by chance."""
_DIGITS = (
    ("hhmm", 0, 2359, 1),
    ("hhmmss", 0, 235959, 100),
    ("yymmddhhmm", 1e9, 4e9, 1),
    ("yymmddhhmmss", 1e11, 4e11, 100),
)
"""Each form, its least and greatest value, and the place value of its minutes."""


def advance_dates(local_s: Floats) -> None:
    """Move on by a day, in place, the rows that passed midnight and kept the evening's date."""
    ordered = in_rising_order(local_s)
    if ordered is None or not (np.diff(ordered) < -DAY_S / 2).any():
        return
    for start, end in zip(*runs(ordered // DAY_S), strict=True):
        own = ordered[start:end]
        if len(own) < 2 or (steps_s := np.diff(own)).min() >= -DAY_S / 2:
            continue
        later = own[steps_s.argmin() + 1 :]
        morning = later < own[0] - _SLACK_S
        # Rows that go on through the same times of day again are someone else's, or another night.
        if morning.mean() > 1 - _OUT_OF_TURN and morning[-1] and own[0] - later[-1] > HOUR_S / 2:
            later[morning] += DAY_S


def check_24_hours(local_s: Floats, name: object) -> None:
    """Refuse times without AM or PM that go round from 12 to 1, as only a 12-hour clock does."""
    if len(local_s) < 2 or (local_s[:: len(local_s) // 50 + 1] % DAY_S >= 13 * HOUR_S).any():
        return
    of_day_s = local_s % DAY_S
    if of_day_s.max() >= 13 * HOUR_S:
        return
    if _goes_round(local_s) or _fills_the_dial(of_day_s):
        raise WristsleepError(
            f"{name}: its times seem to be on a 12-hour clock without AM or PM, since they run on "
            "from 12 to 1. Write them on a 24-hour clock, or add AM and PM."
        )


def check_not_clock_digits(numbers: Floats, name: object) -> None:
    """Refuse numbers such as 223006, whose minutes never reach 60 although the hours pass."""
    if (numbers[:8] % 100 >= 60).any():
        return
    sample = np.floor(numbers[:: len(numbers) // 5000 + 1])
    for form, least, greatest, place in _DIGITS:
        if not least <= sample.min() <= sample.max() <= greatest:
            continue
        hours, minutes = np.divmod(sample // place, 100)
        possible = (sample % place < 60) & (minutes < 60) & (hours % 100 < 24)
        months = hours // 10**4 % 100
        possible &= least == 0 or (months >= 1) & (months <= 12) & (hours // 100 % 100 <= 31)
        passing = np.isin(np.diff(np.unique(hours % 100)), (1, 23)).any()
        if possible.all() and passing and len(np.unique(minutes)) >= _FEWEST_MINUTES:
            raise WristsleepError(
                f"{name}: its times, such as {sample[0]:.0f}, look like the digits of a clock "
                f"({form}). Write them as 2024-01-31 23:30:00. If they are seconds, call the "
                "column 'time_s'."
            )


def in_rising_order(time_s: Floats) -> Floats | None:
    """Return a view of the rows in the order of time, or None if they were shuffled."""
    back, on = (
        np.count_nonzero(time_s[1:] < time_s[:-1]),
        np.count_nonzero(time_s[1:] > time_s[:-1]),
    )
    if min(back, on) > max(1, _OUT_OF_TURN * (back + on)):
        return None
    return time_s if back <= on else time_s[::-1]


def _goes_round(local_s: Floats) -> bool:
    """Look for a step from 12:59 to 1:00, or from 11:59 to 12:00 of the next date."""
    if (ordered := in_rising_order(local_s)) is None:
        return False
    (jumps,) = np.nonzero(np.abs(np.diff(ordered)) > 9 * HOUR_S)
    before_s, steps_s = ordered[jumps] % DAY_S, ordered[jumps + 1] - ordered[jumps]
    back = (before_s >= 11 * HOUR_S) & (steps_s > -12 * HOUR_S) & (steps_s < -9 * HOUR_S)
    noon = (before_s < 12 * HOUR_S) & (before_s + steps_s >= DAY_S + 12 * HOUR_S)
    return bool((back | (noon & (np.abs(steps_s - DAY_S) < _SLACK_S))).any())


def _fills_the_dial(of_day_s: Floats) -> bool:
    """Sorted, such times run from exactly 1:00 to exactly 12:59, with a hole between."""
    from_one = 0 <= of_day_s.min() - HOUR_S < _SLACK_S
    to_one = 13 * HOUR_S - of_day_s.max() < _SLACK_S
    return bool(from_one and to_one and np.diff(np.sort(of_day_s)).max() > HOUR_S / 2)
