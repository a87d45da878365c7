"""Quick synthetic nights of heart rate, beats and binned motion, with known stages."""

from dataclasses import replace

import numpy as np
import pandas as pd

from wristsleep.core.recording import Beats, HeartRate, Motion, Wrist
from wristsleep.core.stages import LABELS
from wristsleep.features.compute import compute_features

CYCLE = [(1, 24), (2, 30), (1, 16), (3, 24), (0, 6)]


def stages_of(random, cycles=3):
    runs = [(0, 10), *CYCLE * cycles]
    return np.concatenate([np.full(n + random.integers(4), stage, np.int8) for stage, n in runs])


def wrist_of(stages, random):
    """A heart that is slow and steady in Deep and unsteady in REM, and a wrist that moves awake."""
    seconds = np.repeat(stages, 30)
    wander = np.convolve(random.normal(size=len(seconds)), np.hanning(41) / 4, "same")
    bpm = random.uniform(52, 66) + np.array([9, 2, 0, 5])[seconds]
    bpm += wander * np.array([2.5, 1, 0.4, 2.2])[seconds]
    time_s = np.arange(len(seconds), dtype=float)
    phase = np.cumsum(bpm / 60 * (1 + 0.03 * np.sin(2 * np.pi * 0.25 * time_s)))
    beat_s = np.interp(np.arange(1, phase[-1]), phase, time_s)
    blocks = np.repeat(stages, 2)
    moves = random.random(len(blocks)) < np.array([0.5, 0.02, 0.003, 0.01])[blocks]
    counts = moves * random.gamma(2, 30, len(blocks))
    posture = np.cumsum(random.normal(size=(len(blocks), 3)) * (moves[:, None] * 0.1 + 3e-4), 0)
    return Wrist(
        beats=Beats(beat_s, np.diff(beat_s, prepend=np.nan)),
        heart_rate=HeartRate(time_s[::5], bpm[::5].round()),
        motion=Motion(15.0 * np.arange(len(blocks)), 15.0, counts, posture),
    )


def night(seed, cycles=3, **without):
    """Return the columns of a night. `beats=None` and the like take a stream away."""
    random = np.random.default_rng(seed)
    stages = stages_of(random, cycles)
    wrist = replace(wrist_of(stages, random), **without)
    time_s = 30.0 * np.arange(len(stages))
    return {"time": time_s, "reference": stages, **compute_features(wrist, 0.0, len(stages))}


def write_night(folder, seed, motion=True, cycles=3):
    """Write a night of heart rate and motion in the study layout."""
    random = np.random.default_rng(seed)
    stages = stages_of(random, cycles)
    wrist = wrist_of(stages, random)
    folder.mkdir(parents=True)
    tables = {
        "heart_rate": {"time": wrist.heart_rate.time_s, "bpm": wrist.heart_rate.bpm},
        "hypnogram": {"time": 30 * np.arange(len(stages)), "stage": np.array(LABELS)[stages]},
    }
    if motion:
        tables["motion"] = {"time": wrist.motion.time_s, "counts": wrist.motion.counts}
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
