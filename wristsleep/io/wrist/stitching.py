"""Join the pieces that a device's reader yields into one `Wrist`, in bounded memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.clock import DATED_S, Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.tables.sources import Source
from wristsleep.io.wrist.streams import RAW, select, tidy, usual_step_s

_VALUES = {
    "acceleration": "xyz_g",
    "ppg": "value",
    "motion": "counts",
    "beats": "interval_s",
    "heart_rate": "bpm",
}
_SEAM_S = 10.0
"""Consecutive files may overlap by this much."""
_DENSE_S, _WORN_S = 60.0, 1800.0


@dataclass
class _Stream:
    """One signal so far. A bytearray grows in place, where joining arrays would need them twice."""

    kind: str
    first: Any
    times: bytearray = field(default_factory=bytearray)
    values: bytearray = field(default_factory=bytearray)
    spans: dict[Source, tuple[float, float]] = field(default_factory=dict)
    idle: list[tuple[float, float]] = field(default_factory=list)
    step: int = 1
    seen: int = 0

    def add(self, source: Source, time_s: Floats, values: Floats) -> None:
        if len(time_s) and self.times and self.kind in RAW:
            last_s = self._arrays()[0][-1]
            if last_s - _SEAM_S < time_s[0] <= last_s:
                time_s, values = select([time_s, values], time_s > last_s)
        if not len(time_s):
            return
        self.spans[source] = (self.spans.get(source, time_s)[0], time_s[-1])
        kept = slice(-self.seen % self.step, None, self.step)
        self.seen += len(time_s)
        limits.check_samples(source, self.seen)
        self.times += time_s[kept].astype(np.float64, copy=False).tobytes()
        self.values += values[kept].astype(self._dtype, copy=False).tobytes()
        long = self.kind in RAW and len(self.times) > 8 * limits.MAX_HELD_SAMPLES
        if long and 0 < usual_step_s(self._arrays()[0][-1000:]) <= 0.5 / limits.LOWEST_THINNED_HZ:
            self.step *= 2
            self.times = bytearray(self._arrays()[0][::2].data)
            values = np.frombuffer(self.values, self._dtype).reshape(-1, *values.shape[1:])
            self.values = bytearray(values[::2].data)

    def finish(self, name: str) -> tuple[Any, tuple[str, ...]]:
        if self.kind in (*RAW, "beats"):
            self._refuse_overlap()
        time_s, values = self._arrays()
        if self.kind == "beats":
            # tidy drops rows with a missing value, but a beat's interval may be unknown.
            time_s, (row,), notes = tidy(
                name, time_s, np.arange(len(time_s)) * 1.0, keep_repeats=True
            )
            values = values[row.astype(int)]
        else:
            time_s, (values,), notes = tidy(name, time_s, values)
        if self.step > 1:
            notes += (
                f"To fit in memory, the {self.kind} of {name} was thinned to "
                f"{1 / usual_step_s(time_s):.3g} Hz.",
            )
        idle: dict[str, Any] = {"idle": tuple(sorted(self.idle))} if self.idle else {}
        return replace(self.first, time_s=time_s, **{_VALUES[self.kind]: values}, **idle), notes

    @property
    def _dtype(self) -> Any:
        return np.float32 if self.kind in RAW else np.float64

    def _arrays(self) -> tuple[Floats, Floats]:
        values = np.frombuffer(self.values, self._dtype)
        shape = (-1, 3) if self.kind == "acceleration" else (-1,)
        return np.frombuffer(self.times), values.reshape(shape)

    def _refuse_overlap(self) -> None:
        for earlier, later in pairwise(sorted(self.spans, key=self.spans.__getitem__)):
            if self.spans[later][0] < self.spans[earlier][1] - _SEAM_S:
                raise WristsleepError(
                    f"{later}: covers the same time as {earlier}. Keep one of them, or put each "
                    "device's files in a folder of its own, such as left/ and right/."
                )


def stitch(name: str, parts: Iterable[tuple[Source, Wrist]], settings: ReadingSettings) -> Wrist:
    """Return all the parts within the chosen days as one wrist, which may have no signal at all."""
    streams: dict[str, _Stream] = {}
    clocks: dict[Clock, None] = {}
    notes: tuple[str, ...] = ()
    for source, part in parts:
        notes += part.notes
        from_s, to_s = chosen_days(settings, part.clock)
        for kind, values_name in _VALUES.items():
            if signal := getattr(part, kind):
                clocks[part.clock] = None
                stream = streams.setdefault(kind, _Stream(kind, signal))
                inside = (signal.time_s >= from_s) & (signal.time_s < to_s)
                stream.add(source, *select([signal.time_s, getattr(signal, values_name)], inside))
                idle = ((max(a, from_s), min(b, to_s)) for a, b in getattr(signal, "idle", ()))
                stream.idle += [(start_s, end_s) for start_s, end_s in idle if start_s < end_s]
    filled = {kind: stream for kind, stream in streams.items() if stream.times}
    if not filled:
        return Wrist()
    first_s = min(span[0] for stream in filled.values() for span in stream.spans.values())
    last_s = max(span[1] for stream in filled.values() for span in stream.spans.values())
    if filled.keys() <= {"heart_rate", "motion"}:
        notes += _sparseness(filled.get("heart_rate"))
        _refuse_years(name, first_s, last_s, notes)
    signals = {}
    for kind, stream in filled.items():
        signals[kind], more = stream.finish(name)
        notes += more
    clock = _common_clock(name, list(clocks), settings.timezone, first_s, last_s)
    return Wrist(clock=clock, notes=tuple(dict.fromkeys(notes)), **signals)


def chosen_days(settings: ReadingSettings, clock: Clock) -> tuple[float, float]:
    """Return the start of the first day to read and the end of the last, on this clock."""

    def midnight_s(day: str, days_later: int) -> float:
        local_s = ((date.fromisoformat(day) - date(1970, 1, 1)).days + days_later) * limits.DAY_S
        return clock.shown_in(settings.timezone, local_s, local_s).to_unix(local_s)

    return (
        midnight_s(settings.first_day, 0) if settings.first_day else -np.inf,
        midnight_s(settings.last_day, 1) if settings.last_day else np.inf,
    )


def _common_clock(
    name: str, clocks: list[Clock], zone: str, first_s: float, last_s: float
) -> Clock:
    if len({clock.kind for clock in clocks}) > 1:
        raise WristsleepError(
            f"{name}: only some of its files give a date and a zone. Keep those of one session, "
            "or give the zone, as in --timezone Europe/Paris."
        )
    if clocks[0].kind != "zoned":
        return clocks[0]
    if zone:
        return Clock.of_zone(zone, first_s, last_s)
    changes = sorted(change for clock in clocks for change in clock.utc_offsets)
    return Clock(
        "zoned", (changes[0], *(new for old, new in pairwise(changes) if new[1] != old[1]))
    )


def _sparseness(heart_rate: _Stream | None) -> tuple[str, ...]:
    """Judge by time and not by samples, most of which a watch takes during workouts."""
    steps_s = np.diff(np.sort(np.frombuffer(heart_rate.times))) if heart_rate else np.empty(0)
    sparse_s = steps_s[(steps_s > _DENSE_S) & (steps_s < _WORN_S)]
    if sparse_s.sum() <= steps_s[steps_s <= _DENSE_S].sum():
        return ()
    return (
        f"Heart rate is mostly too sparse to stage: a sample every {np.median(sparse_s):.0f} s, "
        f"where one every {_DENSE_S:.0f} s is needed. Watches sample that often during a workout.",
    )


def _refuse_years(name: str, first_s: float, last_s: float, notes: tuple[str, ...]) -> None:
    if last_s - first_s > limits.MAX_DURATION_S:
        first, last = np.clip([first_s, last_s], *DATED_S).astype("M8[s]").astype("M8[D]")
        raise WristsleepError(
            f"{name}: runs from {first} to {last}, over the limit of "
            f"{limits.MAX_DURATION_S / limits.DAY_S:.0f} days for one recording. Choose the days "
            f"to read with --first-day and --last-day. {' '.join(dict.fromkeys(notes))}".rstrip()
        )
