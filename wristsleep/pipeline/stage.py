"""Stage recordings that have no PSG."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from wristsleep.batch.cache import Outcome, Stored, Task, run_cached
from wristsleep.core.clock import Clock
from wristsleep.core.errors import UsageError, WristsleepError, suggestion
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.io.results.hypnogram_export import EXPORTS
from wristsleep.io.results.model_file import read_model
from wristsleep.io.results.outputs import OutputFolder, provenance
from wristsleep.io.study.reader import RecordingSource, find_recordings
from wristsleep.pipeline.bounds import Bounds, bounds_of
from wristsleep.pipeline.device_features import DeviceResult
from wristsleep.pipeline.epoch_tables import (
    EPOCH_COLUMNS,
    epochs_table,
    has_reference,
    join_tables,
    staged_nights,
)
from wristsleep.pipeline.extract import log_messages, memory_needed
from wristsleep.pipeline.summarize import nights_table
from wristsleep.pipeline.tracks import Track, device_results, encode_track, read_track, stage_track

_TABLES = ("epochs.csv", "nights.csv", "recordings.csv", "run.json")
_RECORDING_COLUMNS = (
    *("recording", "subject", "device", "status", "message"),
    *("epochs", "coverage", "periods", "bounds_source"),
)


@dataclass(frozen=True, eq=False)
class Staging:
    """What `stage` found: `epochs`, `nights` and `recordings` are its three tables."""

    nights: pd.DataFrame
    recordings: pd.DataFrame
    _tracks: Sequence[Track] = field(repr=False)

    @cached_property
    def epochs(self) -> pd.DataFrame:
        """A row per 30 s. It is built when first asked for, since a large study has millions."""
        return join_tables(_epoch_parts(self._tracks))


def stage(
    path: Path | str,
    output: Path | str | None = None,
    settings: Settings | None = None,
    *,
    model: Model | Path | str | None = None,
    diary: Path | str | pd.DataFrame | None = None,
    in_bed: bool = False,
    exports: Iterable[str] = (),
    report: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Staging:
    """Stage a file, a recording's folder or a study, with the bundled model unless given one.

    Sleep periods are detected, unless a `diary` lists the recording or `in_bed` says that each
    recording is one period. `exports` may name "edf" and "bids". A recording that cannot be staged
    gets the status `failed` and raises nothing. A rerun into `output` computes only what changed.
    """
    settings, path = settings or Settings(), Path(path).absolute()
    exports = _checked_exports(exports)
    loaded = model if isinstance(model, Model) else read_model(model)
    sources = find_recordings(path, settings.reading, exclude=Path(output) if output else None)
    bounds = bounds_of(sources, diary, in_bed, settings)
    method = {name: getattr(settings, name) for name in ("reading", "signals", "periods")}
    method["model"] = _digest(loaded)
    record = provenance(**method, diary=diary is not None, in_bed=in_bed)
    inputs = [path, model, diary, *(file for source in sources for file in source.files)]
    names = [*_TABLES, "report.html"] if report else _TABLES
    with ExitStack() as stack:
        place = stack.enter_context(TemporaryDirectory()) if output is None else output
        folder = stack.enter_context(OutputFolder(place, "stage", inputs=inputs, names=names))
        tasks = [
            Task(source.name, (source, own), source.files, method | {"bounds": own})
            for source, own in zip(sources, bounds, strict=True)
        ]
        stored = run_cached(
            partial(_stage_recording, settings, loaded),
            tasks,
            folder,
            hidden=True,
            jobs=jobs,
            scheduler=scheduler,
            description="Staging",
            memory_bytes=memory_needed(sources),
        )
        result = _gathered(sources, stored)
        if output is not None:
            _write_tables(result, folder, record)
            tracks = [_in_zone(track, settings.reading.timezone) for track in result._tracks]
            _export(tracks, folder, exports, record)
            if report:
                name = "bundled" if model is None else method["model"]
                _write_report(result, tracks, folder, name)
    log_messages(result.recordings)
    return result


def _checked_exports(exports: Iterable[str]) -> list[str]:
    chosen = [exports] if isinstance(exports, str) else list(dict.fromkeys(exports))
    for name in set(chosen) - EXPORTS.keys():
        raise UsageError(f"There is no export format '{name}'. {suggestion(name, EXPORTS)}")
    return chosen


def _digest(model: Model) -> str:
    """Name a model by its content, wherever its file is."""
    content = hashlib.sha256(repr(replace(model, arrays={})).encode())
    for name in sorted(model.arrays):
        content.update(model.arrays[name].tobytes())
    return content.hexdigest()[:16]


def _stage_recording(
    settings: Settings, model: Model, task: tuple[RecordingSource, Bounds]
) -> Outcome:
    source, bounds = task
    rows, files = [], {}
    key = hashlib.sha256(source.name.encode(errors="backslashreplace")).hexdigest()[:32]
    for number, result in enumerate(device_results(source, settings)):
        try:
            track = stage_track(result.features, model, bounds) if result.features else None
        except WristsleepError as error:
            result, track = replace(result, error=str(error)), None
        rows.append(_row(result, track))
        if track:
            file, clock = f"{key}.{number}.npz", track.features.clock
            files[file] = encode_track(track)
            rows[-1] |= {"file": file, "clock": clock, "bounds_source": bounds.source}
    return Outcome(rows, files, next((row["message"] for row in rows if "file" not in row), ""))


def _row(result: DeviceResult, track: Track | None) -> dict[str, Any]:
    if track is None:
        return {"device": result.device, "status": "failed", "message": result.error, "epochs": 0}
    return {
        "device": result.device,
        "status": "ok",
        "message": " ".join([*result.notes, *track.staged.notes]),
        "epochs": len(track.features),
        "coverage": round(result.coverage, 4),
        "periods": int(track.staged.period.max()),
    }


def _gathered(sources: Sequence[RecordingSource], results: Sequence[Stored]) -> Staging:
    rows, tracks, nights, bounds_sources = [], [], [], []
    for source, stored in zip(sources, results, strict=True):
        for row in stored.summary or [_row(DeviceResult("", error=stored.error), None)]:
            rows.append({"recording": source.name, "subject": source.subject} | row)
            if "file" in row:
                clock = Clock(row["clock"]["kind"], tuple(map(tuple, row["clock"]["utc_offsets"])))
                tracks.append(read_track(stored.files[row["file"]], source, row["device"], clock))
                nights += staged_nights(tracks[-1].features, tracks[-1].staged)
                bounds_sources += [row["bounds_source"]] * row["periods"]
    recordings = pd.DataFrame(rows, columns=list(_RECORDING_COLUMNS)).astype({"periods": "Int64"})
    return Staging(nights_table(nights).assign(bounds_source=bounds_sources), recordings, tracks)


def _epoch_parts(tracks: Sequence[Track]) -> Iterator[pd.DataFrame]:
    """Yield the rows of `epochs.csv`, track by track, all with the same columns."""
    if not tracks:
        yield pd.DataFrame(columns=list(EPOCH_COLUMNS))
    with_reference = any(has_reference(track.features) for track in tracks)
    covariates = dict.fromkeys(name for track in tracks for name in track.features.covariates)
    for track in tracks:
        features = replace(track.features, covariates=covariates | dict(track.features.covariates))
        yield epochs_table(features, track.staged, with_reference)


def _write_tables(result: Staging, folder: OutputFolder, record: Mapping[str, Any]) -> None:
    folder.csv("epochs.csv", _epoch_parts(result._tracks))
    folder.csv("nights.csv", result.nights)
    folder.csv("recordings.csv", result.recordings)
    folder.json("run.json", record)


def _in_zone(track: Track, zone: str) -> Track:
    """Give Unix time and UTC the user's zone, for what shows the time of day."""
    features = track.features
    clock = features.clock.shown_in(zone, *features.columns["time"][[0, -1]])
    return replace(track, features=replace(features, clock=clock))


def _export(
    tracks: Sequence[Track], folder: OutputFolder, exports: Sequence[str], record: Mapping[str, Any]
) -> None:
    for track in tracks:
        features = track.features
        start_s = float(features.columns["time"][0])
        hypnogram = Hypnogram(track.staged.stages, start_s, clock=features.clock)
        # A folder per device, so that no recording's name can clash with another's device.
        stem = "/".join(filter(None, ("hypnograms", features.device, features.recording)))
        for name in exports:
            EXPORTS[name](hypnogram, folder, stem, record)


def _write_report(
    result: Staging, tracks: Sequence[Track], folder: OutputFolder, model_name: str
) -> None:
    from wristsleep.report.nights.pages import nights_page
    from wristsleep.report.page import write_report

    drawn = [(track.features, track.staged) for track in tracks]
    write_report(nights_page(drawn, result.nights, result.recordings, model_name), folder)
