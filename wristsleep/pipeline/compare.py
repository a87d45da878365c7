"""Stages against a reference: the work of `compare`, and the results of `evaluate`."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from wristsleep.core.errors import naming
from wristsleep.core.settings import Settings
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.results.outputs import OutputFolder, provenance
from wristsleep.io.tables.reader import source_name
from wristsleep.pipeline.pairs import Source, read_one_table, read_two_sets
from wristsleep.report.page import write_report
from wristsleep.report.validation.text import summary_text
from wristsleep.validation import analysis
from wristsleep.validation.sample import Sample, choose_sample


@dataclass(frozen=True, eq=False)
class Extras:
    """What the run that made the stages knows, and their epoch table does not."""

    variants: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Epoch tables of the same study from other methods, by name."""
    by_feature_count: Mapping[int, pd.DataFrame] = field(default_factory=dict)
    """Epoch tables of the same study, by the number of features kept."""
    selected: Mapping[str, float] = field(default_factory=dict)
    """The share of the folds in which each feature was selected."""
    left_out: Sequence[tuple[str, str]] = ()
    """Each recording that is missing from the epoch table, with the reason."""
    notes: Sequence[str] = ()
    metrics: Mapping[str, Any] = field(default_factory=dict)
    """Further entries of `metrics.json`."""
    method: str = ""
    """How the stages were made, in a few words."""


@dataclass(frozen=True, eq=False)
class Validation:
    """The results of a comparison. docs/validation.md lists the metrics and the tables."""

    metrics: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    summary: str
    """The headline results as plain text."""
    failed: Sequence[str] = ()
    """The recordings whose tracker and reference did not overlap in time."""


def compare(
    epochs: Source,
    output: Path | str | None = None,
    settings: Settings | None = None,
    *,
    reference: Source | None = None,
    device: str | None = None,
    by: Sequence[str] = (),
    seed: int = 0,
    report: bool = True,
) -> Validation:
    """Compare any tracker's stages with a reference, and write the results to a folder.

    `epochs` is an epoch table with a `reference` column. With `reference`, each of the two is an
    epoch table, a hypnogram file or a folder of them, and recordings are paired by name.
    `device` chooses among several devices, and `by` names the covariates to give results for.
    """
    reading = (settings or Settings()).reading
    record = provenance(reading=reading, device=device, by=by, seed=seed)
    folder = output and OutputFolder(
        output, "compare", inputs=[epochs, reference], names=["metrics.json"], record=record
    )
    failed: list[str] = []
    with folder or nullcontext():
        if reference is None:
            sample = _sample(epochs, reading, device)
        else:
            recordings, unpaired, failed = read_two_sets(epochs, reference, reading)
            sample = choose_sample(recordings, device, unpaired)
        extras = Extras(metrics=record)
        result = _validate(sample, folder or None, extras, seed, report, device, by)
    return replace(result, failed=failed)


def write_validation(
    epochs: pd.DataFrame,
    folder: OutputFolder | None,
    extras: Extras | None = None,
    *,
    seed: int = 0,
    report: bool = True,
    device: str | None = None,
    by: Sequence[str] = (),
) -> Validation:
    """Analyse a table laid out as `epochs.csv`, and write the results to an open folder."""
    sample = _sample(epochs, ReadingSettings(), device)
    return _validate(sample, folder, extras or Extras(), seed, report, device, by)


def _sample(epochs: Source, reading: ReadingSettings, device: str | None) -> Sample:
    recordings = read_one_table(epochs, reading)
    with naming(source_name(epochs)):
        return choose_sample(recordings, device)


def _validate(
    sample: Sample,
    folder: OutputFolder | None,
    extras: Extras,
    seed: int,
    report: bool,
    device: str | None,
    by: Sequence[str],
) -> Validation:
    def samples(tables: Mapping[Any, pd.DataFrame]) -> dict[Any, Sample]:
        return {key: _sample(table, ReadingSettings(), device) for key, table in tables.items()}

    tables = analysis.analyse(
        sample,
        variants=samples(extras.variants),
        by_feature_count=samples(extras.by_feature_count),
        by=[by] if isinstance(by, str) else by,
        seed=seed,
    )
    tables["left_out"] = analysis.exclusions_table(sample, extras.left_out)
    if extras.selected:
        shares = sorted(extras.selected.items(), key=lambda item: (-item[1], item[0]))
        tables["selected_features"] = pd.DataFrame(shares, columns=["feature", "share_of_folds"])
    notes = [*extras.notes, *analysis.cautions(sample, tables["left_out"])]
    metrics = provenance(seed=seed) | analysis.headline(sample, tables) | {"notes": notes}
    metrics |= extras.metrics
    if folder is not None:
        folder.json("metrics.json", metrics)
        for name, table in tables.items():
            folder.csv(f"tables/{name}.csv", table, float_format="%.8g")
        if report:
            from wristsleep.report.validation.pages import validation_page

            page = validation_page(sample, tables, metrics, extras.method, notes)
            write_report(page, folder, tables=False)
    return Validation(metrics, tables, summary_text(metrics, notes))
