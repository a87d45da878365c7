"""The sleep measures of one hypnogram. docs/reference/measures.md defines each."""

import math
from collections.abc import Sequence

import numpy as np

from wristsleep.core.arrays import Bools, Floats, Ints
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.stages import (
    FINEST_SCHEME,
    Stage,
    Stages,
    finest_scheme,
    merging,
)
from wristsleep.core.validity import Validity
from wristsleep.measures.bouts import Bouts

Measures = dict[str, Floats]
"""A value of each measure for each night."""

PERSISTENT_SLEEP_S = 600.0
"""Sleep is persistent once it has lasted this long unbroken: 20 epochs of 30 s."""

_OF_ANY_NIGHT = ("tib_min", "unscored_min")
_MOST_UNSEEN_MIN = 10.0

_MERGED = np.array([merging(max(classes, 2)) for classes in range(6)])
"""By the number of classes, and then by stage."""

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


def measures_of(hypnograms: Sequence[Hypnogram], classes: int | Ints = 5) -> Measures:
    """Return every one of `MEASURES`, taking each whole hypnogram as time in bed.

    A measure is NaN where the night or its labels cannot support it. `classes` caps the
    scheme: with 3, Light and Deep count as one stage and have no measures of their own.
    """
    bouts = Bouts.of([hypnogram.stages for hypnogram in hypnograms])
    epoch_s = np.array([hypnogram.epoch_s for hypnogram in hypnograms], float)
    schemes = np.full(len(hypnograms), classes)
    np.minimum.at(schemes, bouts.night, FINEST_SCHEME[bouts.stage])
    bouts = bouts.relabelled(_MERGED[schemes[bouts.night], bouts.stage])
    states = bouts.relabelled(merging(2)[bouts.stage])
    epochs = {"tib_min": bouts.epochs, "unscored_min": bouts.of_stage(Stage.UNSCORED).epochs}
    totals = _totals(bouts, states)
    totals |= _by_stage(bouts, schemes, totals["tst_min"])
    epochs |= _only(totals, epochs["unscored_min"] < epochs["tib_min"])
    course = _course(bouts, states, np.ceil(PERSISTENT_SLEEP_S / epoch_s))
    epochs |= _only(course, totals["tst_min"] > 0)
    return {n: epochs[n] * (epoch_s / 60) if n.endswith("_min") else epochs[n] for n in MEASURES}


def sleep_measures(hypnogram: Hypnogram, classes: int = 5) -> dict[str, float]:
    """Return the `measures_of` one hypnogram."""
    return {name: float(values[0]) for name, values in measures_of([hypnogram], classes).items()}


def night_measures(nights: Sequence[Night], classes: int | Ints = 5) -> Measures:
    """Return the `measures_of` nights, less those that their missing data cannot support.

    That concerns the nights that `stage` judged. A scored hypnogram keeps the usual definitions.
    """
    measures = measures_of([night.hypnogram for night in nights], classes)
    for at, night in enumerate(nights):
        if night.validity and (not night.validity.valid or measures["unscored_min"][at]):
            own = {name: float(values[at]) for name, values in measures.items()}
            for name, value in _supported(own, night.hypnogram, night.validity).items():
                measures[name][at] = value
    return measures


def _supported(
    measures: dict[str, float], hypnogram: Hypnogram, validity: Validity
) -> dict[str, float]:
    """Return the measures that missing data change."""
    if not validity.valid:
        return {name: math.nan for name in MEASURES if name not in _OF_ANY_NIGHT}
    changed = {}
    if (scored_min := measures["tib_min"] - measures["unscored_min"]) > 0:
        changed["efficiency_pct"] = 100 * measures["tst_min"] / scored_min
    # What a latency waits for may have happened unseen.
    epoch_min = hypnogram.epoch_s / 60
    unscored_min = epoch_min * np.append(0, np.cumsum(hypnogram.stages == Stage.UNSCORED))
    reached_min = {name: measures[name] for name in ("sol_min", "lps_min")}
    reached_min["rem_latency_min"] = measures["sol_min"] + measures["rem_latency_min"]
    for name, at_min in reached_min.items():
        if at_min > 0 and unscored_min[round(at_min / epoch_min)] > _MOST_UNSEEN_MIN:
            changed[name] = math.nan
    return changed


_TELLING = np.isin(list(Stage), [Stage.N1, Stage.N2, Stage.LIGHT, Stage.NREM, Stage.SLEEP])


def shown_scheme(stages: Stages) -> int | None:
    """Return the number of classes that a night was scored in, or None if it could be any."""
    shown = _TELLING.take(stages).any()
    return finest_scheme(stages) if shown else None


# The helpers below count in epochs. `states` are the bouts of Wake, Sleep and Unscored.


def _totals(bouts: Bouts, states: Bouts) -> Measures:
    sleep = states.of_stage(Stage.SLEEP).epochs
    scored = bouts.stage != Stage.UNSCORED
    return {
        "tst_min": sleep,
        "efficiency_pct": 100 * sleep / np.maximum(states.epochs, 1),
        "wake_min": states.of_stage(Stage.WAKE).epochs,
        "transitions": bouts.where(scored & bouts.follows_scored).count,
    }


def _by_stage(bouts: Bouts, schemes: Ints, sleep: Floats) -> Measures:
    merged = {scheme: bouts.relabelled(merging(scheme)[bouts.stage]) for scheme in (3, 4, 5)}
    measures: Measures = {}
    for stage, scheme in _SLEEP_STAGES.items():
        name, own = stage.name.lower(), merged[scheme].of_stage(stage)
        of_stage = {
            f"{name}_min": own.epochs,
            f"{name}_pct": 100 * own.epochs / np.where(sleep > 0, sleep, np.nan),
            f"{name}_bout_mean_min": own.mean_length,
        }
        measures |= _only(of_stage, schemes >= scheme)
    return measures


def _course(bouts: Bouts, states: Bouts, persistent_epochs: Floats) -> Measures:
    """The measures that are reckoned from sleep onset."""
    sleep, wake = states.of_stage(Stage.SLEEP), states.of_stage(Stage.WAKE)
    onset, offset = sleep.first_start, sleep.last_end
    persistent = sleep.where(sleep.length >= persistent_epochs[sleep.night]).first_start
    # Wake on both sides of an unscored stretch is one awakening: no sleep was seen between.
    seen = states.where(states.stage != Stage.UNSCORED).starting(onset, offset)
    return {
        "sol_min": onset,
        "lps_min": persistent,
        "spt_min": offset - onset,
        "waso_min": wake.starting(onset).epochs,
        "waso_after_lps_min": np.where(persistent >= 0, wake.starting(persistent).epochs, np.nan),
        "final_wake_min": wake.starting(offset).epochs,
        "rem_latency_min": bouts.of_stage(Stage.REM).first_start - onset,
        "awakenings": seen.relabelled(seen.stage).of_stage(Stage.WAKE).count,
        "sleep_bout_mean_min": sleep.mean_length,
        "sleep_bout_max_min": sleep.longest,
        "wake_bout_mean_min": wake.starting(onset, offset).mean_length,
    }


def _only(measures: Measures, defined: Bools) -> Measures:
    return {name: np.where(defined, values, np.nan) for name, values in measures.items()}
