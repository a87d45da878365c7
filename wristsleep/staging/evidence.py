"""Which signals a recording has, and in which epochs there is enough to stage."""

from collections.abc import Iterable

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.epoch_features import Columns
from wristsleep.features.catalogue import SignalKind
from wristsleep.features.traces import TRACE_COLUMNS
from wristsleep.signals.windows import moving_mean

SIGNAL_COLUMNS: dict[SignalKind, str] = {
    "counts": "quality_motion",
    "axes": "trace_axes_0",
    "rate": "quality_heart",
    "beats": "quality_beats",
}

MIN_COVERAGE = 0.05
"""A signal that covers less of a sleep period is absent: a sample every 5 min covers 0.02."""

_NEAR_EPOCHS = 21
_PREFIXES = {
    "motion": ("motion_", "trace_counts", "trace_axes", "quality_motion"),
    "heart": ("heart_", "trace_bpm", "quality_heart", "quality_beats"),
    "breath": ("breath_", "trace_breath"),
}


def signals_in(columns: Columns) -> set[SignalKind]:
    """Return the kinds of signal that cover enough of these epochs to be used."""

    def coverage(name: str) -> Floats:
        return np.isfinite(columns[name]) if name in TRACE_COLUMNS else columns[name]

    return {
        signal for signal, name in SIGNAL_COLUMNS.items() if coverage(name).mean() >= MIN_COVERAGE
    }


def is_sparse(columns: Columns) -> bool:
    """Tell heart rate samples that are far apart from a good signal that has long gaps."""
    covered = columns["quality_heart"][columns["quality_heart"] > 0]
    return len(covered) > 0 and "rate" not in signals_in(columns) and bool(np.median(covered) < 0.5)


def off_wrist(columns: Columns) -> Bools:
    """Return the epochs that were spent mostly off the wrist."""
    return columns["quality_off_wrist"] > 0.5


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
    return (heart & by_heart | motion) & ~off_wrist(columns)


def only_groups(columns: Columns, groups: Iterable[str]) -> Columns:
    """Return the columns as if what no chosen group needs had never been recorded."""
    needed = set(groups)
    if "breath" in needed:  # Breathing is read from the heart.
        needed.add("heart")
    return _without(columns, _PREFIXES.keys() - needed, True)


def without_heart(columns: Columns, epochs: Bools) -> Columns:
    """Return the columns as if these epochs had no heart data."""
    return _without(columns, ("heart", "breath"), epochs) if epochs.any() else columns


def _without(columns: Columns, groups: Iterable[str], epochs: Bools | bool) -> Columns:
    hidden = tuple(prefix for group in groups for prefix in _PREFIXES[group])
    return columns | {
        name: np.where(epochs, 0 if name.startswith("quality") else np.nan, values)
        for name, values in columns.items()
        if name.startswith(hidden)
    }


def within(columns: Columns, period: slice) -> Columns:
    """Return the epochs of one sleep period."""
    return {name: values[period] for name, values in columns.items()}
