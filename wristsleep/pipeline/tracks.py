"""Stage one recording: a track of stages for each of its devices."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from wristsleep.core.clock import Clock
from wristsleep.core.epoch_features import Columns, EpochFeatures
from wristsleep.core.errors import WristsleepError
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.io.study.reader import RecordingSource, read_recording
from wristsleep.pipeline.bounds import Bounds
from wristsleep.pipeline.device_features import DeviceResult, recording_features
from wristsleep.pipeline.epoch_tables import has_reference
from wristsleep.staging.evidence import signals_in
from wristsleep.staging.fingerprint import is_among
from wristsleep.staging.stager import Staged, stage_epochs

KEPT_COLUMNS = (
    *("time", "reference", "heart_rate_mean_30s", "motion_counts_30s"),
    *("quality_heart", "quality_motion", "quality_off_wrist"),
)
"""What the tables and the report show of a recording's features."""

_SPARSE = "Heart rate is too sparse to stage: it takes about a sample a minute."
_TRAINED_ON = "The model was trained on this recording, so its agreement here is flattering."


@dataclass(frozen=True, eq=False)
class Track:
    """One recording as one device saw it. `features` holds `KEPT_COLUMNS` alone."""

    features: EpochFeatures
    staged: Staged


def device_results(source: RecordingSource, settings: Settings) -> list[DeviceResult]:
    """Return each device's features. PSG files add a reference, but cannot stop the staging."""
    try:
        recording = read_recording(source, settings.reading)
    except WristsleepError as error:
        return [_without_psg(result, str(error)) for result in _alone(source, settings)]
    results = recording_features(recording, settings)
    if not any(result.error for result in results) or not (recording.psg or recording.hypnogram):
        return results
    alone = {result.device: result for result in _alone(source, settings)}
    return [
        _without_psg(alone.get(result.device, result), result.error) if result.error else result
        for result in results
    ]


def _alone(source: RecordingSource, settings: Settings) -> list[DeviceResult]:
    return recording_features(read_recording(source, settings.reading, with_psg=False), settings)


def _without_psg(result: DeviceResult, cause: str) -> DeviceResult:
    return replace(result, notes=(*result.notes, f"Staged without its PSG files: {cause}"))


def stage_track(features: EpochFeatures, model: Model, bounds: Bounds) -> Track:
    """Stage the periods that `bounds` gives, with notes on what the user would wonder about."""
    columns = features.columns
    periods, about_periods = bounds.periods(features)
    try:
        staged = stage_epochs(model, columns, periods)
    except WristsleepError as error:
        raise WristsleepError(f"{_SPARSE} {error}" if _is_sparse(columns) else str(error)) from None
    notes = (*about_periods, *_notes(features, model), *staged.notes)
    kept = {name: columns[name] for name in KEPT_COLUMNS}
    return Track(replace(features, columns=kept), replace(staged, notes=notes))


def encode_track(track: Track) -> bytes:
    """Return a track's arrays, as kept for the next run."""
    staged, content = track.staged, io.BytesIO()
    np.savez(
        content,
        stages=staged.stages,
        probabilities=staged.probabilities.astype(np.float32),
        period=staged.period.astype(np.int32),
        allow_pickle=False,
        **track.features.columns,
    )
    return content.getvalue()


def read_track(path: Path, source: RecordingSource, device: str, clock: Clock) -> Track:
    """Join what `encode_track` kept to the recording's subject and covariates of today."""
    with np.load(path) as arrays:
        columns = {name: arrays[name] for name in KEPT_COLUMNS}
        return Track(
            EpochFeatures(source.name, source.subject, columns, device, clock, source.covariates),
            Staged(arrays["stages"], arrays["probabilities"], arrays["period"]),
        )


def _is_sparse(columns: Columns) -> bool:
    """Tell samples that are far apart from a good signal that has long gaps."""
    covered = columns["quality_heart"][columns["quality_heart"] > 0]
    return len(covered) > 0 and "rate" not in signals_in(columns) and np.median(covered) < 0.5


def _notes(features: EpochFeatures, model: Model) -> Iterator[str]:
    columns = features.columns
    if _is_sparse(columns):
        yield _SPARSE
    if has_reference(features) and is_among(columns, model.fingerprints):
        yield _TRAINED_ON
