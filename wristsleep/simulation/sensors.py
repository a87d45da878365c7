"""What an ECG lead, an accelerometer and a PPG sensor record of a simulated sleeper."""

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.simulation.physiology import Physiology, smooth_noise

PULSE_TRANSIT_S = 0.25
"""From the R peak to the steepest rise of the pulse at the wrist."""

_ECG_WAVES = (
    (-0.17, 0.025, 0.12),
    (-0.028, 0.009, -0.12),
    (0.0, 0.010, 1.1),
    (0.028, 0.010, -0.22),
    (0.26, 0.050, 0.28),
)
"""P, Q, R, S and T, each as delay (s), width (s) and height (mV)."""
_PULSE_WAVES = ((0.07, 0.07, 1.0), (0.22, 0.10, 0.45), (0.40, 0.13, 0.35))
"""The systolic wave and its reflections, timed from the steepest rise."""


def ecg_mv(body: Physiology, time_s: Floats, rng: np.random.Generator) -> Floats:
    """Return lead II at these times, with baseline wander and noise."""
    trace_mv = _repeated(_ECG_WAVES, body.beats_s, time_s, lead_s=0.25)
    trace_mv += 0.08 * np.interp(time_s, body.time_s, body.chest)
    return trace_mv + 0.015 * rng.standard_normal(len(time_s), np.float32)


def shaking_g(body: Physiology, time_s: Floats, rng: np.random.Generator) -> Floats:
    """Return how hard one wrist is moving at each time."""
    strength_g = np.zeros(len(time_s))
    for (first, last), length_s in zip(
        np.searchsorted(time_s, body.movements_s), np.diff(body.movements_s)[:, 0], strict=True
    ):
        peak_g = 0.06 * np.sqrt(length_s) * rng.lognormal(0, 0.4)
        strength_g[first:last] += peak_g * np.sqrt(np.hanning(last - first))
    return strength_g


def acceleration_g(shaking_g: Floats, rate_hz: float, rng: np.random.Generator) -> Floats:
    """Return x, y, z: gravity, which turns while the wrist moves, plus the movement and noise."""
    turn = np.cumsum(shaking_g**2) * 25 / rate_hz
    knots = np.arange(int(turn[-1]) + 2)
    tilt, roll = (np.interp(turn, knots, np.cumsum(rng.normal(0, 0.6, len(knots)))) for _ in "tr")
    gravity = np.column_stack(
        [np.sin(tilt), np.cos(tilt) * np.sin(roll), np.cos(tilt) * np.cos(roll)]
    )
    noise_g: Floats = np.hypot(shaking_g, 0.003)[:, None] * rng.standard_normal(gravity.shape)
    return np.asarray(gravity + noise_g)


def ppg_counts(
    body: Physiology, time_s: Floats, artefact: Floats, rate_hz: float, rng: np.random.Generator
) -> Floats:
    """Return reflected light, which falls as the pulse arrives. `artefact` is in pulse heights."""

    def wave(scale_s: float) -> Floats:
        return smooth_noise(len(time_s), round(scale_s * rate_hz), rng)

    chest = np.interp(time_s, body.time_s, body.chest)
    pulse = _repeated(_PULSE_WAVES, body.beats_s + PULSE_TRANSIT_S, time_s, lead_s=0.25)
    volume = pulse * np.exp(0.2 * wave(120) - 0.1 * chest) + 0.3 * chest + 2 * wave(30)
    noise = artefact * wave(0.2) + 0.01 * rng.standard_normal(len(time_s))
    return 500_000 - 4000 * (volume + noise)


def _repeated(
    waves: tuple[tuple[float, float, float], ...], beats_s: Floats, time_s: Floats, lead_s: float
) -> Floats:
    """Return a sum of Gaussian waves at each beat, exact to a fraction of a sample."""
    lag_s = np.arange(-lead_s, 1.0, 0.001)
    shape = sum(height * np.exp(-0.5 * ((lag_s - at) / width) ** 2) for at, width, height in waves)
    trace = np.zeros(len(time_s))
    # The waves of neighbouring beats overlap, but those of every third beat do not.
    for first in range(3):
        starts_s = np.append(-1e9, beats_s[first::3])
        counts = np.diff(np.searchsorted(time_s, starts_s - lead_s), append=len(time_s))
        trace += np.interp(time_s - np.repeat(starts_s, counts), lag_s, shape, left=0, right=0)
    return trace
