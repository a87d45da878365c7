"""The inputs and layers of the networks that this release trains.

A model stores this description, so changing it leaves stored models as they are.
"""

from fnmatch import fnmatch
from typing import Any

from wristsleep.features.catalogue import FEATURES
from wristsleep.features.traces import BLOCKS, RATE_STEPS
from wristsleep.staging.network.structure import NetworkStructure, Step

InputGroup = dict[str, Any]


def _group(series: str | list[str], *steps: Step) -> InputGroup:
    names = series.split() if isinstance(series, str) else series
    return {"series": names, "steps": [list(step) for step in steps]}


def _features(patterns: str, beats: bool = False) -> list[str]:
    return [
        name
        for name, feature in FEATURES.items()
        if (feature.needs == "beats") == beats
        and any(fnmatch(name, pattern) for pattern in patterns.split())
    ]


_WAITS = "*_since_* *_till_*"
_VARIABILITY = (
    "heart_rate_sd_30s heart_rate_sd_2min heart_rate_iqr_5min heart_rate_peak_2min "
    "heart_rate_dip_2min heart_rate_step_2min heart_rate_swing_5min heart_calm_fast_5min "
    "heart_calm_medium_5min heart_calm_slow_5min heart_flux_2min heart_flux_before "
    "heart_flux_after heart_flux_20min heart_bout_flux"
)
_NIGHT_SIZES = "heart_flux_5min heart_rate_step_5min heart_calm_slow_10min"
_EPOCH_MEAN = ("epoch_mean", BLOCKS)

# fmt: off
# Time and the presence of data are known exactly, so training adds no noise to them.
_EXACT = [
    _group("rate_gap has_counts has_axes"),
    _group("time_h", ("linear", 0.4, -1.5)),
    _group("time_decay_20min time_decay_80min time_end", ("linear", 2, 0)),
    _group("time_decay_200min", ("linear", 2, -0.7)),
]
# What is high or low for this person. Ranks are robust, but give every night the same spread.
_RANKS = [_group(_features(f"heart_* *_drift_* *_counts_[15]* {_WAITS}"), ("rank",))]
# Heights above the person's own calm level keep how much of the night was disturbed, and how far.
_HEIGHTS = [
    *(_group("log_rate", ("mean", width), ("above_night", 0.1), ("asinh", 0.04), ("linear", 1, -1))
      for width in (1, 5, 21)),
    *(_group("log_rate", ("mean", 3), ("above_local", width, 0.2), ("asinh", 0.03),
             ("linear", 1, -0.7)) for width in (31, 121)),
    _group("heart_rate_p10_2min heart_rate_p90_30s",
           ("log", 0), ("above_local", 181, 0.25), ("asinh", 0.04), ("linear", 1, -0.5)),
    _group(_VARIABILITY, ("log", 0.2), ("above_night", 0.4), ("linear", 2, 0)),
    *(_group("posture_step", _EPOCH_MEAN, ("above_night", 0.25), ("mean", width),
             ("linear", 1.5, 0)) for width in (5, 21, 61)),
    _group("heart_rate_excess_30s", ("asinh", 3)),
    _group("log_rate", ("linear", 12.5, 0), ("clip", 4)),
]
# What differs between people, such as the cycles of apnoea and how much they move.
_ABSOLUTE = [
    _group(_features(f"*_bout_length {_WAITS}"), ("log", 0.5), ("linear", 0.83, -1.3)),
    _group(_features("*_active_* *_restless_*"), ("log", 0.05), ("linear", 1, 2.3)),
    _group(_features("*_calm_*_5min *_flux_[58]* *_rate_sd_5min"),
           ("log", 0.1), ("linear", 1.5, 0)),
    _group(_features("*_rate_vlf_* *_rate_slow_*"), ("log", 0.05), ("linear", 0.8, 0)),
    _group(_features("*_persistence_*"), ("linear", 3, -1.5)),
    _group("log_typical_rate", ("linear", 5, 0)),
    *(_group("movement", _EPOCH_MEAN, ("mean", width), ("log", 0.05), ("linear", 1, 1.8))
      for width in (5, 21, 61)),
]
_WHOLE_NIGHT = [
    *(_group(_NIGHT_SIZES, ("night_quantile", quantile), ("log", 0.1), ("linear", 3, 0))
      for quantile in (0.15, 0.5)),
    *(_group("heart_rate_persistence_5min", ("night_quantile", quantile), ("linear", 5, -2))
      for quantile in (0.15, 0.5)),
    _group("movement", _EPOCH_MEAN, ("night_mean",), ("log", 0.02), ("linear", 1.5, 2.4)),
]
_WITHIN_EPOCH = [
    *(_group("rate_detail", ("part", part, RATE_STEPS)) for part in range(RATE_STEPS)),
    *(_group("movement posture_step", ("part", part, BLOCKS)) for part in range(BLOCKS)),
]
# Placed within the night's own range, since a noisier pulse lowers the whole night's regularity.
_REGULARITY = [
    _group("breath_regularity", ("mean", width), ("night_range", 0.05, 0.9), ("linear", 3, -1.8),
           ("clip", 4)) for width in (1, 5, 15)
]
_BEAT_RANKS = [
    *(_group("breath_regularity", ("mean", width), ("rank",)) for width in (1, 5, 15)),
    _group(_features("breath_rate_*[25]min breath_rate_*30s heart_rmssd*[25]min heart_rmssd*30s "
                     "heart_hf_[ps]*[25]min heart_lf_hf_[25]min", beats=True), ("rank",)),
]
# fmt: on

DESCRIPTION: dict[str, Any] = {
    "inputs": [*_EXACT, *_RANKS, *_HEIGHTS, *_ABSOLUTE, *_WHOLE_NIGHT, *_WITHIN_EPOCH],
    # Together they reach an hour to each side, which is most of a sleep cycle.
    "dilations": [1, 3, 9, 27, 81],
    # The linear paths learn this much faster, which leaves the rest less to overfit.
    "linear_gain": 3.0,
    # rate_gap and has_counts: a signal weighs more when it is the only one.
    "gates": [0, 1],
    "beat_inputs": _REGULARITY,
    "self_training": {"inputs": _BEAT_RANKS, "ridge": 1.0, "gain": 0.6, "overlap": 1.5},
}
STRUCTURE = NetworkStructure.from_json(DESCRIPTION)
EXACT_INPUTS = sum(len(group["series"]) for group in _EXACT)
"""How many of the first inputs are exact."""
