"""When a device is off the wrist: it lies motionless, and there is no sign of a heart."""

import numpy as np

from wristsleep.core.arrays import Bools, Floats, Ints, true_runs
from wristsleep.core.recording import Motion, Spans

_POSTURE_G = 0.01
"""A wrist at rest settles by more than this now and then; a table does not."""
_PULSELESS_S = 300.0
"""With a PPG that finds no pulse, this much stillness is enough."""


def off_wrist_spans(motion: Motion, heart_s: Floats, ppg_s: Floats, least_s: float) -> Spans:
    """Return the spans off the wrist, given the times of heart readings and of PPG samples.

    Stillness must last `least_s`, since a sleeper can lie still for an hour. Counts without
    posture miss a sleeper's smallest movements, and so need twice as long.
    """
    starts_s, ends_s = motion.time_s, motion.time_s + motion.bin_s
    pulseless = _within(heart_s, starts_s, np.append(starts_s[1:], ends_s[-1:])) == 0
    least_s *= 2 if motion.xyz_g is None else 1
    first, end = true_runs(pulseless & _motionless(motion))
    from_s, to_s = starts_s[first], ends_s[end - 1]
    # If the PPG is pulseless for much longer than the stillness, it is the PPG that has failed.
    quiet_from, quiet_to = true_runs(pulseless)
    quiet = np.searchsorted(quiet_from, first, "right") - 1
    silence_s = ends_s[quiet_to[quiet] - 1] - starts_s[quiet_from[quiet]]
    sampled = _within(ppg_s, from_s, to_s) > 4 * (to_s - from_s)
    needed_s = np.where(sampled, np.clip(silence_s / 3, _PULSELESS_S, least_s), least_s)
    off = (end - first) * motion.bin_s >= needed_s
    return tuple(zip(from_s[off].tolist(), to_s[off].tolist(), strict=True))


def _within(time_s: Floats, starts_s: Floats, ends_s: Floats) -> Ints:
    return np.searchsorted(time_s, ends_s) - np.searchsorted(time_s, starts_s)


def _motionless(motion: Motion) -> Bools:
    still = motion.counts == 0
    if motion.xyz_g is not None and len(still):
        steps_g = np.diff(motion.xyz_g, axis=0, prepend=motion.xyz_g[:1])
        still &= ~(np.abs(steps_g).max(axis=1) > _POSTURE_G)
    return still
