"""The sleep measures of one hypnogram. docs/measures.md defines each."""

import math

import numpy as np

from wristsleep.core.arrays import Bools, Ints, runs, true_runs
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.stages import SCHEMES, Stage, Stages, collapse, finest_scheme, is_asleep

PERSISTENT_SLEEP_S = 600.0
"""Sleep is persistent once it has lasted this long unbroken: 20 epochs of 30 s."""

_OF_ANY_NIGHT = ("tib_min", "unscored_min")
_MOST_UNSEEN_MIN = 10.0

_SLEEP_STAGES = {
    Stage.LIGHT: 4,
    Stage.DEEP: 4,
    Stage.REM: 3,
    Stage.NREM: 3,
    Stage.N1: 5,
    Stage.N2: 5,
}
"""Each stage of sleep, with the coarsest scheme that tells it apart."""

MEASURES = (
    "tib_min",
    "tst_min",
    "efficiency_pct",
    "sol_min",
    "lps_min",
    "waso_min",
    "waso_after_lps_min",
    "final_wake_min",
    "spt_min",
    "rem_latency_min",
    "unscored_min",
    "wake_min",
    *(f"{stage.name.lower()}_{unit}" for unit in ("min", "pct") for stage in _SLEEP_STAGES),
    "awakenings",
    "transitions",
    "sleep_bout_mean_min",
    "sleep_bout_max_min",
    "wake_bout_mean_min",
    *(f"{stage.name.lower()}_bout_mean_min" for stage in _SLEEP_STAGES),
)


def sleep_measures(hypnogram: Hypnogram, classes: int = 5) -> dict[str, float]:
    """Return every one of `MEASURES`, taking the whole hypnogram as time in bed.

    A measure is NaN where the night or its labels cannot support it. `classes` caps the
    scheme: with 3, Light and Deep count as one stage and have no measures of their own.
    """
    classes = min(classes, finest_scheme(hypnogram.stages))
    stages = collapse(hypnogram.stages, classes)
    epoch_min = hypnogram.epoch_s / 60
    scored = stages != Stage.UNSCORED
    measures = {"tib_min": len(stages), "unscored_min": _count(~scored)}
    if scored.any():
        measures |= _totals(stages) | _by_stage(stages, classes)
    if is_asleep(stages).any():
        measures |= _course(stages, math.ceil(PERSISTENT_SLEEP_S / hypnogram.epoch_s))
    return {
        name: float(measures.get(name, math.nan)) * (epoch_min if name.endswith("_min") else 1)
        for name in MEASURES
    }


def night_measures(night: Night, classes: int = 5) -> dict[str, float]:
    """Return the `sleep_measures` of a night, less those that its missing data cannot support.

    That concerns the nights that `stage` judged. A scored hypnogram keeps the usual definitions.
    """
    measures = sleep_measures(night.hypnogram, classes)
    if night.validity is None:
        return measures
    if not night.validity.valid:
        return {name: measures[name] if name in _OF_ANY_NIGHT else math.nan for name in MEASURES}
    if (scored_min := measures["tib_min"] - measures["unscored_min"]) > 0:
        measures["efficiency_pct"] = 100 * measures["tst_min"] / scored_min
    # What a latency waits for may have happened unseen.
    epoch_min = night.hypnogram.epoch_s / 60
    unscored_min = epoch_min * np.append(0, np.cumsum(night.hypnogram.stages == Stage.UNSCORED))
    reached_min = {name: measures[name] for name in ("sol_min", "lps_min")}
    reached_min["rem_latency_min"] = measures["sol_min"] + measures["rem_latency_min"]
    for name, at_min in reached_min.items():
        if at_min > 0 and unscored_min[round(at_min / epoch_min)] > _MOST_UNSEEN_MIN:
            measures[name] = math.nan
    return measures


def shown_scheme(stages: Stages) -> int | None:
    """Return the number of classes that a night was scored in, or None if it could be any."""
    telling = [Stage.N1, Stage.N2, Stage.LIGHT, Stage.NREM, Stage.SLEEP]
    shown = np.bincount(stages, minlength=len(Stage))[telling].any()
    return finest_scheme(stages) if shown else None


# The helpers below count in epochs, and leave out what is undefined.


def _totals(stages: Stages) -> dict[str, float]:
    asleep, scored = is_asleep(stages), stages != Stage.UNSCORED
    return {
        "tst_min": _count(asleep),
        "efficiency_pct": 100 * _count(asleep) / len(stages),
        "wake_min": _count(stages == Stage.WAKE),
        "transitions": _count((stages[1:] != stages[:-1]) & scored[1:] & scored[:-1]),
    }


def _by_stage(stages: Stages, classes: int) -> dict[str, float]:
    measures = {}
    sleep = _count(is_asleep(stages))
    for scheme in range(3, classes + 1):
        merged = collapse(stages, scheme)
        starts, _ = runs(merged)
        epochs = np.bincount(merged, minlength=len(Stage))
        bouts = np.bincount(merged[starts], minlength=len(Stage))
        for stage in (stage for stage in SCHEMES[scheme] if _SLEEP_STAGES.get(stage) == scheme):
            name = stage.name.lower()
            measures[f"{name}_min"] = epochs[stage]
            if sleep:
                measures[f"{name}_pct"] = 100 * epochs[stage] / sleep
            if bouts[stage]:
                measures[f"{name}_bout_mean_min"] = epochs[stage] / bouts[stage]
    return measures


def _course(stages: Stages, persistent_epochs: int) -> dict[str, float]:
    """The measures that are reckoned from sleep onset."""
    starts, ends = true_runs(is_asleep(stages))
    onset, offset, bouts = starts[0], ends[-1], ends - starts
    awake = stages == Stage.WAKE
    within = stages[onset:offset]
    measures = {
        "sol_min": onset,
        "spt_min": offset - onset,
        "waso_min": _count(awake[onset:]),
        "final_wake_min": _count(awake[offset:]),
        # Wake on both sides of an unscored stretch is one awakening: no sleep was seen between.
        "awakenings": len(_lengths(within[within != Stage.UNSCORED] == Stage.WAKE)),
        "sleep_bout_mean_min": bouts.mean(),
        "sleep_bout_max_min": bouts.max(),
    }
    if len(wake_bouts := _lengths(awake[onset:offset])):
        measures["wake_bout_mean_min"] = wake_bouts.mean()
    if len(persistent := starts[bouts >= persistent_epochs]):
        measures["lps_min"] = persistent[0]
        measures["waso_after_lps_min"] = _count(awake[persistent[0] :])
    if len(rem := np.flatnonzero(within == Stage.REM)):
        measures["rem_latency_min"] = rem[0]
    return measures


def _count(mask: Bools) -> float:
    return float(np.count_nonzero(mask))


def _lengths(mask: Bools) -> Ints:
    starts, ends = true_runs(mask)
    return ends - starts
