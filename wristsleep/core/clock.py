"""Clocks: what an input's times mean, how to write them, and how to move them to another clock."""

from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wristsleep.core.arrays import Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.core.limits import DAY_S

ClockKind = Literal["seconds", "time_of_day", "unix", "local", "zoned"]
Span = tuple[float, float]
"""A start and an end, in seconds."""

DATED_S = (-2.2e9, 3.2e10)
"""Roughly the years 1900 to 3000, outside which a time is no date."""

_DESCRIPTIONS = {
    "seconds": "plain seconds",
    "time_of_day": "times of day",
    "unix": "Unix time",
    "local": "local time",
    "zoned": "time with a zone",
}


@dataclass(frozen=True)
class Clock:
    """The meaning of a `time_s` value, which is always elapsed seconds.

    - `seconds`: from an origin that the recording's files share.
    - `time_of_day`: from the midnight before the first row, whose date another file must supply.
    - `unix`: Unix time, written as a number.
    - `local`: dates and times without a zone, read as if they were UTC.
    - `zoned`: Unix time, written as ISO 8601 with the offset then in force.
    """

    kind: ClockKind = "seconds"
    utc_offsets: tuple[tuple[float, int], ...] = ()
    """For `zoned`: (from this Unix time, offset in s). The first also holds before its time."""

    @classmethod
    def of_zone(cls, zone: str, first_s: float, last_s: float) -> "Clock":
        """Return the clock of a named zone, with every change of offset between two times."""
        first, last = np.clip([first_s - 2 * DAY_S, last_s + 3 * DAY_S], *DATED_S).astype(int)
        days_s = np.arange(first, last + 1, int(DAY_S))
        offsets_s = _zone_offsets_s(zone, days_s)
        changes = [(float(first), int(offsets_s[0]))]
        for day in np.flatnonzero(np.diff(offsets_s)):
            minutes_s = np.arange(days_s[day] // 60, days_s[day + 1] // 60 + 2) * 60
            changed = _zone_offsets_s(zone, minutes_s) != offsets_s[day]
            changes.append((float(minutes_s[changed.argmax()]), int(offsets_s[day + 1])))
        return cls("zoned", tuple(changes))

    @property
    def description(self) -> str:
        """The kind of clock in words, for messages."""
        return _DESCRIPTIONS[self.kind]

    @property
    def is_dated(self) -> bool:
        """Whether a time on this clock tells its date."""
        return self.kind in ("unix", "local", "zoned")

    @property
    def has_local_zone(self) -> bool:
        """Whether the clock has a UTC offset that shows the local time. UTC may be anywhere."""
        return any(offset_s for _, offset_s in self.utc_offsets)

    def comparable(self, other: "Clock") -> bool:
        """Tell whether equal numbers on the two clocks are the same moment."""
        return self == other or {self.kind, other.kind} <= {"unix", "zoned"}

    @overload
    def offset_at(self, time_s: float) -> float: ...
    @overload
    def offset_at(self, time_s: Floats) -> Floats: ...
    def offset_at(self, time_s: float | Floats) -> float | Floats:
        """Return the UTC offset in force at each time, in seconds; 0 on a clock without a zone."""
        since_s, offsets_s = self._changes()
        return _like(time_s, offsets_s[np.searchsorted(since_s[1:], time_s, "right")])

    @overload
    def to_unix(self, local_s: float) -> float: ...
    @overload
    def to_unix(self, local_s: Floats) -> Floats: ...
    def to_unix(self, local_s: float | Floats) -> float | Floats:
        """Return wall-clock times as times on this clock.

        In an hour that daylight saving repeats or skips, the earlier offset holds (PEP 495).
        """
        since_s, offsets_s = self._changes()
        changed_s = since_s[1:] + np.maximum(offsets_s[:-1], offsets_s[1:])
        return _like(local_s, local_s - offsets_s[np.searchsorted(changed_s, local_s, "right")])

    def in_zone(self, zone: str, first_s: float, last_s: float) -> tuple["Clock", float]:
        """Give a local clock its zone. Return the new clock, and what to add to each time.

        One shift serves a whole span, since a device's clock keeps the offset that it started with.
        """
        if self.kind != "local" or not zone:
            return self, 0.0
        clock = Clock.of_zone(zone, first_s, last_s)
        return clock, clock.to_unix(first_s) - first_s

    def shown_in(self, zone: str, first_s: float, last_s: float) -> "Clock":
        """Give Unix time and UTC a zone, for whatever shows the time of day. No time moves.

        A file's own UTC offset outranks the zone.
        """
        if zone and self.kind in ("unix", "zoned") and not self.has_local_zone:
            return Clock.of_zone(zone, first_s, last_s)
        return self

    def format(self, time_s: ArrayLike) -> NDArray[Any]:
        """Return times as the input wrote them: seconds as numbers, dates as ISO 8601 text."""
        time_s = np.asarray(time_s, np.float64)
        if self.kind not in ("local", "zoned"):
            return time_s.round(6)
        offsets_s = self.offset_at(time_s)
        local_ms = np.round((time_s + offsets_s) * 1e3).astype(np.int64)
        unit: Literal["ms", "s"] = "ms" if (local_ms % 1000).any() else "s"
        text: NDArray[np.str_] = np.datetime_as_string(local_ms.astype("datetime64[ms]"), unit)
        if self.kind == "local" or not len(text):
            return text
        minutes, which = np.unique(np.round(offsets_s / 60).astype(int), return_inverse=True)
        suffixes = [f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes]
        return np.char.add(text, np.array(suffixes)[which])

    def _changes(self) -> Floats:
        return np.array(self.utc_offsets or [(0, 0)], float).T


TIME_OF_DAY = Clock("time_of_day")


def place(
    times_s: ArrayLike,
    source: Clock,
    target: Clock,
    near: Span,
    names: tuple[str, str],
    origin_s: float | None = None,
) -> Floats:
    """Return times of the `source` clock on the `target` clock, which supplies what they lack.

    Times of day take the day that puts most of them inside `near`, and local times take the
    target's zone. Plain seconds count from `origin_s`, if there is one. `names` are what the two
    clocks belong to, for the message when they cannot be joined.
    """
    times_s = np.asarray(times_s, np.float64)
    if source == TIME_OF_DAY and target.kind in ("time_of_day", "local", "zoned"):
        return _on_best_day(times_s, target, near, names[0])
    if source.comparable(target):
        return times_s
    if source.kind == "local" and target.has_local_zone:
        return target.to_unix(times_s)
    if source.kind == "seconds" and origin_s is not None:
        return np.asarray(origin_s + times_s)
    raise mismatch((names[0], source), (names[1], target))


def mismatch(first: tuple[str, Clock], second: tuple[str, Clock]) -> WristsleepError:
    """Return the error for two named things whose clocks cannot be compared."""
    (one, one_clock), (other, other_clock) = first, second
    fix = "Write the times of both in the same way."
    if one_clock.is_dated and other_clock.is_dated:
        fix = "Give the zone of the local times, as in --timezone Europe/Paris."
    return WristsleepError(
        f"The {one} uses {one_clock.description} and the {other} uses {other_clock.description}, "
        f"so they cannot be joined. {fix}"
    )


def check_overlap(one: str, one_s: Span, other: str, other_s: Span, clock: Clock) -> None:
    """Refuse two named spans on one clock that have no time in common."""
    if one_s[0] > other_s[1] or other_s[0] > one_s[1]:
        shown = clock.format(np.clip(np.round([*one_s, *other_s]), -1e11, 1e11))
        raise WristsleepError(
            f"The {one} ({shown[0]} to {shown[1]}) and the {other} ({shown[2]} to {shown[3]}) "
            "do not overlap. Check that they are of one night and on one clock."
        )


def _on_best_day(times_s: Floats, clock: Clock, near: Span, name: str) -> Floats:
    first_s, last_s = float(times_s.min()), float(times_s.max())
    days = np.arange(near[0] // DAY_S - 2, near[1] // DAY_S + 2) - first_s // DAY_S
    starts_s = clock.to_unix(first_s + DAY_S * days)
    inside_s = np.minimum(starts_s + last_s - first_s, near[1]) - np.maximum(starts_s, near[0])
    second_s, most_s = np.sort(inside_s)[-2:]
    if second_s > 0.5 * most_s > 0:
        raise WristsleepError(
            f"The {name} has times of day, which fit several days of the recording. Give it dates."
        )
    return clock.to_unix(times_s + DAY_S * float(days[inside_s.argmax()]))


def _zone_offsets_s(zone: str, unix_s: NDArray[np.int64]) -> NDArray[np.int64]:
    import pandas as pd  # Here, so that `--help` and the settings need not load it.

    moments = pd.DatetimeIndex(unix_s.astype("datetime64[s]")).tz_localize("UTC")
    return moments.tz_convert(zone).tz_localize(None).to_numpy().astype(np.int64) - unix_s


def _like(given: float | Floats, result: Any) -> float | Floats:
    return np.asarray(result) if np.ndim(given) else float(result)
