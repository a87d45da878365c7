"""The entries of `metrics.json`."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

import pandas as pd

from wristsleep.validation.bootstrap import RESAMPLES
from wristsleep.validation.sample import Sample

Row = dict[str, Any]
"""A row of the table of the same name."""


class OverallAgreement(TypedDict):
    """Kappa and accuracy in one scheme of classes. Intervals are 95%, as [low, high]."""

    kappa_pooled: float
    kappa_pooled_ci: list[float]
    kappa_mean: float
    kappa_mean_ci: list[float]
    kappa_sd: float
    kappa_linear: float
    kappa_quadratic: float
    accuracy: float
    accuracy_ci: list[float]


class Metrics(OverallAgreement):
    """The headline results, in the finest scheme that both sides support."""

    labels: list[str]
    confusion: list[list[int]]
    sleep_sensitivity: float
    wake_specificity: float
    stage_agreement: dict[str, float]
    bias_min: dict[str, float]
    share_correlation: dict[str, float]
    declined_share: float
    baseline_kappa: float
    subjects: int
    nights: int
    epochs: int
    devices_used: list[str]
    by_classes: dict[str, OverallAgreement]
    resamples: int
    methods: list[Row]
    notes: list[str]
    devices: NotRequired[list[Row]]
    feature_counts: NotRequired[list[Row]]
    alternatives: NotRequired[list[Row]]
    advice: NotRequired[str]
    calibration: NotRequired[Row]
    format_version: NotRequired[int]
    wristsleep_version: NotRequired[str]
    settings: NotRequired[dict[str, Any]]
    classifier: NotRequired[str]
    folds: NotRequired[int]


def headline(sample: Sample, tables: Mapping[str, pd.DataFrame], notes: Sequence[str]) -> Metrics:
    """Gather the headline results from the tables of `analyse`."""
    overall = {
        str(classes): _overall({row["statistic"]: row for row in rows_of(table)})
        for classes, table in tables["agreement"].groupby("classes")
    }
    stages = {
        (row["classes"], row["statistic"], row["stage"]): row["pooled"]
        for row in rows_of(tables["stage_agreement"])
    }
    durations = rows_of(tables["durations"])
    # Mypy cannot tell that the unpacked entries hold none of the optional keys.
    metrics: Metrics = {
        **overall[str(sample.classes)],  # type: ignore[typeddict-item]
        "labels": sample.labels,
        "confusion": sample.by_subject.sum(0).tolist(),
        "sleep_sensitivity": stages[2, "sensitivity", "Sleep"],
        "wake_specificity": stages[2, "specificity", "Sleep"],
        "stage_agreement": {s: stages[sample.classes, "sensitivity", s] for s in sample.labels},
        "bias_min": {row["stage"]: row["bias"] for row in durations},
        "share_correlation": {row["stage"]: row["share_correlation"] for row in durations},
        "declined_share": sample.declined_share,
        "baseline_kappa": tables["methods"]["kappa"].iloc[-1],
        "subjects": len(sample.subjects),
        "nights": len(sample.pairs),
        "epochs": int(sample.by_night.sum()),
        "devices_used": sorted({pair.night.device for pair in sample.pairs} - {""}),
        "by_classes": overall,
        "resamples": RESAMPLES,
        "methods": rows_of(tables["methods"]),
        "notes": list(notes),
    }
    if "devices" in tables:
        metrics["devices"] = rows_of(tables["devices"])
    if "feature_counts" in tables:
        metrics["feature_counts"] = rows_of(tables["feature_counts"])
    if "alternatives" in tables:
        metrics["alternatives"] = rows_of(tables["alternatives"])
    if "calibration_scores" in tables:
        (metrics["calibration"],) = rows_of(tables["calibration_scores"])
    return metrics


def rows_of(table: pd.DataFrame) -> list[Row]:
    """Return a table's rows by column name."""
    return [{str(name): cell for name, cell in row.items()} for row in table.to_dict("records")]


def _overall(rows: Mapping[str, Row]) -> OverallAgreement:
    kappa, accuracy = rows["kappa"], rows["accuracy"]
    return {
        "kappa_pooled": kappa["pooled"],
        "kappa_pooled_ci": [kappa["pooled_low"], kappa["pooled_high"]],
        "kappa_mean": kappa["mean"],
        "kappa_mean_ci": [kappa["mean_low"], kappa["mean_high"]],
        "kappa_sd": kappa["sd"],
        "kappa_linear": rows.get("kappa_linear", kappa)["pooled"],
        "kappa_quadratic": rows.get("kappa_quadratic", kappa)["pooled"],
        "accuracy": accuracy["pooled"],
        "accuracy_ci": [accuracy["pooled_low"], accuracy["pooled_high"]],
    }
