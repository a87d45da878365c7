"""When people sleep: dates, clock times, and their statistics on the circle."""

import math

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.hypnogram import Covariates, Night
from wristsleep.core.limits import DAY_S
from wristsleep.core.settings.people import WEEKDAYS

DAYS = ("date", "weekday")
CLOCK_TIMES = ("onset", "offset", "midpoint")
_THURSDAY = 3
"""The weekday on which Unix time begins."""
_RADIANS_PER_S = 2 * math.pi / DAY_S


def local_clock(clock: Clock, covariates: Covariates, zone: str, span_s: Floats) -> Clock:
    """Return the clock that the wearer lived by. A recording's `timezone` outranks `zone`."""
    own = covariates.get("timezone")
    return clock.shown_in(own if own and isinstance(own, str) else zone, span_s[0], span_s[-1])


def night_timing(night: Night, sol_min: float, spt_min: float, zone: str) -> list[str | None]:
    """Return the `DAYS` and the `CLOCK_TIMES`, as far as the night's clock tells them.

    `date` is that of the noon before the period's middle, and `weekday` the day on which it ends.
    """
    hypnogram = night.hypnogram
    if hypnogram.clock.kind == "seconds":
        return [None] * len(DAYS + CLOCK_TIMES)
    span_s = np.array([hypnogram.start_s, hypnogram.end_s])
    clock = local_clock(hypnogram.clock, night.covariates, zone, span_s)
    asleep_s = span_s[0] + 60 * (sol_min + spt_min * np.array([0, 1, 0.5]))
    times_s = np.array([span_s.mean(), span_s[1], *asleep_s])
    middle_s, end_s, *clock_s = times_s + clock.offset_at(times_s)
    date = str(np.datetime64(int((middle_s - DAY_S / 2) // DAY_S), "D"))
    weekday = WEEKDAYS[int(end_s // DAY_S + _THURSDAY) % 7]
    return [*((date, weekday) if clock.is_dated else (None, None)), *map(clock_text, clock_s)]


def clock_text(time_s: float) -> str | None:
    """Return a time of day as HH:MM:SS."""
    if math.isnan(time_s):
        return None
    minutes, seconds = divmod(round(time_s) % int(DAY_S), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


def clock_seconds(texts: pd.Series) -> Floats:
    """Undo `clock_text`."""
    return pd.to_timedelta(texts.astype(object)).dt.total_seconds().to_numpy(float)


def circular_mean_s(times_s: Floats) -> float:
    """Return the mean direction of the known times of day; NaN if they cancel out."""
    resultant = _mean_resultant(times_s)
    return (
        float(np.angle(resultant)) / _RADIANS_PER_S % DAY_S if abs(resultant) > 1e-9 else math.nan
    )


def circular_sd_s(times_s: Floats) -> float:
    """Return the circular standard deviation, sqrt(-2 ln R), of two or more known times."""
    length = min(abs(_mean_resultant(times_s)), 1)
    if np.isfinite(times_s).sum() < 2 or length <= 1e-9:
        return math.nan
    return math.sqrt(abs(2 * math.log(length))) / _RADIANS_PER_S


def circular_difference_s(one_s: float, other_s: float) -> float:
    """Return by how much one time of day is later than another, from -12 h to 12 h."""
    return (one_s - other_s + DAY_S / 2) % DAY_S - DAY_S / 2


def _mean_resultant(times_s: Floats) -> complex:
    known_s = times_s[np.isfinite(times_s)]
    return complex(np.exp(1j * _RADIANS_PER_S * known_s).mean()) if len(known_s) else 0j
