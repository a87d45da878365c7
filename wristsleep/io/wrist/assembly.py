"""Assemble the pieces that any reader yields into one `Wrist`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.clock import DATED_S, Clock, Span, mismatch
from wristsleep.core.errors import WristsleepError, naming
from wristsleep.core.recording import RawReducer, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.wrist.checks import check_one_recording, check_restated, contested
from wristsleep.io.wrist.streams import RAW, NotInOrderError, SampleBuffer, tidy, usual_step_s

Piece = tuple[object, Wrist]
"""Some of a device's signals, after what messages call the file that they are from."""
ReducerFactory = Callable[[], RawReducer]

_SEAM_S = 10.0
"""Consecutive files of a raw signal may overlap by this much."""
_FEWEST_IN_SESSION = 1000
_DENSE_S, _WORN_S = 60.0, 1800.0


@dataclass
class _Stream:
    """One signal so far: held in buffers, or else passed on to a reducer."""

    kind: str
    empty: Any
    """The signal without its rows."""
    reducer: RawReducer | None
    buffers: dict[str, SampleBuffer] = field(default_factory=dict)
    spans: dict[object, Span] = field(default_factory=dict)
    clocks: dict[Clock, object] = field(default_factory=dict)
    idle: list[Span] = field(default_factory=list)
    last_s: float = -np.inf
    step: int = 1
    seen: int = 0
    session_from: int = 0

    def add(self, origin: object, signal: Any, days_s: Span) -> None:
        cut = ((max(a, days_s[0]), min(b, days_s[1])) for a, b in getattr(signal, "idle", ()))
        idle = tuple((start_s, end_s) for start_s, end_s in cut if start_s < end_s)
        signal = _rows(signal, (signal.time_s >= days_s[0]) & (signal.time_s < days_s[1]))
        if self.kind in RAW and len(signal.time_s) and signal.time_s[0] > self.last_s - _SEAM_S:
            signal = _rows(signal, signal.time_s > self.last_s)
        if self.reducer:
            signal = self._rising(origin, signal)
            if len(signal.time_s) or idle:
                self.reducer.add(replace(signal, idle=idle) if hasattr(signal, "idle") else signal)
        else:
            self.idle += idle
            self._hold(signal)
        if len(time_s := signal.time_s):
            self.spans[origin] = (self.spans.get(origin, time_s)[0], time_s[-1])
            self.last_s, self.seen = time_s[-1], self.seen + len(time_s)
            limits.check_samples(origin, self.seen)

    def _rising(self, origin: object, signal: Any) -> Any:
        """A reducer cannot take back what it was given, so any doubt has the signal read whole."""
        (values,) = (array for name, array in _arrays(signal).items() if name != "time_s")
        finite = np.isfinite(values)
        if not finite.all():
            signal = _rows(signal, finite.reshape(len(values), -1).all(axis=1))
        if not len(time_s := signal.time_s):
            return signal
        steps_s = np.diff(time_s, prepend=self.last_s if self.seen else time_s[0] - 1)
        if steps_s.min() < -_SEAM_S:
            raise NotInOrderError
        for row in np.flatnonzero(steps_s > limits.DAY_S).tolist():
            self.end_session(self.seen + row)
        limits.check_duration(origin, time_s[-1] - next(iter(self.spans.values()), time_s)[0])
        if steps_s.min() > 0:
            return signal
        return _rows(signal, np.unique(time_s, return_index=True)[1])

    def end_session(self, at: int) -> None:
        """A few samples that are days from any others are stray, and must be judged with all."""
        if at - self.session_from < _FEWEST_IN_SESSION:
            raise NotInOrderError
        self.session_from = at

    def _hold(self, signal: Any) -> None:
        kept = slice(-self.seen % self.step, None, self.step)
        for name, array in _arrays(signal).items():
            compact = self.kind in RAW and name != "time_s"
            self.buffers.setdefault(name, SampleBuffer(compact)).add(array[kept])
        while self.kind in RAW and len(self.buffers["time_s"]) > limits.MAX_HELD_SAMPLES:
            step_s = usual_step_s(self.buffers["time_s"].array()[-1000:])
            if not 0 < step_s <= 0.5 / limits.LOWEST_THINNED_HZ:
                break
            self.step *= 2
            for buffer in self.buffers.values():
                buffer.halve()

    def finish(self, name: str) -> tuple[Any, tuple[str, ...]]:
        held = {field: buffer.array() for field, buffer in self.buffers.items()}
        time_s = held.pop("time_s")
        # Axes that only some files of motion have are left out.
        absent = {field: None for field, array in held.items() if len(array) < len(time_s)}
        if self.kind in RAW:
            ((values_name, values),) = held.items()
            time_s, (held[values_name],), notes = tidy(name, time_s, values)
            signal = replace(self.empty, time_s=time_s, **held)
        else:
            # A beat's interval or a bin's axes may be unknown, so they follow by row number.
            signal = replace(self.empty, time_s=time_s, **held | absent)
            needed = [held[field] for field in ("counts", "bpm") if field in held]
            numbers = np.arange(len(time_s), dtype=np.int32)
            _, kept, notes = tidy(name, time_s, *needed, numbers, keep_repeats=not needed)
            if not np.array_equal(kept[-1], numbers):
                signal = _rows(signal, kept[-1])
        if self.step > 1:
            rate = f"{1 / usual_step_s(time_s):.3g} Hz"
            notes += (f"To fit in memory, the {self.kind} of {name} was thinned to {rate}.",)
        if hasattr(signal, "idle"):
            signal = replace(signal, idle=tuple(sorted(self.idle)))
        return signal, notes

    def check(self, name: str, clock: Clock, export: bool, restated: bool) -> None:
        if not restated:
            self._refuse_overlap(_SEAM_S if export or self.kind in RAW else 0.0)
        if self.session_from:
            self.end_session(self.seen)
        # Each plain table was checked by itself, where its rows have numbers.
        if export and not self.reducer:
            time_s, values = (buffer.array() for buffer in list(self.buffers.values())[:2])
            if self.kind == "heart_rate":
                check_restated(name, time_s, values, clock)
            elif self.kind != "motion":
                check_one_recording(name, self.kind, time_s, values, clock)

    def _refuse_overlap(self, seam_s: float) -> None:
        for earlier, later in pairwise(sorted(self.spans, key=self.spans.__getitem__)):
            if self.spans[later][0] <= self.spans[earlier][1] - seam_s:
                raise WristsleepError(
                    f"{later}: covers the same time as {earlier}. Keep one of them, or put each "
                    "device's files in a folder of its own, such as left/ and right/."
                )

    def clock(self) -> Clock:
        changes = sorted(change for clock in self.clocks for change in clock.utc_offsets)
        if not changes:
            return next(iter(self.clocks))
        later = (new for old, new in pairwise(changes) if new[1] != old[1])
        return Clock("zoned", (changes[0], *later))


def assemble(
    name: str,
    pieces: Iterable[Piece],
    settings: ReadingSettings,
    reducer: ReducerFactory | None = None,
    export: bool = True,
    one_file: bool = False,
) -> Wrist:
    """Return the pieces within the chosen days as one wrist, which may have no signal at all.

    With a `reducer`, raw signals are never held, and `NotInOrderError` asks for a reading without.
    A vendor's `export` may state a heart rate or a count twice, unless `one_file` holds a whole
    wear period; plain tables may not.
    """
    reducing = reducer() if reducer else None
    streams: dict[str, _Stream] = {}
    notes: list[str] = []
    off_wrist: list[Span] = []
    for origin, piece in pieces:
        notes += piece.notes
        off_wrist += piece.off_wrist
        days_s = chosen_days(settings, piece.clock) if export else (-np.inf, np.inf)
        for kind, signal in piece.signals.items():
            if kind not in streams:
                empty = _rows(signal, np.arange(0))
                streams[kind] = _Stream(kind, empty, reducing if kind in RAW else None)
            streams[kind].clocks.setdefault(piece.clock, origin)
            streams[kind].add(origin, signal, days_s)
            del signal
        del piece  # A whole table is one piece, which must not be held while the next is read.
    streams = {kind: stream for kind, stream in streams.items() if stream.seen}
    if not streams:
        return Wrist(notes=tuple(dict.fromkeys(notes)))
    spans_s = np.array([span for stream in streams.values() for span in stream.spans.values()])
    span = spans_s.min(), spans_s.max()
    clock = _common_clock(name, list(streams.values()), settings.timezone, span)
    if export and streams.keys() <= {"heart_rate", "motion"}:
        notes += _sparseness(streams.get("heart_rate"))
        _refuse_years(name, span, notes)
    signals = {}
    for kind, stream in streams.items():
        restated = export and not one_file and kind in ("heart_rate", "motion")
        stream.check(name, clock, export, restated)
        if not stream.reducer:
            signals[kind], more = stream.finish(name)
            notes += more
        if restated:
            signals[kind] = _uncontested(name, kind, signals[kind], clock, notes)
    wrist = Wrist(
        clock=clock,
        off_wrist=tuple(sorted(off_wrist)),
        notes=tuple(dict.fromkeys(notes)),
        **signals,
    )
    return reducing.finish(wrist) if reducing and streams.keys() & set(RAW) else wrist


def chosen_days(settings: ReadingSettings, clock: Clock) -> Span:
    """Return the start of the first day to read and the end of the last, on this clock."""

    def midnight_s(day: str, days_later: int) -> float:
        local_s = ((date.fromisoformat(day) - date(1970, 1, 1)).days + days_later) * limits.DAY_S
        return clock.shown_in(settings.timezone, local_s, local_s).to_unix(local_s)

    return (
        midnight_s(settings.first_day, 0) if settings.first_day else -np.inf,
        midnight_s(settings.last_day, 1) if settings.last_day else np.inf,
    )


def _uncontested(name: str, kind: str, signal: Any, clock: Clock, notes: list[str]) -> Any:
    """Leave out the stretches in which two sources take turns, which would pass for arousals."""
    values = signal.bpm if kind == "heart_rate" else signal.counts
    mixed = contested(name, kind, signal.time_s, values, clock)
    if mixed.any():
        (first,) = clock.format(signal.time_s[mixed][:1])
        notes.append(
            f"Two sources of {kind.replace('_', ' ')} take turns in {mixed.sum():,} samples, "
            f"the first at {first}. Those were left out."
        )
    return _rows(signal, ~mixed)


def _arrays(signal: Any) -> dict[str, Floats]:
    return {name: value for name, value in vars(signal).items() if isinstance(value, np.ndarray)}


def _rows(signal: Any, rows: Any) -> Any:
    """Return a signal's rows, chosen by a mask or by their numbers."""
    if rows.dtype == bool and rows.all():
        return signal
    return replace(signal, **{name: array[rows] for name, array in _arrays(signal).items()})


def _common_clock(name: str, streams: list[_Stream], zone: str, span: Span) -> Clock:
    """A file's own UTC offsets outrank the zone, which UTC alone does not."""
    (clock, origin), *others = (entry for stream in streams for entry in stream.clocks.items())
    for other_clock, other in others:
        if not clock.comparable(other_clock):
            with naming(name):
                raise mismatch((_called(origin), clock), (_called(other), other_clock))
    clocks = (stream.clock() for stream in streams)
    clock = max(clocks, key=lambda each: (each.has_local_zone, len(each.utc_offsets)))
    in_utc = clock.kind == "zoned" and not clock.has_local_zone
    return clock.shown_in(zone, *span) if in_utc else clock


def _called(origin: object) -> str:
    return f"file {origin.name}" if hasattr(origin, "name") else str(origin).removeprefix("The ")


def _sparseness(heart_rate: _Stream | None) -> list[str]:
    """Judge by time and not by samples, most of which a watch takes during workouts."""
    steps_s = np.diff(np.sort(heart_rate.buffers["time_s"].array())) if heart_rate else np.empty(0)
    sparse_s = steps_s[(steps_s > _DENSE_S) & (steps_s < _WORN_S)]
    if sparse_s.sum() <= steps_s[steps_s <= _DENSE_S].sum():
        return []
    return [
        f"Heart rate is mostly too sparse to stage: a sample every {np.median(sparse_s):.0f} s, "
        f"where one every {_DENSE_S:.0f} s is needed. Watches sample that often during a workout."
    ]


def _refuse_years(name: str, span: Span, notes: list[str]) -> None:
    if span[1] - span[0] > limits.MAX_DURATION_S:
        first, last = np.clip(span, *DATED_S).astype("M8[s]").astype("M8[D]")
        raise WristsleepError(
            f"{name}: runs from {first} to {last}, over the limit of "
            f"{limits.MAX_DURATION_S / limits.DAY_S:.0f} days for one recording. Choose the days "
            f"to read with --first-day and --last-day. {' '.join(dict.fromkeys(notes))}".rstrip()
        )
