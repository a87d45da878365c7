"""A sleeper's movements, breathing and heartbeats, given the stages.

The stage means are rounded from the sleep-accel nights where those can show them (movement, and
the level and slow variability of heart rate). The rest are merely plausible.
"""

import math
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.stages import Stage
from wristsleep.signals.windows import moving_mean, triangular_mean

RATE_HZ = 4
"""Of the smooth traces."""


Value = TypeVar("Value")


class _State(NamedTuple, Generic[Value]):
    """Heart-rate terms are shares of the sleeper's usual rate."""

    level: Value
    wander: Value
    pressure_wave: Value
    sinus_arrhythmia: Value
    breathing_irregularity: Value
    movements_per_epoch: Value
    movement_s: Value


_STATES = {
    Stage.WAKE: _State(0.09, 0.035, 0.026, 0.020, 0.14, 0.9, 4.0),
    Stage.N1: _State(0.01, 0.028, 0.026, 0.030, 0.10, 0.04, 1.5),
    Stage.N2: _State(-0.02, 0.016, 0.018, 0.038, 0.05, 0.015, 2.0),
    Stage.DEEP: _State(-0.01, 0.005, 0.008, 0.042, 0.025, 0.003, 2.0),
    Stage.REM: _State(0.06, 0.050, 0.026, 0.022, 0.16, 0.04, 1.0),
}
_OUT_OF_BED = _State(0.28, 0.06, 0.030, 0.014, 0.16, 2.5, 6.0)
_ECTOPIC_SHARE = 0.0005


@dataclass(frozen=True, eq=False)
class Physiology:
    """The truth that the sensors see. Times are seconds from the start of the hypnogram."""

    time_s: Floats
    """The times of the smooth traces."""
    breaths_per_minute: Floats
    chest: Floats
    """From -1 (breathed out) to 1."""
    beats_s: Floats
    ectopic: Bools
    movements_s: Floats
    """A row for each movement: its start and end."""


def simulate_physiology(
    hypnogram: Hypnogram, start_s: float, end_s: float, rng: np.random.Generator
) -> Physiology:
    """Return a person who is up and about before and after the hypnogram."""
    time_s = np.arange(start_s, end_s, 1 / RATE_HZ)
    table = np.array([_STATES.get(stage, _OUT_OF_BED) for stage in Stage])
    sudden: _State[Floats] = _State(*table[hypnogram.at(time_s)].T)
    state = _State(*(moving_mean(trace, 30 * RATE_HZ + 1, "mirror") for trace in sudden))

    def wave(scale_s: float) -> Floats:
        return smooth_noise(len(time_s), round(scale_s * RATE_HZ), rng)

    usual_breaths = rng.uniform(12, 17)
    breaths = usual_breaths * np.exp(state.breathing_irregularity * wave(12) + 0.03 * wave(600))
    chest = np.sin(2 * np.pi * np.cumsum(breaths) / 60 / RATE_HZ)
    movements_s = _movements(time_s, sudden, rng)
    pressure_wave = np.sin(2 * np.pi * np.cumsum(0.09 + 0.02 * wave(8)) / RATE_HZ)
    log_rate = (
        state.level
        - 0.04 * np.clip(time_s / (8 * 3600), 0, 1)
        + 0.012 * wave(900)
        + state.wander * (0.8 * wave(12) + 0.6 * wave(50))
        + state.pressure_wave * pressure_wave * (0.8 + 0.5 * wave(15))
        + state.sinus_arrhythmia * rng.uniform(0.7, 1.3) * chest
        + 0.16 * _arousal(time_s, movements_s)
    )
    beats_s, ectopic = _beats(time_s, rng.uniform(52, 68) * np.exp(log_rate), rng)
    return Physiology(time_s, breaths, chest, beats_s, ectopic, movements_s)


def smooth_noise(length: int, reach: int, rng: np.random.Generator) -> Floats:
    """Return noise of unit variance that changes over about `reach` samples."""
    half = reach // 2
    noise = triangular_mean(rng.standard_normal(length + 4 * half), 2 * half + 1)
    return noise[2 * half : 2 * half + length] * math.sqrt(1.5 * (2 * half + 1))


def _movements(time_s: Floats, state: _State[Floats], rng: np.random.Generator) -> Floats:
    begins = rng.random(len(time_s)) < state.movements_per_epoch / EPOCH_S / RATE_HZ
    # Even the soundest sleeper shifts now and then.
    begins[np.cumsum(rng.integers(1200, 3000, len(time_s) // (3000 * RATE_HZ))) * RATE_HZ] = True
    lengths_s = np.clip(state.movement_s[begins] * rng.lognormal(0, 0.6, begins.sum()), 0.5, 40)
    return np.column_stack([time_s[begins], time_s[begins] + lengths_s])


def _arousal(time_s: Floats, movements_s: Floats) -> Floats:
    """Return a surge, from 0 towards 1, that follows each movement and fades in half a minute."""
    kicks = np.zeros(len(time_s))
    kicks[np.searchsorted(time_s, movements_s[:, 0])] = np.sqrt(np.diff(movements_s)[:, 0])
    lag = np.arange(45 * RATE_HZ) / (6 * RATE_HZ)
    return np.tanh(np.convolve(kicks, 2 * lag * np.exp(-lag))[: len(time_s)])


def _beats(time_s: Floats, bpm: Floats, rng: np.random.Generator) -> tuple[Floats, Bools]:
    """Fire a beat whenever the integral of the rate passes a whole number."""
    count = np.cumsum(bpm) / 60 / RATE_HZ
    beats_s = np.interp(np.arange(1, int(count[-1])), count, time_s)
    beats_s += rng.normal(0, 0.003, len(beats_s))
    ectopic = rng.random(len(beats_s)) < _ECTOPIC_SHARE
    return beats_s - ectopic * 0.3 * np.diff(beats_s, prepend=beats_s[0]), ectopic
