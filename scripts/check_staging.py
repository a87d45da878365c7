"""Measure how stable the stages of a real night are when waking hours come before it.

WRISTSLEEP_DATA=DATA python scripts/check_staging.py
"""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from benchmarks.harness import data

from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.recording import Beats, HeartRate, Motion, Recording, Wrist
from wristsleep.core.settings import Settings
from wristsleep.core.stages import Stage
from wristsleep.features.recording import recording_features
from wristsleep.features.traces import bin_means
from wristsleep.io.results.model_file import read_model
from wristsleep.io.study.reader import find_recordings, read_recording
from wristsleep.pipeline.bounds import Bounds
from wristsleep.pipeline.stage.tracks import stage_track
from wristsleep.signals.preprocessing import preprocess_wrist

HOUR_S = 3600.0
SETTINGS = Settings()
INPUTS = {
    "heart and motion": {},
    "heart": {"motion": None},
    "motion": {"beats": None, "heart_rate": None},
}

Pair = tuple[Wrist, Wrist, float, float]
"""Two versions of a night, with the start and end of the time in bed."""

model = cache(read_model)


@cache
def study(name: str) -> list[Recording]:
    """Return a study's recordings."""
    sources = find_recordings(data() / "studies" / name, SETTINGS.reading)
    return [read_recording(source, SETTINGS.reading) for source in sources]


def mmash() -> Iterator[tuple[Wrist, float, float]]:
    """Yield each person's day, with the start and end of the time in bed."""
    in_bed = pd.read_csv(data() / "studies/mmash-in-bed.csv", index_col="recording")
    for recording in study("mmash"):
        start, end = map(pd.Timestamp, in_bed.loc[recording.name])
        yield recording.wrists[0], start.timestamp(), end.timestamp()


def features(wrist: Wrist) -> EpochFeatures:
    """Return a wrist's features."""
    (result,) = recording_features(Recording("", "", (wrist,)), SETTINGS)
    if result.features is None:
        raise SystemExit(result.error)
    return result.features


def staged(wrist: Wrist) -> pd.DataFrame:
    """Return `stage` and `period` by time, by the steps that the command takes."""
    epochs = features(wrist)
    found = stage_track(epochs, model(), Bounds(SETTINGS.periods)).staged
    return pd.DataFrame({"stage": found.stages, "period": found.period}, epochs.columns["time"])


def cut(wrist: Wrist, start_s: float, end_s: float, shift_s: float = 0) -> Wrist:
    """Return a part of a wrist's beats, heart rate and motion, moved by `shift_s`."""
    parts = {}
    for name in ("beats", "heart_rate", "motion"):
        if stream := getattr(wrist, name):
            kept = (stream.time_s >= start_s) & (stream.time_s < end_s)
            arrays = {k: v[kept] for k, v in vars(stream).items() if isinstance(v, np.ndarray)}
            parts[name] = replace(stream, **arrays | {"time_s": arrays["time_s"] + shift_s})
    return replace(wrist, **parts)


def reduced(wrist: Wrist) -> Wrist:
    """Return what a watch would report: whole beats a minute every 5 s, and motion per 15 s."""
    wrist = preprocess_wrist(wrist, SETTINGS.signals)
    beats: Beats = wrist.beats
    motion: Motion = wrist.motion
    time_s, interval_s = _binned(beats.time_s, beats.interval_s, 5)
    if motion.bin_s < 15:
        starts_s, counts = _binned(motion.time_s, motion.counts, 15)
        motion = Motion(starts_s, 15, counts * 15 / motion.bin_s)
    heart_rate = HeartRate(time_s + 2.5, np.round(60 / interval_s))
    return replace(wrist, beats=None, heart_rate=heart_rate, motion=motion)


def _binned(time_s: np.ndarray, values: np.ndarray, step_s: int) -> tuple[np.ndarray, np.ndarray]:
    start_s = time_s[0] // step_s * step_s
    means = bin_means(time_s - start_s, values, step_s, int(np.ptp(time_s) // step_s) + 2)
    filled = np.flatnonzero(np.isfinite(means))
    return start_s + step_s * filled, means[filled]


def agreement(pairs: Iterable[Pair]) -> str:
    """Return how many epochs in bed get the same stage from two versions of each night."""
    same = []
    for one, other, start_s, end_s in pairs:
        both = pd.concat([staged(one).stage, staged(other).stage], axis=1, join="inner")
        stages = both[(both.index >= start_s) & (both.index < end_s)].to_numpy()
        stages = stages[(stages != Stage.UNSCORED).any(axis=1)]
        same.append(stages[:, 0] == stages[:, 1])
    return f"{len(same)} | {np.concatenate(same).mean():.1%} | {min(map(np.mean, same)):.1%}"


def after_a_day(night: Wrist, day: Wrist) -> Pair:
    """Return a sleep-accel night alone, and after three hours of an mmash day."""
    first_s = day.motion.time_s[0] // EPOCH_S * EPOCH_S + 4 * HOUR_S
    day = reduced(cut(day, first_s, first_s + 3 * HOUR_S, -first_s - 3 * HOUR_S))
    heart = [
        np.append(getattr(day.heart_rate, f), getattr(night.heart_rate, f))
        for f in ("time_s", "bpm")
    ]
    time_s, counts = (
        np.append(getattr(day.motion, f), getattr(night.motion, f)) for f in ("time_s", "counts")
    )
    xyz_g = np.pad(
        night.motion.xyz_g, ((len(day.motion.time_s), 0), (0, 0)), constant_values=np.nan
    )
    longer = replace(night, heart_rate=HeartRate(*heart), motion=Motion(time_s, 15, counts, xyz_g))
    return night, longer, 0, np.inf


def by_heart(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Yield the pairs without their motion."""
    for one, other, start_s, end_s in pairs:
        yield replace(one, motion=None), replace(other, motion=None), start_s, end_s


def stability() -> Iterator[str]:
    """The same night, alone and after waking hours."""
    yield "Change | Data | Nights | Epochs in bed unchanged | In the worst night"
    people = list(mmash())
    own_evening = [
        (cut(wrist, start_s, end_s), cut(wrist, start_s - 3 * HOUR_S, end_s), start_s, end_s)
        for wrist, start_s, end_s in people
    ]
    others_day = [
        after_a_day(recording.wrists[0], people[number % len(people)][0])
        for number, recording in enumerate(study("sleep-accel"))
    ]
    rows = {
        "The 3 h before bed put in front | mmash": own_evening,
        "The same, from the heart alone | mmash": by_heart(own_evening),
        "3 h of an mmash day put in front | sleep-accel": others_day,
        "The same, from the heart alone | sleep-accel": by_heart(others_day),
    }
    for name, pairs in rows.items():
        yield f"{name} | {agreement(pairs)}"


def main() -> None:
    """Print the table."""
    logging.disable(logging.WARNING)
    for number, line in enumerate(stability()):
        rule = "\n" + "|---" * (line.count("|") + 1) + "|" if number == 0 else ""
        print(f"| {line} |{rule}", flush=True)


if __name__ == "__main__":
    main()
