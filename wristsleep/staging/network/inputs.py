"""What the network reads: features of one sleep period, freed of the device's scales.

They are computed from the period's own traces, so nothing outside the period can change them, and
training can compute them again from altered traces.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.epoch_features import Columns
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.features import series
from wristsleep.features.catalogue import FEATURES, SignalKind
from wristsleep.features.compute import compute
from wristsleep.features.rhythm import Rhythm, per_epoch
from wristsleep.features.sources import Sources
from wristsleep.features.traces import BLOCKS, RATE_STEPS, Traces
from wristsleep.signals.windows import moving_mean, moving_quantile, with_gaps_of
from wristsleep.staging.inputs import RANK, TIME_OF_NIGHT, normal_scores

_TYPICAL_BPM = 65.0
"""Heart rate is rescaled to this median, so that its variation is judged in proportion."""


@dataclass(frozen=True)
class Input:
    """One input, scaled to about unit size. It reads the features and series of `_series`."""

    name: str
    signal: SignalKind | None
    compute: Callable[[Columns], Floats]
    exact: bool = False
    """Time and the presence of data are known exactly, so training adds no noise to them."""


def _of_features(suffix: str, scale: Callable[[Floats], Floats], *patterns: str) -> list[Input]:
    def of(name: str) -> Input:
        return Input(name + suffix, FEATURES[name].needs, lambda known: scale(known[name]))

    return [
        of(name)
        for name, feature in FEATURES.items()
        if feature.needs != "beats" and any(fnmatch(name, pattern) for pattern in patterns)
    ]


def _of_whole_night(suffix: str, share: float) -> list[Input]:
    """Return inputs that hold one quantile of the night in every epoch."""

    def quantile(values: Floats) -> Floats:
        return with_gaps_of(values, np.full(len(values), _quantile(values, share)))

    sizes = ("heart_flux_5min", "heart_rate_step_5min", "heart_calm_slow_10min")
    return [
        *_of_features(suffix, lambda v: 3 * np.log(quantile(v) + 0.1), *sizes),
        *_of_features(suffix, lambda v: 5 * quantile(v) - 2, "heart_rate_persistence_5min"),
    ]


def _of_steps(name: str, signal: SignalKind, steps: int) -> list[Input]:
    def of(step: int) -> Input:
        return Input(f"{name}_{step}", signal, lambda known: known[name][step::steps])

    return [of(step) for step in range(steps)]


def _of_time(name: str, scale: float, shift: float) -> Input:
    return Input(name, None, lambda k: scale * TIME_OF_NIGHT[name](k["minutes"]) + shift, True)


_WAITS = ("*_since_*", "*_till_*")
INPUTS = [
    # Within the night: what is high or low for this person.
    *_of_features(RANK, normal_scores, "heart_*", "*_drift_*", "*_counts_[15]*", *_WAITS),
    # In absolute terms: what differs between people, such as the cycles of apnoea.
    *_of_features(":log", lambda v: np.log(v + 0.5) / 1.2 - 1.3, "*_bout_length", *_WAITS),
    *_of_features(":log", lambda v: np.log(v + 0.05) + 2.3, "*_active_*", "*_restless_*"),
    *_of_features(
        ":log", lambda v: 1.5 * np.log(v + 0.1), "*_calm_*_5min", "*_flux_[58]*", "*_rate_sd_5min"
    ),
    *_of_features(":log", lambda v: 0.8 * np.log(v + 0.05), "*_rate_vlf_*", "*_rate_slow_*"),
    *_of_features("", lambda v: 3 * v - 1.5, "*_persistence_*"),
    *_of_whole_night(":night_low", 0.15),
    *_of_whole_night(":night_median", 0.5),
    *_of_features(":asinh", lambda v: np.arcsinh(v / 3), "heart_rate_excess_30s"),
    Input("relative_rate", "rate", lambda k: np.clip(12.5 * k["log_rate"], -4, 4)),
    Input("absolute_rate", "rate", lambda k: 5 * np.log(k["typical_bpm"] / _TYPICAL_BPM)),
    *_of_steps("rate_detail", "rate", RATE_STEPS),
    *_of_steps("movement", "counts", BLOCKS),
    *_of_steps("posture_step", "axes", BLOCKS),
    Input("rate_gap", "rate", lambda k: np.isnan(k["log_rate"]) * 1.0, True),
    Input("has_counts", "counts", lambda k: np.isfinite(k["motion_counts_30s"]) * 1.0, True),
    Input("has_axes", "axes", lambda k: np.isfinite(k["motion_drift_30s"]) * 1.0, True),
    _of_time("time_h", 0.4, -1.5),
    _of_time("time_decay_20min", 2, 0),
    _of_time("time_decay_80min", 2, 0),
    _of_time("time_decay_200min", 2, -0.7),
    Input("time_end", None, lambda k: 2 * np.exp(-k["minutes"][::-1] / 10), True),
]

BEAT_INPUTS = [name for name, feature in FEATURES.items() if feature.needs == "beats"]


def network_inputs(traces: Traces) -> Floats:
    """Return epochs by `INPUTS`; 0 wherever one is missing."""
    known = _series(traces)
    matrix = np.column_stack([each.compute(known) for each in INPUTS])
    return np.nan_to_num(matrix).astype(np.float32)


def beat_inputs(period: Columns) -> Floats:
    """Return epochs by `BEAT_INPUTS`, as normal scores; 0 wherever one is missing.

    Each averages 0 over the period, so having beats can move stages within a night but says
    nothing about the kind of person who has them.
    """
    return np.nan_to_num(np.column_stack([normal_scores(period[name]) for name in BEAT_INPUTS]))


def _series(traces: Traces) -> Columns:
    # Devices smooth heart rate to different degrees; what they share lies above 15 s.
    smooth = with_gaps_of(traces.bpm, moving_mean(traces.bpm, 3))
    relative = smooth / _quantile(smooth, 0.5)
    bpm, movement = _TYPICAL_BPM * relative, series.movement_size(traces.counts)
    sources = Sources(Rhythm(bpm, bpm), movement, traces.axes)
    detail = np.log(relative) - moving_mean(np.log(relative), 25)
    return compute(sources, FEATURES) | {
        "minutes": np.arange(sources.epochs) * EPOCH_S / 60,
        "log_rate": per_epoch(np.log(relative)),
        "typical_bpm": moving_quantile(per_epoch(traces.bpm), 21, 0.5),
        "rate_detail": np.arcsinh(detail / (_quantile(np.abs(detail), 0.5) + 0.002)) / 1.5,
        "movement": np.log1p(3 * movement),
        "posture_step": (np.log(sources.posture_step_g + 0.001) + 6) / 1.5,
    }


def _quantile(values: Floats, share: float) -> float:
    known = values[np.isfinite(values)]
    return float(np.quantile(known, share)) if len(known) else np.nan
