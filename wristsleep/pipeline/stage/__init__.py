"""Stage recordings that have no PSG."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Unpack

import pandas as pd

from wristsleep.batch.cache import Outcome, Task, run_cached, run_uncached
from wristsleep.batch.machine import memory_needed
from wristsleep.batch.runner import BatchOptions
from wristsleep.core.errors import UsageError, suggestion
from wristsleep.core.model import Model
from wristsleep.core.recording import Wrist
from wristsleep.core.settings import Settings
from wristsleep.io.results.hypnogram_export import EXPORTS
from wristsleep.io.results.model_file import load_model, model_digest
from wristsleep.io.results.outputs import OutputFolder, provenance
from wristsleep.io.study.reader import RecordingSource, find_recordings
from wristsleep.pipeline.arguments import SignalOptions, public, settings_with
from wristsleep.pipeline.bounds import bounds_of
from wristsleep.pipeline.stage.files import (
    TABLES,
    write_exports,
    write_staging_report,
    write_tables,
)
from wristsleep.pipeline.stage.result import Staging, gathered
from wristsleep.pipeline.stage.steps import stage_wrist
from wristsleep.pipeline.stage.tracks import decoded_track, stage_recording
from wristsleep.pipeline.wrists import WristFrames


@public
def stage(
    path: Path | str | WristFrames | Wrist,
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
    """Find the sleep periods in wrist data, and stage them.

    Parameters
    ----------
    path : path, DataFrame, mapping of str to DataFrame, or Wrist
        A file, a device's export, a recording's folder or a study. Or one recording in memory:
        tables under the names of its files (`accel`, `motion`, `ppg`, `beats`, `heart_rate`,
        `hypnogram`) and with their columns, one table of all its signals, or what `read_wrist`
        returns.
    output : path, optional
        The folder for the tables and the report. A rerun computes only what changed. Without it,
        nothing is written.
    settings : Settings, optional
        What differs from the defaults.
    model : Model or path, optional
        From `train`. By default, the bundled model.
    diary : path or DataFrame, optional
        Times in bed, which replace detection for the nights that they list.
    in_bed : bool
        Take each whole recording as one sleep period.
    exports : iterable of {"edf", "bids"}
        Further formats in which to write the hypnograms.
    report : bool
        Write `report.html`.
    jobs : int, optional
        The most worker processes to use. By default, all cores.
    scheduler : str, optional
        "slurm", or the address of a Dask scheduler.
    **options
        `config`, `quiet`, `detector` and the reading options, such as `timezone`.

    Returns
    -------
    Staging
        A recording on disk that cannot be staged has the status `failed` in its `recordings`.
        One in memory raises `WristsleepError`.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> time = pd.date_range("2024-03-01 23:00", "2024-03-02 07:00", freq="5s", inclusive="left")
    >>> bpm = 58 + np.random.default_rng(0).normal(0, 0.1, len(time)).cumsum()
    >>> tables = {"heart_rate": pd.DataFrame({"time": time, "bpm": bpm})}
    >>> wristsleep.stage(tables, in_bed=True).nights[["start", "tib_min"]]
                    start  tib_min
    0 2024-03-01 23:00:00    480.0
    """
    settings, exports = settings_with(settings, options), _checked_exports(exports)
    loaded = load_model(model)
    method = {name: getattr(settings, name) for name in ("reading", "signals", "periods")}
    method["model"] = model_digest(loaded)
    sources, bounds = [], []
    if not isinstance(path, Mapping | pd.DataFrame | Wrist):
        path = Path(path).absolute()  # A cluster's workers start in other folders.
        sources = find_recordings(path, settings.reading, exclude=Path(output) if output else None)
        bounds = bounds_of(sources, diary, in_bed, settings)
    tasks = [
        Task(source.name, (source, own), source.files, method | {"bounds": own} | source.cache_key)
        for source, own in zip(sources, bounds, strict=True)
    ]
    work = partial(stage_recording, settings, loaded)
    memory_bytes = memory_needed(source.files for source in sources)
    batch = BatchOptions(
        jobs=jobs, scheduler=scheduler, description="Staging", memory_bytes=memory_bytes
    )
    inputs = [path, model, diary, *(file for source in sources for file in source.files)]
    names = [*TABLES, "report.html"] if report else TABLES
    place = None if output is None else OutputFolder(output, "stage", inputs=inputs, names=names)
    with place or nullcontext() as folder:
        if not isinstance(path, Path):
            result = stage_wrist(path, loaded, settings, diary=diary, in_bed=in_bed)
        elif folder is None:
            result = _decoded(sources, run_uncached(work, tasks, **batch), settings, loaded)
        else:
            outcomes = run_cached(work, tasks, folder, hidden=True, **batch)
            result = _decoded(sources, outcomes, settings, loaded)
        if folder is not None:
            record = provenance(
                **method, people=settings.people, diary=diary is not None, in_bed=in_bed
            )
            write_tables(result, folder, record)
            write_exports(result.local_tracks, folder, exports, record)
            if report:
                write_staging_report(
                    result, folder, "bundled" if model is None else method["model"]
                )
    return result


def _checked_exports(exports: Iterable[str]) -> list[str]:
    chosen = [exports] if isinstance(exports, str) else list(dict.fromkeys(map(str, exports)))
    if name := min(set(chosen) - EXPORTS.keys(), default=None):
        raise UsageError(f"There is no export format '{name}'. {suggestion(name, EXPORTS)}")
    return chosen


def _decoded(
    sources: Sequence[RecordingSource],
    outcomes: Sequence[Outcome[Path]] | Sequence[Outcome[bytes]],
    settings: Settings,
    model: Model,
) -> Staging:
    tracks = [
        decoded_track(outcomes[number].files[status.file], source, status.device)
        for number, source in enumerate(sources)
        for status in outcomes[number].statuses
        if status.file
    ]
    return gathered(sources, [outcome.statuses for outcome in outcomes], tracks, settings, model)
