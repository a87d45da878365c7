"""Which signals a recording has, and in which epochs there is enough to stage."""

from collections.abc import Iterable

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.epoch_features import Columns
from wristsleep.features.catalogue import FEATURES, Signal
from wristsleep.features.series import moving_mean
from wristsleep.features.traces import TRACE_COLUMNS

SIGNAL_COLUMNS: dict[Signal, str] = {
    "counts": "quality_motion",
    "axes": "trace_axes_0",
    "rate": "quality_heart",
    "beats": "quality_beats",
}

MIN_COVERAGE = 0.05
"""A signal that covers less of a sleep period is absent: a sample every 5 min covers 0.02."""

_NEAR_EPOCHS = 21


def signals_in(columns: Columns) -> set[Signal]:
    """Return the kinds of signal that cover enough of these epochs to be used."""

    def coverage(name: str) -> Floats:
        return np.isfinite(columns[name]) if name in TRACE_COLUMNS else columns[name]

    return {
        signal for signal, name in SIGNAL_COLUMNS.items() if coverage(name).mean() >= MIN_COVERAGE
    }


def stageable(columns: Columns, by_heart: bool) -> Bools:
    """Return the epochs that may be staged: those on the wrist, with data.

    Movement hides the pulse, and is itself the evidence of waking, so an epoch with motion data
    alone is staged if it lies within 5 min of heart data or has movement. A longer still stretch
    without a pulse may be a device on the table.
    """
    heart, motion = columns["quality_heart"] > 0, columns["quality_motion"] > 0
    if by_heart:
        near_heart = moving_mean(heart.astype(float), _NEAR_EPOCHS) > 0
        motion &= near_heart | (columns["motion_active_30s"] > 0)
    return (heart & by_heart | motion) & (columns["quality_off_wrist"] <= 0.5)


def only_groups(columns: Columns, groups: Iterable[str]) -> Columns:
    """Return the columns as if the sensors that no chosen group needs had been absent."""
    chosen, hidden = set(groups), []
    hidden += [name for name, feature in FEATURES.items() if feature.group not in chosen]
    if "motion" not in chosen:
        hidden += [name for name in TRACE_COLUMNS if "bpm" not in name]
    if chosen == {"motion"}:
        hidden += [name for name in TRACE_COLUMNS if "bpm" in name]
    absent = {
        "quality_motion": "motion" not in chosen,
        "quality_heart": chosen == {"motion"},
        "quality_beats": chosen == {"motion"},
    }
    blank = np.full(len(columns["quality_heart"]), np.nan, np.float32)
    uncovered = {name: np.zeros_like(blank) for name in absent if absent[name]}
    return columns | dict.fromkeys(hidden, blank) | uncovered


def within(columns: Columns, period: slice) -> Columns:
    """Return the epochs of one sleep period."""
    return {name: values[period] for name, values in columns.items()}
