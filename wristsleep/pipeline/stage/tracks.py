"""Stage one recording: a track of stages for each of its devices."""

import hashlib
import io
import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wristsleep.batch.cache import Outcome
from wristsleep.core.clock import Clock
from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.core.errors import WristsleepError
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.core.status import RecordingStatus
from wristsleep.core.validity import Validity
from wristsleep.features.recording import DeviceResult, recording_features
from wristsleep.io.results.serialisation import plain
from wristsleep.io.study.reader import RecordingSource
from wristsleep.pipeline.bounds import Bounds
from wristsleep.pipeline.reading import read_reduced
from wristsleep.staging.evidence import is_sparse
from wristsleep.staging.fingerprint import is_among
from wristsleep.staging.needed import features_to_stage
from wristsleep.staging.screening import Period
from wristsleep.staging.stager import Staged, stage_epochs
from wristsleep.staging.track import KEPT_COLUMNS, Track

_SPARSE = "Heart rate is too sparse to stage: it takes about a sample a minute."
_TRAINED_ON = "The model was trained on this recording, so its agreement here is flattering."


def stage_recording(
    settings: Settings, model: Model, task: tuple[RecordingSource, Bounds]
) -> Outcome[bytes]:
    """Read and stage one recording. A device that fails, fails alone."""
    source, bounds = task
    statuses, files = [], {}
    key = hashlib.sha256(source.name.encode(errors="backslashreplace")).hexdigest()[:32]
    for number, result in enumerate(device_results(source, settings, features_to_stage(model))):
        try:
            status, track = stage_device(result, model, bounds)
        except WristsleepError as error:
            statuses.append(RecordingStatus(result.device, message=str(error)))
            continue
        file = f"{key}.{number}.npz"
        files[file] = _encoded(track)
        statuses.append(replace(status, file=file))
    return Outcome(statuses, files)


def stage_device(
    result: DeviceResult, model: Model, bounds: Bounds
) -> tuple[RecordingStatus, Track]:
    """Stage one device's features, and say how it went."""
    if result.features is None:
        raise WristsleepError(result.error)
    track = stage_track(result.features, model, bounds)
    status = replace(result, notes=(*result.notes, *track.staged.notes)).status
    return replace(status, periods=len(track.periods), bounds_source=bounds.source), track


def device_results(
    source: RecordingSource, settings: Settings, names: Collection[str]
) -> list[DeviceResult]:
    """Return each device's features. PSG files add a reference, but cannot stop the staging."""

    def results(with_psg: bool) -> list[DeviceResult]:
        return recording_features(read_reduced(source, settings, with_psg), settings, names)

    try:
        scored = results(with_psg=True)
    except WristsleepError as error:
        return [_without_psg(result, str(error)) for result in results(with_psg=False)]
    if not any(result.error for result in scored):
        return scored
    alone = {result.device: result for result in results(with_psg=False)}
    return [
        _without_psg(alone.get(result.device, result), result.error) if result.error else result
        for result in scored
    ]


def _without_psg(result: DeviceResult, cause: str) -> DeviceResult:
    return replace(result, notes=(*result.notes, f"Staged without its PSG files: {cause}"))


def stage_track(features: EpochFeatures, model: Model, bounds: Bounds) -> Track:
    """Stage the periods that `bounds` gives, with notes on what the user would wonder about."""
    columns, sleep = features.columns, bounds.sleep_periods(features)
    try:
        staged = stage_epochs(model, sleep.columns, [period.epochs for period in sleep.periods])
    except WristsleepError as error:
        raise WristsleepError(f"{_SPARSE} {error}" if is_sparse(columns) else str(error)) from None
    notes = (*sleep.notes, *_notes(features, model), *staged.notes)
    return Track.of(features, sleep, replace(staged, notes=notes))


def _encoded(track: Track) -> bytes:
    """Return a track as it leaves a worker, and is kept for the next run."""
    staged, content = track.staged, io.BytesIO()
    np.savez(
        content,
        stages=staged.stages,
        probabilities=staged.probabilities,
        period=staged.period.astype(np.int32),
        vitals=track.vitals,
        input_kinds=np.array(staged.input_kinds, str),
        facts=json.dumps(plain({"clock": track.features.clock, "periods": track.periods})),
        allow_pickle=False,
        **track.features.columns,
    )
    return content.getvalue()


def decoded_track(file: Path | bytes, source: RecordingSource, device: str) -> Track:
    """Join an encoded track to the recording's subject and covariates of today."""
    with np.load(io.BytesIO(file) if isinstance(file, bytes) else file) as arrays:
        facts = json.loads(arrays["facts"].item())
        clock = Clock(facts["clock"]["kind"], tuple(map(tuple, facts["clock"]["utc_offsets"])))
        columns = {name: arrays[name] for name in KEPT_COLUMNS}
        return Track(
            EpochFeatures(source.name, source.subject, columns, device, clock, source.covariates),
            Staged(
                arrays["stages"],
                arrays["probabilities"],
                arrays["period"],
                input_kinds=tuple(arrays["input_kinds"].tolist()),
            ),
            tuple(map(_decoded_period, facts["periods"])),
            arrays["vitals"],
        )


def _decoded_period(fields: dict[str, Any]) -> Period:
    validity = fields["validity"] | {"flags": tuple(fields["validity"]["flags"])}
    return replace(Period(**fields), validity=Validity(**validity))


def _notes(features: EpochFeatures, model: Model) -> Iterator[str]:
    columns = features.columns
    if is_sparse(columns):
        yield _SPARSE
    if features.has_reference and is_among(columns, model.fingerprints):
        yield _TRAINED_ON
