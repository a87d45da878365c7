"""Compute the catalogue for one recording."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from wristsleep.core.arrays import Floats
from wristsleep.core.epoch_features import Columns
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.recording import Spans, Wrist
from wristsleep.features.breathing import REGULARITY_COLUMN, breathing_regularity
from wristsleep.features.catalogue import ALL, FEATURES, SignalKind
from wristsleep.features.sources import Sources
from wristsleep.features.traces import Traces
from wristsleep.features.windows import Windows

QUALITY_COLUMNS = ("quality_heart", "quality_beats", "quality_motion", "quality_off_wrist")

_CHUNK_EPOCHS = 1200
"""Windows overlap twentyfold, so they are laid out for this many epochs at a time."""


def compute_features(
    wrist: Wrist, start_s: float, epochs: int, names: Iterable[str] = FEATURES
) -> Columns:
    """Return the named features, the traces and the quality of each 30 s epoch from `start_s`.

    `wrist` holds beats, heart rate and binned motion, as `preprocess_wrist` leaves them. A feature
    that the input cannot support is NaN.
    """
    sources = Sources.of(wrist, start_s, epochs)
    columns = compute(sources, names, np.float32)
    if wrist.motion and wrist.motion.steps:
        # No step is no evidence of stillness, or even of being worn, so staging must not see them.
        sources = replace(sources, counts=np.full_like(sources.counts, np.nan))
    columns |= Traces(sources.rhythm.bpm, sources.counts, sources.axes).to_columns()
    columns[REGULARITY_COLUMN] = breathing_regularity(sources.tachogram_ms)
    columns |= _quality(sources, _share_within(wrist.off_wrist, start_s, epochs))
    return {name: values.astype(np.float32, copy=False) for name, values in columns.items()}


# Windows without samples divide by zero, and so become NaN.
@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def compute(sources: Sources, names: Iterable[str], dtype: DTypeLike = float) -> Columns:
    """Return the named features for every epoch."""
    columns = {name: np.full(sources.epochs, np.nan, dtype) for name in names}
    present = _signals_present(sources)
    features = [FEATURES[name] for name in columns if FEATURES[name].needs in present]
    for first in range(0, sources.epochs, _CHUNK_EPOCHS):
        chunk = slice(first, min(first + _CHUNK_EPOCHS, sources.epochs))
        windows = {length_s: Windows(sources, length_s, chunk) for length_s in ALL}
        for feature in features:
            columns[feature.name][chunk] = feature.family.compute(windows[feature.window_s])
    for values in columns.values():
        values[np.isinf(values)] = np.nan
    return columns


def _signals_present(sources: Sources) -> set[SignalKind]:
    evidence: dict[SignalKind, bool] = {
        "counts": bool(np.isfinite(sources.counts).any()),
        "axes": bool(np.isfinite(sources.axes).any()),
        "rate": bool(np.isfinite(sources.rhythm.bpm).any()),
        "beats": bool(sources.interval_sums["intervals"].any()),
    }
    return {signal for signal, found in evidence.items() if found}


def _quality(sources: Sources, off_wrist: Floats) -> Columns:
    def per_epoch(values: Floats) -> Floats:
        return values.reshape(sources.epochs, -1)

    beats = per_epoch(sources.interval_sums["interval"]).sum(axis=1) / (1000 * EPOCH_S)
    shares = (
        np.isfinite(per_epoch(sources.rhythm.bpm)).mean(axis=1),
        np.minimum(beats, 1),
        np.isfinite(per_epoch(sources.counts)).mean(axis=1),
        off_wrist,
    )
    return dict(zip(QUALITY_COLUMNS, shares, strict=True))


def _share_within(spans: Spans, start_s: float, epochs: int) -> Floats:
    seconds = np.zeros(round(epochs * EPOCH_S), bool)
    for first_s, last_s in spans:
        seconds[max(round(first_s - start_s), 0) : max(round(last_s - start_s), 0)] = True
    return np.asarray(seconds.reshape(epochs, -1).mean(axis=1))
