"""Turn a study into a features folder."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from wristsleep.batch.cache import Outcome, Stored, Task, run_cached
from wristsleep.core.covariates import column_names
from wristsleep.core.errors import first_few
from wristsleep.core.settings import Settings
from wristsleep.io.results.feature_store import (
    FORMAT_VERSION,
    INDEX,
    INDEX_COLUMNS,
    encode_features,
    file_name,
)
from wristsleep.io.results.outputs import OutputFolder, provenance
from wristsleep.io.study.reader import RecordingSource, find_recordings, read_recording
from wristsleep.pipeline.device_features import DeviceResult, recording_features
from wristsleep.report.quality.detail import quality_detail

logger = logging.getLogger(__name__)

_REPORT = "report.html"
_NAMES_SHOWN = 3
_BASE_BYTES = 300e6
_MEMORY_PER_BYTE = {".csv": 1.5, ".tsv": 1.5, ".txt": 1.5, ".json": 1.5, ".xml": 1.5, ".edf": 1.0}
"""A raw text log was measured at 0.9; of a PSG, only the ECG is held."""
_PACKED = 8.0
"""The same, for compressed and binary files."""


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
            memory_bytes=memory_needed(sources),
        )
        table, details = _table(sources, stored)
        folder.csv(INDEX, table)
        if report:
            from wristsleep.report.quality.pages import quality_report

            folder.text(_REPORT, quality_report(table, details))
    log_messages(table)
    return table


def memory_needed(sources: Sequence[RecordingSource]) -> float:
    """Estimate a worker's peak memory on the largest recording, in bytes."""

    def held_bytes(file: Path) -> float:
        try:
            return file.stat().st_size * _MEMORY_PER_BYTE.get(file.suffix.lower(), _PACKED)
        except OSError:  # Reading it will say what is wrong.
            return 0

    return _BASE_BYTES + max((sum(map(held_bytes, each.files)) for each in sources), default=0)


def log_messages(table: pd.DataFrame) -> None:
    """Log every failure, and each other message once, with the recordings that it is about."""
    concerned = defaultdict(list)
    for row in table[table["message"] != ""].itertuples():
        name = f"{row.recording} ({row.device})" if row.device else row.recording
        if row.status == "failed":
            logger.error("%s failed: %s", name, row.message)
        else:
            concerned[row.message].append(name)
    for message, names in concerned.items():
        logger.warning("%s: %s", first_few(names, _NAMES_SHOWN), message)


def _extract_recording(
    settings: Settings, record: dict[str, Any], task: tuple[RecordingSource, list[str]]
) -> Outcome:
    source, namesakes = task
    files, summaries, error = {}, [], ""
    for result in recording_features(read_recording(source, settings.reading), settings):
        name = file_name(source.name, result.device)
        if any(name.startswith(f"{other}.") for other in namesakes if result.device):
            clash = f"{name} could also be another recording's file. Rename that recording."
            result = DeviceResult(result.device, error=clash)
        if result.error and str(source.path) not in result.error:
            result = replace(result, error=f"{source.path}: {result.error}")
        if result.features:
            files[name] = encode_features(result.features, record)
        detail = result.features and quality_detail(result.features, result.alignment)
        summaries.append((_row(result), detail))
        error = error or result.error
    return Outcome(summaries, files, error)


def _tasks(sources: Sequence[RecordingSource], sections: dict[str, Any]) -> Iterator[Task]:
    """Tell each recording of those named like its devices' files: `a.left` beside `a/left`."""
    namesakes = defaultdict(list)
    for source in sources:
        parts = source.name.split(".")
        for count in range(1, len(parts)):
            namesakes[".".join(parts[:count])].append(source.name)
    for source in sources:
        others = namesakes[source.name]
        yield Task(source.name, (source, others), source.files, sections | {"namesakes": others})


def _row(result: DeviceResult) -> dict[str, Any]:
    row: dict[str, Any] = {
        "device": result.device,
        "status": "failed",
        "message": result.message,
        "epochs": 0,
    }
    if result.features:
        row |= {
            "status": "ok",
            "epochs": len(result.features),
            "coverage": round(result.coverage, 4),
        }
    if result.alignment:
        row |= {
            "offset_s": round(result.alignment.offset_s, 3),
            "drift_ppm": round(result.alignment.drift_ppm, 2),
            "alignment_score": round(result.alignment.score, 3),
        }
    return row


def _table(
    sources: Sequence[RecordingSource], results: Sequence[Stored]
) -> tuple[pd.DataFrame, list[dict[str, Any] | None]]:
    """Join what was computed, now or earlier, to the subjects and covariates of today."""
    rows, details = [], []
    for source, stored in zip(sources, results, strict=True):
        headers = column_names(source.covariates, INDEX_COLUMNS)
        covariates = {headers[name]: value for name, value in source.covariates.items()}
        for row, detail in stored.summary or [(_row(DeviceResult("", error=stored.error)), None)]:
            rows.append({"recording": source.name, "subject": source.subject} | row | covariates)
            details.append(detail)
    table = pd.DataFrame(rows)
    return table.reindex(columns=list(dict.fromkeys([*INDEX_COLUMNS, *table.columns]))), details
