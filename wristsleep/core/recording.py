"""The signals of one recording.

Times are float64 seconds on the owner's `Clock`, in rising order. A gap is a jump in time.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.hypnogram import Covariates, Hypnogram

Spans = tuple[tuple[float, float], ...]
"""Stretches of time, each as (start_s, end_s)."""


@dataclass(frozen=True, eq=False)
class Acceleration:
    """Raw acceleration, gravity included: samples by x, y, z."""

    time_s: Floats
    xyz_g: Floats
    idle: Spans = ()
    """Gaps that the device declares to be stillness."""


@dataclass(frozen=True, eq=False)
class Motion:
    """Movement per bin; `time_s` is each bin's start."""

    time_s: Floats
    bin_s: float
    counts: Floats
    xyz_g: Floats | None = None
    steps: bool = False
    """The counts are steps: they show being up, but miss the movements made in bed."""


@dataclass(frozen=True, eq=False)
class Ppg:
    """A raw photoplethysmogram, of any scale and either polarity."""

    time_s: Floats
    value: Floats


@dataclass(frozen=True, eq=False)
class Beats:
    """Heartbeats, each with the interval that it ends.

    An interval is NaN where it is unknown, spans a gap or was screened out.
    """

    time_s: Floats
    interval_s: Floats


@dataclass(frozen=True, eq=False)
class HeartRate:
    """Heart rate as a device reports it."""

    time_s: Floats
    bpm: Floats


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of evenly sampled signal without a gap."""

    start_s: float
    rate_hz: float
    value: Floats


@dataclass(frozen=True, eq=False)
class Ecg:
    """An electrocardiogram that stands in for a wrist's heart signal."""

    time_s: Floats
    """Of its first and its last sample."""
    segments: tuple[Segment, ...]
    """Their starts count from the first sample."""


@dataclass(frozen=True, eq=False)
class ReducedAcceleration:
    """What is kept of raw acceleration that is never held whole."""

    time_s: Floats
    """Of its first and its last sample."""
    motion: Motion
    moving_s: Floats
    """The start of each second with too much movement for a pulse to be trusted."""
    slow: bool
    """Whether it was sampled too slowly for true counts."""


@dataclass(frozen=True, eq=False)
class ReducedPpg:
    """What is kept of a raw PPG that is never held whole."""

    time_s: Floats
    """Of its first and its last sample."""
    pulses: Beats
    """Unscreened, since the acceleration may come from another device."""
    counted_s: Floats
    samples: Floats
    """How many samples there were from each of the times `counted_s` to the next."""


Signal = Acceleration | ReducedAcceleration | Motion | Ppg | ReducedPpg | Ecg | Beats | HeartRate
MOTION_SIGNALS = ("acceleration", "reduced_acceleration", "motion")
HEART_SIGNALS = ("ppg", "reduced_ppg", "ecg", "beats", "heart_rate")
"""The fields of a `Wrist` that hold signals."""


@dataclass(frozen=True, eq=False)
class Wrist:
    """Whatever one device recorded."""

    device: str = ""
    """Empty where the recording has only one device."""
    clock: Clock = field(default_factory=Clock)
    acceleration: Acceleration | None = None
    motion: Motion | None = None
    ppg: Ppg | None = None
    beats: Beats | None = None
    heart_rate: HeartRate | None = None
    off_wrist: Spans = ()
    formats: tuple[str, ...] = ()
    """What the files were recognised as."""
    notes: tuple[str, ...] = ()
    """What the user should be told about this input."""
    reduced_acceleration: ReducedAcceleration | None = None
    reduced_ppg: ReducedPpg | None = None
    """These two stand for raw signals that were reduced as they were read, until preprocessing."""
    ecg: Ecg | None = None
    """Only in a recording that has no wrist device: that of its PSG or its patch."""

    @property
    def signals(self) -> dict[str, Signal]:
        """The signals that were recorded, by the name of their field."""
        kinds = (*MOTION_SIGNALS, *HEART_SIGNALS)
        return {kind: signal for kind in kinds if (signal := getattr(self, kind))}

    @property
    def has_heart(self) -> bool:
        """Whether the heart was recorded in any way."""
        return any(kind in HEART_SIGNALS for kind in self.signals)

    @property
    def has_motion(self) -> bool:
        """Whether movement was recorded in any way."""
        return any(kind in MOTION_SIGNALS for kind in self.signals)

    @property
    def has_signal(self) -> bool:
        """Whether anything was recorded."""
        return bool(self.signals)

    @property
    def span_s(self) -> tuple[float, float]:
        """The first and the last time of the signals."""
        times_s = [signal.time_s for signal in self.signals.values()]
        return min(time_s[0] for time_s in times_s), max(time_s[-1] for time_s in times_s)

    def map_times(self, convert: Callable[[Floats], Floats], clock: Clock) -> "Wrist":
        """Return the wrist on another clock. Durations, such as beat intervals, are kept."""

        def spans(before: Spans) -> Spans:
            return tuple(map(tuple, convert(np.array(before)).tolist()))

        def moved(signal: Any) -> Any:
            changes: dict[str, Any] = {}
            for name, value in vars(signal).items():
                if name in ("time_s", "moving_s", "counted_s"):
                    changes[name] = convert(value)
                elif name == "idle":
                    changes[name] = spans(value)
                elif isinstance(value, Motion | Beats):
                    changes[name] = moved(value)
            return replace(signal, **changes)

        signals = {kind: moved(signal) for kind, signal in self.signals.items()}
        return replace(self, clock=clock, off_wrist=spans(self.off_wrist), **signals)


class RawReducer(Protocol):
    """Reduces one device's raw signals as they are read, so that they are never held whole."""

    def add(self, piece: Acceleration | Ppg) -> None:
        """Take the next samples of a signal. They are finite, and later than all before."""

    def finish(self, wrist: Wrist) -> Wrist:
        """Return the device's other signals together with what the raw ones were reduced to."""


@dataclass(frozen=True, eq=False)
class Psg:
    """The parts of a polysomnogram that wristsleep uses. Its patient fields are never read."""

    start_s: float
    duration_s: float
    clock: Clock = field(default_factory=Clock)
    start_known: bool = True
    """False where the header's start is impossible or withheld."""
    ecg: tuple[Segment, ...] = ()
    ecg_channel: str = ""
    cut_short: bool = False
    """Whether the file ends before its header says that it does."""
    notes: tuple[str, ...] = ()
    alone: bool = False
    """Its own signals are the recording's wrist, so there are no clocks to align."""


@dataclass(frozen=True, eq=False)
class Recording:
    """One night or wear period. The hypnogram is on the PSG's clock, where there is a PSG."""

    name: str
    subject: str
    wrists: tuple[Wrist, ...]
    psg: Psg | None = None
    hypnogram: Hypnogram | None = None
    covariates: Covariates = field(default_factory=dict)
