"""The validation report of `evaluate` and `compare`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wristsleep.report.page import (
    Block,
    Facts,
    Figure,
    Page,
    PageTable,
    Section,
    Text,
    interval,
    number,
)
from wristsleep.report.tables import laid_out
from wristsleep.report.validation import figures, layouts
from wristsleep.report.validation.text import scope
from wristsleep.validation import agreement
from wristsleep.validation.analysis import Tables
from wristsleep.validation.metrics import Metrics
from wristsleep.validation.night_tables import duration_measures
from wristsleep.validation.sample import Sample

MOST_ROWS = 60

_CAPTIONS = {
    "cohort": "The subjects. One whose nights differ in a category counts under each.",
    "sleep_characteristics": "Their sleep in the reference, from sleep onset to final waking. "
    "Percentages are of that time.",
    "confusion": "Epochs by reference stage (rows) and estimated stage (columns).",
    "agreement": "Overall agreement. Three classes are Wake, NREM and REM; two are Wake and Sleep. "
    "Weighted kappa takes the stages in the order Wake, REM, Light, Deep.",
    "stage_agreement": "Each stage against all others, pooled over epochs. Sensitivity is the "
    "per-stage agreement; the Sleep row gives sleep sensitivity and wake specificity.",
    "error_matrix": "Where each reference stage went (columns): mean ± SD over subjects.",
    "durations": "Minutes per night, mean ± SD over subjects, with paired t-tests. The last column "
    "correlates the true and estimated share of the stage across subjects.",
    "limits_of_agreement": "Bias (estimate − reference) and the limits that should hold 95% of "
    "single nights. Where the bias or the spread changes with the reference value (x; p < 0.05), "
    "the last two columns give better limits: the bias at x, ± the half-width at x.",
    "methods": "Other methods on the same subjects, and their kappa less this result's. The time "
    "of night alone is a rule that sees no signal: for each subject, it is learned from the "
    "others' reference stages.",
    "alternatives": "Each model on the same subjects, whom it had not seen. The adapted model is "
    "recommended unless another is better by over one standard error.",
    "night_accuracy": "Sleep periods against the reference over the same epochs. The slope is the "
    "share of a true difference that the estimates keep, at equal time in bed. A measure whose "
    "mean absolute error is not below a constant's says nothing about the individual.",
    "feature_counts": "Agreement by the number of features kept.",
    "devices": "Devices worn on the same nights: kappa against the reference (mean ± SD over "
    "subjects) with a paired t-test, and kappa between the two.",
    "covariates": "Agreement and bias (minutes) within groups of nights. Numbers with many values "
    "are cut into thirds. No allowance is made for multiple comparisons.",
    "calibration_scores": "Lower is better in all three.",
    "selected_features": "The share of folds in which each feature was selected.",
    "subjects": "Each subject, lowest kappa first, with the sensitivity for each stage.",
}


def validation_page(sample: Sample, tables: Tables, metrics: Metrics, method: str) -> Page:
    """Return the report of these results."""
    report = _Report(sample, tables, metrics)
    return Page(
        "Sleep staging against the reference",
        subtitle=". ".join(filter(None, (method, scope(metrics)))),
        lead=[*(Text(note, "note") for note in metrics["notes"]), *report.lead()],
        sections=[
            Section("Which model to use", report.alternatives()),
            Section("Cohort", report.tabled("cohort", "sleep_characteristics")),
            Section("Epoch by epoch", report.epochs()),
            Section("Time in each stage", report.durations()),
            Section("Limits of agreement", report.limits()),
            Section("Differences between people", report.night_accuracy()),
            Section("Comparisons", report.comparisons()),
            Section("Covariates", report.covariates()),
            Section("Calibration", report.calibration()),
            Section("Features", report.features()),
            Section("Subjects", report.subjects()),
            Section("What was left out", report.left_out()),
        ],
    )


def overview_blocks(sample: Sample, tables: Tables, metrics: Metrics) -> list[Block]:
    """Return the part of the report that a notebook shows."""
    report = _Report(sample, tables, metrics)
    return [*report.lead(), *report.alternatives(), *report.tabled("durations")]


@dataclass(frozen=True, eq=False)
class _Report:
    """Each method returns the blocks of one section."""

    sample: Sample
    tables: Tables
    metrics: Metrics

    def tabled(self, *names: str) -> list[Block]:
        known = layouts.LAYOUTS | layouts.stage_layouts(self.sample.labels)
        return [
            self._table(name, laid_out(self.tables[name], known[name]))
            for name in names
            if name in self.tables
        ]

    def lead(self) -> list[Block]:
        metrics = self.metrics
        facts = [
            (
                f"Kappa, {self.sample.classes} classes",
                number(metrics["kappa_pooled"], ".2f"),
                f"CI {interval(metrics['kappa_pooled_ci'], '.2f')}",
            ),
            (
                "Kappa by subject",
                number(metrics["kappa_mean"], ".2f"),
                f"mean; SD {number(metrics['kappa_sd'], '.2f')}",
            ),
            ("Epochs declined", number(metrics["declined_share"], ".1%"), "given no estimate"),
            ("Accuracy", number(metrics["accuracy"], ".1%"), "epochs that agree"),
            (
                "Sleep sensitivity",
                number(metrics["sleep_sensitivity"], ".1%"),
                "sleep called sleep",
            ),
            ("Wake specificity", number(metrics["wake_specificity"], ".1%"), "wake called wake"),
        ]
        caption = "Left: epochs, and their share of each reference stage. Right: a dot per subject."
        overview = figures.overview(self.sample, metrics["baseline_kappa"])
        return [Facts(facts), Figure("overview", overview, caption)]

    def epochs(self) -> list[Block]:
        return [
            Text(
                "Pooled figures weigh every epoch alike, and figures by subject every person. "
                f"Their 95% intervals come from {self.metrics['resamples']:,} resamples of whole "
                "subjects. Undefined means that the data hold nothing to compute a value from."
            ),
            self._table(
                "confusion", self.tables["confusion"].rename(columns={"reference": "Reference"})
            ),
            *self.tabled("agreement"),
            self._table("stage_agreement", layouts.stage_agreement(self.tables["stage_agreement"])),
            self._table("error_matrix", layouts.error_matrix(self.tables["error_matrix"])),
            Figure(
                "hypnograms",
                figures.hypnograms(self.sample, _typical_nights(self.sample)),
                "Nights chosen by their kappa. Shaded time is unscored.",
            ),
        ]

    def durations(self) -> list[Block]:
        nights, classes = self.tables["night_measures"], self.sample.classes
        return [
            Text(
                "Both sides are measured over the epochs that both scored. A subject's nights are "
                "averaged before any test. Each night's values are in tables/night_measures.csv."
            ),
            *self.tabled("durations"),
            Figure(
                "durations",
                figures.durations(nights, classes),
                "Estimated against true time: a dot per night, and the line of equality.",
            ),
            Figure(
                "box_plots",
                figures.box_plots(nights, classes),
                "Medians and quartiles of the nights; whiskers reach up to 1.5 box heights.",
            ),
        ]

    def limits(self) -> list[Block]:
        stages = duration_measures(self.sample.classes).values()
        drawn = (*stages, "tst_min", "efficiency_pct", "sol_min", "waso_min")
        titles = {measure: layouts.measure_title(measure) for measure in drawn}
        plots = figures.bland_altman(
            self.tables["night_measures"], self.tables["limits_of_agreement"], titles
        )
        caption = (
            "Bland-Altman plots: a dot per night, the bias (solid) and the 95% limits (dashed). "
            "They slope where the table below gives a line."
        )
        return [Figure("bland_altman", plots, caption), *self.tabled("limits_of_agreement")]

    def alternatives(self) -> list[Block]:
        advice = [Text(self.metrics["advice"].replace("`", ""))] if "advice" in self.metrics else []
        return [*advice, *self.tabled("alternatives")]

    def night_accuracy(self) -> list[Block]:
        if (table := self.tables.get("night_accuracy")) is None:
            return []
        return [self._table("night_accuracy", layouts.night_accuracy(table))]

    def comparisons(self) -> list[Block]:
        methods = self.tables["methods"]
        drawn = self._kappas("methods", methods["method"]) if len(methods) > 2 else []
        return [*self.tabled("methods"), *drawn, *self.tabled("devices")]

    def covariates(self) -> list[Block]:
        if (groups := self.tables.get("covariates")) is None:
            return []
        names = groups["covariate"] + ": " + groups["group"]
        return [*self.tabled("covariates"), *self._kappas("covariates", names)]

    def calibration(self) -> list[Block]:
        if "calibration" not in self.tables:
            return []
        curves = figures.reliability(self.tables["calibration"], self.sample.classes)
        caption = (
            "Probabilities in ten bins (tables/calibration.csv). On the diagonal, a stage comes "
            "true as often as stated."
        )
        return [Figure("calibration", curves, caption), *self.tabled("calibration_scores")]

    def features(self) -> list[Block]:
        blocks = self.tabled("feature_counts")
        if blocks:
            curve = figures.feature_counts(self.tables["feature_counts"])
            blocks.append(Figure("feature_counts", curve, "Pooled kappa and its 95% interval."))
        if (selected := self.tables.get("selected_features")) is not None:
            blocks.append(self._table("selected_features", layouts.selected_features(selected)))
        return blocks

    def subjects(self) -> list[Block]:
        worst_first = self.tables["subjects"].sort_values("kappa", kind="stable")
        layout = layouts.stage_layouts(self.sample.labels)["subjects"]
        return [
            self._table("subjects", laid_out(worst_first, layout)),
            Text("Each subject's own error matrix is in tables/subject_error_matrices.csv."),
        ]

    def left_out(self) -> list[Block]:
        entries = self.tables["left_out"]
        if entries.empty:
            return [Text("Nothing: every epoch of every recording was compared.")]
        reasons = entries.groupby("reason", sort=False)
        totals = pd.DataFrame(
            {
                "Recordings": reasons["recording"].nunique(),
                "Epochs": reasons["epochs"].sum(min_count=1),
            }
        )
        largest = entries.sort_values("epochs", ascending=False, na_position="first", kind="stable")
        if not largest["device"].any():
            largest = largest.drop(columns="device")
        return [
            PageTable(
                "",
                totals.reset_index(names="Reason"),
                f"{self.metrics['epochs']:,} epochs were compared; these were not.",
            ),
            PageTable(
                "left_out",
                entries,
                "By recording, most first.",
                shown=largest.rename(columns=str.title),
            ),
        ]

    def _table(self, name: str, shown: pd.DataFrame) -> PageTable:
        return PageTable(name, self.tables[name], _CAPTIONS[name], shown=shown, most_rows=MOST_ROWS)

    def _kappas(self, table: str, names: pd.Series) -> list[Block]:
        rows = self.tables[table].head(MOST_ROWS)
        coarser = rows.get("classes", pd.Series()).lt(self.sample.classes)
        rows = rows.drop(coarser.index[coarser])  # Kappas of different schemes do not compare.
        plot = figures.kappa_intervals(list(names[rows.index]), rows, self.metrics["kappa_pooled"])
        return [
            Figure(table, plot, "Pooled kappa with 95% intervals; the line is the main result.")
        ]


def _typical_nights(sample: Sample) -> dict[str, int]:
    """Return the nights with the worst, the median and the best kappa, none of them twice."""
    kappas = agreement.kappa(sample.by_night)
    order = np.argsort(kappas, kind="stable")[: max(np.isfinite(kappas).sum(), 1)].tolist()
    if len(order) == 1:
        return {"Night": order[0]}
    median = {"Median": order[len(order) // 2]} if len(order) > 2 else {}
    return {"Worst": order[0], **median, "Best": order[-1]}
