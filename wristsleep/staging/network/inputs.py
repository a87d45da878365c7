"""What a network can read: series of one sleep period, and transforms that free them of scale.

The series are computed from the period's own traces, so nothing outside the period can change them,
and training can compute them again from altered traces. Stored models name these series and
transforms, so their definitions must not change: add new ones instead.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.epoch_features import Columns
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.features.breathing import REGULARITY_COLUMN
from wristsleep.features.catalogue import FEATURES, SignalKind
from wristsleep.features.compute import compute
from wristsleep.features.rhythm import Rhythm, per_epoch
from wristsleep.features.series import movement_size, row_means
from wristsleep.features.sources import Sources
from wristsleep.features.traces import Traces
from wristsleep.signals.windows import moving_mean, moving_quantile, with_gaps_of
from wristsleep.staging.inputs import TIME_OF_NIGHT, normal_scores
from wristsleep.staging.network.structure import NetworkInput, Step

_TYPICAL_BPM = 65.0
"""Heart rate is rescaled to this median, so that its variation is judged in proportion."""

_SIGNALS: dict[str, SignalKind | None] = {
    **{name: feature.needs for name, feature in FEATURES.items()},
    **dict.fromkeys(("log_rate", "log_typical_rate", "rate_detail", "rate_gap"), "rate"),
    **dict.fromkeys(("movement", "has_counts"), "counts"),
    **dict.fromkeys(("posture_step", "has_axes"), "axes"),
    "breath_regularity": "beats",
    **dict.fromkeys((*TIME_OF_NIGHT, "time_end")),
}


def _quantile(values: Floats, quantile: float) -> float:
    known = values[np.isfinite(values)]
    return float(np.quantile(known, quantile)) if len(known) else np.nan


def _between_quantiles(values: Floats, lower: float, upper: float) -> Floats:
    low, high = _quantile(values, lower), _quantile(values, upper)
    return (values - low) / (high - low if high > low else np.nan)


TRANSFORMS: dict[str, Callable[..., Floats]] = {
    "linear": lambda values, gain, shift: gain * values + shift,
    "log": lambda values, offset: np.log(values + offset),
    "asinh": lambda values, unit: np.arcsinh(values / unit),
    "clip": lambda values, limit: np.clip(values, -limit, limit),
    "rank": normal_scores,
    # From several values an epoch to one.
    "part": lambda values, part, parts: values[part::parts],
    "epoch_mean": lambda values, parts: row_means(values.reshape(-1, parts)),
    # Over a width in epochs.
    "mean": lambda values, width: with_gaps_of(values, moving_mean(values, width)),
    "above_local": lambda values, width, quantile: (
        values - moving_quantile(values, width, quantile)
    ),
    # Over the whole period.
    "above_night": lambda values, quantile: values - _quantile(values, quantile),
    "night_range": _between_quantiles,
    "night_quantile": lambda values, quantile: with_gaps_of(
        values, np.full(len(values), _quantile(values, quantile))
    ),
    "night_mean": lambda values: with_gaps_of(values, row_means(values[None])),
}


def signal_of(each: NetworkInput) -> SignalKind | None:
    """Return the kind of signal that an input comes from; None for time of night."""
    return _SIGNALS[each.series]


def trace_inputs(inputs: Sequence[NetworkInput], traces: Traces) -> Floats:
    """Return epochs by inputs of heart rate, motion and time; 0 wherever one is missing."""
    _require_known(inputs)
    features = {each.series for each in inputs}.intersection(FEATURES)
    return _matrix(inputs, _trace_series(traces, features)).astype(np.float32)


def beat_inputs(inputs: Sequence[NetworkInput], period: Columns) -> Floats:
    """Return epochs by inputs that need beats; 0 wherever one is missing."""
    _require_known(inputs)
    # Features of format 1 lack the column. The spread of the breathing rate is the nearest to it.
    regularity = period.get(REGULARITY_COLUMN, -np.log(period["breath_rate_iqr_2min"] + 0.1))
    return _matrix(inputs, period | {"breath_regularity": regularity})


def _require_known(inputs: Sequence[NetworkInput]) -> None:
    for each in inputs:
        if each.series not in _SIGNALS or any(step[0] not in TRANSFORMS for step in each.steps):
            raise WristsleepError(
                f"The model reads '{each.name}', which this wristsleep cannot compute. "
                "Upgrade wristsleep, or train the model again."
            )


def _matrix(inputs: Sequence[NetworkInput], series: Columns) -> Floats:
    def transformed(values: Floats, step: Step) -> Floats:
        return TRANSFORMS[step[0]](values, *step[1:])

    columns = [reduce(transformed, each.steps, series[each.series]) for each in inputs]
    return np.asarray(np.nan_to_num(np.column_stack(columns)))


def _trace_series(traces: Traces, features: set[str]) -> Columns:
    # Devices smooth heart rate to different degrees; what they share lies above 15 s.
    smooth = with_gaps_of(traces.bpm, moving_mean(traces.bpm, 3))
    relative = smooth / _quantile(smooth, 0.5)
    bpm, movement = _TYPICAL_BPM * relative, movement_size(traces.counts)
    sources = Sources(Rhythm(bpm, bpm), movement, traces.axes)
    columns = compute(sources, {*features, "motion_counts_30s", "motion_drift_30s"})
    log_rate = per_epoch(np.log(relative))
    detail = np.log(relative) - moving_mean(np.log(relative), 25)
    minutes = np.arange(sources.epochs) * EPOCH_S / 60
    return columns | {
        **{name: of_minutes(minutes) for name, of_minutes in TIME_OF_NIGHT.items()},
        "time_end": np.exp(-minutes[::-1] / 10),
        "log_rate": log_rate,
        "log_typical_rate": np.log(moving_quantile(per_epoch(traces.bpm), 21) / _TYPICAL_BPM),
        "rate_detail": np.arcsinh(detail / (_quantile(np.abs(detail), 0.5) + 0.002)) / 1.5,
        "movement": np.log1p(3 * movement),
        "posture_step": (np.log(sources.posture_step_g + 0.001) + 6) / 1.5,
        "rate_gap": np.isnan(log_rate).astype(float),
        "has_counts": np.isfinite(columns["motion_counts_30s"]).astype(float),
        "has_axes": np.isfinite(columns["motion_drift_30s"]).astype(float),
    }
