"""Analyse stages against their reference and write the results, for `compare` and `evaluate`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

import pandas as pd

from wristsleep.io.results.outputs import OutputFolder, provenance
from wristsleep.report.page import Text, notebook_view, write_report
from wristsleep.report.validation.text import summary_text
from wristsleep.validation import analysis
from wristsleep.validation.alternatives import SideBySide
from wristsleep.validation.metrics import Metrics, headline
from wristsleep.validation.sample import Sample

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Extras:
    """What the run that made the stages knows, and the stages do not."""

    variants: Mapping[str, Sample] = field(default_factory=dict)
    """The same study as other methods staged it, by name."""
    by_feature_count: Mapping[int, Sample] = field(default_factory=dict)
    """The same study, by the number of features kept."""
    selected: Mapping[str, float] = field(default_factory=dict)
    """The share of the folds in which each feature was selected."""
    left_out: Sequence[tuple[str, str]] = ()
    """Each recording that is missing from the sample, with the reason."""
    notes: Sequence[str] = ()
    record: Mapping[str, object] = field(default_factory=dict)
    """Further entries of `metrics.json`, which say how the run was made."""
    method: str = ""
    """How the stages were made, in a few words."""
    alternatives: SideBySide | None = None
    night_accuracy: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Validation:
    """Agreement with a reference: the entries of `metrics.json`, and the tables by name."""

    metrics: Metrics = field(repr=False)
    tables: dict[str, pd.DataFrame] = field(repr=False)
    summary: str
    """The headline results as plain text."""
    sample: Sample = field(repr=False)
    """The nights that were compared."""
    failed: Sequence[str] = ()
    """The recordings whose tracker and reference did not overlap in time."""

    def plot(self) -> "Figure":
        """Draw the confusion matrix, and each subject's kappa."""
        from wristsleep.report.validation.figures import overview

        return overview.figure(self.sample, self.metrics["baseline_kappa"])

    def _repr_html_(self) -> str:
        from wristsleep.report.validation.pages import overview_blocks

        notes = (Text(note, "note") for note in self.metrics["notes"])
        return notebook_view(*notes, *overview_blocks(self.sample, self.tables, self.metrics))


def file_names(report: bool) -> list[str]:
    """Return the files that `write_validation` may write, to find a clash before the work."""
    tables = [f"tables/{name}.csv" for name in analysis.TABLES]
    return ["metrics.json", *tables, *(["report.html"] if report else [])]


def write_validation(
    sample: Sample,
    folder: OutputFolder | None,
    extras: Extras,
    *,
    seed: int = 0,
    report: bool = True,
    by: Sequence[str] = (),
) -> Validation:
    """Analyse the sample, and write the results to an open folder."""
    tables = analysis.analyse(
        sample,
        variants=extras.variants,
        by_feature_count=extras.by_feature_count,
        by=[by] if isinstance(by, str) else by,
        seed=seed,
    )
    tables["left_out"] = analysis.exclusions_table(sample, extras.left_out)
    if extras.selected:
        shares = sorted(extras.selected.items(), key=lambda item: (-item[1], item[0]))
        tables["selected_features"] = pd.DataFrame(shares, columns=["feature", "share_of_folds"])
    optional = {
        "alternatives": extras.alternatives.table if extras.alternatives else None,
        "night_accuracy": extras.night_accuracy,
    }
    tables |= {name: table for name, table in optional.items() if table is not None and len(table)}
    notes = [*extras.notes, *analysis.cautions(sample, tables["left_out"])]
    entries = {**provenance(seed=seed), **headline(sample, tables, notes), **extras.record}
    metrics = cast(Metrics, entries)
    if extras.alternatives and extras.alternatives.advice:
        metrics["advice"] = extras.alternatives.advice
    if folder is not None:
        folder.json("metrics.json", metrics)
        for name, table in tables.items():
            folder.csv(f"tables/{name}.csv", table, float_format="%.8g")
        if report:
            from wristsleep.report.validation.pages import validation_page

            page = validation_page(sample, tables, metrics, extras.method)
            write_report(page, folder, tables=False)
    return Validation(metrics=metrics, tables=tables, summary=summary_text(metrics), sample=sample)
