"""Non-wear detection: a device that is off the wrist lies motionless, and senses no heart."""

import numpy as np

from wristsleep.core.arrays import Bools, Floats, in_stretches, true_runs
from wristsleep.core.recording import Motion, ReducedPpg, Spans

_POSTURE_G = 0.01
"""A wrist at rest settles by more than this now and then; a table does not."""
_KNOCK_S = 60.0
"""A movement this short that leaves the posture as it was may be a knock on the table."""
_PULSELESS_S = 300.0
"""With a PPG that finds no pulse, this much stillness is enough."""


def off_wrist_spans(
    motion: Motion, heart_s: Floats, ppg: ReducedPpg | None, least_s: float
) -> Spans:
    """Return the spans off the wrist, given the times of heart readings, and any PPG.

    Stillness must last `least_s`, since a sleeper can lie still for an hour. Counts without
    posture miss a sleeper's smallest movements, and so need twice as long, as does
    stillness that is broken by knocks.
    """
    starts_s, bin_s = motion.time_s, motion.bin_s
    pulseless = in_stretches(
        lambda own_s: np.diff(heart_s.searchsorted(np.append(own_s, own_s[-1:] + bin_s))) == 0,
        starts_s,
    )
    least_s *= 2 if motion.xyz_g is None else 1
    still = _motionless(motion)
    first, end = true_runs(pulseless & (still | _knocks(motion, still)))
    long = (end - first) * bin_s >= 2 * least_s
    for start, stop in zip(first[long], end[long], strict=True):
        still[start:stop] = True
    first, end = true_runs(pulseless & still)
    from_s, to_s = starts_s[first], starts_s[end - 1] + bin_s
    # If the PPG is pulseless for much longer than the stillness, it is the PPG that has failed.
    quiet_from, quiet_to = true_runs(pulseless)
    quiet = np.searchsorted(quiet_from, first, "right") - 1
    silence_s = starts_s[quiet_to[quiet] - 1] + bin_s - starts_s[quiet_from[quiet]]
    sampled = _ppg_samples(ppg, from_s, to_s) > 4 * (to_s - from_s)
    needed_s = np.where(sampled, np.clip(silence_s / 3, _PULSELESS_S, least_s), least_s)
    off = (end - first) * motion.bin_s >= needed_s
    return tuple(zip(from_s[off].tolist(), to_s[off].tolist(), strict=True))


def merged_spans(spans: Spans) -> Spans:
    """Return the spans in order, with those that touch joined."""
    merged: list[tuple[float, float]] = []
    for start_s, end_s in sorted(spans):
        if merged and start_s <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end_s, merged[-1][1]))
        else:
            merged.append((start_s, end_s))
    return tuple(merged)


def _ppg_samples(ppg: ReducedPpg | None, starts_s: Floats, ends_s: Floats) -> Floats:
    if ppg is None:
        return np.zeros(len(starts_s))
    before = np.append(0, np.cumsum(ppg.samples))
    return np.asarray(
        before[ppg.counted_s.searchsorted(ends_s)] - before[ppg.counted_s.searchsorted(starts_s)]
    )


def _motionless(motion: Motion) -> Bools:
    still: Bools = motion.counts == 0
    if motion.xyz_g is not None and len(still):
        steps_g = np.diff(motion.xyz_g, axis=0, prepend=motion.xyz_g[:1])
        still &= ~(np.abs(steps_g).max(axis=1) > _POSTURE_G)
    return still


def _knocks(motion: Motion, still: Bools) -> Bools:
    knocks = np.zeros(len(still), bool)
    if motion.xyz_g is not None:
        first, end = true_runs(~still)
        before_g, after_g = (motion.xyz_g.take(at, axis=0, mode="clip") for at in (first - 1, end))
        unmoved = np.abs(after_g - before_g).max(axis=1) <= _POSTURE_G
        knocks[~still] = np.repeat(
            unmoved & ((end - first) * motion.bin_s <= _KNOCK_S), end - first
        )
    return knocks
