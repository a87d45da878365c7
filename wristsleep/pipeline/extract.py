"""Turn a study into a features folder."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack, cast

import pandas as pd

from wristsleep.batch.cache import Outcome, Task, run_cached
from wristsleep.batch.machine import memory_needed
from wristsleep.batch.status import log_messages, status_table
from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.recording import Spans
from wristsleep.core.settings import Settings
from wristsleep.features.recording import DeviceResult, recording_features
from wristsleep.io.results.feature_store import (
    FORMAT_VERSION,
    INDEX,
    INDEX_COLUMNS,
    encode_features,
    file_name,
)
from wristsleep.io.results.outputs import OutputFolder, provenance
from wristsleep.io.study.reader import RecordingSource, find_recordings
from wristsleep.pipeline.arguments import SignalOptions, public, settings_with
from wristsleep.pipeline.bounds import Bounds, bounds_of
from wristsleep.pipeline.reading import read_reduced
from wristsleep.report.quality.detail import QualityDetail, quality_detail

_REPORT = "report.html"
_Work = tuple[RecordingSource, Bounds, list[str]]
"""A recording, its times in bed, and the recordings named like its devices' files."""


@public
def extract(
    study: Path | str,
    output: Path | str,
    settings: Settings | None = None,
    *,
    diary: Path | str | pd.DataFrame | None = None,
    in_bed: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
    **options: Unpack[SignalOptions],
) -> pd.DataFrame:
    """Extract the features of each 30 s epoch of a study, for `train` and `evaluate`.

    Beats are found, and the wrist's clock is aligned to the PSG's. A recording with only a PSG or
    an ECG patch takes its beats from that. A recording or device that cannot be used gets the
    status `failed` and a message, and raises nothing. A rerun computes only what changed.

    Parameters
    ----------
    study : path
        A study's folder, or one recording's folder or file.
    output : path
        The features folder to write or bring up to date.
    settings : Settings, optional
    diary : path or DataFrame, optional
        Times in bed, which `train` and `evaluate` will use as sleep periods.
    in_bed : bool
        Have them take each whole recording as one sleep period.
    jobs : int, optional
        Worker processes. The default is all cores.
    scheduler : str, optional
        A Dask cluster to work on.
    report : bool
        Write report.html, on the quality of the recordings.
    **options
        How to read the files, such as `timezone` and `ecg_channel`; `detector`; `config`; `quiet`.

    Returns
    -------
    DataFrame
        A row per recording and device, as in `recordings.csv`.

    Examples
    --------
    >>> _ = wristsleep.simulate("study", subjects=1, hours=1, jobs=1)
    >>> set(wristsleep.extract("study", "features", report=False)["status"])
    {'ok'}
    """
    settings = settings_with(settings, options)
    study = Path(study).absolute()  # A cluster's workers start in other folders.
    sections = {"reading": settings.reading, "signals": settings.signals}
    record = provenance(FORMAT_VERSION, **sections)
    sources = find_recordings(study, settings.reading, exclude=Path(output))
    bounds = bounds_of(sources, diary, in_bed, settings)
    inputs = [study, diary, *(file for source in sources for file in source.files)]
    names = [INDEX, _REPORT] if report else [INDEX]
    with OutputFolder(output, "extract", inputs=inputs, names=names, record=record) as folder:
        stored = run_cached(
            partial(_extract_recording, settings, record),
            list(_tasks(sources, bounds, sections)),
            folder,
            jobs=jobs,
            scheduler=scheduler,
            description="Extracting",
            memory_bytes=memory_needed(source.files for source in sources),
        )
        statuses = [outcome.statuses for outcome in stored]
        table = status_table(sources, statuses, INDEX_COLUMNS, with_covariates=True)
        folder.csv(INDEX, table)
        if report:
            from wristsleep.report.quality.pages import quality_report

            details = [device.detail for devices in statuses for device in devices]
            folder.text(_REPORT, quality_report(table, cast(list[QualityDetail | None], details)))
    log_messages(table)
    return table


def _extract_recording(settings: Settings, record: dict[str, Any], task: _Work) -> Outcome[bytes]:
    source, bounds, namesakes = task
    files, statuses = {}, []
    for result in recording_features(read_reduced(source, settings), settings):
        name = file_name(source.name, result.device)
        if any(name.startswith(f"{other}.") for other in namesakes if result.device):
            clash = f"{name} could also be another recording's file. Rename that recording."
            result = DeviceResult(result.device, error=clash)
        try:
            if result.features:
                spans = _diary_spans(result.features, bounds)
                files[name] = encode_features(result.features, record, bounds.in_bed, spans)
        except WristsleepError as error:
            result = DeviceResult(result.device, error=str(error))
        if result.error and str(source.path) not in result.error:
            result = replace(result, error=f"{source.path}: {result.error}")
        detail = quality_detail(result.features, result.alignment) if result.features else None
        statuses.append(replace(result.status, detail=detail))
    return Outcome(statuses, files)


def _diary_spans(features: EpochFeatures, bounds: Bounds) -> Spans:
    """Return the diary's periods in seconds on the recording's own clock."""
    periods = bounds.sleep_periods(features).periods if bounds.diary else ()
    start_s = float(features.columns["time"][0])
    return tuple(
        (start_s + EPOCH_S * period.start, start_s + EPOCH_S * period.stop)
        for period in periods
        if period.bounds_source == "diary"
    )


def _tasks(
    sources: Sequence[RecordingSource], bounds: Sequence[Bounds], sections: dict[str, Any]
) -> Iterator[Task[_Work]]:
    """Tell each recording of those named like its devices' files: `a.left` beside `a/left`."""
    namesakes = defaultdict(list)
    for source in sources:
        parts = source.name.split(".")
        for count in range(1, len(parts)):
            namesakes[".".join(parts[:count])].append(source.name)
    for source, own in zip(sources, bounds, strict=True):
        others = namesakes[source.name]
        yield Task(
            source.name,
            (source, own, others),
            source.files,
            sections
            | source.cache_key
            | {"in_bed": own.in_bed, "diary": own.diary, "namesakes": others},
        )
