"""Turn a study into a features folder."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import pandas as pd

from wristsleep.batch.cache import Outcome, Task, run_cached
from wristsleep.batch.machine import memory_needed
from wristsleep.batch.status import log_messages, status_table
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
from wristsleep.io.study.reader import RecordingSource, find_recordings, read_recording
from wristsleep.report.quality.detail import QualityDetail, quality_detail

_REPORT = "report.html"


def extract(
    study: Path | str,
    output: Path | str,
    settings: Settings | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
) -> pd.DataFrame:
    """Write the features of every recording to `output`, and return its `recordings.csv`.

    `study` may also be one recording's folder or file. A recording or device that cannot be used
    gets the status `failed` and a message, and raises nothing. A rerun computes only what changed.
    """
    settings = settings or Settings()
    study = Path(study).absolute()  # A cluster's workers start in other folders.
    sections = {"reading": settings.reading, "signals": settings.signals}
    record = provenance(FORMAT_VERSION, **sections)
    sources = find_recordings(study, settings.reading, exclude=Path(output))
    inputs = [study, *(file for source in sources for file in source.files)]
    names = [INDEX, _REPORT] if report else [INDEX]
    with OutputFolder(output, "extract", inputs=inputs, names=names, record=record) as folder:
        stored = run_cached(
            partial(_extract_recording, settings, record),
            list(_tasks(sources, sections)),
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


def _extract_recording(
    settings: Settings, record: dict[str, Any], task: tuple[RecordingSource, list[str]]
) -> Outcome[bytes]:
    source, namesakes = task
    files, statuses = {}, []
    for result in recording_features(read_recording(source, settings.reading), settings):
        name = file_name(source.name, result.device)
        if any(name.startswith(f"{other}.") for other in namesakes if result.device):
            clash = f"{name} could also be another recording's file. Rename that recording."
            result = DeviceResult(result.device, error=clash)
        if result.error and str(source.path) not in result.error:
            result = replace(result, error=f"{source.path}: {result.error}")
        if result.features:
            files[name] = encode_features(result.features, record)
        detail = quality_detail(result.features, result.alignment) if result.features else None
        statuses.append(replace(result.status, detail=detail))
    return Outcome(statuses, files)


def _tasks(
    sources: Sequence[RecordingSource], sections: dict[str, Any]
) -> Iterator[Task[tuple[RecordingSource, list[str]]]]:
    """Tell each recording of those named like its devices' files: `a.left` beside `a/left`."""
    namesakes = defaultdict(list)
    for source in sources:
        parts = source.name.split(".")
        for count in range(1, len(parts)):
            namesakes[".".join(parts[:count])].append(source.name)
    for source in sources:
        others = namesakes[source.name]
        yield Task(source.name, (source, others), source.files, sections | {"namesakes": others})
