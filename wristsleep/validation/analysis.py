"""The whole validation analysis, which `evaluate` and `compare` share."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from wristsleep.validation import contrasts, epoch_tables, night_tables
from wristsleep.validation.baseline import time_only_matrices
from wristsleep.validation.bootstrap import RESAMPLES, Bootstrap
from wristsleep.validation.calibration import calibration
from wristsleep.validation.sample import EXCLUSION_COLUMNS, Sample

Tables = dict[str, pd.DataFrame]

MAIN, BASELINE = "this result", "time of night alone"


def analyse(
    sample: Sample,
    *,
    variants: Mapping[str, Sample],
    by_feature_count: Mapping[int, Sample],
    by: Sequence[str],
    seed: int,
) -> Tables:
    """Return every table that the sample supports. docs/validation.md describes them."""
    bootstrap = Bootstrap.of(len(sample.subjects), seed)
    nights = night_tables.night_table(sample)
    limits = night_tables.limits_table(nights)
    methods = [
        (MAIN, sample.by_subject),
        *contrasts.for_same_subjects(sample, variants),
        (BASELINE, time_only_matrices(sample)),
    ]
    counts = contrasts.for_same_subjects(sample, dict(sorted(by_feature_count.items())))
    reliability, scores = calibration(sample)
    tables = {
        "cohort": night_tables.cohort_table(sample),
        "sleep_characteristics": night_tables.characteristics_table(sample),
        "confusion": epoch_tables.confusion_table(sample),
        "agreement": epoch_tables.overall_table(sample, bootstrap),
        "stage_agreement": epoch_tables.stage_table(sample, bootstrap),
        "error_matrix": epoch_tables.error_matrix_table(sample, bootstrap),
        "durations": night_tables.duration_table(sample, limits),
        "limits_of_agreement": limits,
        "methods": contrasts.method_table(sample, "method", methods, bootstrap),
        "feature_counts": contrasts.method_table(sample, "features", counts, bootstrap),
        "devices": contrasts.device_table(sample),
        "covariates": contrasts.group_table(sample, nights, by, seed),
        "calibration": reliability,
        "calibration_scores": scores,
        "subjects": epoch_tables.subject_table(sample),
        "subject_error_matrices": epoch_tables.subject_matrix_table(sample),
        "night_measures": nights,
    }
    return {name: table for name, table in tables.items() if len(table)}


def exclusions_table(sample: Sample, missing: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """Return the epochs left out of each recording, and the recordings that never got this far."""
    rows = [(recording, "", "", reason, None) for recording, reason in missing]
    table = pd.DataFrame(
        rows + [entry.row() for entry in sample.left_out], columns=EXCLUSION_COLUMNS
    )
    table["epochs"] = table["epochs"].astype("Int64")
    return table.groupby(list(EXCLUSION_COLUMNS[:-1]), as_index=False).sum(min_count=1)


def cautions(sample: Sample, left_out: pd.DataFrame) -> list[str]:
    """Return what a reader must know before trusting the headline figures."""
    notes = []
    if len(sample.subjects) == 1:
        notes.append("With one subject, every interval, SD and test is undefined.")
    if sample.classes < 4:
        notes.append(f"The labels tell only these classes apart: {', '.join(sample.labels)}.")
    if missing := set(left_out["recording"]) - {pair.night.recording for pair in sample.pairs}:
        notes.append(f"Recordings left out: {len(missing):,}. See tables/left_out.csv for why.")
    return notes


def headline(sample: Sample, tables: Tables) -> dict[str, Any]:
    """Return the entries of `metrics.json`."""
    overall = {
        str(classes): _overall(rows.set_index("statistic"))
        for classes, rows in tables["agreement"].groupby("classes")
    }
    stages = tables["stage_agreement"].set_index(["classes", "statistic", "stage"])["pooled"]
    stages = stages.sort_index()
    durations = tables["durations"].set_index("stage")
    optional = {name: tables[name] for name in ("devices", "feature_counts") if name in tables}
    metrics: dict[str, Any] = {
        **overall[str(sample.classes)],
        "labels": sample.labels,
        "confusion": sample.by_subject.sum(0).tolist(),
        "sleep_sensitivity": stages[2, "sensitivity", "Sleep"],
        "wake_specificity": stages[2, "specificity", "Sleep"],
        "stage_agreement": {s: stages[sample.classes, "sensitivity", s] for s in sample.labels},
        "bias_min": durations["bias"].to_dict(),
        "share_correlation": durations["share_correlation"].to_dict(),
        "declined_share": sample.declined_share,
        "baseline_kappa": tables["methods"]["kappa"].iloc[-1],
        "subjects": len(sample.subjects),
        "nights": len(sample.pairs),
        "epochs": int(sample.by_night.sum()),
        "devices_used": sorted({pair.night.device for pair in sample.pairs} - {""}),
        "by_classes": overall,
        "resamples": RESAMPLES,
        "methods": tables["methods"].to_dict("records"),
        **{name: table.to_dict("records") for name, table in optional.items()},
    }
    if "calibration_scores" in tables:
        metrics["calibration"] = tables["calibration_scores"].iloc[0].to_dict()
    return metrics


def _overall(rows: pd.DataFrame) -> dict[str, Any]:
    kappa, accuracy = rows.loc["kappa"], rows.loc["accuracy"]
    return {
        "kappa_pooled": kappa["pooled"],
        "kappa_pooled_ci": [kappa["pooled_low"], kappa["pooled_high"]],
        "kappa_mean": kappa["mean"],
        "kappa_mean_ci": [kappa["mean_low"], kappa["mean_high"]],
        "kappa_sd": kappa["sd"],
        "kappa_linear": rows["pooled"].get("kappa_linear", kappa["pooled"]),
        "kappa_quadratic": rows["pooled"].get("kappa_quadratic", kappa["pooled"]),
        "accuracy": accuracy["pooled"],
        "accuracy_ci": [accuracy["pooled_low"], accuracy["pooled_high"]],
    }
