"""A simulated night in a sleep study: a PSG and two wrist loggers, with the truth behind them."""

from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.errors import UsageError
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.recording import Acceleration, Ppg, Psg, Segment, Wrist
from wristsleep.dynamics.architecture import simulate_hypnograms
from wristsleep.simulation import sensors
from wristsleep.simulation.physiology import Physiology, simulate_physiology

PSG_START_S = 1_709_334_000.0
"""23:00 on 1 March 2024."""
DEVICES = ("left", "right")
ECG_HZ = 200

_WORN_BEYOND_S = 30.0
_LOOSE_STRAP_EVERY_S = 5400
_CANDIDATE_NIGHTS = 8
_HEALTHY_MIN = (76, 237, 67, 88)
"""Wake, Light, Deep and REM in Beattie 2017, Table 4."""


@dataclass(frozen=True)
class Design:
    """What to simulate."""

    hours: float = 8.0
    """The length of the PSG."""
    waking_hours: float = 0.0
    """How long the wrist devices are worn, out of bed, before the PSG starts."""
    rate_hz: float = 25.0
    """The nominal rate of the wrist logs."""
    offset_s: float | None = None
    """The wrist clock minus the PSG's, at the PSG's start. By default, within a minute of 0."""
    drift_ppm: float | None = None
    """Positive if the wrist clock runs fast. By default, within 200 of 0."""

    def __post_init__(self) -> None:
        for name, low, high in (
            ("hours", 0.1, 24),
            ("waking_hours", 0, 24),
            ("rate_hz", 10, 256),
            ("offset_s", -1e8, 1e8),
            ("drift_ppm", -1e4, 1e4),
        ):
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise UsageError(f"{name} must be from {low:g} to {high:g}, not {value:g}.")


@dataclass(frozen=True, eq=False)
class SimulatedWrist:
    """One logger's raw signals on its own clock, and what is wrong with them."""

    wrist: Wrist
    offset_s: float
    drift_ppm: float
    artefacts_s: Floats
    """When a loose strap drowns the pulse: rows of start and end, from the PSG's start."""


@dataclass(frozen=True, eq=False)
class SimulatedNight:
    """The hypnogram and physiology are timed from the PSG's start."""

    hypnogram: Hypnogram
    physiology: Physiology
    psg: Psg
    wrists: tuple[SimulatedWrist, ...]


def simulate_night(design: Design, seed: int | tuple[int, ...] = 0) -> SimulatedNight:
    """Return one person's night. The same design and seed always give the same one."""
    rng = np.random.default_rng(seed)
    hypnogram = _hypnogram(round(design.hours * 3600 / EPOCH_S), rng)
    start_s = -design.waking_hours * 3600 - _WORN_BEYOND_S
    body = simulate_physiology(hypnogram, start_s, hypnogram.end_s + _WORN_BEYOND_S, rng)
    ecg_mv = sensors.ecg_mv(body, np.arange(hypnogram.end_s * ECG_HZ) / ECG_HZ, rng)
    ecg = (Segment(PSG_START_S, ECG_HZ, ecg_mv.astype(np.float32)),)
    psg = Psg(PSG_START_S, hypnogram.end_s, Clock("local"), ecg=ecg, ecg_channel="ECG")
    wrists = tuple(_wrist(device, body, design, rng) for device in DEVICES)
    return SimulatedNight(hypnogram, body, psg, wrists)


def _hypnogram(epochs: int, rng: np.random.Generator) -> Hypnogram:
    """Of a few nights, take the one whose shares of the stages are most like a healthy sleeper's.

    The model that they come from describes insomnia, and some of its nights hardly sleep.
    """
    nights = simulate_hypnograms(_CANDIDATE_NIGHTS, int(rng.integers(2**32)), epochs)
    counts = np.array([np.bincount(night.collapse(4).stages, minlength=4) for night in nights])
    return nights[int(np.sqrt(counts * _HEALTHY_MIN).sum(axis=1).argmax())]


def _wrist(
    device: str, body: Physiology, design: Design, rng: np.random.Generator
) -> SimulatedWrist:
    offset_s, drift_ppm = round(rng.uniform(-60, 60), 3), round(rng.uniform(-200, 200), 1)
    offset_s = offset_s if design.offset_s is None else design.offset_s
    drift_ppm = drift_ppm if design.drift_ppm is None else design.drift_ppm
    # Real loggers miss their nominal rate a little, and do not sample quite evenly.
    time_s = np.arange(body.time_s[0], body.time_s[-1], rng.uniform(1, 1.004) / design.rate_hz)
    time_s += rng.uniform(-0.03, 0.03, len(time_s)) / design.rate_hz

    shaking_g = sensors.shaking_g(body, time_s, rng)
    artefact = 30 * shaking_g
    starts_s = rng.uniform(0, time_s[-1], 1 + int(time_s[-1] // _LOOSE_STRAP_EVERY_S))
    artefacts_s = np.sort(starts_s)[:, None] + [0, 20]
    for first, last in np.searchsorted(time_s, artefacts_s):
        artefact[first:last] += 3

    stamps_s = PSG_START_S + offset_s + time_s * (1 + drift_ppm / 1e6)
    wrist = Wrist(
        device,
        Clock("unix"),
        Acceleration(stamps_s, sensors.acceleration_g(shaking_g, design.rate_hz, rng)),
        ppg=Ppg(stamps_s, sensors.ppg_counts(body, time_s, artefact, design.rate_hz, rng)),
    )
    return SimulatedWrist(wrist, offset_s, drift_ppm, artefacts_s)
