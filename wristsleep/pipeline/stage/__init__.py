"""Stage recordings that have no PSG."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Unpack

import pandas as pd

from wristsleep.batch.cache import Outcome, Task, run_cached, run_uncached
from wristsleep.batch.machine import memory_needed
from wristsleep.batch.runner import BatchOptions
from wristsleep.batch.status import log_messages, status_table
from wristsleep.core.errors import UsageError, suggestion
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.io.results.hypnogram_export import EXPORTS
from wristsleep.io.results.model_file import load_model, model_digest
from wristsleep.io.results.outputs import OutputFolder, provenance
from wristsleep.io.study.layout import RecordingSource, find_recordings
from wristsleep.pipeline.arguments import SignalOptions, public, settings_with
from wristsleep.pipeline.bounds import bounds_of
from wristsleep.pipeline.stage.files import (
    TABLES,
    write_exports,
    write_staging_report,
    write_tables,
)
from wristsleep.pipeline.stage.result import Staging
from wristsleep.pipeline.stage.tracks import decoded_track, stage_recording

RECORDING_COLUMNS = (
    *("recording", "subject", "device", "status", "message"),
    *("epochs", "coverage", "periods", "bounds_source"),
)


@public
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
    **options: Unpack[SignalOptions],
) -> Staging:
    """Stage a file, a recording's folder or a study, with the bundled model unless given one."""
    settings, path = settings_with(settings, options), Path(path).absolute()
    exports = _checked_exports(exports)
    loaded = load_model(model)
    sources = find_recordings(path, settings.reading, exclude=Path(output) if output else None)
    bounds = bounds_of(sources, diary, in_bed, settings)
    method = {name: getattr(settings, name) for name in ("reading", "signals", "periods")}
    method["model"] = model_digest(loaded)
    work = partial(stage_recording, settings, loaded)
    tasks = [
        Task(source.name, (source, own), source.files, method | {"bounds": own})
        for source, own in zip(sources, bounds, strict=True)
    ]
    memory_bytes = memory_needed(source.files for source in sources)
    batch = BatchOptions(
        jobs=jobs, scheduler=scheduler, description="Staging", memory_bytes=memory_bytes
    )
    if output is None:
        return _gathered(sources, run_uncached(work, tasks, **batch), settings)
    record = provenance(**method, diary=diary is not None, in_bed=in_bed)
    inputs = [path, model, diary, *(file for source in sources for file in source.files)]
    names = [*TABLES, "report.html"] if report else TABLES
    with OutputFolder(output, "stage", inputs=inputs, names=names) as folder:
        result = _gathered(sources, run_cached(work, tasks, folder, hidden=True, **batch), settings)
        write_tables(result, folder, record)
        write_exports(result.local_tracks, folder, exports, record)
        if report:
            write_staging_report(result, folder, "bundled" if model is None else method["model"])
    return result


def _checked_exports(exports: Iterable[str]) -> list[str]:
    chosen = [exports] if isinstance(exports, str) else list(dict.fromkeys(exports))
    if name := min(set(chosen) - EXPORTS.keys(), default=None):
        raise UsageError(f"There is no export format '{name}'. {suggestion(name, EXPORTS)}")
    return chosen


def _gathered(
    sources: Sequence[RecordingSource],
    outcomes: Sequence[Outcome[Path]] | Sequence[Outcome[bytes]],
    settings: Settings,
) -> Staging:
    tracks = [
        decoded_track(outcomes[number].files[status.file], source, status.device)
        for number, source in enumerate(sources)
        for status in outcomes[number].statuses
        if status.file
    ]
    statuses = [outcome.statuses for outcome in outcomes]
    recordings = status_table(sources, statuses, RECORDING_COLUMNS).astype({"periods": "Int64"})
    log_messages(recordings)
    return Staging(recordings, tracks, settings)
